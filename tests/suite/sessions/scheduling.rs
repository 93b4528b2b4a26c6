//! Sharing a server that has one slot.

use super::*;
use crate::support::assert_has;
use crate::support::model::*;

/// Returns which of the requests each chat was for, in the order in which the server has got them.
fn order(driver: &Driver) -> String {
    let letter = |chat: &serde_json::Value| {
        let text = chat["messages"].to_string();
        [("alpha?", 'a'), ("beta?", 'b'), ("gamma?", 'c')].iter().find(|(request, _)| text.contains(request)).unwrap().1
    };
    driver.model.chats().iter().map(letter).collect()
}

#[test]
fn each_run_of_steps_stays_together_and_the_session_in_view_goes_first() {
    let project = Project::new(&[("one", "1"), ("two", "2")]);
    let held = reads("one").after(gate(&project, "alpha"));
    let scripts = vec![
        ("alpha?", vec![held, reads("two"), says("Alpha")]),
        ("beta?", vec![reads("one"), reads("two"), says("Beta")]),
        ("gamma?", vec![reads("one"), reads("two"), says("Gamma")]),
    ];
    let mut driver = window(project, &[], scripts);
    start(&mut driver, "alpha?");
    new_session(&mut driver);
    driver.send("beta?");
    driver.until("number 1 in the queue");
    new_session(&mut driver);
    driver.send("gamma?");
    assert_has(&until_marked(&mut driver, "beta?", "queued 2"), "number 1 in the queue");
    open_gate(&driver.project, "alpha");
    until_marked(&mut driver, "beta?", "done");
    assert_eq!(order(&driver), "aaacccbbb");
}

#[test]
fn the_slot_is_given_away_during_an_approval_and_during_a_long_command() {
    let project = Project::new(&[]);
    let waits = runs(&format!("until [ -e {} ]; do sleep 0.05; done", gate(&project, "command").display()));
    let scripts =
        vec![("alpha?", vec![waits, says("Alpha")]), ("beta?", vec![says("Beta")]), ("gamma?", vec![says("Gamma")])];
    let mut driver = window(project, &[], scripts);
    driver.send("alpha?");
    driver.until_armed("Alt+Y");
    new_session(&mut driver);
    assert_has(&driver.ask("beta?"), "Beta");
    driver.press("Ctrl+Tab");
    driver.until_armed("Alt+Y");
    driver.allow();
    new_session(&mut driver);
    assert_has(&driver.ask("gamma?"), "Gamma");
    open_gate(&driver.project, "command");
    until_marked(&mut driver, "alpha?", "done");
    assert_eq!(order(&driver), "abca");
}

#[test]
fn an_allowed_command_that_runs_long_loses_the_slot() {
    let project = Project::new(&[]);
    let waits = runs(&format!("until [ -e {} ]; do sleep 0.05; done", gate(&project, "command").display()));
    let mut driver = window(project, &["--yes"], vec![("alpha?", vec![waits]), ("beta?", vec![says("Beta")])]);
    start(&mut driver, "alpha?");
    new_session(&mut driver);
    assert_has(&driver.ask("beta?"), "Beta");
    until_marked(&mut driver, "alpha?", "working");
    open_gate(&driver.project, "command");
}

#[test]
fn a_session_that_is_stopped_in_the_queue_leaves_it() {
    let project = Project::new(&[]);
    let held = says("Alpha").after(gate(&project, "alpha"));
    let mut driver = window(project, &[], vec![("alpha?", vec![held]), ("gamma?", vec![says("Gamma")])]);
    start(&mut driver, "alpha?");
    new_session(&mut driver);
    driver.send("beta?");
    driver.until("number 1 in the queue");
    driver.press("Esc");
    driver.until_idle();
    new_session(&mut driver);
    driver.send("gamma?");
    driver.until("number 1 in the queue");
    open_gate(&driver.project, "alpha");
    driver.until("Gamma");
    assert_eq!(order(&driver), "ac");
}
