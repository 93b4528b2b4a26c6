//! Source files in tabs.

use serde_json::json;
use zcoder_gui::ui::input::Input;

use crate::support::driver::Driver;
use crate::support::model::{calls, says};
use crate::support::{assert_has, assert_lacks};

fn code(lines: usize) -> String {
    (1..=lines).map(|number| format!("v{number} = f({number})\n")).collect()
}

fn open(driver: &mut Driver, argument: &str, shown: &str) -> String {
    driver.press("Alt+2");
    driver.send(&format!("/open {argument}"));
    driver.until(shown)
}

fn ctrl_click(driver: &mut Driver, text: &str) {
    let point = driver.point_at(text);
    driver.input(Input::Press { point, shift: false, ctrl: true });
    driver.input(Input::Release);
}

#[test]
fn a_long_file_opens_at_its_line_and_is_moved_through_by_keys() {
    let mut driver = Driver::new(&[("src/a.py", &code(100_000))], &[], []);
    assert_has(&open(&mut driver, "src/a.py:90000", "line 90000 of 100000"), "▎ 90000  v90000 = f(90000)");
    driver.press("Down Down Up");
    assert_has(&driver.screen(), "▎ 90001  v90001");
    driver.press("Ctrl+G");
    driver.types("12");
    driver.press("Enter");
    assert_has(&driver.screen(), "▎    12  v12 =");
    driver.press("End");
    assert_has(&driver.screen(), "▎100000  v100000");
    driver.press("Ctrl+F");
    driver.types("f(5555");
    assert_has(&driver.screen(), "1 of 11");
    driver.press("Enter Esc");
    assert_has(&driver.screen(), "▎ 55550  v55550");
    assert_has(&open(&mut driver, "src/a.py:999999", "line 100000 of"), "[4 a.py ×]");
    driver.types("rx jk");
    assert_eq!(driver.app.draft(), "rx jk");
}

#[test]
fn a_folder_is_refused_and_a_path_is_completed() {
    let mut driver = Driver::new(&[("src/signer.py", "key = 1\n")], &[], []);
    open(&mut driver, "src", "src is a folder");
    driver.press("Ctrl+U");
    driver.types("/open @sgnr");
    driver.until("src/signer.py");
    driver.press("Tab Enter");
    driver.until("1  key = 1");
}

#[test]
fn a_selection_is_copied_exactly_and_quoted_with_its_place() {
    let text = "\u{feff}def f():\r\n\treturn '```'\r\n\r\nlast = 1";
    let mut driver = Driver::new(&[("a.py", text)], &[], []);
    open(&mut driver, "a.py", "last = 1");
    driver.drag("f():", "return");
    driver.press("Ctrl+C");
    assert_eq!(driver.clipboard, "f():\r\n\treturn");
    driver.press("Alt+4 Home");
    driver.press("Shift+Down Shift+Down Shift+Up");
    driver.press("Ctrl+L");
    let quotation = "In a.py:1-2\n````\ndef f():\n\treturn '```'\n````\n";
    assert_eq!(driver.app.draft(), quotation);
    driver.types("Why?");
    driver.click("last");
    driver.press("Ctrl+L");
    assert_eq!(driver.app.draft(), format!("{quotation}Why?\nIn a.py:4\n```\nlast = 1\n```\n"));
}

#[test]
fn paths_in_a_reply_and_rows_of_a_diff_open_the_file_there() {
    let edit = calls("replace_text", json!({"path": "src/a.py", "old_text": "f(150)", "new_text": "g(150)"}));
    let script = [edit, says("See `src/a.py:70`, and [the start](src/a.py#L3).")];
    let mut driver = Driver::new(&[("src/a.py", &code(200))], &["--yes"], script);
    driver.ask("go");
    for (clicked, line) in [("a.py:70", 70), ("the start", 3), ("v150 = g", 150), ("src/a.py  +1", 147)] {
        driver.press("Alt+3");
        driver.pause(1000);
        ctrl_click(&mut driver, clicked);
        driver.until(&format!("line {line} of 200"));
    }
    driver.press("Ctrl+W");
    let heading = driver.point_after("Edit src");
    driver.input(Input::Press { point: heading, shift: false, ctrl: true });
    driver.until("[4 a.py ×]");

    driver.press("Ctrl+W");
    let end = driver.point_after("v152 = f(152)");
    let point = zcoder_gui::ui::canvas::frame::Point { column: end.column + 10, ..end };
    driver.input(Input::Press { point, shift: false, ctrl: true });
    driver.until("line 152 of 200");
}

#[test]
fn the_tab_follows_its_file_and_says_when_that_is_gone() {
    let mut driver = Driver::new(&[("a.py", &code(200))], &[], []);
    open(&mut driver, "a.py:200", "v200");
    driver.press("Alt+2");
    driver.ask("!echo changed > a.py");
    driver.press("Alt+4");
    assert_has(&driver.until("1  changed"), "line 1 of 1");
    driver.input(Input::WindowFocus(false));
    driver.project.shell("rm a.py");
    driver.input(Input::WindowFocus(true));
    assert_has(&driver.until("As it last was: a.py does not exist"), "1  changed");
}

#[test]
fn a_secret_file_that_is_allowed_has_its_values_masked_while_presenting() {
    let mut driver = Driver::new(&[(".env", "SMTP_PW=word\n")], &["--yes"], []);
    open(&mut driver, ".env", "SMTP_PW=word");
    driver.press("Alt+2");
    driver.send("/present");
    driver.press("Alt+4 Ctrl+L");
    let screen = driver.until("is not quoted");
    assert_has(&screen, "SMTP_PW=••••");
    assert_lacks(&screen, "word");
    assert_eq!(driver.app.draft(), "");
}

#[test]
fn no_part_of_what_is_masked_is_quoted() {
    let mut driver = Driver::new(&[("a.py", "password = 'correct horse' # end\n")], &[], []);
    open(&mut driver, "a.py", "horse");
    driver.drag("horse", "end");
    driver.press("Alt+2");
    driver.send("/present");
    driver.press("Alt+4 Ctrl+L");
    assert_lacks(&driver.until("is not quoted"), "horse");
}

#[test]
fn no_file_or_size_of_window_upsets_the_view() {
    let files = [("empty", String::new()), ("blank", "\n\n".into()), ("long", "漢\te\u{301}\u{202e}".repeat(2000))];
    let mut random = fastrand::Rng::with_seed(5);
    for (name, text) in files {
        let mut driver = Driver::new(&[(name, &text)], &[], []);
        open(&mut driver, name, "line 1 of");
        for _ in 0..60 {
            match random.usize(..4) {
                0 => _ = driver.resize(random.usize(1..120), random.usize(1..40)),
                1 => driver.wheel(random.isize(-5000..5000)),
                _ => driver.press(["Up", "Down", "Home", "End", "PageUp", "PageDown", "Shift+Up"][random.usize(..7)]),
            }
            driver.screen();
        }
        driver.resize(100, 30);
        driver.press("Alt+4 Home");
        assert_has(&driver.screen(), "▎  1");
    }
}
