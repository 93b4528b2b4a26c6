//! Skills: finding, listing, activating and keeping them.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

const FILE: &str = ".agents/skills/release/SKILL.md";
const RELEASE: &str =
    "---\nname: release\ndescription: Cut a release\nallowed-tools: run_command\n---\nTag it, then sing.\n";

fn skill(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nThe body of {name}.\n")
}

#[test]
fn the_project_wins_over_the_user_and_a_broken_one_is_named_and_skipped() {
    let saved = "\u{feff}\r\n--- \r\nmetadata:\r\n  name: inner\r\n  tags: [a, b]\r\nname: \"pdf\"\r\ndescription: >\r\n  Fill in\r\n  forms\r\n---\r\nBody";
    let project = Project::new(&[
        (FILE, RELEASE),
        ("../.agents/skills/r/SKILL.md", &skill("release", "the user's")),
        ("../.agents/skills/l/SKILL.md", &skill("lint", "Use when: asked\nglobs: *.ts\nhint: [a] [b]")),
        ("../.config/agents/skills/l/SKILL.md", &skill("lint", "the weakest")),
        ("../.config/agents/skills/p/SKILL.md", saved),
        ("../elsewhere/SKILL.md", &skill("linked", "outside")),
        (".agents/skills/README.md", "no folder"),
    ]);
    let broken = [
        ("---\nname: a\n".to_owned(), ":1: its front matter has no closing line"),
        ("---\nname: a\n---\n".to_owned(), ": it has neither a description nor a text"),
        (skill("a", "x\ndisable-model-invocation: ture"), ":4: its disable-model-invocation has to be true or false"),
        (skill("a", "\"never closed"), ":3: its description is not YAML"),
        (skill("a", &"[".repeat(20_000)), ":3: its description is not YAML"),
        (skill("a", "x") + &"y".repeat(300_000), ": it has more than ZCODER_SKILL_MAX_BYTES"),
    ];
    for (index, (text, _)) in broken.iter().enumerate() {
        project.write(&format!(".agents/skills/{index}/SKILL.md"), text);
    }
    project.shell("ln -s ../../../elsewhere .agents/skills/linked");
    let run = project.run(&Model::new([]), &["--print-skills"]).succeeded();
    let found: Vec<_> = run.stdout.lines().map(|line| line.rsplit_once('\t').unwrap().0).collect();
    assert_eq!(found, ["lint\tUse when: asked", "pdf\tFill in forms", "release\tCut a release"]);
    for (index, (_, problem)) in broken.iter().enumerate() {
        assert_has(&run.stderr, &format!("skills/{index}/SKILL.md{problem}"));
    }
    assert_has(&run.stderr, "linked/SKILL.md: it links outside the project");
    assert_eq!(run.stderr.lines().count(), broken.len() + 1);
}

#[test]
fn those_of_claude_code_load_with_loose_names_long_descriptions_and_large_bodies() {
    let project = Project::new(&[
        (".git/HEAD", ""),
        (".claude/skills/bare/SKILL.md", "# Title\n\nDeploy the\nshop.\n\nThen more."),
        (".claude/skills/pdf tools/SKILL.md", &skill("PDF Processing", "Forms\nwhen_to_use: For PDFs")),
        (".claude/skills/x/SKILL.md", &(skill("My_Skill", &"long ".repeat(400)) + &"body ".repeat(15_000))),
        (".claude/skills/release/SKILL.md", &skill("release", "the weaker")),
        (FILE, RELEASE),
        ("web/.claude/skills/web/SKILL.md", &skill("web", "Nearer")),
        ("../.claude/skills/mine/SKILL.md", &skill("mine", "The user's")),
    ]);
    let model = Model::new([says("Done")]);
    let run = project.run(&model, &["-w", "web", "--print-skills"]).succeeded();
    let found: Vec<_> = run.stdout.lines().map(|line| line.rsplit_once('\t').unwrap().0).collect();
    let long = format!("My_Skill\t{}", &"long ".repeat(400)[..1024]);
    let others = [
        "bare\tDeploy the shop.",
        "mine\tThe user's",
        "pdf-tools\tForms For PDFs",
        "release\tCut a release",
        "web\tNearer",
    ];
    assert_eq!((found, run.stderr.as_str()), ([&[long.as_str()][..], &others].concat(), ""));
    project.run(&model, &["--context-window", "131072", "-p", "$My_Skill go"]).succeeded();
    assert_eq!(model.last_history()[0].matches("body ").count(), 15_000);
}

#[test]
fn one_that_is_for_the_user_alone_is_hidden_from_the_model() {
    let text = skill("deploy", "Ship it\ndisable-model-invocation: true") + "Run ${CLAUDE_SKILL_DIR}/go.sh";
    let project = Project::new(&[(".claude/skills/deploy/SKILL.md", &text)]);
    let model = Model::new([calls("activate_skill", json!({"name": "deploy"})), says("No"), says("Yes")]);
    project.run(&model, &["-p", "go"]).succeeded();
    assert_lacks(&model.chats()[0].to_string(), "Ship it");
    assert_has(&model.last_history()[2], "only the user can activate");
    project.run(&model, &["-p", "$deploy now"]).succeeded();
    assert_has(&model.last_history()[0], &format!("Run {}/.claude/skills/deploy/go.sh", project.root.display()));
}

#[test]
fn the_model_activates_one_and_reads_only_within_it() {
    let read = |path| ("read_skill_resource", json!({"name": "release", "path": path}));
    let activate = |name| ("activate_skill", json!({"name": name}));
    let run = ("run_command", json!({"command": "touch ran"}));
    let batch = [
        read("notes/a"),
        activate("relase"),
        activate("release"),
        activate("release"),
        read("notes/a"),
        read("../../../private"),
        read("link"),
        run,
    ];
    let project =
        Project::new(&[(FILE, RELEASE), (".agents/skills/release/notes/a", "the notes"), ("private", "hidden")]);
    project.shell("ln -s ../../../private .agents/skills/release/link");
    let model = Model::new([calls_all(&batch), says("Done")]);
    project.run(&model, &["-p", "go"]).succeeded();
    let chats = model.chats();
    let history = model.last_history();
    assert!(system(&chats[0]).contains("- release: Cut a release\n") && !chats[0].to_string().contains("sing"));
    assert!(
        tool_names(&chats[0]).ends_with(&["activate_skill", "read_skill_resource"]) && extends(&chats[1], &chats[0])
    );
    let expected = [
        "call activate_skill",
        "the nearest is \"release\"",
        "Tag it, then sing.",
        "active already",
        "the notes",
        "has no",
        "has no",
        "needs approval",
    ];
    for (result, expected) in history[2..].iter().zip(expected) {
        assert_has(result, expected);
    }
    assert!(!history.concat().contains("hidden") && !project.has("ran"));
}

#[test]
fn a_dollar_completes_and_activates_and_an_undo_takes_that_back() {
    let mut driver = Driver::new(&[(FILE, RELEASE)], &[], vec![says("Fine"); 3]);
    driver.ask("$HOME or $release?");
    assert_eq!(driver.model.last_history(), ["user: $HOME or $release?"]);
    driver.types("$rel");
    driver.until("Cut a release");
    driver.press("Tab");
    assert_has(&driver.ask("now"), "The Skill release is active.");
    let history = driver.model.last_history();
    assert!(history[2].ends_with("Tag it, then sing.\n\n$release now"), "{history:?}");
    driver.ask_agent("/undo");
    driver.press("Ctrl+U");
    driver.ask("without");
    assert_lacks(&driver.model.last_history().concat(), "sing");
}

#[test]
fn an_active_one_survives_compactions_and_a_resume_whole_and_once() {
    let body = format!("{RELEASE}{}The end.", "A step. ".repeat(400));
    let model = Model::answering(|chat| {
        if chat["tools"].is_null() { says(r#"{"objective": "Talk"}"#) } else { says(&"wordy".repeat(1500)) }
    });
    let flags = ["--context-window", "16384"];
    let mut driver = Driver::open(Project::new(&[(FILE, &body)]).into(), model.into(), &flags, None);
    driver.send("/skill release");
    driver.until("The Skill release is active.");
    for round in 0..2 {
        for request in ["one", "two"] {
            driver.ask(request);
        }
        driver.ask_agent("/compact");
        driver = driver.reopen(&flags);
        driver.ask("again");
        let chat = driver.model.chats().pop().unwrap();
        assert_has(system(&chat), &body[body.find("Tag it").unwrap()..]);
        assert_eq!(chat.to_string().matches("Tag it").count(), 1, "round {round}");
    }
    driver.send("/skills");
    driver.until("Active");
}

#[test]
fn a_long_catalogue_is_searched_and_the_limits_hold() {
    let project = Project::new(&[]);
    for number in 0..30 {
        project.write(
            &format!(".agents/skills/{number:02}/SKILL.md"),
            skill(&format!("s{number:02}"), &format!("About topic{number} and more")),
        );
    }
    let discover = |query| ("discover_skills", json!({"query": query}));
    let model = Model::new([calls_all(&[discover("TOPIC27 more"), discover("absent")]), says("Done")]);
    let limits =
        [("ZCODER_SKILL_CATALOG_MAX_BYTES", "100"), ("ZCODER_MAX_SKILLS", "29"), ("ZCODER_MAX_ACTIVE_SKILLS", "1")];
    let run = finish(project.zcoder(&model.host).envs(limits).args(["-p", "$s01 $s02 go"])).succeeded();
    assert!(
        run.stderr.contains("29/SKILL.md on are left out") && run.stderr.contains("ZCODER_MAX_ACTIVE_SKILLS"),
        "{}",
        run.stderr
    );
    let history = model.last_history();
    assert_lacks(system(&model.chats()[0]), "topic27");
    assert!(history[2].starts_with("tool: - s27: About") && history[2].lines().count() == 12, "{history:?}");
    assert_eq!(history[3], "tool: No Skill matches.");
}

#[test]
fn an_edited_one_is_activated_anew_and_a_shrunken_window_lets_it_go() {
    let model =
        Model::answering(|chat| says(if chat["tools"].is_null() { r#"{"objective": "Talk"}"# } else { "Fine" }));
    let project = Project::new(&[(FILE, RELEASE)]);
    project.run(&model, &["-p", "$release one"]).succeeded();
    project.write(FILE, format!("{RELEASE}{}", "A new step. ".repeat(2400)));
    project.run(&model, &["--continue", "-p", "$release two"]).succeeded();
    assert_has(&model.last_history().concat(), "A new step.");
    let run = project.run(&model, &["--continue", "--context-window", "8192", "-p", "three"]).succeeded();
    assert_has(&run.stderr, "The Skill release is no longer active");
}
