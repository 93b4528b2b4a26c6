//! Selecting, copying, scrolling and finding in the transcript.

use serde_json::json;
use zcoder_gui::ui::canvas::frame::Point;
use zcoder_gui::ui::input::Input;

use crate::support::driver::{Driver, ROOMY, ROW_HEIGHT, point_at};
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks};

fn answered(reply: &str) -> Driver {
    let mut driver = Driver::chatting([says(reply)]);
    driver.ask("go");
    driver
}

fn paragraphs(count: usize) -> String {
    (1..=count).map(|number| format!("Para {number}.\n\n")).collect()
}

#[test]
fn a_copy_has_no_borders_labels_gutters_or_soft_wraps() {
    let command = format!("cargo test {}--locked", "--long-flag ".repeat(8));
    let edit = calls("replace_text", json!({"path": "f", "old_text": "old", "new_text": "new"}));
    let mut driver = Driver::new(
        &[("f", "\tkept\nold\n")],
        &["--yes"],
        [edit, says(&format!("Now **run**:\n\n```sh\n{command}\n  done\n```"))],
    );
    driver.press("Ctrl+B");
    driver.resize(100, 40);
    driver.ask("Please change it");
    driver.drag("change it", "done");
    let expected =
        format!("change it\n\nEdit f\n1 file changed, +1 -1\n \tkept\n-old\n+new\n\nNow run:\n\n{command}\n  done");
    assert_eq!((driver.primary.as_str(), driver.clipboard.as_str()), (expected.as_str(), ""));
    driver.resize(60, 40);
    driver.press("Ctrl+C");
    assert_eq!(driver.clipboard, expected);
    driver.click("copy");
    assert_eq!(driver.clipboard, format!("{command}\n  done"));
}

#[test]
fn clicks_select_a_word_then_a_whole_wrapped_line_and_shift_extends() {
    let long = format!("Start {}finish.", "middle ".repeat(15));
    let mut driver = answered(&format!("{long}\n\n- next_item here"));
    for expected in ["", "finish", &long] {
        driver.click("finish");
        assert_eq!(driver.primary, expected);
    }
    driver.drag("next_", "item");
    assert_eq!(driver.primary, "next_item");
    let point = driver.point_at("finish");
    driver.input(Input::Press { point, shift: true, ctrl: false });
    driver.input(Input::Release);
    assert_eq!(driver.primary, "finish.");
}

#[test]
fn a_drag_past_the_edge_scrolls_and_stays_in_its_pane() {
    let mut driver = answered(&paragraphs(60));
    driver.types("draft");
    let start = driver.point_after("Para 59.");
    driver.hold(start);
    driver.input(Input::Motion(point_at(20, -50)));
    assert!(driver.frame().wake.is_some());
    (0..40).for_each(|_| driver.pause(40));
    driver.input(Input::Release);
    assert_eq!(driver.primary, format!("go\n\n{}", paragraphs(59).trim_end()));
    assert_eq!(driver.frame().wake, None);

    driver.drag("draft", "Para 3.");
    assert_eq!(driver.primary, "draft");
}

#[test]
fn the_view_holds_still_under_a_drag_and_escape_clears_before_it_stops() {
    let waits = |file: &str| {
        calls("run_command", json!({"command": format!("until [ -e {file} ]; do sleep 0.01; done; seq 8")}))
    };
    let mut driver = Driver::new(&[], &["--yes"], [says(&paragraphs(30)), waits("go"), waits("never")]);
    driver.ask("first");
    driver.send("second");
    driver.until("● running");
    let from = driver.point_at("Para 29.");
    let to = driver.point_after("Para 30.");
    driver.hold(from);
    driver.project.write("go", "");
    driver.until("✓ exit 0");
    assert_eq!(driver.point_at("Para 29."), from);
    driver.input(Input::Motion(to));
    driver.input(Input::Release);
    assert_eq!(driver.primary, "Para 29.\n\nPara 30.");
    driver.until("never");
    driver.press("Esc");
    assert_has(&driver.until("● running"), "● Working");
    driver.press("Esc");
    assert_has(&driver.until_idle(), "Stopped after");
}

#[test]
fn a_link_shows_its_target_and_opens_only_with_ctrl() {
    let mut driver = answered("See [the guide](https://example.org/guide).");
    assert_lacks(&driver.screen(), "example.org");
    let point = driver.point_at("guide");
    driver.input(Input::Motion(point));
    assert_has(&driver.screen(), "https://example.org/guide");
    driver.click("the guide");
    assert!(driver.opened.is_empty());
    driver.input(Input::Press { point, shift: false, ctrl: true });
    assert_eq!(driver.opened, ["https://example.org/guide"]);
}

#[test]
fn entries_are_selected_and_folded_by_key_and_by_mouse() {
    let mut driver = Driver::new(
        &[("a.py", "import os\n")],
        &[],
        [calls("read_file", json!({"path": "a.py", "start_line": 1, "end_line": 1})), says("First\n\nSecond")],
    );
    driver.ask("go");
    driver.press("Shift+Tab Space");
    assert_has(&driver.screen(), "▸ First · 3 lines");
    driver.press("Enter Up Enter");
    assert_has(&driver.screen(), "1: import os");
    assert_eq!(driver.highlighted, ["a.py"]);
    driver.drag("1: import", "os");
    assert_eq!(driver.primary, "import os");
    driver.click("Read a.py");
    assert_lacks(&driver.screen(), "import os");
    driver.click("Second");
    assert_has(&driver.screen(), "▎  Second");
    driver.types("just typing");
    assert_eq!(driver.app.draft(), "just typing");
}

#[test]
fn the_scrollbar_can_be_dragged_through_one_reply_and_through_pages() {
    let batch: Vec<_> = (0..900).map(|number| ("read_file", json!({"path": format!("file-{number}.")}))).collect();
    let mut paged = Driver::new(&[], ROOMY, [calls_all(&batch), says("Para 200.")]);
    paged.ask("go");
    for (mut driver, middle) in [(answered(&paragraphs(200)), "Para 10"), (paged, "file-4")] {
        driver.press("Ctrl+B");
        let thumb = driver.point_at("┃");
        driver.hold(thumb);
        for (row, expected) in [(0, "› go"), (14, middle), (40, "Para 200.")] {
            driver.input(Input::Motion(Point { y: (row * ROW_HEIGHT) as isize + 10, ..thumb }));
            driver.until(expected);
        }
    }
}

#[test]
fn find_goes_through_pages_folds_and_large_details() {
    let big = format!("{}a Needle in a file\n", "filler\n".repeat(2000));
    let mut batch = vec![("read_file", json!({"path": "big"}))];
    batch.extend((0..700).map(|_| ("list_files", json!({"path": "gone"}))));
    let mut driver = Driver::new(
        &[("big", &big)],
        ROOMY,
        [calls_all(&batch), thinks_then_says("a needle in thought", "a needle in text")],
    );
    driver.ask("go");
    driver.types("draft");
    driver.press("Ctrl+F");
    driver.types("needle");
    assert_has(&driver.until("2 of 3"), "a needle in thought");
    driver.press("Shift+Enter");
    assert_has(&driver.until("a Needle in a file"), "1 of 3");
    driver.press("Up");
    assert_has(&driver.until("a needle in text"), "3 of 3");
    driver.press("Ctrl+U");
    driver.types("Needle");
    driver.until("1 of 1");
    driver.types("s");
    driver.until("no matches");
    driver.press("Esc");
    assert_eq!(driver.app.draft(), "draft");
}

#[test]
fn a_heading_stays_under_the_pointer_and_its_name_can_be_found() {
    let mut driver = Driver::new(
        &[("f", &"text\n".repeat(12))],
        &[],
        [says(&paragraphs(30)), calls("read_file", json!({"path": "f"})), says("Done")],
    );
    driver.ask("first");
    driver.ask("second");
    let before = driver.point_at("Read f");
    driver.click("▸ Read ");
    assert_eq!(driver.point_at("Read f"), before);
    driver.press("Ctrl+F");
    driver.types("read_file f");
    driver.until("1 of 1");
}
