//! Tabs beside the transcript, the file picker, and the right-click menu.

use zcoder_gui::ui::canvas::frame::Point;
use zcoder_gui::ui::input::Input;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks, wait_for};

fn code() -> String {
    (1..=200).map(|number| format!("v{number} = {number}\n")).collect()
}

fn right_click(driver: &mut Driver, text: &str) {
    let point = driver.point_at(text);
    driver.input(Input::RightPress(point));
}

fn side_by_side() -> Driver {
    let mut driver = Driver::new(&[("a.py", &code())], &[], [says("The first answer"), says("The second answer")]);
    driver.resize(180, 40);
    driver.ask("go");
    driver.send("/open a.py");
    assert_lacks(&driver.until("v1 = 1"), "The first answer");
    driver.click("Beside");
    driver
}

#[test]
fn a_tab_stays_beside_the_transcript_and_each_takes_its_own_wheel_and_clicks() {
    let mut driver = side_by_side();
    driver.press("Alt+2");
    assert_has(&driver.ask("more"), "v1 = 1");
    let point = driver.point_at("v9 = 9");
    driver.input(Input::Wheel { point, pixels: 1000 });
    assert_has(&driver.screen(), "v51 = 51");
    driver.drag("second", "second answer");
    assert_eq!(driver.primary, "second answer");
    driver.drag("v60", "v60 = 60");
    driver.press("Ctrl+L");
    assert_has(driver.app.draft(), "In a.py:60");
    assert_lacks(&driver.resize(90, 40), "The first answer");
    assert_has(&driver.resize(180, 40), "The first answer");
}

#[test]
fn the_divider_is_dragged_or_moved_by_keys_and_leaves_both_sides_room() {
    let mut driver = side_by_side();
    let text = driver.point_at("  7  v7 = 7");
    let divider = Point { column: text.column - 2, ..text };
    driver.hold(divider);
    driver.input(Input::Motion(Point { column: divider.column + 20, ..divider }));
    driver.input(Input::Release);
    assert_eq!(driver.point_at("  7  v7 = 7").column, text.column + 20);
    driver.press("Alt+[");
    assert_eq!(driver.point_at("  7  v7 = 7").column, text.column + 16);
    for key in ["Alt+[", "Alt+]"] {
        driver.press(&[key; 40].join(" "));
        let screen = driver.screen();
        assert!(screen.contains("The first answer") && screen.contains("v7 = 7"), "{screen}");
    }
}

#[test]
fn the_picker_finds_a_file_by_parts_of_its_path_even_if_enter_comes_first() {
    let mut driver = Driver::new(&[("src/deep/signer.py", &code()), ("src/other.py", "")], &[], []);
    driver.press("Ctrl+T");
    driver.until("other.py");
    driver.app.input(Input::Paste("dsig:120".into()), driver.now);
    driver.press("Enter");
    assert_has(&driver.until("line 120 of 200"), "[4 signer.py ×]");
}

#[test]
fn a_bare_name_opens_the_one_file_that_has_it_or_else_the_picker() {
    let files = [("src/deep/signer.py", &*code()), ("a/mod.rs", "in a\n"), ("b/mod.rs", "in b\n")];
    let mut driver = Driver::new(&files, &[], [says("See signer.py:36 and mod.rs.")]);
    driver.ask("where?");
    let point = driver.point_at("signer.py:36");
    driver.input(Input::Motion(point));
    assert_has(&driver.screen(), "Ctrl+click: open signer.py:36");
    right_click(&mut driver, "signer.py:36 and");
    driver.click("Open signer.py:36");
    driver.until("line 36 of 200");
    driver.press("Alt+2");
    driver.send("/open mod.rs");
    driver.until("› mod.rs  ");
    driver.until_screen("both files", |screen| screen.matches(" mod.rs  ").count() == 3);
    driver.press("Down Enter");
    driver.until("in b");
    driver.project.write("my notes.txt", "with a space");
    driver.press("Alt+2");
    driver.send("/open notes.txt");
    driver.until("with a space");
}

#[test]
fn the_menu_copies_pastes_and_closes_tabs() {
    let mut driver = side_by_side();
    driver.drag("first answer", "first answer");
    right_click(&mut driver, "first answer");
    driver.click("› Copy ");
    assert_eq!(driver.clipboard, "first answer");
    right_click(&mut driver, "Ask a question");
    driver.press("Enter");
    assert_eq!(driver.app.draft(), "first answer");
    right_click(&mut driver, "[4 a.py");
    driver.click("Close the tab");
    assert_lacks(&driver.screen(), "v1 = 1");
}

#[test]
fn a_file_is_followed_on_disk_and_its_changed_lines_are_marked_and_reached() {
    let mut driver = Driver::new(&[("a.py", &code())], &[], []);
    driver.project.shell("git init -q; git add a.py; git commit -qm First");
    driver.send("/open a.py");
    driver.until("v1 = 1");
    let changed = code().replace("v2 = 2\n", "v2 = two\n").replace("v5 = 5\n", "").replace("v150 =", "new\nv150 =");
    driver.project.write("a.py", changed);
    assert_has(&driver.until("  2~ v2 = two"), "  4_ v4 = 4");
    driver.press("Alt+Down Alt+Down Alt+Down");
    assert_has(&driver.screen(), "▎149+ new");
    driver.project.write("a.py", format!("one\ntwo\n{}", driver.project.read("a.py")));
    driver.until("▎151+ new");
}

#[test]
fn a_secret_file_is_shown_only_after_a_yes_and_the_model_is_allowed_nothing_by_that() {
    let reads = calls("read_file", serde_json::json!({"path": ".env"}));
    let mut driver = Driver::new(&[(".env", "PASSWORD=hunter2\n")], &[], [reads]);
    driver.send("/open .env");
    assert_lacks(&driver.until_armed("Show this file?"), "hunter2");
    driver.allow();
    driver.until("PASSWORD=hunter2");
    driver.press("Alt+2");
    driver.send("read it");
    driver.until("Refuse");
}

#[test]
fn one_key_opens_the_users_editor_at_the_line() {
    let project = crate::support::project::Project::new(&[("a b.py", &code())]);
    project.write("../home/config.toml", "editor = \"sh -c 'echo \\\"$0\\\" > opened' {file}:{line}\"\n");
    let mut driver = Driver::open(project.into(), Model::new([]).into(), &[], None);
    driver.send("/open \"a b.py\":42");
    driver.until("line 42 of 200");
    driver.press("Ctrl+E");
    let opened = || std::fs::read_to_string(driver.project.root.join("opened")).ok().filter(|text| !text.is_empty());
    assert_eq!(wait_for("the editor", opened), format!("{}/a b.py:42\n", driver.project.root.display()));
}
