//! Forking a session, and sending a request again.

use super::*;
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks};

fn after_two_turns() -> Driver {
    let script = [says("One"), writes("made"), says("Wrote it"), says("Three")];
    let mut driver = Driver::new(&[], &["--yes"], script);
    driver.ask("first?");
    driver.ask("add a file");
    driver
}

#[test]
fn a_fork_has_what_came_before_the_request_and_the_original_stays_whole() {
    let mut driver = after_two_turns();
    driver.send("/fork");
    driver.until("Fork from");
    driver.press("Enter");
    assert_lacks(&driver.until("This is a fork"), "Wrote it");
    assert_eq!(driver.app.draft(), "add a file");
    driver.press("Ctrl+U");
    driver.ask("third?");
    let history = driver.model.last_history().join("\n");
    assert_has(&history, "user: first?\nassistant: One\n");
    assert_has(&history, "their changes to files were kept");
    assert_lacks(&history, "add a file");
    assert!(driver.project.has("made"));

    let sessions = driver.project.sessions(&["list"]);
    assert_eq!(sessions[0]["title"], "Fork: first?");
    assert_has(&driver.project.sessions(&["export", sessions[1]["id"].as_str().unwrap()]).to_string(), "Wrote it");
}

#[test]
fn a_fork_says_that_it_cannot_undo_an_inherited_change_and_the_original_still_can() {
    let mut driver = after_two_turns();
    driver.ask("third?");
    driver.send("/fork 3");
    driver.until("This is a fork");
    driver.press("Ctrl+U");
    assert_has(&driver.ask_agent("/undo"), "There is no undo for what 1 call");
    assert!(driver.project.has("made"));

    driver.press("Ctrl+U");
    driver.click("  first?");
    driver.until("Three");
    driver.press("Alt+2");
    driver.ask_agent("/rewind 2");
    assert!(!driver.project.has("made"));
}

#[test]
fn a_request_is_edited_and_sent_again_without_reverting_files() {
    let mut driver = after_two_turns();
    assert_lacks(&driver.ask_agent("/edit 2"), "Wrote it");
    assert_eq!(driver.app.draft(), "add a file");
    assert!(driver.project.has("made"));
    driver.types(", or not?");
    driver.press("Enter");
    driver.until_idle();
    let history = driver.model.last_history().join("\n");
    assert_has(&history, "their changes to files were kept");
    assert!(history.ends_with("add a file, or not?") && !history.contains("Wrote it"), "{history}");
}

#[test]
fn a_redo_takes_an_edit_back_without_a_trace() {
    let mut driver = after_two_turns();
    driver.ask_agent("/edit 2");
    driver.press("Ctrl+U");
    assert_has(&driver.ask_agent("/redo"), "Wrote it");
    driver.ask("third?");
    assert_lacks(&driver.model.last_history().join("\n"), "taken back");
}

#[test]
fn a_commit_is_a_turn_to_rewind_but_no_request_to_edit() {
    let project = Project::new(&[("a.txt", "one\n")]);
    project.shell("git init -q; git config user.name A; git config user.email a@example.com; git add -A");
    let model = Model::answering(|_| says("Fine"));
    project.run(&model, &["-p", "first?"]).succeeded();
    let ask = |request| project.run(&model, &["--continue", "--yes", "-p", request]);
    ask("/commit Start").succeeded();
    ask("second?").succeeded();
    assert_eq!(ask("/rewind").stdout, "1  first?\n2  git commit -m Start\n3  second?\n");
    assert_eq!(ask("/edit").stdout, "1  first?\n2  second?\n");
    ask("/edit 3").failed_with("There is no request 3");
    ask("/edit 2").succeeded();
    assert_eq!(ask("/rewind").stdout, "1  first?\n2  git commit -m Start\n");
}
