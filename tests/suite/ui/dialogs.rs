//! The palette, the help and the inspector, and what holds of all dialogs.

use zcoder_gui::ui::input::bindings::BINDINGS;

use crate::support::driver::Driver;
use crate::support::driver::window_commands;
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks};

#[test]
fn the_palette_matches_letters_in_order_and_keeps_the_draft() {
    let mut driver = Driver::chatting([]);
    driver.types("notes.md");
    driver.press("Ctrl+P");
    driver.types("TRML");
    driver.press("Enter");
    assert_has(&driver.screen(), "Adapter");
    driver.press("Esc Ctrl+P");
    driver.types("side");
    driver.click("/sidebar");
    assert_lacks(&driver.screen(), "Sessions");
    driver.press("Ctrl+P");
    driver.click("qwen3");
    assert_lacks(&driver.screen(), "Type to filter");
    assert_eq!(driver.app.draft(), "notes.md");
    driver.press("Ctrl+P");
    driver.types("rename");
    driver.press("Enter");
    assert_eq!(driver.app.draft(), "/rename notes.md");
}

#[test]
fn the_help_lists_both_tables_and_keeps_its_place_through_a_resize() {
    let mut driver = Driver::chatting([]);
    driver.send("/?");
    let whole = driver.resize(140, 380);
    for command in window_commands().all() {
        let is_folded = command.lacks_harness(&[]);
        assert_has(
            &whole,
            &if is_folded { format!("/{}", command.name().trim_end_matches('!')) } else { command.usage() },
        );
    }
    for binding in BINDINGS {
        assert_has(&whole, &binding.keys.join(", "));
    }

    let top = |screen: String| screen.lines().skip_while(|line| !line.contains("─ Help ─")).nth(1).unwrap().to_owned();
    driver.resize(140, 30);
    assert_has(&top(driver.screen()), "To begin with");
    driver.types("]]]]]]]]]][");
    assert_has(&top(driver.screen()), "In the prompt");
    assert_has(&top(driver.resize(40, 20)), "In the prompt");
    driver.types("q");
    assert_lacks(&driver.screen(), "Help");
}

#[test]
fn zoom_works_in_every_dialog() {
    for opener in ["Ctrl+F", "Ctrl+P", "F1", "Ctrl+O", "Ctrl+Shift+F"] {
        let mut driver = Driver::chatting([]);
        driver.press(opener);
        driver.press("Ctrl++");
        assert!(driver.app.magnification() > 1.0, "{opener}");
    }
}

#[test]
fn asking_twice_to_quit_during_work_quits() {
    let mut driver = Driver::chatting([hangs_after("Half")]);
    driver.send("go");
    driver.until("Half");
    driver.press("Ctrl+Q");
    assert!(!driver.has_quit);
    driver.press("Ctrl+Q");
    assert!(driver.has_quit);
}

#[test]
fn a_command_that_cannot_run_stays_in_the_draft_and_the_palette_makes_a_goal_of_a_draft() {
    let mut driver = Driver::chatting([]);
    driver.send("/context lots");
    assert_has(&driver.screen(), "takes a number");
    assert_eq!(driver.app.draft(), "/context lots");
    driver.press("Ctrl+U");
    driver.types("fix it");
    driver.press("Ctrl+P");
    driver.types("goal");
    driver.press("Enter");
    assert_eq!(driver.app.draft(), "/goal fix it");
}

#[test]
fn an_error_outside_the_transcript_waits_for_the_user_without_a_timer() {
    let mut driver = Driver::chatting([]);
    driver.send("/theme nonesuch");
    driver.pause(60_000);
    assert_has(&driver.screen(), "nonesuch");
    assert_eq!(driver.frame().wake, None);
    driver.types("a");
    assert_lacks(&driver.screen(), "nonesuch");
}

#[test]
fn a_notice_too_long_for_the_border_is_shown_whole() {
    let mut driver = Driver::chatting([]);
    driver.resize(60, 24);
    driver.send("/nonesuch");
    assert_has(&driver.screen(), "sends it as text.");
}

#[test]
fn a_dialog_that_fits_offers_no_scrolling_and_cuts_no_wordmark() {
    let mut driver = Driver::chatting([]);
    assert_has(&driver.resize(120, 40), "██");
    driver.send("/hooks");
    let screen = driver.until("Esc close · Ctrl+Y copy");
    assert_lacks(&screen, "██");
    driver.press("Esc");
    assert_has(&driver.screen(), "██");
    driver.press("F1");
    assert_has(&driver.screen(), "↑↓ scroll · [ ] section");
}

#[test]
fn a_window_without_room_for_the_sidebar_lists_the_sessions_in_a_picker() {
    let mut driver = Driver::chatting([says("First answer"), says("Second answer")]);
    driver.ask("apples");
    driver.press("Ctrl+N");
    driver.until_screen("a new session", |screen| !screen.contains("First answer"));
    driver.ask("pears");
    driver.resize(56, 30);
    for key in ["Alt+1", "Ctrl+B"] {
        driver.press(key);
        assert_has(&driver.until("apples"), "Open a session");
        driver.press("Esc");
    }
    driver.send("/sessions");
    driver.enter("app");
    driver.until("First answer");
}
