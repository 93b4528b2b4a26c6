//! The review card.

use serde_json::json;

use crate::support::assert_has;
use crate::support::driver::Driver;
use crate::support::model::*;

fn at_three_long_files() -> Driver {
    let file = |name: &str| format!("*** Add File: {name}.txt\n{}", format!("+line of {name}\n").repeat(30));
    let patch = ["one", "two", "three"].map(file).concat();
    let mut driver = Driver::chatting([calls("apply_patch", json!({"patch": patch})), says("Understood")]);
    driver.send("go");
    driver.until("Apply this edit to 3 files?");
    driver.pause(600);
    driver
}

#[test]
fn chords_step_through_the_files_and_fold_them() {
    let mut driver = at_three_long_files();
    for name in ["three", "two", "one"] {
        driver.press("Alt+J");
        assert_has(&driver.screen(), &format!("│ {name}.txt · new file"));
    }
    driver.press("Alt+C");
    let screen = driver.screen();
    assert!(!screen.contains("line of") && screen.matches(".txt · new file").count() == 3, "{screen}");
    assert_has(&screen, "apply_patch one.txt, three.txt, two.txt");
    driver.allow();
    assert_has(&driver.screen(), "Apply this edit");
    driver.press("Alt+C");
    driver.pause(600);
    driver.press("End");
    driver.allow();
    driver.until("Understood");
    assert!(driver.project.has("three.txt"));
}

#[test]
fn a_word_that_starts_with_a_key_of_the_card_goes_to_the_draft() {
    for word in ["do it differently", "add a test", "stop"] {
        let mut driver = at_three_long_files();
        driver.types(word);
        assert_eq!(driver.app.draft(), word);
        assert_has(&driver.screen(), "line of one");
    }
}

#[test]
fn a_refusal_can_carry_a_note() {
    let mut driver = at_three_long_files();
    driver.press("Alt+M");
    assert_has(&driver.screen(), "Type the note in the prompt first");
    driver.types("yes, but in docs/");
    driver.press("Alt+M");
    assert_has(&driver.until("Understood"), "refused: yes, but in docs/");
    assert_eq!(
        driver.model.last_history()[2],
        "tool: Error: the user refused, so nothing was done, and says: yes, but in docs/"
    );
    assert!(!driver.project.has("one.txt") && driver.app.draft().is_empty());
}

#[test]
fn invisible_characters_are_spelled_out_in_every_part_of_a_question() {
    for step in [
        calls("run_command", json!({"command": "make a\u{202e}b\u{200b}", "cwd": "d\u{2066}"})),
        calls("write_file", json!({"path": "d\u{2066}/a\u{202e}b", "content": "x\u{200b}"})),
        calls("read_file", json!({"path": "d\u{2066}/a\u{202e}b\u{200b}.pem"})),
    ] {
        let mut driver = Driver::new(&[("d\u{2066}/a\u{202e}b\u{200b}.pem", "")], &[], [step]);
        driver.send("go");
        let screen = driver.until("Refuse");
        let question = &screen[screen.find('?').unwrap()..];
        for spelled in ["<U+202E>", "<U+200B>", "<U+2066>"] {
            assert_has(question, spelled);
        }
    }
}

#[test]
fn no_row_of_a_command_can_be_skipped_or_pass_for_a_comment() {
    let command = format!("{}echo hi\u{a0}# ; touch middle\n{}", "echo a\n".repeat(40), "echo b\n".repeat(60));
    let mut driver = Driver::chatting([calls("run_command", json!({"command": command})), says("Fine")]);
    driver.send("go");
    let mut seen = driver.until("Refuse");
    driver.pause(600);
    while driver.screen().contains("Run this command?") {
        driver.press("End");
        seen += &driver.screen();
        driver.allow();
    }
    assert_has(&seen, "echo hi<U+00A0># ; touch middle");
    driver.until("Fine");
    assert!(driver.project.has("middle"));
}
