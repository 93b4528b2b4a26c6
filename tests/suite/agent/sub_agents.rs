//! `delegate`: a task in a fresh context.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, json_lines};
use crate::support::{assert_has, assert_lacks, wait_for};

fn delegates() -> Step {
    calls("delegate", json!({"name": "scout", "task": "Find the port"}))
}

#[test]
fn it_starts_afresh_cannot_nest_and_returns_only_its_report() {
    let project = Project::new(&[("config.toml", "port = 8080 # a long file\n"), ("AGENTS.md", "Speak softly.")]);
    let model = Model::new([
        delegates(),
        calls("read_file", json!({"path": "config.toml"})),
        delegates(),
        says("It is 8080"),
        says("Done"),
    ]);
    let events = json_lines(&project.run(&model, &["--json", "-p", "My own words"]).succeeded().stdout);
    let chats = model.chats();
    assert_eq!(history(&chats[1]), ["user: Find the port"]);
    assert_has(system(&chats[1]), "Speak softly.");
    for name in ["delegate", "ask_user", "remember", "update_plan"] {
        assert!(!tool_names(&chats[1]).contains(&name));
    }
    assert_has(&history(&chats[3]).pop().unwrap(), "there is no tool \"delegate\"");
    assert!(extends(&chats[4], &chats[0]));
    assert_eq!(history(&chats[4])[2..], ["tool: The sub-agent reports:\nIt is 8080"]);

    let last = |kind: &str| events.iter().rfind(|event| event["type"] == kind).unwrap();
    assert_eq!(json!([last("summary")["input_tokens"], last("aside")["agent"]]), json!([500, "scout"]));
    assert_eq!(last("tool")["outcome"], "reported · 3 calls · 330 tokens");
    assert_has(last("tool")["output"].as_str().unwrap(), "› Find the port\n✓ read_file config.toml → ");
}

#[test]
fn its_edits_are_the_parents_to_approve_and_to_undo() {
    let script = [
        delegates(),
        writes("a"),
        writes("b"),
        calls("git_diff", json!({})),
        says("Written"),
        writes("c"),
        calls("git_diff", json!({})),
        says("Done"),
    ];
    let mut driver = Driver::chatting(script);
    driver.resize(100, 70);
    driver.send("go");
    assert_has(&driver.until_armed("Apply this edit?"), "Delegate scout");
    assert!(!driver.project.has("a"));
    driver.answer("Alt+A");
    assert_has(&driver.until("Worked for"), "✓ write_file b");
    assert_has(&driver.model.last_history()[2], "[It edited a, b]");
    driver.click("Delegate scout");
    assert_lacks(&driver.screen(), "✓ write_file b");
    driver.ask_agent("/undo");
    assert_eq!(driver.project.shell("ls"), "");
}

#[test]
fn escape_stops_it_and_its_failure_is_only_a_result() {
    let background = calls("run_command", json!({"command": "sleep 9", "background": true}));
    let mut driver = Driver::new(
        &[],
        &["--yes"],
        [delegates(), hangs_after("Hm"), delegates(), background, fails(400, "bad request"), says("By myself")],
    );
    driver.send("go");
    driver.until("scout · ");
    wait_for("its request", || (driver.model.chats().len() == 2).then_some(()));
    driver.press("Esc");
    assert_has(&driver.until_idle(), "stopped · 0 calls");
    assert_has(&driver.ask("again"), "By myself");
    assert_has(&history(&driver.model.chats()[4]).pop().unwrap(), "cannot leave anything running");
    assert_has(&driver.model.last_history().pop().unwrap(), "the sub-agent failed");
    assert_has(&driver.reopen(&[]).until("By myself"), "bad request");
}

#[test]
fn its_calls_are_on_stderr() {
    let model = Model::new([delegates(), writes("a"), runs("cat a"), says("The report"), says("Done")]);
    assert_has(
        &Project::new(&[]).run(&model, &["--yes", "-p", "go"]).succeeded().stderr,
        "  scout: ✓ run_command cat a → exit 0\n",
    );
    assert_has(&model.last_history().pop().unwrap(), "The report");
}
