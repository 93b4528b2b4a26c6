//! The prompt: history, completion, the mouse and large pastes.

use zcoder_gui::ui::input::{Input, Preedit};

use crate::support::driver::Driver;
use crate::support::model::says;
use crate::support::{assert_has, assert_lacks};

#[test]
fn history_is_walked_row_by_row_and_the_draft_is_kept() {
    let mut driver = Driver::chatting([says("One")]);
    driver.ask("two\nrows");
    driver.send("/sidebar");
    driver.types("draft");
    for (key, expected) in [
        ("Up", "/sidebar"),
        ("Up", "two\nrows"),
        ("Up", "two\nrows"),
        ("Up", "from an earlier run"),
        ("Up", "from an earlier run"),
        ("Down", "two\nrows"),
        ("Down", "two\nrows"),
        ("Down", "/sidebar"),
        ("Down", "draft"),
        ("Up", "/sidebar"),
        ("Enter", "draft"),
    ] {
        driver.press(key);
        assert_eq!(driver.app.draft(), expected);
    }
}

#[test]
fn keys_select_cut_and_undo() {
    let mut driver = Driver::chatting([]);
    driver.types("one two three");
    driver.press("Ctrl+Shift+Left");
    assert_eq!((driver.primary.as_str(), driver.clipboard.as_str()), ("three", ""));
    driver.press("Ctrl+X Ctrl+A Ctrl+V Alt+F Ctrl+K");
    assert_eq!(driver.app.draft(), "threeone");
    driver.press("Ctrl+Z Ctrl+Z Ctrl+Z");
    assert_eq!(driver.app.draft(), "one two three");
    driver.press("Ctrl+Shift+Z");
    assert_eq!(driver.app.draft(), "one two ");
}

#[test]
fn the_mouse_places_selects_and_pastes() {
    let mut driver = Driver::chatting([]);
    driver.input(Input::Paste("日本 snake_case end\nsecond".into()));
    driver.click("本");
    driver.types("|");
    assert_eq!(driver.app.draft(), "日|本 snake_case end\nsecond");
    driver.pause(1000);
    for expected in ["", "snake_case", "日|本 snake_case end"] {
        driver.click("case");
        assert_eq!(driver.primary, expected);
    }
    driver.drag("case end", "sec");
    assert_eq!(driver.primary, "case end\nsec");
    let end = driver.point_after("second");
    driver.input(Input::MiddlePress(end));
    assert_eq!(driver.app.draft(), "日|本 snake_case end\nsecondcase end\nsec");
}

#[test]
fn the_viewport_follows_the_cursor_through_a_megabyte() {
    let mut driver = Driver::chatting([]);
    let text = format!("first\n{}last", "some words on a line\n".repeat(50_000));
    driver.input(Input::Paste(text.clone()));
    driver.unfold_paste();
    assert_has(&driver.screen(), "last");
    driver.press("Ctrl+Home");
    driver.types("very ");
    assert_has(&driver.screen(), "› very first");
    driver.press("Ctrl+Z Ctrl+Z");
    assert!(driver.app.draft() == text && driver.model.chats().is_empty());
}

#[test]
fn commands_are_suggested_filled_in_and_run() {
    let mut driver = Driver::chatting([]);
    driver.types("/");
    assert_has(&driver.screen(), "Read a file in a tab");
    driver.press("Up Up Tab");
    assert_eq!(driver.app.draft(), "/rename ");
    driver.press("Ctrl+U");
    driver.types("/session");
    driver.press("Enter");
    driver.until("This session");
    driver.press("Esc");
    driver.press("Ctrl+U");
    driver.types("/o");
    driver.press("Esc");
    assert_lacks(&driver.screen(), "/open [PATH");
    driver.types("p");
    driver.press("Left");
    assert_lacks(&driver.screen(), "/open [PATH");
    driver.press("Right Enter");
    assert_eq!(driver.app.draft(), "/open");
    driver.press("Ctrl+U");
    driver.types("/hel");
    driver.press("Enter Enter");
    assert_has(&driver.screen(), "─ Help ─");
}

#[test]
fn paths_are_completed_by_fuzzy_match_without_what_git_ignores() {
    let files = ["src/zagent.rs", "docs/Design notes.md", "sz.log", "node_modules/sz.js"].map(|path| (path, ""));
    let mut driver = Driver::new(&[&files[..], &[(".gitignore", "*.log\n")]].concat(), &[], [says("Fine")]);
    driver.types("Read @sz");
    let screen = driver.until("src/zagent.rs");
    assert_lacks(&screen, "sz.");
    driver.press("Tab");
    driver.until("Read @src/zagent.rs");
    driver.types("and @\"Design n");
    driver.until_screen("one match", |screen| screen.contains("› docs/Design") && !screen.contains("gitignore"));
    driver.press("Enter");
    driver.until("notes.md\"");
    driver.types("for me@example.org @nothing-like-it");
    driver.press("Enter");
    driver.until("Fine");
    assert_eq!(
        driver.model.last_history(),
        ["user: Read @src/zagent.rs and @\"docs/Design notes.md\" for me@example.org @nothing-like-it"]
    );
}

#[test]
fn the_best_hundred_paths_come_from_the_whole_tree() {
    let project = crate::support::project::Project::new(&[("z/main.rs", "")]);
    (0..300).for_each(|number| project.write(&format!("a/m{number}a_i_n"), ""));
    let best = zcoder_gui::workspace::files::path_index::PathIndex::scan(&project.context.workspace).best("main");
    assert_eq!((best.len(), best[0].as_str()), (100, "z/main.rs"));
}

#[test]
fn a_dropped_file_of_the_workspace_is_mentioned() {
    let mut driver = Driver::chatting([]);
    driver.types("See");
    for path in [driver.project.root.join("src/a.rs"), driver.project.root.join("b c.txt")] {
        driver.input(Input::Dropped(path));
    }
    assert_eq!(driver.app.draft(), "See @src/a.rs @\"b c.txt\" ");
}

#[test]
fn the_cursor_stands_at_the_input_methods_own_caret() {
    let mut driver = Driver::chatting([]);
    let start = driver.frame().caret.unwrap().x;
    for (caret, cells) in [(None, 6), (Some(3), 2), (Some(0), 0), (Some(1), 6)] {
        driver.input(Input::Preedit(Preedit { text: "にほん".to_owned(), caret }));
        assert_eq!(driver.frame().caret.unwrap().x, start + cells, "{caret:?}");
    }
}

#[test]
fn an_enter_that_waits_for_a_paste_sends_nothing_in_another_session() {
    let mut driver = Driver::chatting([says("One")]);
    driver.ask("first");
    let paste = driver.start_slow_paste();
    driver.press("Enter Ctrl+N");
    driver.until("› New session");
    driver.app.service_reply(paste, zcoder_gui::ui::effect::Reply::Pasted("late".into()), driver.now);
    assert_eq!(driver.app.draft(), "late");
}
