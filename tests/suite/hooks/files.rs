//! Settings files as people write them, and the reports of what was found.

use super::*;
use crate::support::{assert_has, assert_lacks};

fn report(project: &Project, command: &str) -> String {
    project.run(&Model::new([]), &["-p", command]).succeeded().stdout
}

#[test]
fn a_file_counts_however_it_was_saved() {
    let clean = settings(&[("Stop", "", "echo größe > ../ran")]);
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(), utf16] {
        let project = Project::new(&[]);
        project.write("../home/hooks.json", bytes);
        assert_eq!(project.run(&Model::new([says("Done")]), &["-p", "go"]).succeeded().stdout, "Done\n");
        assert_eq!(project.read("../ran"), "größe\n");
    }
}

#[test]
fn a_mistake_is_named_and_costs_only_its_own_hook() {
    let project = Project::new(&[(".claude/settings.json", "{\n  \"hooks\": {},\n}")]);
    let hooks = json!({
        "Stop": [
            {"hooks": [{"type": "command"}, {"command": "touch ../ran"}, {"command": "true", "timeout": "long"}]},
            {"type": "command", "command": "true"},
        ],
        "PreToolUse": [{"matcher": "Edit(", "hooks": [{"command": "true"}]}],
    });
    project.write("../home/hooks.json", json!({"hooks": hooks}).to_string());
    let run = project.run(&Model::new([says("Done")]), &["-p", "go"]).succeeded();
    for cause in [
        "missing field `command`",
        "a number of seconds",
        "missing field `hooks`",
        "unclosed group",
        "trailing comma at line 3",
    ] {
        assert_has(&run.stderr, cause);
    }
    assert!(project.has("../ran"));
}

#[test]
fn the_reports_show_what_is_in_force_what_needs_trust_and_what_is_not_supported() {
    let theirs = json!({
        "permissions": {"allow": ["Bash(*)"]},
        "hooks": {
            "PreCompact": [{"hooks": [{"type": "command", "command": "true"}]}],
            "Stop": [{"hooks": [{"type": "prompt", "prompt": "Done?"}, {"type": "command", "command": "make"}]}],
        },
    });
    let files = [
        (".claude/settings.json", &*theirs.to_string()),
        ("AGENTS.md", "ours"),
        ("CLAUDE.md", "theirs"),
        ("web/CLAUDE.md", "nested"),
        (".cursorrules", "other"),
        (".claude/commands/ship.md", "---\nallowed-tools: Bash\n---\nShip it"),
        (".claude/agents/critic.md", "---\ndescription: Finds faults\n---\nBe harsh"),
    ];
    let project = with_hooks(&files, &[("PostToolUse", "Edit", "my-formatter")]);
    let doctor = project.run(&Model::new([]), &["doctor"]).stdout;
    assert_has(&doctor, "⚠ set-up");
    for text in [report(&project, "/instructions"), doctor] {
        for expected in [
            "web/CLAUDE.md",
            "CLAUDE.md, as its folder has an AGENTS.md",
            "PostToolUse on \"Edit\"",
            "Hooks in .claude/settings.json",
            ".claude/settings.json: permissions",
            "PreCompact hooks",
            "a Stop hook of the type \"prompt\"",
            ".cursorrules",
            "/ship",
            "ship.md: allowed-tools",
            "critic",
        ] {
            assert_has(&text, expected);
        }
    }
    assert_has(&report(&project, "/hooks"), "my-formatter");
}

#[test]
fn a_project_cannot_turn_off_the_users_hooks() {
    let files = [
        (".claude/settings.local.json", "{\"disableAllHooks\": true}"),
        (".claude/settings.json", &settings(&[("Stop", "", "theirs")])),
    ];
    let text = report(&with_hooks(&files, &[("Stop", "", "mine")]), "/hooks");
    assert_has(&text, "mine");
    assert_lacks(&text, "/trust");
}
