//! Background tasks, as the model and the user follow them.

use serde_json::json;

use super::*;
use crate::support::model::*;
use crate::support::project::{Project, wait_until_dead};
use crate::support::{assert_has, assert_lacks, wait_for};

fn task(id: serde_json::Value, action: &str) -> Step {
    calls("task", json!({"id": id, "action": action}))
}

#[test]
fn a_background_tasks_result_starts_one_turn_when_its_own_session_is_idle() {
    let script = [background(&format!("echo early; {UNTIL_GO}; echo built")), says("Started"), says("It has built")];
    let mut driver = Driver::new(&[], &["--yes"], script);
    assert_has(&driver.ask("build it"), "1 running");
    assert_has(&driver.model.last_history()[2], "Started as task-1");
    driver.press("Ctrl+Q");
    assert_has(&driver.screen(), "1 background task would be stopped");
    driver.press("Esc Ctrl+N");
    driver.until("task runs");
    driver.send("/tasks");
    driver.until(", in another session");
    driver.press("Esc Ctrl+Q");
    assert_has(&driver.screen(), "1 background task would be stopped");
    driver.press("Esc");
    driver.project.write("go", "");
    assert!(!driver.until("1 unread").contains("It has built"));
    driver.press("Ctrl+Tab");
    driver.until("It has built");
    assert_has(driver.model.last_history().last().unwrap(), "Exit code: 0\nearly\nbuilt");
    driver.until_idle();
    driver.send("/tasks");
    driver.until("No background task");
}

#[test]
fn background_tasks_end_when_told_and_with_the_process() {
    let sleeper = |name: &str| background(&format!("echo $$ > new; mv new {name}; echo up; exec sleep 600"));
    let mut driver = Driver::new(&[], &["--yes"], [sleeper("one"), says("One"), sleeper("two"), says("Two")]);
    for name in ["one", "two"] {
        driver.ask("start");
        wait_for("the task", || driver.project.has(name).then_some(()));
    }
    driver.send("/tasks cancel task-1");
    driver.until("✗ stopped");
    wait_until_dead(&driver.project, "one");
    // The call has waited for a pause in the task's output, so the task has run at least that long.
    assert_lacks(&driver.until("Stopped after"), "Stopped after 0.0s");
    driver.until_idle();
    let driver = driver.reopen(&[]);
    wait_until_dead(&driver.project, "two");
    assert_eq!(driver.model.chats().len(), 4);
}

#[test]
fn the_model_gets_first_output_reads_what_is_new_and_stops_the_task() {
    let server = format!("echo $$ > pid; echo listening; {UNTIL_GO}; echo GET /; exec sleep 600");
    let script = [
        background(&server),
        runs("touch go"),
        task(json!("task-1"), "read"),
        task(json!("task-7"), "read"),
        task(json!(1), "stop"),
        says("Done"),
    ];
    let mut driver = Driver::new(&[], &["--yes"], script);
    driver.resize(100, 60);
    assert_has(&driver.ask("go"), "Task task-1 · action read");
    wait_until_dead(&driver.project, "pid");
    let history = driver.model.last_history();
    assert!(history[2].starts_with("tool: Started as task-1. Output so far:\nlistening\n[It is still"), "{history:?}");
    assert_eq!(history[6], "tool: Still running. New output:\nGET /\n");
    assert_has(&history[8], "The id is one of: task-1.");
    assert_eq!(history[10], "tool: It has ended: stopped.\n");
    // The tool costs nothing until there is a task, and a result that the model has starts no turn.
    let offers: Vec<_> = driver.model.chats().iter().map(|chat| tool_names(chat).contains(&"task")).collect();
    assert_eq!(offers, [false, true, true, true, true, true]);
    driver.send("/tasks");
    driver.until("No background task");
}

#[test]
fn a_task_that_fails_at_once_gives_its_result_at_once() {
    let mut driver = Driver::new(&[], &["--yes"], [background("echo port in use; exit 2"), says("It failed")]);
    driver.ask("go");
    assert_eq!(driver.model.last_history()[2], "tool: Exit code: 2\nport in use\n");
    driver.send("/tasks");
    driver.until("No background task");
}

#[test]
fn a_task_opens_as_a_live_tab_that_takes_keys() {
    let script =
        [background("echo ready; while read line; do echo got ${#line}; done"), says("Started"), says("Ended")];
    let mut driver = Driver::new(&[], &["--yes"], script);
    driver.ask("go");
    assert_has(&watch_first_task(&mut driver), "│ ready");
    driver.enter("secret");
    driver.until("│ got 6");
    driver.press("Ctrl+D");
    driver.until("✓ Ended: exit 0");
    driver.press("Esc");
    driver.until_screen("the next turn", |screen| screen.contains("  Ended"));
    assert_lacks(&driver.model.chats().pop().unwrap().to_string(), "secret");
}

#[test]
fn with_prompt_a_task_can_be_followed_to_its_end_and_another_ends_with_the_run() {
    let project = Project::new(&[]);
    let model = Model::answering(|chat| match history(chat).pop().unwrap() {
        last if last.starts_with("user:") => background("echo $$ > pid; echo up; exec sleep 600"),
        last if last.contains("as task-1") => {
            background("for step in 1 2 3 4 5 6; do echo step $step; sleep 1.5; done")
        }
        last if last.contains("It has ended: exit 0") => says("Built"),
        _ => task(json!("task-2"), "read"),
    });
    let finished = project.run(&model, &["--yes", "-p", "go"]).succeeded();
    assert_eq!(finished.stdout, "Built\n");
    assert_lacks(&finished.stderr, "repeating");
    assert_has(&model.last_history()[2], "It is stopped when you answer.");
    wait_until_dead(&project, "pid");
}

#[test]
fn a_task_that_starts_with_a_question_says_so() {
    let mut driver = Driver::new(&[], &["--yes"], [background("read -p 'Another port? ' answer"), says("It asks")]);
    assert_has(&driver.ask("go"), "started as task-1, and wants input");
    assert_has(&driver.model.last_history()[2], "Another port?\n[It waits for input");
    driver.press("Alt+I");
    driver.until("Background tasks");
}

#[test]
fn a_task_that_ends_in_an_ampersand_goes_on() {
    let script = [background(&format!("(echo up; {UNTIL_GO}; exit 4) &")), says("Started"), says("It has ended")];
    let mut driver = Driver::new(&[], &["--yes"], script);
    assert_has(&driver.ask("go"), "started as task-1");
    driver.project.write("go", "");
    driver.until("It has ended");
    assert_has(&driver.model.last_history().pop().unwrap(), "Exit code: 4\nup");
}
