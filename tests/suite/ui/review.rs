//! The review card.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks};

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
        assert_has(&driver.screen(), &format!("│ › [x] {name}.txt · new file"));
    }
    for name in ["two", "three", "one"] {
        driver.press("Alt+K");
        assert_has(&driver.screen(), &format!("│ › [x] {name}.txt · new file"));
    }
    driver.press("Alt+C");
    let screen = driver.screen();
    assert!(!screen.contains("line of") && screen.matches(".txt · new file").count() == 3, "{screen}");
    assert_has(&screen, "Edit one.txt, three.txt, two.txt");
    driver.allow();
    assert_has(&driver.screen(), "Apply this edit");
    driver.press("Alt+C");
    driver.pause(600);
    driver.press("End");
    driver.allow();
    driver.until("Understood");
    assert!(driver.project.has("three.txt"));
}

/// Opens the approval of an edit that changes two places in `list` and adds the file `new`.
fn at_two_hunks_and_a_file() -> (Driver, String) {
    let list: String = (1..=20).map(|number| format!("n{number}\n")).collect();
    let patch = "*** Update File: list\n@@\n-n2\n+TWO\n n3\n@@\n n17\n-n18\n+EIGHTEEN\n*** Add File: new\n+x\n";
    let mut driver =
        Driver::new(&[("list", &list)], &[], [calls("apply_patch", json!({"patch": patch})), says("Noted")]);
    driver.resize(100, 60);
    driver.send("go");
    driver.until_armed("Apply this edit to 2 files?");
    (driver, list)
}

#[test]
fn hunks_and_files_are_left_out_by_key_or_by_click_and_the_rest_can_be_undone() {
    let by_keys: fn(&mut Driver) = |driver| {
        for keys in ["Alt+Down", "Alt+Down", "Alt+X", "Alt+J", "Alt+X"] {
            driver.press(keys);
            driver.screen();
        }
    };
    let by_clicks: fn(&mut Driver) = |driver| {
        driver.click("hunk 2 of 2");
        driver.click("[x] new");
    };
    for choose in [by_keys, by_clicks] {
        let (mut driver, list) = at_two_hunks_and_a_file();
        choose(&mut driver);
        driver.answer("Alt+A");
        let screen = driver.screen();
        for text in ["[-] list", "[x] hunk 1 of 2", "[ ] hunk 2 of 2 · left out", "› [ ] new", "file 2 of 2"] {
            assert_has(&screen, text);
        }
        assert_has(&screen, "to 2 files? · 1 file and 1 hunk left out");
        assert_has(&screen, "That would also apply what you have left out");
        driver.click("Allow ticked");
        assert_has(&driver.until("Noted"), "1 file and 1 hunk left out");
        assert_eq!(driver.project.read("list"), list.replace("n2\n", "TWO\n"));
        assert!(!driver.project.has("new"));

        driver.until_idle();
        driver.send("/undo");
        assert_lacks(&driver.until_armed("This changes 1 file"), "[x]");
        driver.allow();
        driver.until_screen("the undo", |screen| !screen.contains("This changes 1 file"));
        driver.until_idle();
        assert_eq!(driver.project.read("list"), list);
    }
}

#[test]
fn a_file_and_its_hunks_follow_each_other_and_nothing_is_no_choice() {
    let (mut driver, _) = at_two_hunks_and_a_file();
    for (clicked, expected) in [
        ("[x] list", "[ ] hunk 2 of 2"),
        ("hunk 1 of 2", "[-] list"),
        ("hunk 1 of 2", "[ ] list"),
        ("[x] new", "[ ] new"),
    ] {
        driver.pause(600);
        driver.click(clicked);
        assert_has(&driver.screen(), expected);
    }
    driver.allow();
    assert_has(&driver.screen(), "Nothing is ticked");
}

#[test]
fn the_part_that_the_key_would_leave_out_is_always_named_on_screen() {
    let mut driver = at_three_long_files();
    while !driver.screen().contains("file 3 of 3") {
        assert_has(&driver.screen(), "› [x]");
        driver.press("Down");
    }
    driver.press("End");
    driver.resize(50, 24);
    assert_has(&driver.screen(), "› [x] two.txt");
    driver.press("Alt+X");
    driver.allow();
    driver.until("Understood");
    assert_eq!(["one.txt", "three.txt", "two.txt"].map(|name| driver.project.has(name)), [true, true, false]);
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
