//! What a screen reader is told, and what its actions do.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use zcoder_gui::ui::canvas::frame::{Node, NodeAction, NodeKind};
use zcoder_gui::ui::input::Input;
use zcoder_gui::ui::screen_reader::AtFocus;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks, wait_for};

fn listening(files: &[(&str, &str)], flags: &[&str], script: impl IntoIterator<Item = Step>) -> Driver {
    let mut driver = Driver::new(files, flags, script);
    driver.app.set_screen_reader(true);
    driver
}

fn nodes(driver: &mut Driver) -> Vec<Node> {
    driver.frame().nodes.unwrap()
}

#[track_caller]
fn find(driver: &mut Driver, kind: NodeKind, label: &str) -> Node {
    wait_for(label, || nodes(driver).into_iter().find(|node| node.kind == kind && node.label.starts_with(label)))
}

fn focus(driver: &mut Driver) -> Node {
    driver.frame().focused_node().unwrap().clone()
}

fn announced(driver: &mut Driver) -> String {
    let announcements = nodes(driver).into_iter().filter(|node| node.kind == NodeKind::Announcement);
    announcements.map(|node| node.label + "\n").collect()
}

fn act(driver: &mut Driver, node: &Node, action: NodeAction) {
    driver.app.act_on_node(node.id, action, driver.now);
    driver.frame();
}

#[test]
fn results_replies_and_the_end_are_announced_once_and_in_order() {
    let mut driver = listening(&[], &["--yes"], [runs("echo hi"), says("# Title\nAll **done**.")]);
    driver.ask("go");
    let said = announced(&mut driver);
    assert!(said.ends_with("Run echo hi: exit 0\nAgent: Title\nAll done.\nFinished.\n"), "{said}");
    assert_eq!(said.matches("echo hi").count(), 1);
}

#[test]
fn a_reply_is_announced_only_when_it_has_ended() {
    let mut driver = listening(&[], &[], [hangs_after("half a thought")]);
    driver.send("go");
    driver.until("half a thought");
    assert_lacks(&format!("{:?}", nodes(&mut driver)), "half a");
    driver.press("Esc");
    driver.until_idle();
    assert_has(&announced(&mut driver), "Agent: half a thought\nPartial text: stopped");
}

#[test]
fn a_long_reply_is_announced_abridged_and_stays_whole_in_its_node() {
    let text: String = (0..2000).map(|number| format!("word{number} ")).collect();
    let mut driver = listening(&[], &[], [says(&text)]);
    driver.ask("go");
    let said = announced(&mut driver);
    assert!(said.len() < 800 && said.contains("… The rest is in the transcript."), "{said}");
    let entry = find(&mut driver, NodeKind::Entry, "Agent: word0");
    let whole =
        |driver: &mut Driver| nodes(driver).into_iter().find(|node| node.parent == Some(entry.id)).unwrap().value;
    assert_eq!(*whole(&mut driver), format!("Agent: {}", text.trim_end()));
    assert!(Arc::ptr_eq(&whole(&mut driver), &whole(&mut driver)), "a frame must not make the text again");
}

#[test]
fn an_old_session_announces_none_of_its_history() {
    let mut driver = listening(&[], &[], [says("An old answer")]);
    driver.ask("go");
    driver.send("/new");
    driver.until_screen("the new session", |screen| !screen.contains("An old answer"));
    driver.until_idle();
    driver.app.set_screen_reader(true);
    let session = find(&mut driver, NodeKind::Choice, "go");
    act(&mut driver, &session, NodeAction::Click);
    find(&mut driver, NodeKind::Entry, "Agent: An old answer");
    let said = announced(&mut driver);
    assert_lacks(&said, "old answer");
    assert_lacks(&said, "Finished");
}

#[test]
fn the_focus_follows_the_selected_entry_and_a_long_session_has_no_more_nodes() {
    let mut driver = listening(&[], &[], (0..40).map(|number| says(&format!("Answer {number}"))));
    let mut counts = Vec::new();
    for number in 0..40 {
        driver.ask(&format!("Request {number}"));
        counts.push(nodes(&mut driver).iter().filter(|node| node.kind == NodeKind::Entry).count());
    }
    assert_eq!(counts[19], counts[39]);
    let last = find(&mut driver, NodeKind::Entry, "Agent: Answer 39");
    act(&mut driver, &last, NodeAction::Focus);
    for number in (0..40).rev() {
        assert_eq!(focus(&mut driver).label, format!("Agent: Answer {number}"));
        driver.press("Up");
        assert_eq!(focus(&mut driver).label, format!("You: Request {number}"));
        driver.press("Up");
    }
    driver.press("End");
    assert_eq!(focus(&mut driver).id, last.id);
}

#[test]
fn a_click_on_a_card_folds_it() {
    let mut driver = listening(&[], &["--yes"], [runs("echo $((6 * 7))"), says("Done")]);
    driver.ask("go");
    let card = find(&mut driver, NodeKind::Entry, "Tool: Run echo");
    assert!(card.is_on == Some(true) && card.label.ends_with("\n42"), "{card:?}");
    act(&mut driver, &card, NodeAction::Click);
    let card = focus(&mut driver);
    assert!(card.is_on == Some(false) && card.label.ends_with("exit 0"), "{card:?}");
}

#[test]
fn a_click_waits_for_the_arming_delay_and_never_reaches_the_next_approval() {
    let mut driver = listening(&[], &[], [runs("touch first"), runs("touch second"), says("Done")]);
    let allow = |driver: &mut Driver| nodes(driver).into_iter().find(|node| node.label == "Allow").unwrap();
    driver.send("go");
    assert!(find(&mut driver, NodeKind::Dialog, "Run this").value.starts_with("touch first\nRuns in the workspace."));
    let first = allow(&mut driver);
    assert!(!first.is_enabled);
    act(&mut driver, &first, NodeAction::Click);
    assert_eq!(allow(&mut driver).id, first.id);
    driver.pause(600);
    act(&mut driver, &first, NodeAction::Click);
    driver.until_armed("$ touch second");
    act(&mut driver, &first, NodeAction::Click);
    assert!(allow(&mut driver).is_enabled);
    driver.refuse();
    driver.until_idle();
    assert!(driver.project.has("first") && !driver.project.has("second"));
}

#[test]
fn a_long_command_is_spoken_page_by_page_and_allowed_only_after_the_last() {
    let command: String = (0..90).map(|number| format!("true line{number}.\n")).collect();
    let mut driver = listening(&[], &[], [runs(&format!("{command}touch made")), says("Done")]);
    driver.send("go");
    driver.until_armed("to read it all first");
    let allow = find(&mut driver, NodeKind::Button, "Allow");
    let mut heard = focus(&mut driver).value.to_string();
    assert_has(&heard, "to read it all first");
    act(&mut driver, &allow, NodeAction::Click);
    assert_has(&announced(&mut driver), "Warning: Read it to its end first");
    for _ in 0..20 {
        driver.press("PageDown");
        heard += &focus(&mut driver).value;
    }
    for line in command.lines() {
        assert_has(&heard, &line.replace('.', " dot "));
    }
    assert!(!driver.project.has("made"));
    act(&mut driver, &allow, NodeAction::Click);
    driver.until("Done");
    assert!(driver.project.has("made"));
}

#[test]
fn the_transcript_can_be_read_while_a_question_waits_and_its_keys_lead_back() {
    let question = json!({"questions": [{"question": "Which?", "options": ["This", "That"]}]});
    let mut driver = listening(&[], &[], [calls("ask_user", question), says("Done")]);
    driver.send("go");
    driver.until_armed("1) This");
    assert!(focus(&mut driver).label.starts_with("1) This"));
    let request = find(&mut driver, NodeKind::Entry, "You: go");
    act(&mut driver, &request, NodeAction::Focus);
    assert_eq!(focus(&mut driver).id, request.id);
    driver.press("Alt+Down");
    assert!(focus(&mut driver).label.starts_with("2) That"));
}

#[test]
fn a_source_tab_speaks_its_lines_and_has_a_tab_and_a_button() {
    let mut driver = listening(&[("a.txt", "one\n\nthree\n")], &[], []);
    driver.send("/open a.txt");
    let tab = find(&mut driver, NodeKind::Tab, "a.txt");
    assert_eq!(tab.is_on, Some(true));
    for line in ["1: one", "2: blank", "3: three"] {
        assert_eq!(focus(&mut driver).label, line);
        driver.press("Down");
    }
    let close = find(&mut driver, NodeKind::Button, "Close a.txt");
    act(&mut driver, &close, NodeAction::Click);
    assert_eq!(focus(&mut driver).label, "Prompt");
}

#[test]
fn the_review_speaks_its_rows_and_a_document_its_text() {
    let mut driver = listening(&[("a.txt", "old\n"), ("b.md", "# Head\n*Body*\n")], &[], []);
    driver.project.shell("git init -q && git add . && git commit -qm start && echo new > a.txt");
    driver.send("/diff uncommitted");
    driver.until("+ new");
    let mut rows = Vec::new();
    for _ in 0..5 {
        rows.push(focus(&mut driver).label);
        driver.press("Down");
    }
    assert!(rows.iter().any(|row| row.starts_with("Removed: ") && row.ends_with("old")), "{rows:?}");
    assert!(rows.iter().any(|row| row.starts_with("Added: ") && row.ends_with("new")), "{rows:?}");
    driver.press("Alt+2");
    driver.send("/open b.md");
    driver.until("Body");
    assert_eq!(focus(&mut driver).label, "Head\nBody");
}

#[test]
fn a_picker_holds_the_focus_and_says_when_nothing_matches() {
    let mut driver = listening(&[], &[], []);
    let prompt = find(&mut driver, NodeKind::Input, "Prompt");
    driver.press("Ctrl+P");
    act(&mut driver, &prompt, NodeAction::Focus);
    assert_eq!(focus(&mut driver).kind, NodeKind::Choice);
    driver.types("qqqqqq");
    assert_eq!(announced(&mut driver).matches("No command matches.").count(), 1);
}

#[test]
fn presenting_masks_nodes_and_announcements() {
    let secret = format!("sk-{}", "QZ".repeat(90));
    let script =
        [says(&format!("Before {secret}")), runs(&format!("echo {secret}")), says(&format!("After {secret} end"))];
    let mut driver = listening(&[], &[], script);
    let all = |driver: &mut Driver| format!("{:?}", nodes(driver));
    driver.ask("first");
    assert_has(&announced(&mut driver), "QZ");
    driver.ask("/present");
    driver.send("go");
    driver.until_armed("Run this command?");
    assert_lacks(&all(&mut driver), "QZ");
    driver.allow();
    driver.until_idle();
    driver.types(&format!("é {secret}"));
    assert_has(&announced(&mut driver), "Agent: After ••• end");
    assert_lacks(&all(&mut driver), "QZ");
    let prompt = focus(&mut driver);
    assert_eq!(prompt.caret, Some([prompt.value.len(); 2]));
}

#[test]
fn nothing_is_built_or_kept_for_a_screen_reader_that_is_not_there() {
    let mut driver = Driver::chatting([says("Unheard")]);
    driver.ask("go");
    assert!(driver.frame().nodes.is_none());
    driver.app.set_screen_reader(true);
    assert_lacks(&announced(&mut driver), "Unheard");
    driver.pause(60_000);
    assert_eq!(driver.frame().wake, None);
}

fn echo(driver: &mut Driver) -> Option<Node> {
    nodes(driver).into_iter().find(|node| node.kind == NodeKind::Echo)
}

/// Returns the echo that `action` brings, which is empty if it brings none.
fn echo_of(driver: &mut Driver, action: impl FnOnce(&mut Driver)) -> String {
    let earlier = echo(driver).map(|node| node.id);
    action(driver);
    echo(driver).filter(|node| Some(node.id) != earlier).map(|node| node.label).unwrap_or_default()
}

#[track_caller]
fn assert_echoes(driver: &mut Driver, keys: &[(&str, &str)]) {
    for (key, words) in keys {
        assert_eq!(echo_of(driver, |driver| driver.press(key)), *words, "after {key}");
    }
}

#[test]
fn a_draft_is_echoed_by_the_word_and_read_by_character_word_line_and_whole() {
    let mut driver = listening(&[], &[], []);
    assert_eq!(echo_of(&mut driver, |driver| driver.types("Don't")), "");
    assert_eq!(echo_of(&mut driver, |driver| driver.types(" ")), "Don't");
    driver.types("touch a.rs");
    assert_echoes(&mut driver, &[("Shift+Enter", "a dot rs new line")]);
    driver.types("Café all");
    assert_echoes(
        &mut driver,
        &[
            ("Backspace", "Deleted l"),
            ("Backspace", "Deleted l"),
            ("Left", "a"),
            ("Left", "space"),
            ("Left", "é"),
            ("Home", "capital C"),
            ("Ctrl+Right", "Café"),
            ("End", "End of line"),
            ("Ctrl+W", "Deleted a"),
            ("Up", "Don't touch a.rs"),
            ("Alt+2", "Don't touch a.rs\nCafé "),
            ("Shift+Right", ""),
            ("Ctrl+U", "Deleted Don't touch a.rs\nCafé "),
            ("Alt+2", "Blank"),
            ("Ctrl+Z", "Don't touch a.rs\nCafé "),
        ],
    );
}

#[test]
fn what_is_pasted_sent_recalled_and_completed_is_echoed_and_the_draft_comes_with_the_focus() {
    let mut driver = listening(&[], &[], [says("Done")]);
    assert_eq!(echo_of(&mut driver, |driver| driver.input(Input::Paste("two words".into()))), "Pasted two words");
    assert_echoes(&mut driver, &[("Enter", "Sent")]);
    driver.until("Done");
    driver.until_idle();
    assert_echoes(&mut driver, &[("Up", "two words"), ("Shift+Tab Alt+2", "two words"), ("Down", "Blank")]);
    driver.types("/dif");
    assert_has(&echo_of(&mut driver, |driver| driver.press("Tab")), "slash diff");
}

#[test]
fn no_key_is_echoed_and_a_setting_turns_the_echo_off() {
    let mut driver = listening(&[], &[], []);
    driver.input(Input::Paste("/key hunter2".into()));
    for key in ["Alt+2", "Ctrl+Left", "Ctrl+U"] {
        assert_lacks(&echo_of(&mut driver, |driver| driver.press(key)), "hunter");
    }
    let mut driver = listening(&[("../home/config.toml", "spoken_echo = false")], &[], []);
    assert_eq!(echo_of(&mut driver, |driver| driver.types("some words ")), "");
}

#[test]
fn a_tab_is_named_on_entering_it_and_an_item_is_spoken_again_when_it_changes() {
    let mut driver = listening(&[], &["--yes"], [runs("echo $((6 * 7))"), says("Done")]);
    driver.ask("go");
    assert_has(&echo_of(&mut driver, |driver| driver.press("Shift+Tab")), "In ");
    driver.press("End Up Enter");
    let whole_text = |driver: &mut Driver| {
        let card = focus(driver).id;
        nodes(driver).into_iter().find(|node| node.parent == Some(card) && node.kind == NodeKind::Text).unwrap().id
    };
    let folded = whole_text(&mut driver);
    assert!(echo_of(&mut driver, |driver| driver.press("Enter")).ends_with("exit 0\n42"));
    assert_ne!(whole_text(&mut driver), folded);
    driver.press("Ctrl+P");
    assert_has(&echo_of(&mut driver, |driver| driver.types("mode")), ", 1 of ");
}

#[test]
fn a_terminal_is_named_and_echoes_its_line_and_output_that_repeats() {
    let mut driver = listening(&[], &[], []);
    let until_echo = |driver: &mut Driver, earlier: Option<Node>, text: &str| {
        let is_new = |node: &Node| earlier.as_ref().is_none_or(|earlier| earlier.id != node.id);
        wait_for(text, || echo(driver).filter(|node| is_new(node) && node.label.contains(text)))
    };
    driver.project.set_shell("/bin/sh");
    driver.app.input(Input::Key("F12".parse().unwrap()), driver.now);
    until_echo(&mut driver, None, " terminal");
    wait_for("the shell's prompt", || (!focus(&mut driver).value.trim().is_empty()).then_some(()));
    for _ in 0..2 {
        driver.types("echo $((6 * 7))x");
        driver.until("7))x");
        driver.app.input(Input::Key("Backspace".parse().unwrap()), driver.now);
        let earlier = until_echo(&mut driver, None, "Deleted x");
        driver.app.input(Input::Key("Enter".parse().unwrap()), driver.now);
        until_echo(&mut driver, Some(earlier), "42");
    }
}

#[test]
fn a_failed_turn_says_its_error_once() {
    let mut driver = listening(&[], &[], [fails(400, "model is broken")]);
    driver.ask("go");
    assert_eq!(announced(&mut driver).matches("model is broken").count(), 1);
}

#[test]
fn a_description_waits_for_a_new_focus_to_settle_and_differs_when_it_repeats() {
    let mut driver = listening(&[], &[], []);
    let mut at_focus = AtFocus::default();
    let mut now = driver.now;
    let mut described = |driver: &mut Driver, milliseconds| {
        now += Duration::from_millis(milliseconds);
        at_focus.follow(&driver.frame(), now);
        at_focus.text(focus(driver).id).unwrap_or_default().to_owned()
    };
    assert_eq!(described(&mut driver, 0), "Mode: Ask");
    driver.types("all ");
    assert_eq!(described(&mut driver, 10), "Mode: Ask");
    assert_eq!(described(&mut driver, 600), "all");
    driver.press("Backspace Backspace");
    assert_eq!(described(&mut driver, 10), "Deleted l");
    driver.press("Backspace");
    assert_eq!(described(&mut driver, 10), "Deleted l ");
}

#[test]
fn a_choice_that_is_filtered_out_lingers_as_long_as_its_list() {
    let mut driver = listening(&[], &[], []);
    let mut at_focus = AtFocus::default();
    driver.types("/");
    let first = focus(&mut driver);
    at_focus.follow(&driver.frame(), driver.now);
    driver.types("dif");
    let frame = driver.frame();
    at_focus.follow(&frame, driver.now);
    assert_eq!(at_focus.lingering(&frame), Some(&first));
    at_focus.follow(&frame, at_focus.due().unwrap());
    assert_eq!((at_focus.lingering(&frame), at_focus.due()), (Some(&first), None));
    driver.press("Esc");
    assert_eq!(at_focus.lingering(&driver.frame()), None);
}
