//! What an audience sees of a replay, and of the keys that are pressed.

use super::*;
use crate::support::{assert_has, assert_lacks};

/// Returns a window whose session has secrets in a request, an output and a reply. Only they have a `Q` or a `Z`, and
/// neither the first word of the phrase nor the start of the login gives itself away.
fn with_secrets(flags: &[&str]) -> Driver {
    let text = "Use QZ ZQ harbour or sk-QZQZQZQZQZQZQZQZQZQZQZQZ at postgres://QZ:ZQ@db/shop today";
    let files = [(".env", "MAIL_PASSWORD=\"QZ ZQ harbour\"\n"), ("notes", &format!("{text}\n").repeat(3))];
    let script = [runs("cat notes"), runs("cat .env"), thinks_then_says(text, text)];
    let mut driver = Driver::new(&files, &[&["--yes", "--replay-speed", "0.25"], flags].concat(), script);
    driver.ask(text);
    driver
}

#[track_caller]
fn assert_no_secret(screens: &[String]) {
    for screen in screens {
        assert!(!screen.contains(['Q', 'Z']), "{screen}");
    }
    assert!(screens.iter().any(|screen| screen.contains("› Use ••") && !screen.contains("today")));
    assert_has(screens.last().unwrap(), "/shop today");
}

#[test]
fn no_frame_shows_even_the_start_of_a_secret() {
    let mut driver = with_secrets(&["--present"]);
    start(&mut driver, "/replay");
    assert_no_secret(&play(&mut driver));
}

#[test]
fn presenting_that_starts_in_the_middle_of_a_request_masks_what_is_typed() {
    let mut driver = with_secrets(&[]);
    start(&mut driver, "/replay");
    driver.pause(3200);
    let screen = driver.screen();
    assert_has(&screen, "› Use QZ");
    assert_lacks(&screen, "harbour");
    driver.press("Ctrl+P");
    driver.enter("Get ready");
    assert_no_secret(&play(&mut driver));
}

#[test]
fn keys_are_shown_for_a_moment_only_when_asked_for_and_while_presenting() {
    let mut driver = Driver::chatting([]);
    let shows_key = |driver: &mut Driver| {
        driver.press("Ctrl+Left Ctrl+Left");
        driver.screen().contains("Ctrl+Left ×2")
    };
    driver.send("/present");
    assert!(!shows_key(&mut driver));
    driver.send("/show-keys");
    assert!(shows_key(&mut driver));
    driver.pause(10_000);
    assert_lacks(&driver.screen(), "Ctrl+Left");
    assert_eq!(driver.frame().wake, None);
    driver.types("~ ~");
    assert_eq!(driver.screen().matches('~').count(), 2);
    assert_lacks(&driver.screen(), "Space");
    driver.press("Ctrl+U");
    driver.send("/present");
    assert!(!shows_key(&mut driver));
}

#[test]
fn no_key_is_shown_where_a_secret_may_be_typed() {
    let mut driver = Driver::new(&[], &["--present"], [says("Hello")]);
    driver.project.set_shell("sh");
    driver.ask("Hi");
    driver.send("/show-keys");
    let shows_key = |driver: &mut Driver| {
        driver.press("Ctrl+Right");
        driver.screen().contains("Ctrl+Right")
    };
    driver.types("/key abc");
    assert!(!shows_key(&mut driver));
    driver.press("Enter");
    assert_has(&driver.screen(), "The key for");
    assert!(!shows_key(&mut driver));
    driver.press("Esc");
    assert!(shows_key(&mut driver));
    driver.press("F12");
    assert!(!shows_key(&mut driver));

    driver.press("F12");
    start(&mut driver, "/replay");
    driver.types("  ");
    assert_has(&driver.screen(), "Space ×2");
}

#[test]
fn a_draft_under_a_replay_is_out_of_sight_once_presenting_has_started_there() {
    let mut driver = Driver::chatting([says("Hello")]);
    driver.ask("Hi");
    driver.types("A private matter");
    driver.press("Ctrl+Shift+R");
    until_loaded(&mut driver);
    driver.press("Ctrl+P");
    driver.enter("Get ready");
    driver.press("Esc Ctrl+Z");
    assert_lacks(&driver.until("[2] Prompt"), "private");
    driver.send("/present");
    assert_eq!(driver.app.draft(), "A private matter");
}
