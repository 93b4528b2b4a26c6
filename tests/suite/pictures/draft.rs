//! Chips in the draft: pastes, files and pictures.

use zcoder_gui::ui::effect::{Effect, Reply, Request, RequestId};
use zcoder_gui::ui::input::Input;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::pictures::*;
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks, wait_for};

const SEEING: &[&str] = &["--model", SEEING_MODEL];

fn log(lines: usize) -> String {
    (0..lines).map(|number| format!("line {number} of the log\n")).collect()
}

fn paste_picture(driver: &mut Driver, colour: Colour) {
    driver.copied_picture = Some(plain_png([120, 60], colour));
    driver.press("Ctrl+V");
}

#[test]
fn a_long_paste_is_a_chip_that_opens_and_is_sent_whole() {
    let mut driver = Driver::chatting([says("Read")]);
    driver.types("Why? ");
    driver.input(Input::Paste(log(300).replace('\n', "\r\n")));
    driver.types(" Thanks");
    assert_lacks(&driver.until("Why? ⟦Pasted 300 lines #"), "line 7 of");
    driver.click("Pasted 300 lines");
    driver.until("line 7 of the log");
    driver.press("Ctrl+W End Enter");
    driver.until_idle();
    assert_eq!(driver.model.last_history(), [format!("user: Why? {} Thanks", log(300))]);
}

#[test]
fn a_chip_is_passed_and_deleted_as_a_whole_and_undo_brings_its_content_back() {
    let mut driver = Driver::new(&[], SEEING, [says("Seen")]);
    driver.types("a");
    paste_picture(&mut driver, RED);
    let with_chip = driver.app.draft().to_owned();
    driver.press("Left Left");
    driver.types("b");
    assert_eq!(driver.app.draft(), with_chip.replace("a ", "a b"));
    driver.press("Delete");
    assert_eq!((driver.rows_of(RED), driver.app.draft()), (0, "a b "));
    driver.press("Ctrl+Z Enter");
    driver.until_idle();
    assert_eq!(colours_in(&driver.model.chats()[0]), [RED]);
}

#[test]
fn a_pasted_picture_shows_in_the_draft_and_its_button_removes_it() {
    let mut driver = Driver::new(&[], SEEING, [says("Seen")]);
    paste_picture(&mut driver, RED);
    paste_picture(&mut driver, BLUE);
    driver.types("Which?");
    assert_eq!([RED, BLUE].map(|colour| driver.rows_of(colour)), [3, 3]);
    driver.click(" remove ");
    assert_eq!([RED, BLUE].map(|colour| driver.rows_of(colour)), [0, 3]);
    driver.press("Enter");
    driver.until_idle();
    assert_eq!(colours_in(&driver.model.chats()[0]), [BLUE]);
    assert_eq!(driver.app.draft(), "");
    driver.until_rows_of(BLUE, 3);
}

#[test]
fn the_model_reads_a_plain_name_in_the_place_of_each_chip() {
    let mut driver = Driver::new(&[], SEEING, [says("Seen")]);
    paste_picture(&mut driver, RED);
    driver.types("or ");
    paste_picture(&mut driver, BLUE);
    driver.enter("?");
    driver.until_idle();
    assert_eq!(driver.model.last_history(), ["user: [Picture 1] or [Picture 2] ?"]);
    assert_eq!(colours_in(&driver.model.chats()[0]), [RED, BLUE]);
}

#[test]
fn a_dropped_file_is_attached_unless_the_model_can_read_it_itself() {
    let mut driver = Driver::new(&[("src/a.py", "inside"), ("../b.txt", "outside")], SEEING, [says("Seen")]);
    driver.project.write("../shot 1.png", plain_png([40, 40], GREEN));
    driver.project.write("../cut.png", &plain_png([40, 40], RED)[..50]);
    for name in ["shop/src/a.py", "b.txt", "shot 1.png", "cut.png"] {
        driver.input(Input::Dropped(driver.project.outside.join(name)));
    }
    driver.until("cut.png is damaged");
    driver.pause(3000);
    let draft = driver.app.draft();
    assert!(draft.starts_with("@src/a.py ⟦b.txt #") && draft.contains("⟧ ⟦shot 1.png #"), "{draft}");
    driver.press("Enter");
    driver.until_idle();
    assert_has(&driver.model.last_history()[0], "```\noutside\n```");
    assert_eq!(colours_in(&driver.model.chats()[0]), [GREEN]);

    let mut driver = driver.reopen(SEEING);
    driver.project.shell("rm ../b.txt");
    driver.click("b.txt");
    driver.until("outside");
}

#[test]
fn attach_takes_a_path_as_a_shell_or_a_file_manager_gives_it() {
    let mut driver = Driver::new(&[("../my notes.txt", "outside")], SEEING, []);
    let folder = driver.project.outside.display().to_string();
    for path in [
        "../my notes.txt".to_owned(),
        format!("'{folder}/my notes.txt'"),
        format!("{folder}/my\\ notes.txt"),
        format!("\"{folder}/my notes.txt\""),
    ] {
        driver.enter(&format!("/attach {path}"));
        assert!(driver.app.draft().starts_with("⟦my notes.txt #"), "{path}: {}", driver.screen());
        driver.press("Ctrl+U");
    }
}

#[test]
fn before_a_picture_goes_to_a_model_that_cannot_see_one_that_can_is_offered() {
    let mut driver = Driver::chatting([says("Red")]);
    paste_picture(&mut driver, RED);
    driver.until("cannot see pictures");
    driver.enter("What is it?");
    assert_lacks(&driver.until(SEEING_MODEL), "plain:1b");
    assert_eq!(driver.model.chats().len(), 0);
    driver.press("Enter");
    driver.until_screen("the other model", |screen| screen.lines().nth(1).unwrap().contains(SEEING_MODEL));
    driver.press("Enter");
    driver.until_idle();
    let chat = driver.model.chats().pop().unwrap();
    assert_eq!((chat["model"].as_str(), colours_in(&chat)), (Some(SEEING_MODEL), vec![RED]));
}

#[test]
fn the_user_may_keep_the_model_that_cannot_see() {
    let mut driver = Driver::chatting([says("I cannot tell")]);
    paste_picture(&mut driver, RED);
    driver.enter("What is it?");
    driver.until(SEEING_MODEL);
    driver.press("Esc Enter");
    driver.until_idle();
    assert_has(&driver.model.last_history()[0], "since you cannot see pictures");
}

#[test]
fn a_picture_that_is_sent_during_work_waits_with_its_request() {
    let project = Project::new(&[]);
    let gate = project.outside.join("gate");
    let model = Model::new([says("One").after(gate.clone()), says("Two")]);
    let mut driver = Driver::open(project.into(), model.into(), SEEING, None);
    driver.send("First");
    // A message that came before the first request had left would go with that one.
    wait_for("the first request", || driver.model.chats().pop());
    driver.until_screen("the work", |screen| !screen.contains("● Ready"));
    paste_picture(&mut driver, GREEN);
    driver.enter("And this");
    driver.until("And this");
    std::fs::write(gate, "").unwrap();
    driver.until("Two");
    assert_eq!(colours_in(&driver.model.chats()[1]), [GREEN]);
}

#[test]
fn the_editor_gets_the_pastes_as_text_and_what_was_typed_meanwhile_is_kept() {
    let mut driver = Driver::chatting([]);
    driver.input(Input::Paste(log(50)));
    driver.press("Ctrl+Shift+G");
    let Some(Effect::Service(_, Request::EditDraft(original, _))) = driver.asked.pop() else { panic!("no editor") };
    assert_eq!(original, log(50));
    for expected in ["edited", "edited\nedited"] {
        let reply = Reply::DraftEdited { original: original.clone(), edited: "edited".to_owned() };
        driver.app.service_reply(RequestId(0), reply, driver.now);
        assert_eq!(driver.app.draft(), expected);
    }
}

#[test]
fn a_paste_that_is_hidden_in_a_chip_is_never_a_command() {
    let mut driver = Driver::chatting([says("One"), says("Two")]);
    for first_line in ["! touch ran", "/remember the milk"] {
        driver.ask(&format!("{first_line}\n{}", log(20)));
        assert_has(&driver.model.last_history().pop().unwrap(), first_line);
    }
    assert!(!driver.project.has("ran") && !driver.project.has("../home/memory.json"));

    driver.input(Input::Paste(format!("! touch ran\n{}", log(20))));
    driver.unfold_paste();
    assert!(driver.app.draft().starts_with(" ! touch ran\n"));
    driver.press("Ctrl+Z Ctrl+Shift+G");
    let Some(Effect::Service(_, Request::EditDraft(text, _))) = driver.asked.pop() else { panic!("no editor") };
    assert!(text.starts_with(" ! touch ran\n"));
}

#[test]
fn a_paste_is_a_chip_again_when_its_request_comes_back_or_is_recalled() {
    let mut driver = Driver::chatting([fails(400, "no"), says("Read")]);
    driver.types("Why? ");
    driver.input(Input::Paste(log(50)));
    let draft = driver.app.draft().to_owned();
    driver.press("Enter");
    driver.until_idle();
    assert_eq!(driver.app.draft(), draft);
    driver.press("Enter");
    driver.until_idle();
    driver.press("Up");
    assert_eq!(driver.app.draft(), draft);
}

#[test]
fn a_picture_in_the_note_of_a_refusal_reaches_the_model() {
    let mut driver = Driver::new(&[], SEEING, [runs("touch a"), says("I see")]);
    driver.send("go");
    driver.until_armed("Run this command?");
    paste_picture(&mut driver, RED);
    driver.types("like this");
    driver.answer("Alt+M");
    driver.until_idle();
    assert_eq!(colours_in(&driver.model.chats()[1]), [RED]);
    assert_has(&driver.model.last_history().pop().unwrap(), "[Picture] like this");
}

#[test]
fn every_refused_file_is_named_and_a_quick_enter_does_not_send_without_it() {
    let mut driver = Driver::new(&[("../empty", ""), ("../folder/a", "")], SEEING, []);
    driver.resize(160, 30);
    driver.types("See this");
    for name in ["empty", "folder"] {
        driver.input(Input::Dropped(driver.project.outside.join(name)));
    }
    driver.press("Enter");
    assert_has(&driver.screen(), "Not sent. empty is empty. folder is a folder");
    assert_eq!(driver.app.draft(), "See this");
}

#[test]
fn a_chip_without_its_content_holds_the_request_back_once() {
    let mut driver = Driver::chatting([says("Which?")]);
    driver.send("See ⟦a.png #123abc⟧");
    driver.until("is no longer at hand");
    driver.press("Enter");
    driver.until("Which?");
}

#[test]
fn a_command_after_a_picture_runs_and_the_picture_stays_or_goes_with_it() {
    let mut driver = Driver::new(&[], SEEING, [says("A plan")]);
    paste_picture(&mut driver, RED);
    let chip = driver.app.draft().to_owned();
    driver.send("/remember Use tabs");
    driver.until("Remembered: Use tabs");
    assert_eq!(driver.app.draft(), chip);
    driver.send("/plan Build it");
    driver.until("A plan");
    assert_eq!(colours_in(&driver.model.chats()[0]), [RED]);
}

#[test]
fn the_editors_text_goes_to_its_own_session_and_quitting_waits_for_it() {
    let mut driver = Driver::chatting([says("One")]);
    driver.ask("first");
    driver.types("short");
    driver.press("Ctrl+Shift+G Ctrl+Shift+Q");
    driver.until("The draft is open in your editor");
    assert!(!driver.has_quit);
    driver.click("3 Transcript");
    driver.press("Ctrl+N");
    driver.until_screen("a new session", |screen| !screen.contains("One"));
    let reply = Reply::DraftEdited { original: "short".to_owned(), edited: "longer".to_owned() };
    driver.app.service_reply(RequestId(0), reply, driver.now);
    assert_eq!(driver.app.draft(), "");
    driver.click("  first");
    driver.until("› longer");
}
