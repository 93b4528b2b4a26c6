//! `/init`, which drafts an `AGENTS.md`.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

fn drafts() -> Step {
    calls("write_file", json!({"path": "AGENTS.md", "content": "# Shop\nRun pnpm test.\n"}))
}

#[test]
fn the_facts_fit_a_small_window_and_the_file_needs_approval() {
    let project = Project::new(&[
        ("package.json", r#"{"scripts": {"test": "vitest"}}"#),
        ("pnpm-lock.yaml", ""),
        ("Makefile", "CC := cc\n.PHONY: lint\nlint: src\n\techo a:b\n"),
        ("README.md", &format!("# Shop\nSells hats.\n{}", "More words.\n".repeat(9000))),
        ("src/cart.js", ""),
        ("../private", "Not yours"),
    ]);
    project.shell("ln -s ../private .cursorrules");
    let model = Model::new([drafts(), says("It was refused.")]);
    project.run(&model, &["--context-window", "8192", "-p", "/init Be brief"]);
    let request = model.chats()[0]["messages"][1]["content"].as_str().unwrap().to_owned();
    for fact in ["pnpm run test  # vitest", "```\nmake lint\n```", "Sells hats.", "src/cart.js", "Be brief"] {
        assert_has(&request, fact);
    }
    assert!(request.len() < 5500 && !request.contains("Not yours"), "{request}");
    assert!(!project.has("AGENTS.md"));
    project.run(&model, &["--read-only", "-p", "/init"]).failed_with("this session may not edit");
}

#[test]
fn a_new_file_imports_the_one_that_it_hides_and_is_in_force_at_once() {
    let mut driver = Driver::new(&[("CLAUDE.md", "Speak softly.")], &["--yes"], [drafts(), says("Done"), says("Hi")]);
    driver.ask_agent("/init");
    assert_has(&driver.model.last_history()[0], "Start it with the line @CLAUDE.md");
    assert_eq!(driver.project.read("AGENTS.md"), "@CLAUDE.md\n\n# Shop\nRun pnpm test.\n");
    driver.ask("Hello");
    let chats = driver.model.chats();
    assert!(system(&chats[2]).contains("Run pnpm test.") && system(&chats[2]).contains("Speak softly."));
}

#[test]
fn an_existing_file_is_to_be_improved_and_its_loss_is_told() {
    let project = Project::new(&[("AGENTS.md", "Speak softly.\nCarry a stick.\n")]);
    let edit = json!({"path": "AGENTS.md", "old_text": "stick.\n", "new_text": "stick.\nRun make.\n"});
    let model = Model::new([calls("replace_text", edit), says("Done"), drafts(), says("Done")]);
    assert_lacks(&project.run(&model, &["--yes", "-p", "/init"]).succeeded().stderr, "Warning");
    let request = model.chats()[0]["messages"][1]["content"].to_string();
    assert!(request.contains("Carry a stick.") && request.contains("Keep all that it says"), "{request}");
    let stderr = project.run(&model, &["--yes", "-p", "/init"]).succeeded().stderr;
    assert_has(&stderr, "AGENTS.md has lost 3 of its 3 lines. /undo brings them back.");
}

#[test]
fn a_model_without_tools_drafts_it_as_text() {
    let project = Project::new(&[("Cargo.toml", "[package]\nname = \"shop\"\n")]);
    let model = Model::new([says("AGENTS.md\n```markdown\n# Shop\nRun `cargo test`.\n```")]);
    finish(
        project.zcoder(&model.host).env("ZCODER_VERIFY", "false").args(["--yes", "--model", "plain:1b", "-p", "/init"]),
    )
    .succeeded();
    assert_eq!(project.read("AGENTS.md"), "# Shop\nRun `cargo test`.\n");
}

#[test]
fn a_projects_own_takes_its_place() {
    let model = Model::new([says("Hello")]);
    Project::new(&[(".claude/commands/init.md", "Greet our way")]).run(&model, &["-p", "/init"]).succeeded();
    assert_eq!(model.last_history(), ["user: Greet our way"]);
}

#[test]
fn a_folders_own_instructions_are_not_taken_for_the_file_to_write() {
    let project = Project::new(&[("src/billing/AGENTS.md", "Agents here use cents.\n")]);
    let model = Model::new([drafts(), says("Written.")]);
    project.run(&model, &["--edits", "allow", "-p", "/init"]).succeeded();
    assert!(project.has("AGENTS.md"));
    assert_lacks(&model.chats()[0].to_string(), "billing/AGENTS.md");
}
