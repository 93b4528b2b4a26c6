//! The interface with the keys of a Mac.

use serde_json::json;
use zcoder_gui::ui::input::{Platform, bindings};

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks};

fn on_a_mac(script: impl IntoIterator<Item = Step>) -> Driver {
    let driver = Driver::chatting(script);
    bindings::rebind(Platform::Mac, &[]).unwrap();
    driver
}

#[test]
fn cmd_c_copies_and_never_stops_the_work() {
    let mut driver = on_a_mac([says("An answer"), calls("run_command", json!({"command": "touch a"})), says("Made")]);
    driver.ask("go");
    driver.drag("An", "answer");
    driver.press("Cmd+C");
    assert_eq!(driver.clipboard, "An answer");
    driver.send("make it");
    driver.until_armed("Ctrl+Alt+Y");
    driver.press("Cmd+C");
    driver.press("Cmd+C");
    driver.answer("Ctrl+Option+Y");
    driver.until("Made");
    assert!(driver.project.has("a"));
}

#[test]
fn cmd_edits_the_draft_as_in_any_text_field() {
    let mut driver = on_a_mac([says("Yes")]);
    driver.types("one two");
    driver.press("Shift+Enter");
    driver.types("three");
    driver.press("Cmd+Backspace");
    assert_lacks(&driver.screen(), "three");
    driver.press("Cmd+Z");
    driver.press("Cmd+Shift+Left");
    driver.press("Cmd+X");
    assert_eq!(driver.clipboard, "three");
    driver.press("Cmd+Up");
    driver.press("Cmd+V");
    driver.press("Cmd+A");
    driver.press("Cmd+C");
    assert_eq!(driver.clipboard, "threeone two\n");
}

#[test]
fn the_help_shows_the_macs_keys_first() {
    let mut driver = on_a_mac([]);
    driver.send("/?");
    let help = driver.resize(140, 400);
    assert_has(&help, "Cmd+P, Ctrl+P");
    assert_has(&help, "Delete to the start of the line");
    assert_lacks(&help, "Alt+1");
}
