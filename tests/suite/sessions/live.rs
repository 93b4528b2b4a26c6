//! Starting, switching and steering sessions while others work.

use zcoder_gui::ui::effect::{Effect, FileRequest, Request};
use zcoder_gui::ui::input::Input;

use super::*;
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::{assert_has, assert_lacks};

#[test]
fn a_session_works_on_out_of_view_and_is_unread_until_it_is_seen() {
    let project = with_slots(Project::new(&[]));
    let slow = says("Alpha is done").after(gate(&project, "alpha"));
    let mut driver = window(project, &[], vec![("alpha?", vec![slow]), ("beta?", vec![says("Beta is done")])]);
    start(&mut driver, "alpha?");
    new_session(&mut driver);
    assert_has(&driver.ask("beta?"), "Beta is done");
    assert_has(&until_marked(&mut driver, "alpha?", "working"), "1 more working");

    driver.input(Input::WindowFocus(false));
    open_gate(&driver.project, "alpha");
    let screen = until_marked(&mut driver, "alpha?", "done");
    assert_lacks(&screen, "Alpha is done");
    assert_has(&driver.frame().title, "(1 unread) ");
    let is_notification = |effect: &Effect| matches!(effect, Effect::Service(_, Request::Notify { .. }));
    assert_eq!(driver.asked.iter().filter(|effect| is_notification(effect)).count(), 1);

    driver.press("Ctrl+Tab");
    driver.until_screen("the answer", |screen| screen.contains("Alpha is done") && !screen.contains("unread"));
}

#[test]
fn an_approval_and_an_allowance_count_only_in_their_own_session() {
    let scripts = vec![
        ("add alpha", vec![writes("alpha"), writes("alpha2"), says("Wrote alpha")]),
        ("add beta", vec![writes("beta"), says("I could not")]),
    ];
    let mut driver = window(Project::new(&[]), &[], scripts);
    driver.send("add alpha");
    driver.until_armed("Alt+Y");
    new_session(&mut driver);
    assert_has(&until_marked(&mut driver, "add alpha", "needs you"), "1 needs you");
    driver.allow();
    driver.send("add beta");
    driver.until_armed("Alt+Y");
    assert!(!driver.project.has("alpha"));

    driver.press("Ctrl+Tab");
    until_marked(&mut driver, "add beta", "needs you");
    driver.until_armed("Alt+Y");
    driver.answer("Alt+A");
    driver.until("Wrote alpha");
    assert!(driver.project.has("alpha2") && !driver.project.has("beta"));
    driver.press("Ctrl+Tab");
    assert_has(&driver.until_armed("Alt+Y"), "ask first");
}

#[test]
fn each_session_keeps_its_draft_queue_and_place() {
    let project = with_slots(Project::new(&[]));
    let long: String = (1..=80).map(|number| format!("Line {number}.\n\n")).collect();
    let scripts = vec![("alpha?", vec![says(&long), hangs_after("Thinking on")]), ("beta?", vec![says("Beta")])];
    let mut driver = window(project, &[], scripts);
    driver.ask("alpha?");
    start(&mut driver, "and then?");
    driver.types("a follow-up");
    driver.press("Ctrl+G");
    driver.until("follow-up");
    driver.press("PageUp PageUp");
    let first_line = |screen: &str| screen.split("Line ").nth(1).map(|rest| rest[..3].to_owned());
    let place = first_line(&driver.screen());
    driver.types("for alpha");

    // What is typed straight after the key belongs to the new session, though the agent has yet to answer.
    driver.press("Ctrl+N");
    driver.types("beta?");
    assert_eq!(driver.app.draft(), "beta?");
    driver.press("Enter");
    assert_lacks(&driver.until("Beta"), "a follow-up");
    driver.until_idle();
    driver.types("for beta");
    assert!(
        driver.saved.iter().any(|file| matches!(file, FileRequest::ParkDraft(Some(_), text) if text == "for alpha"))
    );

    driver.press("Ctrl+Tab");
    let screen = driver.until("a follow-up");
    assert_eq!((driver.app.draft(), first_line(&screen)), ("for alpha", place));
    driver.click("beta?");
    driver.until("Beta");
    assert_eq!(driver.app.draft(), "for beta");
}

#[test]
fn a_stop_ends_only_the_session_in_view_and_quitting_names_the_others() {
    let scripts = vec![("alpha?", vec![hangs_after("Alpha")]), ("beta?", vec![hangs_after("Beta")])];
    let mut driver = window(with_slots(Project::new(&[])), &[], scripts);
    start(&mut driver, "alpha?");
    new_session(&mut driver);
    start(&mut driver, "beta?");
    driver.press("Esc");
    driver.until_idle();
    until_marked(&mut driver, "alpha?", "working");
    driver.press("Ctrl+Q");
    let screen = driver.until("1 other session would be stopped");
    assert_has(&screen, "“alpha?” working");
    assert!(!driver.has_quit);
}

#[test]
fn a_request_that_fails_out_of_view_comes_back_to_its_own_draft() {
    let project = Project::new(&[]);
    let refusal = fails(400, "no such thing").after(gate(&project, "alpha"));
    let mut driver = window(project, &[], vec![("alpha?", vec![refusal])]);
    start(&mut driver, "alpha?");
    new_session(&mut driver);
    open_gate(&driver.project, "alpha");
    until_marked(&mut driver, "alpha?", "stopped");
    assert_eq!(driver.app.draft(), "");
    driver.press("Ctrl+Tab");
    driver.until("no such thing");
    assert_eq!(driver.app.draft(), "alpha?");
}

#[test]
fn a_session_of_another_process_is_marked_until_that_process_dies() {
    let mut driver = window(Project::new(&[]), &[], vec![("alpha?", vec![hangs_after("Alpha")])]);
    let mut other = Running::start(driver.project.zcoder(&driver.model.host).args(["--prompt", "alpha?"]));
    until_marked(&mut driver, "alpha?", "working↗");
    other.signal(rustix::process::Signal::KILL);
    other.exit_status();
    driver.until_screen("the mark to go", |screen| screen.contains("alpha?") && !screen.contains('↗'));
}
