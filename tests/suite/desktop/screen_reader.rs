//! The real window as a screen reader meets it, over AT-SPI.

use serde_json::json;

use crate::support::atspi::ScreenReader;
use crate::support::display::Display;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::{assert_has, wait_for};

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_screen_reader_does_a_whole_task_over_at_spi() {
    let project = Project::new(&[]);
    let question = json!({"questions": [{"question": "Which colour?", "options": ["Red", "Blue"]}]});
    let model = Model::new([runs("touch made"), calls("ask_user", question), says("It is **blue** now.")]);
    let display = Display::new();
    let reader = ScreenReader::start(&project);
    let window = display.open(
        project
            .zcoder(&model.host)
            .env("SHELL", "/bin/sh")
            .env("DBUS_SESSION_BUS_ADDRESS", &reader.session_bus.address),
    );

    let prompt = reader.until_focus("entry", "Prompt");
    window.types("paint it");
    wait_for("the draft", || reader.text(&prompt).filter(|text| text == "paint it"));
    window.press("Return");

    let approval = reader.until_focus("dialog", "Run this command?");
    assert_has(&wait_for("the command", || reader.property(&approval, "Description")), "touch made\n");
    let allow = reader.find("button", "Allow");
    wait_for("the button to be armed", || reader.is_enabled(&allow).then_some(()));
    assert!(!project.has("made"));
    reader.click(&allow);
    reader.find("label", "Run touch made: exit 0");
    assert!(project.has("made"));

    reader.until_focus("list item", "1) Red");
    assert_has(&reader.property(&reader.find("dialog", "The model asks"), "Description").unwrap(), "Which colour?");
    let blue = reader.find("list item", "2) Blue");
    // The form ignores clicks at first, and has no state that tells when that is over.
    reader.click(&blue);
    wait_for("the choice to take", || (!reader.click_if_there(&blue)).then_some(()));
    reader.click(&reader.until_focus("list item", "1) Submit"));
    reader.until_announced("Finished.");
    assert_has(model.last_history().last().unwrap(), "Blue");
    let said = reader.announcements().join("\n");
    for text in ["Agent: It is blue now.", "Finished."] {
        assert_eq!(said.matches(text).count(), 1, "{text} in {said}");
    }

    reader.focus(&reader.find("list item", "You: paint it"));
    reader.until_focus("list item", "You: paint it");
    window.press("Down");
    reader.until_focus("list item", "Tool: Run touch made");
    window.press("End");
    let reply = reader.until_focus("list item", "Agent: It is blue now.");
    wait_for("the reply's text", || {
        reader.text(reader.children(&reply).first()?).filter(|text| text.ends_with("now."))
    });

    reader.click(&reader.find("button", "Shell"));
    let terminal = reader.until_focus("terminal", "Shell");
    window.send("echo $((6 * 7))");
    wait_for("the output", || reader.text(&terminal).filter(|text| text.contains("42\n")));
    reader.click(&reader.find("tab", "Transcript"));
    reader.until_focus("entry", "Prompt");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn announcements_and_a_terminals_output_describe_the_focus() {
    let project = Project::new(&[]);
    let model = Model::new([says("Hello.")]);
    let display = Display::new();
    let reader = ScreenReader::start(&project);
    let mut command = project.zcoder(&model.host);
    command.env("SHELL", "/bin/sh").env("DBUS_SESSION_BUS_ADDRESS", &reader.session_bus.address);
    let window = display.open(&mut command);
    let until_described = |object, text: &str| {
        wait_for(text, || reader.property(object, "Description").filter(|description| description.contains(text)));
    };

    let prompt = reader.until_focus("entry", "Prompt");
    window.send("go");
    until_described(&prompt, "Finished.");
    reader.click(&reader.find("button", "Shell"));
    let terminal = reader.until_focus("terminal", "Shell");
    wait_for("the shell's prompt", || reader.text(&terminal).filter(|text| !text.trim().is_empty()));
    window.send("echo $((6 * 7))");
    until_described(&terminal, "42");
}
