//! Messages sent during work.

use std::sync::Arc;

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks};

/// The first step of the script waits until the file `go` exists.
fn gated(script: impl IntoIterator<Item = Step>) -> Driver {
    let project = Project::new(&[("a", "text")]);
    let mut script = script.into_iter();
    let model = Model::new(script.next().map(|first| first.after(project.root.join("go"))).into_iter().chain(script));
    let mut driver = Driver::open(project.into(), Arc::new(model), &[], None);
    driver.send("start");
    crate::support::wait_for("the request", || driver.model.chats().pop());
    driver
}

fn follow_up(driver: &mut Driver, text: &str) {
    driver.types(text);
    driver.press("Ctrl+G");
    driver.until(&format!("follow-up: {text}"));
}

#[test]
fn steering_lands_after_the_batch_and_follow_ups_after_the_task() {
    let read = ("read_file", json!({"path": "a"}));
    let mut driver = gated([calls_all(&[read.clone(), read]), says("Done"), says("First"), says("Second")]);
    follow_up(&mut driver, "then this");
    driver.send("but quickly");
    follow_up(&mut driver, "and that");
    assert_has(&driver.screen(), "[2] steering: but quickly");
    assert_eq!(driver.app.draft(), "");
    driver.project.write("go", "");
    assert_lacks(&driver.until_idle(), "↳");
    assert_eq!(
        driver.model.last_history().join("|"),
        "user: start|assistant: |tool: text|tool: text|user: but quickly|assistant: Done|user: then this|assistant: First|user: and that"
    );
    assert!(driver.model.chats().windows(2).all(|pair| extends(&pair[1], &pair[0])));
}

#[test]
fn steering_postpones_an_answer_or_a_finish() {
    for ending in [says("Done"), calls("finish", json!({"status": "complete", "response": "Done"}))] {
        let mut driver = gated([ending, says("Also done")]);
        driver.send("one more thing");
        driver.until("steering: one more");
        driver.project.write("go", "");
        let screen = driver.until_idle();
        assert_eq!((screen.matches("Worked for").count(), screen.contains("Also done")), (1, true));
        assert_eq!(driver.model.last_history().last().unwrap(), "user: one more thing");
    }
}

#[test]
fn escape_goes_on_with_the_queue_even_if_it_overtakes_a_message() {
    let mut driver = gated([says("Never"), says("Steered"), says("Followed")]);
    follow_up(&mut driver, "later");
    driver.send("now");
    driver.until("steering: now");
    driver.press("Esc");
    driver.until("Followed");
    assert_eq!(driver.model.last_history(), ["user: start\n\nnow", "assistant: Steered", "user: later"]);

    let mut driver = gated([says("Never"), says("Steered")]);
    driver.send("now");
    driver.press("Esc");
    driver.until("Steered");
    assert_eq!(driver.model.last_history(), ["user: start\n\nnow"]);
}

#[test]
fn held_messages_outlast_a_restart_and_run_once_in_order() {
    let mut driver = gated([says("Never"), says("Other"), says("First"), says("Third")]);
    follow_up(&mut driver, "one");
    driver.send("two");
    driver.send("three");
    driver.until("steering: three");
    driver.press("Ctrl+C");
    assert_has(&driver.until_idle(), "[1] held: one");

    let mut driver = driver.reopen(&[]);
    assert_has(&driver.ask("something else"), "[3] held: three");
    driver.send("/queue drop 2");
    assert_lacks(&driver.until("Dropped 1 message"), "held: two");
    driver.send("/queue drop 2");
    driver.until("No message 2 is waiting");
    driver.send("/queue resume");
    driver.until("Third");
    assert_eq!(driver.model.last_history()[2..], ["user: one", "assistant: First", "user: three"]);
    driver.until_idle();
    let mut driver = driver.reopen(&[]);
    driver.send("/queue resume");
    driver.until("No message is waiting");
}

#[test]
fn a_failed_turn_holds_its_queue_for_any_client() {
    let mut driver = gated([fails(500, "out of memory"), says("Recovered")]);
    follow_up(&mut driver, "next");
    driver.project.write("go", "");
    assert_has(&driver.until_idle(), "held: next");
    assert_eq!(driver.app.draft(), "start");
    driver.press("Ctrl+N");
    assert_lacks(&driver.until("New session"), "held");
    let run = |command| driver.project.run(&driver.model, &["--continue", "-p", command]).succeeded().stdout;
    assert_has(&run("/queue"), "[1] held");
    assert_eq!(run("/queue resume"), "Recovered\n");
    assert_eq!(driver.model.last_history(), ["user: next"]);
}

#[test]
fn a_message_past_the_limits_returns_to_the_draft() {
    let mut driver = gated([says("Never")]);
    driver.send(&"long ".repeat(14_000));
    driver.until("64 KiB at most");
    driver.unfold_paste();
    assert_eq!(driver.app.draft().len(), 70_000);
    driver.press("Ctrl+U");
    for number in 1..=100 {
        driver.send(&format!("message {number}"));
    }
    driver.until("97 more waiting");
    driver.send("one too many");
    driver.until("100 messages are waiting");
    assert_eq!(driver.app.draft(), "one too many");
}

#[test]
fn commands_that_only_read_run_during_work_and_others_are_refused() {
    let mut driver = gated([says("Done")]);
    follow_up(&mut driver, "next");
    for (command, shown) in [
        ("/context", "Tool schemas"),
        ("/status", "Profile"),
        ("/session", "Resume with"),
        ("/queue", "Waiting messages"),
    ] {
        driver.send(command);
        driver.until(shown);
        driver.press("Esc");
    }
    driver.send("/diff");
    driver.until("changed no files");
    for command in ["/undo", "/compact", "/delete", "/context 8192"] {
        driver.pause(7000);
        driver.send(command);
        driver.until("Still working");
        driver.press("Ctrl+U");
    }
    assert_eq!(driver.model.chats().len(), 1);
}
