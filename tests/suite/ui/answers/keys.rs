//! Each way to answer, and each guard, on the interface alone.

use serde_json::json;
use zcoder_gui::protocol::{AgentMessage, Event, EventKind, Op, SessionId};
use zcoder_gui::ui::canvas::frame::NodeKind;
use zcoder_gui::ui::input::Input;

use super::{QUESTION, at_a_command, model_with_a_command};
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks};

/// An answer closes the dialog at once, so this needs no wait for the agent.
#[track_caller]
fn assert_waits(driver: &mut Driver) {
    assert_has(&driver.screen(), QUESTION);
}

#[track_caller]
fn assert_runs(driver: &mut Driver) {
    driver.until("Done");
    assert!(driver.project.has("ran"));
}

#[test]
fn a_sentence_typed_after_a_pause_goes_to_the_draft_and_enter_sends_it_as_a_message() {
    let mut driver = at_a_command();
    driver.pause(2000);
    assert!(driver.frame().caret.is_some());
    driver.types("you must not delete it");
    assert_eq!(driver.app.draft(), "you must not delete it");
    assert_has(&driver.screen(), "Enter send as a message, not as an answer");
    driver.press("Enter");
    driver.until("steering: you must not delete it");
    assert_waits(&mut driver);
    driver.refuse();
    driver.until("Done");
    assert!(!driver.project.has("ran"));
}

#[test]
fn each_chord_and_each_typed_word_gives_its_answer() {
    let cases = [
        ("Alt+Y", &["y", "yes"][..], true, "Commands       ask first"),
        ("Alt+N", &["n", "no"], false, "Commands       ask first"),
        ("Alt+A", &["a"], true, "Commands         allowed"),
        ("Alt+S", &["s"], true, "1 allow"),
    ];
    for (chord, words, is_allowed, policy) in cases {
        for word in words.iter().map(Some).chain([None]) {
            let mut driver = at_a_command();
            driver.pause(500);
            match word {
                Some(word) => driver.enter(word),
                None => driver.press(chord),
            }
            driver.until("Done");
            assert_has(&driver.until_idle(), policy);
            assert_eq!((driver.project.has("ran"), driver.app.draft()), (is_allowed, ""), "{chord} {word:?}");
            driver.press("Up");
            assert_eq!(driver.app.draft(), "go", "an answer is not kept in the history");
        }
    }
}

#[test]
fn a_chord_leaves_the_draft_as_it_is_and_waits_for_a_pause() {
    let mut driver = at_a_command();
    driver.press("Alt+Y");
    driver.click("Allow");
    driver.pause(400);
    driver.press("Alt+Y");
    driver.pause(400);
    driver.press("Alt+A");
    driver.pause(500);
    driver.types("then test");
    driver.press("Alt+Y");
    driver.answer("Alt+Shift+Y");
    driver.answer("Ctrl+Alt+Y");
    driver.pause(500);
    driver.input(Input::WindowFocus(false));
    driver.input(Input::WindowFocus(true));
    driver.press("Alt+Y");
    assert_waits(&mut driver);
    driver.allow();
    assert_runs(&mut driver);
    assert_eq!(driver.app.draft(), "then test");
}

#[test]
fn a_key_that_only_moves_delays_no_answer_unless_it_moves_in_a_draft() {
    let mut driver = at_a_command();
    driver.pause(600);
    driver.press("End PageDown Alt+Y");
    assert_runs(&mut driver);

    let mut driver = at_a_command();
    driver.types("wait");
    driver.pause(600);
    driver.press("End Alt+Y");
    assert_waits(&mut driver);
    assert_has(&driver.screen(), "Too soon to be an answer");
    driver.allow();
    assert_lacks(&driver.screen(), "Too soon");
    assert_runs(&mut driver);
}

#[test]
fn a_word_that_was_not_typed_for_the_question_is_a_message() {
    let ways: [fn(&mut Driver); 6] = [
        |driver| driver.input(Input::Paste("y".into())),
        |driver| driver.press("Up"),
        |driver| driver.types("y "),
        |driver| driver.types("Y"),
        |driver| driver.types("н"),
        |driver| {
            driver.input(Input::Paste("ye".into()));
            driver.types("s");
        },
    ];
    let mut driver = at_a_command();
    for write in ways {
        driver.pause(600);
        write(&mut driver);
        assert_ne!(driver.app.draft(), "");
        driver.answer("Enter");
        assert_eq!(driver.app.draft(), "");
        assert_waits(&mut driver);
    }
}

#[test]
fn a_yes_begun_before_the_question_is_a_message() {
    let project = Project::new(&[]);
    let model = Model::new([runs("touch ran").after(project.root.join("gate"))]);
    let mut driver = Driver::open(project.into(), model.into(), &[], None);
    driver.send("go");
    driver.types("y");
    driver.pause(10);
    driver.project.write("gate", "");
    driver.until_armed(QUESTION);
    driver.enter("es");
    driver.until("steering: yes");
    assert_waits(&mut driver);
}

#[test]
fn a_word_typed_as_the_question_appears_has_to_be_typed_again() {
    let mut driver = at_a_command();
    driver.pause(100);
    driver.types("y");
    driver.answer("Enter");
    driver.answer("Enter");
    assert_has(&driver.screen(), "too early");
    assert_waits(&mut driver);
    driver.types("yy");
    driver.press("Backspace Enter");
    assert_runs(&mut driver);
}

#[test]
fn a_typed_yes_does_not_allow_what_has_not_been_seen() {
    let mut driver = Driver::chatting([runs(&format!("{}touch ran", "true\n".repeat(40))), says("Done")]);
    driver.send("go");
    driver.until_armed(QUESTION);
    driver.enter("y");
    assert_has(&driver.screen(), "Read it to its end first");
    driver.press("PageDown PageDown PageDown Enter");
    assert_runs(&mut driver);
}

#[test]
fn editing_keys_edit_the_draft_at_a_diff_that_scrolls() {
    let mut driver = Driver::chatting([calls("write_file", json!({"path": "f", "content": "line\n".repeat(60)}))]);
    driver.send("go");
    driver.until_armed("Apply this edit?");
    driver.types("not so");
    driver.answer("Home");
    driver.answer("Alt+D");
    driver.types("do");
    driver.answer("End");
    driver.types(" later");
    assert_eq!(driver.app.draft(), "do so later");
    assert_has(&driver.screen(), "to read it all first");
}

#[test]
fn letters_go_to_the_draft_whichever_panel_had_the_focus() {
    let mut driver = at_a_command();
    for letter in ["j", "k", " ", "1", "2"] {
        driver.answer("Tab");
        driver.types(letter);
    }
    assert_eq!(driver.app.draft(), "jk 12");
}

#[test]
fn an_escape_that_ends_a_composition_or_closes_suggestions_refuses_nothing() {
    let mut driver = at_a_command();
    driver.pause(600);
    driver.input(Input::Preedit("yao".into()));
    driver.allow();
    assert_has(&driver.screen(), "› yao");
    driver.input(Input::Preedit("".into()));
    driver.press("Esc");
    driver.pause(600);
    // An input method that shows no pre-edit commits its text, and then passes the key on.
    driver.input(Input::Preedit("".into()));
    driver.input(Input::Text("한".into()));
    driver.press("Esc");
    driver.pause(600);
    driver.project.write("notes", "");
    driver.types(" @no");
    driver.until("› notes");
    driver.press("Esc");
    assert_lacks(&driver.screen(), "› notes");
    assert_waits(&mut driver);
    driver.press("Esc");
    assert_has(&driver.until("Done"), "✗ refused");
    assert_eq!(driver.app.draft(), "한 @no");
}

#[test]
fn the_dialog_shows_and_obeys_the_keys_of_the_config() {
    let project = Project::new(&[("../home/config.toml", "[keys]\nsend = 'Alt+S'\nnewline = 'Enter'\napprove = 'F5'")]);
    let mut driver = Driver::open(project.into(), model_with_a_command().into(), &[], None);
    driver.types("go");
    driver.press("Alt+S");
    driver.until(QUESTION);
    let screen = driver.resize(140, 30);
    assert_has(&screen, " F5  Allow ");
    assert_has(&screen, " s Alt+S  Allow and save 1 rule");
    driver.allow();
    driver.answer("Alt+S");
    driver.enter("y");
    assert_eq!(driver.app.draft(), "y\n");
    assert_waits(&mut driver);
    driver.answer("F5");
    assert_runs(&mut driver);

    driver.project.write("../home/config.toml", "[keys]\napprove = 'Enter'");
    assert_has(&driver.project.run(&driver.model, &[]).stderr, "Enter could be pressed while typing");
}

#[test]
fn every_button_has_its_label_and_the_draft_is_in_sight_in_small_windows() {
    let mut driver = at_a_command();
    driver.types("a draft");
    for (columns, rows) in [(80, 24), (88, 24), (40, 20), (80, 13), (60, 9)] {
        let screen = driver.resize(columns, rows);
        let always = if columns > 40 { "Alt+A  All commands" } else { "Alt+A  All " };
        for text in ["Alt+Y  Allow", "Alt+N  Refuse", always, "Alt+S  Save rule", "› a draft"] {
            assert_has(&screen, text);
        }
    }
}

#[test]
fn a_screen_reader_is_taken_to_the_dialog_and_back_to_the_prompt() {
    let mut driver = at_a_command();
    driver.app.set_screen_reader(true);
    let focus = |driver: &mut Driver| driver.frame().nodes.unwrap().iter().rfind(|node| node.focused).unwrap().kind;
    assert_eq!(focus(&mut driver), NodeKind::Dialog);
    driver.types("w");
    assert_eq!(focus(&mut driver), NodeKind::Input);
}

#[test]
fn a_confirmation_takes_a_typed_yes_and_a_sent_message_closes_it() {
    let mut driver = Driver::chatting([hangs_after("Half")]);
    driver.send("go");
    driver.until("Half");
    driver.press("Ctrl+Q");
    driver.pause(600);
    driver.enter("you go on");
    assert_lacks(&driver.until("steering: you go on"), "Quit?");
    assert!(!driver.has_quit);
    driver.press("F1 Ctrl+Q");
    driver.pause(600);
    driver.enter("yes");
    assert!(driver.has_quit);
}

#[test]
fn a_picker_that_arrives_after_more_typing_waits_to_be_opened() {
    let mut driver = Driver::chatting([]);
    driver.lets_through = |_| false;
    driver.send("/provider");
    driver.types("anth");
    driver.link.send(Op::Command(zcoder_gui::agent::agent_commands().invoke("provider", "").unwrap())).unwrap();
    driver.until_armed("What you asked for is ready");
    driver.types("ropic is down");
    assert_eq!(driver.app.draft(), "anthropic is down");
    driver.allow();
    assert_has(&driver.screen(), "Choose a provider");
}

#[test]
fn the_picker_of_models_does_not_open_by_itself() {
    let mut driver = Driver::chatting([]);
    let event = AgentMessage::Event(Event::new(SessionId::default(), EventKind::ModelWanted));
    driver.app.receive(event, driver.now);
    driver.types("hello");
    assert_eq!(driver.app.draft(), "hello");
}
