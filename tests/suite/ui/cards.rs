//! How tool calls and notices read in the transcript.

use serde_json::json;
use zcoder_gui::protocol::Notice;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, json_lines};
use crate::support::{assert_has, assert_lacks};

const FILES: &[(&str, &str)] = &[("src/a.py", "one\ntwo\nthree\n"), ("b.py", "needle\n")];

fn explored() -> Driver {
    let search = calls("search", json!({"pattern": "needle"}));
    let script = [reads("src/a.py"), search, reads("b.py"), reads("gone.py"), says("Found it")];
    let mut driver = Driver::new(FILES, &[], script);
    driver.resize(100, 40);
    driver.ask("look");
    driver
}

#[test]
fn a_card_says_in_plain_words_what_was_done() {
    for (name, arguments, heading) in [
        ("read_file", json!({"path": "src/a.py", "end_line": 3, "start_line": 2}), "▸ Read src/a.py:2-3 "),
        ("read_file", json!({"path": "src/a.py", "start_line": 2}), "▸ Read src/a.py from line 2 "),
        ("search", json!({"pattern": "two", "path": "src"}), "▸ Search two in src "),
        ("run_command", json!({"command": "echo hi"}), "▾ Run echo hi "),
    ] {
        let mut driver = Driver::new(FILES, &["--yes"], [calls(name, arguments), says("Done")]);
        assert_has(&driver.ask("go"), heading);
    }
}

#[test]
fn reads_and_searches_fold_into_one_line_but_a_failure_stays_in_view() {
    let mut driver = explored();
    let screen = driver.screen();
    assert_has(&screen, "▸ Explored: 2 reads, 1 search · a.py, b.py");
    assert_has(&screen, "Read gone.py");
    assert_lacks(&screen, "Read b.py");
    driver.click("Explored");
    assert_has(&driver.screen(), "Read b.py");
    driver.pause(600);
    driver.click("Explored");
    assert_eq!(driver.screen().matches("Read ").count(), 1);
}

#[test]
fn keys_pass_over_a_folded_run_and_open_it_and_a_search_reaches_inside() {
    let mut driver = explored();
    driver.press("Shift+Tab Up Up");
    assert_has(&driver.screen(), "▎▸ Explored");
    driver.press("Enter");
    assert_has(&driver.screen(), "Search needle");
    driver.press("Enter");
    assert_has(&driver.screen(), "three");
    driver.press("Enter");
    assert_lacks(&driver.screen(), "Search needle");
    driver.press("Ctrl+F");
    driver.types("three");
    driver.until("▾ Explored");
}

#[test]
fn a_command_sees_a_terminal_as_wide_as_its_card() {
    let rule = || runs("printf \"%$(stty size </dev/tty | cut -d' ' -f2)s\\n\" | tr ' ' =");
    let mut driver = Driver::new(&[], &["--yes"], [rule(), says("Done"), rule(), says("Done")]);
    for (columns, cells) in [(100, 64), (150, 114)] {
        driver.resize(columns, 30);
        assert_has(&driver.ask("go"), &format!(" {} ", "=".repeat(cells)));
    }
}

#[test]
fn every_notice_shows_once_and_a_warning_is_not_lost_behind_an_error() {
    let mut driver = Driver::chatting([fails(400, "the server says no")]);
    assert_eq!(driver.ask("go").matches("the server says no").count(), 1);
    for notice in [Notice::info("Short"), Notice::warning("Mind this"), Notice::error("Broken")] {
        driver.app.notify(notice.clone());
        assert_eq!(driver.screen().matches(&notice.text).count(), 1);
    }
    driver.app.notify(Notice::warning("And this"));
    let screen = driver.screen();
    assert_eq!(["Broken", "And this"].map(|text| screen.matches(text).count()), [1, 1]);
}

#[test]
fn a_card_names_the_file_that_a_wrong_path_was_taken_for() {
    let edit = |old: &str| calls("replace_text", json!({"path": "a.py", "old_text": old, "new_text": "four"}));
    let search = calls("search", json!({"query": "two", "path": "a.py"}));
    let model = Model::new([reads("a.py"), search, edit("absent"), edit("two"), says("Done")]);
    let project = Project::new(FILES);
    let events = json_lines(&project.run(&model, &["--yes", "--json", "-p", "go"]).succeeded().stdout);
    let closed = events.iter().filter(|event| event["state"] == "done" || event["state"] == "failed");
    let subjects: Vec<_> = closed.map(|event| event["subject"].as_str().unwrap()).collect();
    assert_eq!(subjects, ["src/a.py", "two", "src/a.py", "src/a.py"]);
    assert_eq!(project.read("src/a.py"), "one\nfour\nthree\n");

    let mut driver = Driver::new(FILES, &[], [edit("two")]);
    driver.resize(100, 60);
    driver.send("go");
    assert_has(&driver.until_armed("Apply this edit?"), "Edit src/a.py");
}
