//! `/open` and its tabs.

use crate::support::driver::Driver;
use crate::support::model::{Model, says};
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks};

fn open(driver: &mut Driver, argument: &str, shown: &str) -> String {
    driver.press("Alt+2 Ctrl+U");
    driver.send(&format!("/open {argument}"));
    driver.until(shown)
}

#[test]
fn four_tabs_keep_their_numbers_and_a_fifth_file_takes_the_longest_unused() {
    let files = [
        ("a.md", "---\r\ntitle: x\r\n---\r\nText A"),
        ("docs/b c.md", "\u{feff}# Text B\r\n"),
        ("c.markdown", "Text C"),
        ("d.MD", "Text D"),
        ("e.md", "Text E"),
    ];
    let mut driver = Driver::new(&files, &[], []);
    assert_has(&open(&mut driver, "a.md", "Text A"), "[3 Transcript] [4 a.md ×]");
    assert_lacks(&open(&mut driver, "docs/b c.md", "Text B"), "#");
    let absolute = driver.project.root.join("c.markdown");
    open(&mut driver, absolute.to_str().unwrap(), "Text C");
    open(&mut driver, "'d.MD'", "Text D");
    open(&mut driver, "@\"docs/b c.md\"", "Text B");
    driver.press("Ctrl+W");
    assert_has(&driver.screen(), "[4 a.md ×] [6 c.mark");
    assert_has(&open(&mut driver, "e.md", "Text E"), "[5 e.md ×]");
    driver.press("Alt+7");
    assert_has(&driver.screen(), "Text D");
    driver.click("4 a.md");
    assert_has(&driver.screen(), "yaml");
    assert_has(&driver.screen(), "Text A");
    assert_has(&open(&mut driver, "docs/b c.md", "Text B"), "[5 e.md ×] [6 b c.md ×]");
    (0..4).for_each(|_| driver.click("×"));
    assert_lacks(&driver.screen(), "[3 Transcript]");
}

#[test]
fn a_document_scrolls_reloads_and_is_found_in_and_copied() {
    let text: String = (1..=80).map(|number| format!("- item {number}.\n")).collect();
    let mut driver = Driver::new(&[("a.md", &text)], &[], []);
    open(&mut driver, "a.md", "item 1.");
    driver.press("Down Down");
    driver.press("Alt+3 Alt+4");
    assert_has(driver.screen().lines().nth(4).unwrap(), "item 3.");
    driver.project.write("a.md", text.replace("item", "line"));
    driver.press("F5");
    assert_has(driver.until("line 3.").lines().nth(4).unwrap(), "line 3.");
    driver.project.shell("rm a.md");
    driver.press("F5");
    assert_has(&driver.until("does not exist"), "line 3.");
    driver.press("Ctrl+Y Ctrl+F");
    assert_eq!(driver.clipboard, text.replace("item", "line"));
    driver.types("line 70");
    assert_has(&driver.screen(), "line 70.");
    driver.press("Esc Home");
    assert_has(&driver.screen(), "line 1.");
    driver.types("rx jk 1");
    assert_eq!(driver.app.draft(), "rx jk 1");
}

#[test]
fn what_is_no_text_file_of_the_workspace_or_is_too_large_or_secret_is_refused() {
    let project =
        Project::new(&[("a.bin", "\0"), (".env", "A=b"), ("../out.md", ""), ("big.md", &"x".repeat(256 * 1024 + 1))]);
    project.write("../home/config.toml", "secret_policy = \"deny\"\n");
    let mut driver = Driver::open(project.into(), Model::new([]).into(), &[], None);
    driver.project.shell("ln -s ../out.md link.md; mkfifo pipe.md; ln -s .env link.txt; truncate -s 17M big.log");
    for (path, reason) in [
        ("a.bin", "is binary"),
        (".env", ".env usually holds secrets"),
        ("link.txt", "link.txt usually holds secrets"),
        ("big.log", "larger than 16 MiB"),
        ("big.md", "larger than 256 KiB"),
        ("link.md", "outside the workspace"),
        ("pipe.md", "not a regular file"),
    ] {
        assert_lacks(&open(&mut driver, path, reason), "[3 Transcript]");
        assert_eq!(driver.app.draft(), format!("/open {path}"));
    }
}

#[test]
fn paths_go_with_a_request_and_contents_never_do() {
    let mut driver = Driver::new(&[("a.md", "Private words")], &[], [says("One"), says("Two")]);
    open(&mut driver, "a.md", "Private words");
    driver.press("Tab");
    assert_lacks(&driver.ask("first"), "Documents that");
    driver.press("Alt+4 Ctrl+W");
    driver.ask("second");
    let history = driver.model.last_history();
    assert_has(&history[0], "[\"a.md\"]");
    assert_eq!(history[2], "user: second");
    assert_lacks(&driver.model.chats()[1].to_string(), "Private words");
}
