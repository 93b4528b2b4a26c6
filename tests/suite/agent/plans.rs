//! The model's checklist, and the title that it gives a task.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks};

fn plans(statuses: [&str; 2]) -> Step {
    calls(
        "update_plan",
        json!({"plan": [{"step": "Read the\ncode", "status": statuses[0]}, {"step": "Fix it", "status": statuses[1]}]}),
    )
}

#[test]
fn the_checklist_is_live_saved_undone_and_dropped() {
    let mut driver = Driver::chatting([
        plans(["in_progress", "pending"]),
        hangs_after("…"),
        plans(["completed", "completed"]),
        says("Done"),
        says("Fine"),
    ]);
    driver.send("go");
    for row in ["● Read the code", "◌ Fix it"] {
        assert_has(&driver.until("Plan: 0 of 2 done"), row);
    }
    driver.until("Writing");
    driver.press("Esc");
    driver.until_idle();
    let mut driver = driver.reopen(&[]);
    driver.until("Plan: 0 of 2 done");
    assert_lacks(&driver.ask("go on"), "Plan:");
    driver.send("/plan");
    driver.until("✓ 2  Fix it");
    driver.press("Esc");
    assert_has(&driver.ask_agent("/undo"), "Plan: 0 of 2 done");
    driver.send("/plan clear");
    assert_lacks(&driver.until("Dropped the plan."), "Plan:");
    driver.ask("and now");
    assert_has(&driver.model.last_history().join("\n"), "dropped your plan");
}

#[test]
fn a_finished_plan_is_not_shown_during_the_next_task() {
    let mut driver = Driver::chatting([plans(["completed", "completed"]), says("Done"), hangs_after("Next…")]);
    driver.ask("go");
    driver.send("something else");
    assert_lacks(&driver.until("Next…"), "Plan: 2 of 2");
}

#[test]
fn a_list_in_quotes_is_read_and_a_wrong_one_is_told_the_form() {
    let quoted = calls("update_plan", json!({"explanation": "Why", "plan": r#"[{"step": "One", "status": "done"}]"#}));
    let model = Model::new([quoted, calls("update_plan", json!({"plan": ["One"]})), says("Done")]);
    assert_has(&Project::new(&[]).run(&model, &["-p", "go"]).succeeded().stderr, "  ✓ One\n");
    assert_has(&model.last_history().pop().unwrap(), "The form is update_plan(plan: [{step: string, status: string}])");
}

#[test]
fn an_announced_task_replaces_only_a_title_that_was_taken_from_the_prompt() {
    let announces = |title: &str| calls("announce_task", json!({"title": title, "description": "By the short way"}));
    let mut driver =
        Driver::chatting([announces(&"Long ".repeat(40)), says("One"), says("Two"), announces("Other"), says("Three")]);
    assert_has(&driver.ask("raw words"), "By the short way");
    driver.ask("more");
    let title = |driver: &Driver| driver.project.sessions(&["list"])[0]["title"].as_str().unwrap().to_owned();
    assert_eq!(title(&driver), "Long ".repeat(15) + "Lon…");
    driver.send("/rename Mine");
    driver.ask("again");
    assert_eq!(title(&driver), "Mine");
}
