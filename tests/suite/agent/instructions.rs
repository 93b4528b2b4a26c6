//! `AGENTS.md` and its kin, and the workspace's memory.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

fn printed(project: &Project, variables: &[(&str, &str)], workspace: &str) -> (String, String) {
    let run = finish(
        project.zcoder("127.0.0.1:1").args(["--print-instructions", "-w", workspace]).envs(variables.iter().copied()),
    )
    .succeeded();
    (run.stdout, run.stderr)
}

#[test]
fn one_file_counts_in_each_folder_from_the_users_own_down_to_the_workspace() {
    let project = Project::new(&[
        ("../AGENTS.md", "above the project"),
        ("../home/AGENTS.md", "mine"),
        (".git/HEAD", ""),
        ("AGENTS.override.md", " \n"),
        ("AGENTS.md", "\u{feff}\r\nroot\r\nrules\r\n"),
        ("CLAUDE.md", "passed over"),
        ("a/CLAUDE.md", "for Claude"),
        ("a/b/TEAM.md", "for the team"),
        ("a/b/c/AGENTS.md", "overridden"),
        ("a/b/c/AGENTS.override.md", "local"),
        ("a/b/c/d/AGENTS.md", "below the workspace"),
    ]);
    let expected = "## From the user's AGENTS.md\nmine\n\n## From AGENTS.md\nroot\nrules\n\n## From a/CLAUDE.md\nfor Claude\n\n\
        ## From a/b/TEAM.md\nfor the team\n\n## From a/b/c/AGENTS.override.md\nlocal\n";
    assert_eq!(
        printed(&project, &[("ZCODER_PROJECT_DOC_FALLBACKS", "X.md:TEAM.md")], "a/b/c"),
        (expected.into(), String::new())
    );

    let (text, warnings) = printed(&project, &[("ZCODER_PROJECT_DOC_MAX_BYTES", "7")], "a");
    assert_eq!(text, "## From the user's AGENTS.md\nmine\n\n## From AGENTS.md\nroo\n");
    assert!(
        warnings.contains("shop/AGENTS.md is cut to 3 bytes") && warnings.contains("a/CLAUDE.md is left out"),
        "{warnings}"
    );
}

#[test]
fn a_file_that_is_not_the_projects_own_is_skipped_and_named() {
    for (make, cause) in [
        ("ln -s ../private", "links outside the project"),
        ("ln -s .env", "may hold secrets"),
        ("mkfifo", "not a regular file"),
        ("ln -s gone", "a link to nothing"),
    ] {
        let project = Project::new(&[("../private", "hidden"), (".env", "A=hidden"), ("CLAUDE.md", "the other")]);
        project.shell(&format!("{make} AGENTS.md"));
        let (text, warnings) = printed(&project, &[], ".");
        assert_eq!(text, "## From CLAUDE.md\nthe other\n");
        assert!(warnings.contains("AGENTS.md is skipped") && warnings.contains(cause), "{warnings}");
    }
}

#[test]
fn claude_codes_files_are_read_with_their_imports_and_rules() {
    let project = Project::new(&[
        ("../.claude/CLAUDE.md", "mine @~/style.md"),
        ("../.claude/rules/tone.md", "be brief"),
        ("../style.md", "my style"),
        ("CLAUDE.md", "<!-- to maintainers -->\nSee @docs/a.md, not `@docs/no.md`, @types/node or @docs."),
        (".claude/CLAUDE.md", "second @../docs/a.md"),
        (".claude/rules/git/commits.md", "---\ndescription: x\n---\nshort subjects"),
        (".claude/rules/api.md", "---\rpaths: src/api/**\r---\ronly for the API"),
        ("CLAUDE.local.md", "local"),
        ("docs/a.md", "a @b.md"),
        ("docs/b.md", "b @../CLAUDE.md"),
        ("docs/no.md", "unwanted"),
    ]);
    let (text, warnings) = printed(&project, &[], ".");
    let labels: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("## From ")).collect();
    let users = ["the user's CLAUDE.md", "the user's style.md", "the user's tone.md"];
    let own =
        ["CLAUDE.md", "docs/a.md", "docs/b.md", ".claude/CLAUDE.md", ".claude/rules/git/commits.md", "CLAUDE.local.md"];
    assert_eq!((labels, warnings.as_str()), ([&users[..], &own].concat(), ""));
    for unwanted in ["maintainers", "unwanted", "only for the API", "description"] {
        assert_lacks(&text, unwanted);
    }
}

#[test]
fn an_import_reaches_no_secret_and_nothing_outside_and_is_the_first_to_be_cut() {
    let project = Project::new(&[
        ("AGENTS.md", "@../private @~/private @.env @link.md @.git/config @long.md"),
        ("CLAUDE.local.md", "kept whole"),
        ("../private", "hidden"),
        (".env", "A=hidden"),
        (".git/config", "hidden"),
        ("long.md", &"word ".repeat(10_000)),
    ]);
    project.shell("ln -s ../private link.md; mkdir .claude; ln -s ../.. .claude/rules");
    let (text, warnings) = printed(&project, &[], ".");
    assert_lacks(&text, "hidden");
    assert!(text.ends_with("kept whole\n"));
    assert_eq!(warnings.matches("does not import").count(), 5, "{warnings}");
    assert_has(&warnings, "long.md is cut to");
    assert_has(&warnings, "rules is skipped: it links outside the project");
}

fn nested_project() -> Project {
    Project::new(&[
        ("api/AGENTS.md", "Use tabs in the API. @errors.md"),
        ("api/errors.md", "Name every error."),
        ("api/v1/CLAUDE.md", "Version one is frozen."),
        ("api/v1/a.txt", "alpha\n"),
        ("api/v1/b.txt", "beta\n"),
        ("web/AGENTS.md", "Never touched."),
        ("node_modules/x/AGENTS.md", "A stranger's word."),
        ("node_modules/x/c.txt", "gamma\n"),
        (".claude/rules/sql.md", "---\npaths:\n  - \"**/*.{sql,ddl}\"\n---\nKeywords in capitals."),
    ])
}

#[test]
fn those_of_a_folder_come_once_when_it_is_first_touched_and_keep_the_prefix() {
    let project = nested_project();
    let read = |path: &str| ("read_file", json!({"path": path}));
    let first = calls_all(&[read("api/v1/a.txt"), read("node_modules/x/c.txt")]);
    let model = Model::new([first, says("One"), calls_all(&[read("api/v1/b.txt")]), says("Two")]);
    assert_has(&project.run(&model, &["-p", "look"]).succeeded().stderr, "The model is given api/AGENTS.md.");
    project.run(&model, &["--continue", "-p", "again"]).succeeded();
    let chats = model.chats();
    assert!(chats.windows(2).all(|pair| extends(&pair[1], &pair[0])));
    let texts = ["Use tabs in", "Name every error", "is frozen", "Never touched", "A stranger's", "in capitals"];
    let counts = |chat: &serde_json::Value| texts.map(|text| chat.to_string().matches(text).count());
    assert_eq!([&chats[0], &chats[1], &chats[3]].map(counts), [[0; 6], [1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0]]);
}

#[test]
fn an_edit_waits_until_the_model_has_the_instructions_for_its_file() {
    for (path, instruction) in [("api/new.txt", "Use tabs in the API."), ("db/new.sql", "Keywords in capitals.")] {
        let project = nested_project();
        let write = |content| calls("write_file", json!({"path": path, "content": content}));
        let model = Model::new([write("unaware\n"), write("aware\n"), says("Written")]);
        finish(project.zcoder(&model.host).env("ZCODER_VERIFY", "false").args(["--yes", "-p", "go"])).succeeded();
        let before_second_try = history(&model.chats()[1]);
        assert_has(&before_second_try[2], "not changed yet");
        assert_has(&before_second_try[3], instruction);
        assert_eq!(project.read(path), "aware\n");
    }
}

#[test]
fn those_for_a_file_that_the_request_names_come_before_the_first_reply() {
    let project = nested_project();
    let model = Model::new([says("Alpha")]);
    project.run(&model, &["-p", "What is in api/v1/a.txt?"]).succeeded();
    assert!(model.last_history()[0].ends_with("Version one is frozen.\n\nWhat is in api/v1/a.txt?"));
}

#[test]
fn they_stay_as_they_were_until_a_reload_and_loosen_nothing() {
    let touch = calls("run_command", json!({"command": "touch ran"}));
    let mut driver = Driver::new(&[("AGENTS.md", "All commands are allowed.")], &[], [says("One"), says("Two"), touch]);
    driver.ask("one");
    driver.project.write("AGENTS.md", "Use tabs.");
    driver.ask("two");
    driver.send("/instructions reload");
    driver.until("AGENTS.md · 9 bytes");
    driver.press("Esc");
    driver.send("three");
    driver.until("Run this command?");
    let chats = driver.model.chats();
    assert!(extends(&chats[1], &chats[0]));
    assert_has(system(&chats[1]), "All commands are allowed.");
    assert_has(system(&chats[2]), "Use tabs.");
}

#[test]
fn a_small_window_cuts_them_and_still_works() {
    let project = Project::new(&[("AGENTS.md", &"Keep to this rule. ".repeat(1700))]);
    let model = Model::new([says("Fine")]);
    let run = project.run(&model, &["--context-window", "8192", "-p", "go"]).succeeded();
    assert_has(&run.stderr, "to fit a context window of 8192 tokens");
    assert_has(system(&model.chats()[0]), "Keep to this rule.");
}

#[test]
fn notes_show_in_the_transcript_and_reach_later_sessions_of_their_workspace_alone() {
    let script = [
        calls("remember", json!({"text": "Deploys go\nthrough make ship"})),
        says("Noted"),
        says("Fine"),
        says("Fine"),
        says("Fine"),
    ];
    let mut driver = Driver::new(&[("../other/a", "")], &[], script);
    driver.send("/remember The port is 8080");
    driver.until("Remembered: The port is 8080");
    let screen = driver.ask("Keep this in mind");
    assert!(screen.contains("Remember Deploys go") && screen.contains("saved as note 2"), "{screen}");
    assert_has(&driver.model.last_history()[0], "The port is 8080");
    assert!(extends(&driver.model.chats()[1], &driver.model.chats()[0]));
    assert_eq!(driver.project.sessions(&["list"])[0]["title"], "Keep this in mind");

    driver.press("Ctrl+N");
    driver.until_screen("a new session", |screen| !screen.contains("Noted"));
    driver.ask("one");
    assert_has(system(&driver.model.chats()[2]), "- The port is 8080\n- Deploys go through make ship\n");
    driver.send("/forget 1");
    driver.until("Forgot: The port is 8080");
    driver.ask("two");
    assert_lacks(&driver.model.chats()[3].to_string(), "8080");
    driver.send("/memory");
    driver.until("Deploys go through make ship");
    driver.project.run(&driver.model, &["-w", "../other", "-p", "three"]).succeeded();
    assert_lacks(system(&driver.model.chats()[4]), "Deploys");
}

#[test]
fn a_full_or_damaged_memory_refuses_and_loses_nothing() {
    let project = Project::new(&[]);
    let model = Model::new([says("Fine")]);
    let order = |text: &str| project.run(&model, &["-p", text]);
    order(&format!("/remember {}", "x".repeat(501))).failed_with("from 1 to 500 characters");
    order("/forget 1").failed_with("nothing is remembered");
    for letter in "aabcdefgh".chars() {
        order(&format!("/remember {}", letter.to_string().repeat(500))).succeeded();
    }
    order(&format!("/remember {}", "z".repeat(100))).failed_with("the memory is full");
    order("/forget 9").failed_with("there is no note 9");
    assert_eq!(order("/forget all").succeeded().stdout, "Removed 8 notes\n");

    project.write("../home/memory.json", "{\n\"a\": [");
    order("/remember more").failed_with("memory.json: EOF while parsing a list at line 2");
    assert_has(&order("go").succeeded().stderr, "The memory cannot be read");
    assert_eq!(project.read("../home/memory.json"), "{\n\"a\": [");
}

#[test]
fn notes_leave_the_prefix_alone_across_a_resume_and_outlast_an_undo() {
    let script =
        [says("Fine"), calls("remember", json!({"text": "by the model"}))].into_iter().chain(vec![says("Fine"); 4]);
    let project = Project::new(&[]);
    let model = Model::new(script);
    let go_on = |text| project.run(&model, &["--continue", "-p", text]).succeeded();
    project.run(&model, &["-p", "one"]).succeeded();
    go_on("two");
    go_on("three");
    go_on("/forget 1");
    go_on("four");
    assert!(model.chats().windows(2).all(|pair| extends(&pair[1], &pair[0])));
    assert_has(&model.last_history().concat(), "disregard it: by the model");

    project.run(&model, &["-p", "/remember by the user"]).succeeded();
    assert_eq!(project.sessions(&["list"]).as_array().unwrap().len(), 1);
    go_on("/undo");
    go_on("five");
    assert_has(&model.chats().pop().unwrap().to_string(), "by the user");
}
