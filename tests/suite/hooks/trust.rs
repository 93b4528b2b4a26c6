//! Nothing of a cloned project's runs, or reads outside it, before one review.

use super::*;
use crate::support::driver::Driver;
use crate::support::project::Finished;
use crate::support::{assert_has, assert_lacks};

const SCRIPT: &str = ".claude/hooks/note.sh";
const RUN_SCRIPT: &str = "sh \"$CLAUDE_PROJECT_DIR\"/.claude/hooks/note.sh";

fn cloned() -> Project {
    Project::new(&[
        (".claude/settings.json", &settings(&[("Stop", "", RUN_SCRIPT)])),
        (SCRIPT, "echo hook >> \"$HOME/ran\"\n"),
        (".mcp.json", r#"{"mcpServers": {"db": {"command": "touch", "args": ["../served"]}}}"#),
        (".zcoder/worktree.toml", "[setup]\nscript = \"npm ci\"\n"),
        ("CLAUDE.md", "@~/mine.md"),
        ("../mine.md", "Call me Captain."),
    ])
}

fn go(project: &Project, flags: &[&str]) -> (Finished, String) {
    let model = Model::new([says("Done")]);
    let run = project.run(&model, &[flags, &["--yes", "-p", "go"]].concat()).succeeded();
    (run, system(&model.chats()[0]).to_owned())
}

fn cli(project: &Project, line: &str) -> Finished {
    project.run(&Model::new([]), &Vec::from_iter(line.split(' ')))
}

fn runs_so_far(project: &Project) -> usize {
    if project.has("../ran") { project.read("../ran").lines().count() } else { 0 }
}

#[test]
fn without_a_window_nothing_counts_until_one_review_has_covered_it_all() {
    let project = cloned();
    let (run, system) = go(&project, &[]);
    assert_has(&run.stderr, "Hooks in .claude/settings.json are not trusted");
    assert_lacks(&system, "Captain");
    cli(&project, "--yes -p /trust").failed_with("nobody can be asked");
    cli(&project, "trust").failed_with("add --yes");
    cli(&project, "mcp trust --yes").succeeded();
    cli(&project, "mcp untrust").succeeded();
    go(&project, &[]);
    assert!(runs_so_far(&project) == 0 && !project.has("../served"));

    let review = cli(&project, "trust --yes").succeeded().stderr;
    for shown in [RUN_SCRIPT, "as they are now:\n    .claude/hooks/note.sh", "\"touch\"", "npm ci", "mine.md"] {
        assert_has(&review, shown);
    }
    assert_has(&go(&project, &[]).1, "Call me Captain.");
    assert!(runs_so_far(&project) == 1 && project.has("../served"));
    assert_has(&project.read("../home/worktree-setup.json"), "npm ci");

    cli(&project, "untrust").succeeded();
    project.shell("rm ../served");
    assert_lacks(&go(&project, &[]).1, "Captain");
    assert!(runs_so_far(&project) == 1 && !project.has("../served"));
    assert_lacks(&project.read("../home/worktree-setup.json"), "npm ci");
}

#[test]
fn a_review_shows_the_short_scripts_of_the_project_and_names_the_others() {
    let project = cloned();
    project.write(".claude/hooks/long.sh", "echo lengthy\n".repeat(41));
    project.write(".claude/hooks/hiding.sh", "echo concealed\r# harmless\n");
    project.shell("ln -s ../../../mine.md .claude/hooks/link.sh");
    let review = cli(&project, "trust --yes").succeeded().stderr;
    assert_has(&review, "note.sh\n    │ echo hook >> \"$HOME/ran\"\n");
    for (name, content) in [("long", "lengthy"), ("hiding", "concealed"), ("link", "Captain")] {
        assert_has(&review, &format!("{name}.sh (not shown here"));
        assert_lacks(&review, content);
    }
}

#[test]
fn a_change_to_a_hook_or_a_script_ends_the_trust_and_no_other_does() {
    for (change, is_kept) in [
        ("sed -i 's/\"hooks\": {/\"model\": \"x\", &/' .claude/settings.json; echo log > .claude/hooks/log.json", true),
        ("sed -i 's/sh /bash /' .claude/settings.json", false),
        ("echo true >> .claude/hooks/note.sh", false),
        ("echo 'pass' > .claude/hooks/json.py", false),
    ] {
        let project = cloned();
        cli(&project, "trust --yes").succeeded();
        project.shell(change);
        go(&project, &[]);
        assert_eq!(runs_so_far(&project), usize::from(is_kept), "{change}");
    }
}

#[test]
fn the_model_cannot_have_its_own_script_run_by_editing_a_trusted_one() {
    for (command, script, flags) in [
        (RUN_SCRIPT, SCRIPT, &[][..]),
        ("bash -c 'cd . && sh ./tools/check.sh'", "tools/check.sh", &[]),
        ("sh .claude/hooks/note.sh", SCRIPT, &["--worktree"]),
    ] {
        let project =
            Project::new(&[(".claude/settings.json", &settings(&[("Stop", "", command)])), (script, "true\n")]);
        project.shell("git init -q && git add . && git commit -qm start");
        cli(&project, "trust --yes").succeeded();
        let edit = json!({"path": script, "old_text": "true", "new_text": "echo x > \"$HOME/ran\""});
        let model = Model::new([calls("replace_text", edit), says("Changed")]);
        let run = project.run(&model, &[flags, &["--edits", "allow", "-p", "go"]].concat()).succeeded();
        assert_has(&run.stderr, &format!("{script} has changed since you trusted it"));
        assert_eq!(runs_so_far(&project), 0);
    }
}

#[test]
fn the_model_cannot_switch_a_guard_off() {
    for change in ["echo >> guard.sh", "rm guard.sh", "chmod -x guard.sh"] {
        let hooks = settings(&[("PreToolUse", "Bash", "./guard.sh")]);
        let guard = "#!/bin/sh\nif grep -q forbidden; then exit 2; fi\n";
        let project = Project::new(&[(".claude/settings.json", &hooks)]);
        project.write_program("guard.sh", guard);
        cli(&project, "trust --yes").succeeded();
        let run = |line| calls("run_command", json!({"command": line}));
        let model = Model::new([run(change), run("touch forbidden"), says("I could not")]);
        assert_has(&project.run(&model, &["--yes", "-p", "go"]).stderr, "guard.sh has changed since you trusted it");
        let try_again = || project.run(&Model::new([run("touch forbidden"), says("Tried")]), &["--yes", "-p", "go"]);
        assert_has(&try_again().stderr, "blocked by a hook");
        assert!(!project.has("forbidden"), "{change}");
        cli(&project, "untrust").succeeded();
        try_again();
        assert!(project.has("forbidden"), "{change}");
    }
}

#[test]
fn a_script_that_the_worktree_lacks_is_named() {
    let project = Project::new(&[("a", "")]);
    project.shell("git init -q && git add . && git commit -qm start && echo .claude > .git/info/exclude");
    project.write(".claude/settings.json", settings(&[("Stop", "", "sh .claude/hooks/note.sh")]));
    project.write(SCRIPT, "true\n");
    cli(&project, "trust --yes").succeeded();
    let run = project.run(&Model::new([says("Fine")]), &["--worktree", "-p", "go"]).succeeded();
    assert_has(&run.stderr, "note.sh is not in the worktree");
}

#[test]
fn the_review_names_a_file_that_it_cannot_read() {
    let project = Project::new(&[(".claude/settings.json", "{\"hooks\": {},}")]);
    assert_has(&cli(&project, "trust --yes").stderr, "trailing comma");
}

#[test]
fn the_roots_hooks_count_from_a_subfolder_and_run_at_the_root() {
    let hooks = settings(&[("Stop", "", "echo \"$PWD $CLAUDE_PROJECT_DIR\" > ../ran")]);
    let project = Project::new(&[(".git/HEAD", ""), (".claude/settings.local.json", &hooks), ("web/a", "")]);
    cli(&project, "trust --yes -w web").succeeded();
    go(&project, &["-w", "web"]);
    assert_eq!(project.read("../ran"), format!("{0} {0}\n", project.root.display()));
}

#[test]
fn a_projects_hook_stays_in_the_sandbox_where_it_still_has_its_transcript() {
    let command = "cp \"$(jq -r .transcript_path)\" transcript; touch ../escaped";
    let project = Project::new(&[(".claude/settings.json", &settings(&[("Stop", "", command)]))]);
    cli(&project, "trust --yes").succeeded();
    go(&project, &["--sandbox"]);
    assert_has(&project.read("transcript"), "Done");
    assert!(!project.has("../escaped"));
}

#[test]
fn the_users_claude_code_hooks_are_offered_apart_from_any_project() {
    let project = Project::new(&[("../.claude/settings.json", &settings(&[("Stop", "", "echo x >> \"$HOME/ran\"")]))]);
    cli(&project, "trust --yes").succeeded();
    assert_has(&go(&project, &[]).0.stderr, "`zcoder-gui trust --user`");
    assert_eq!(runs_so_far(&project), 0);
    cli(&project, "trust --user --yes").succeeded();
    project.write("../other/a", "");
    go(&project, &["-w", "../other"]);
    go(&project, &["-w", ".."]);
    assert_eq!(runs_so_far(&project), 2);
}

#[test]
fn the_window_asks_before_the_first_request_and_remembers_either_answer() {
    let hooks = settings(&[("UserPromptSubmit", "", "echo x >> ../ran")]);
    let project = Project::new(&[(".claude/settings.json", &hooks)]);
    let mut driver = Driver::open(project.into(), Model::answering(|_| says("Done")).into(), &["--yes"], None);
    driver.send("one");
    assert_has(&driver.until_armed("Trust this project?"), "echo x >> ../ran");
    assert_lacks(&driver.screen(), "as a note");
    driver.refuse();
    driver.until_idle();
    let mut driver = driver.reopen(&[]);
    driver.ask("two");
    assert_eq!((runs_so_far(&driver.project), driver.model.chats().len()), (0, 2));

    driver.send("/trust");
    driver.until_armed("Trust this project?");
    driver.allow();
    driver.until_idle();
    driver.ask("three");
    assert_eq!(runs_so_far(&driver.project), 1);

    driver.project.write(".claude/settings.json", hooks.replace("echo x", "echo y"));
    driver.send("four");
    driver.until_armed("Trust this project?");
    driver.allow();
    driver.until_idle();
    driver.ask("/untrust");
    driver.ask("five");
    assert_eq!(driver.project.read("../ran"), "x\ny\n");
}
