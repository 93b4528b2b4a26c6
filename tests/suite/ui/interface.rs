//! The interface: keys in, text out.

use serde_json::json;
use zcoder_gui::ui::canvas::frame::NodeKind;
use zcoder_gui::ui::input::Input;

use crate::support::driver::{Driver, ROOMY};
use crate::support::model::*;
use crate::support::{assert_has, assert_lacks};

fn edit() -> Step {
    calls("replace_text", json!({"path": "f", "old_text": "8080", "new_text": "9090"}))
}

fn at_an_approval(script: impl IntoIterator<Item = Step>) -> Driver {
    let mut driver = Driver::new(&[("f", "port = 8080\n")], &[], script);
    driver.send("go");
    driver.until("Refuse");
    driver
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|number| format!("- line {number}.\n")).collect()
}

#[test]
fn the_screen_at_a_review() {
    let mut driver =
        Driver::new(&[("f", "port = 8080\n")], &[], [calls("search", json!({"glob": "f", "query": "port"})), edit()]);
    driver.send("Change the port");
    driver.until("Refuse");
    let screen = driver.resize(50, 28);
    let expected = "\
╭────────────────────────────────────────────────╮
│ qwen3-coder:latest │ shop          ◆ Needs you │
╰────────────────────────────────────────────────╯
╭─ Transcript ────────────────── Shell ─ Review ─╮
│ › Change the port                              │
│                                                │
│ ▸ Explored: 1 read, 1 search · f               │
│                                                │
│ ▸ Edit f                                       │
│   ◌ pending                                    │
│                                                │
│                                                │
│                                                │
│                                                │
│                                                │
╰────────────────────────────────────────────────╯
╭─ Apply this edit? ─────────────────────────────╮
│ f  +1 -1                                       │
│  1    - port = 8080                            │
│     1 + port = 9090                            │
│                                                │
│  Alt+Y  Allow    Alt+N  Refuse                 │
│  Alt+A  All edits                              │
╰─ Alt+C fold ───────────────────────────────────╯
  ● Waiting for your answer
╭─ [2] Prompt ──────────────── Ctrl+M mode  Ask ─╮
│ › Ask a question, or describe a change         │
╰─ y Enter allow · n Enter refuse ───────────────╯
";
    assert_eq!(screen, expected, "\n{screen}");
}

#[test]
fn an_approval_waits_under_an_open_dialog() {
    for (opening, closing) in [("F1", "Esc"), ("Ctrl+Q", "Alt+Y"), ("Ctrl+F", "Esc")] {
        let mut driver = Driver::new(&[("f", "8080")], &[], [edit()]);
        driver.resize(133, 40);
        driver.send("go");
        driver.press(opening);
        driver.until("Waiting for your answer");
        driver.pause(2000);
        driver.press(closing);
        driver.press("Alt+Y");
        driver.types("y");
        driver.until(if driver.has_quit { "Stopped after" } else { "Apply this edit?" });
        assert_eq!((driver.app.draft(), driver.project.read("f").as_str()), ("y", "8080"));
    }
}

#[test]
fn a_click_counts_only_for_the_dialog_that_it_lands_on() {
    let mut driver = Driver::new(&[("a-note", ""), ("f", "8080")], &[], [edit()]);
    driver.send("go");
    driver.until("Refuse");
    driver.types("@note");
    driver.until_screen("the one match", |screen| screen.contains("› a-note") && !screen.contains("│   f "));
    driver.pause(500);
    driver.click("› a-note");
    assert_eq!(driver.app.draft(), "@a-note ");
    assert_has(&driver.screen(), "Apply this edit?");

    driver.press("Ctrl+F Ctrl+Q");
    driver.click(" ↑ ");
    assert!(!driver.has_quit);
}

#[test]
fn the_transcript_can_be_read_at_a_short_approval() {
    let mut driver = Driver::new(&[("f", "8080")], &[], [says(&numbered(30)), edit()]);
    driver.ask("first");
    driver.send("second");
    driver.until("Refuse");
    driver.pause(500);
    driver.press("PageUp PageUp PageUp PageUp");
    assert_has(&driver.screen(), "line 1.");
}

#[test]
fn a_card_shows_the_line_breaks_of_a_command() {
    let mut driver =
        Driver::new(&[], &["--yes"], [calls("run_command", json!({"command": "echo a\necho b"})), says("Done")]);
    assert_has(&driver.ask("go"), "Run echo a ␤ echo b");
}

#[test]
fn escape_n_and_a_click_refuse() {
    let ways: [fn(&mut Driver); 3] =
        [|driver| driver.press("Esc"), |driver| driver.enter("n"), |driver| driver.click("Refuse")];
    for refuse in ways {
        let mut driver = at_an_approval([edit(), says("Understood")]);
        driver.pause(500);
        refuse(&mut driver);
        assert_has(&driver.until("Understood"), "✗ refused");
        assert_eq!(driver.project.read("f"), "port = 8080\n");
    }
}

#[test]
fn always_lasts_for_one_session() {
    let touch = |name: &str| calls("run_command", json!({"command": format!("touch {name}")}));
    let mut driver = at_an_approval([touch("a"), touch("b"), says("Done"), touch("c")]);
    driver.pause(500);
    driver.types("a");
    assert!(!driver.project.has("a"));
    driver.press("Enter");
    assert_has(&driver.until_idle(), "allowed");
    assert!(driver.project.has("b"));
    driver.press("Ctrl+N");
    assert_lacks(&driver.until("New session"), "Done");
    driver.send("again");
    assert_lacks(&driver.until("$ touch c"), "allowed");
    assert_eq!(driver.model.last_history(), ["user: again"]);
}

#[test]
fn a_long_command_is_seen_whole_before_it_can_run() {
    let command = format!("{}touch ran #\u{202e}", "true\n".repeat(60));
    let mut driver = at_an_approval([calls("run_command", json!({"command": command})), says("Done")]);
    driver.pause(500);
    driver.press("Alt+Y Alt+A Alt+S");
    assert_has(&driver.screen(), "to read it all first");
    driver.press("PageDown PageDown PageDown");
    assert_has(&driver.screen(), "> touch ran #<U+202E>");
    assert!(!driver.project.has("ran"));
    driver.allow();
    driver.until_idle();
    assert!(driver.project.has("ran"));
}

#[test]
fn nothing_wakes_an_idle_window_or_a_waiting_approval() {
    assert_eq!(Driver::chatting([]).frame().wake, None);
    let mut driver = at_an_approval([edit()]);
    driver.pause(500);
    assert_eq!(driver.frame().wake, None);
}

#[test]
fn a_request_that_fails_returns_to_the_draft_and_its_notice_expires() {
    let mut driver = Driver::chatting([fails(500, "out of memory"), says("Fine")]);
    let screen = driver.ask("two\nlines");
    assert_has(&screen, "✗ Ollama at");
    assert_eq!(driver.app.draft(), "two\nlines");
    assert_has(driver.ask("").lines().nth(1).unwrap(), "● Ready");
    assert_eq!(driver.model.last_history(), ["user: two\nlines"]);

    driver.send("/nonsense");
    assert_has(&driver.screen(), "⚠ Unknown command");
    driver.pause(6000);
    assert_lacks(&driver.screen(), "Unknown command");
    assert_eq!(driver.app.draft(), "/nonsense");
}

#[test]
fn the_badge_never_moves_the_names() {
    let mut driver = Driver::new(&[(".git/HEAD", "ref: refs/heads/topic\n")], &[], []);
    let names = |screen: String| screen.lines().nth(1).unwrap().chars().take(70).collect::<String>();
    let before = names(driver.until("│ shop^topic"));
    assert_has(&before, &format!("qwen3-coder:latest@{}", driver.model.host));
    driver.press("Ctrl++");
    assert_eq!(names(driver.until("✓ Zoom")), before);
}

#[test]
fn the_sidebar_hides_under_88_columns_and_on_request() {
    let mut driver = Driver::chatting([]);
    assert_lacks(&driver.resize(87, 30), "Sessions");
    assert_has(&driver.resize(88, 30), "[1] Sessions");
    driver.press("Ctrl+B");
    assert_lacks(&driver.screen(), "Sessions");
    driver.press("Alt+1");
    assert_has(&driver.screen(), "[1] Sessions");
}

#[test]
fn sessions_keep_their_own_transcript_and_history() {
    let mut driver = Driver::chatting([says("Apple"), says("Pear"), says("Plum")]);
    driver.ask("one");
    driver.send("/new");
    driver.until("New session");
    driver.ask("two");
    driver.press("Alt+1 Down Enter");
    assert_lacks(&driver.until("Apple"), "Pear");
    driver.ask("three");
    assert_eq!(driver.model.last_history(), ["user: one", "assistant: Apple", "user: three"]);
    assert_eq!(driver.frame().title, "one | shop");
}

#[test]
fn any_size_works_with_every_dialog_open() {
    let mut driver = Driver::new(
        &[("f", "8080")],
        &[],
        [thinks_then_says("Hm", "| a | 日本 |\n|-|-|\n| שלום | 2 |\n\n```rust\nlet x;\n```"), edit()],
    );
    let every_size = |driver: &mut Driver| {
        for (columns, rows) in [0, 1, 2, 3, 5, 8, 19, 20, 21, 88, 300]
            .into_iter()
            .flat_map(|columns| [0, 1, 2, 3, 4, 7, 11, 12, 13, 17, 90].map(|rows| (columns, rows)))
        {
            assert_eq!(driver.resize(columns, rows).lines().count(), rows);
        }
    };
    every_size(&mut driver);
    driver.ask("first");
    driver.press("Ctrl+O");
    driver.until("plain:1b");
    every_size(&mut driver);
    driver.press("Esc");
    driver.send("second");
    driver.until("Refuse");
    driver.types("日本 draft");
    driver.press("Ctrl+F Ctrl+Q");
    every_size(&mut driver);
    driver.press("Esc Esc Esc");
    driver.until_idle();
    assert_has(&driver.resize(20, 1), "日本 draft");
}

#[test]
fn a_scrolled_view_stays_put_while_the_reply_grows_and_the_window_changes() {
    let slow = calls("run_command", json!({"command": "until [ -e go ]; do sleep 0.01; done"}));
    let mut driver = Driver::new(&[], &["--yes"], [says(&numbered(100)), slow, says(&"More text. ".repeat(300))]);
    driver.ask("first");
    driver.send("second");
    driver.until("● running");
    driver.press("PageUp PageUp");
    driver.wheel(-7);
    let top = |screen: String| screen.lines().nth(4).unwrap().split('•').nth(1).unwrap()[..9].to_owned();
    let before = top(driver.screen());
    driver.project.write("go", "");
    assert_eq!(top(driver.until_idle()), before);
    assert_eq!(driver.frame().panes[1].scroll, 13);
    assert_eq!(top(driver.resize(60, 20)), before);
    driver.wheel(100_000);
    assert_has(&driver.screen(), "Worked for");
}

#[test]
fn a_long_session_is_paged_and_a_frame_lays_out_only_what_is_in_view() {
    let batch: Vec<_> = (0..900).map(|number| ("read_file", json!({"path": format!("file-{number}.")}))).collect();
    let mut driver = Driver::new(&[], ROOMY, [calls_all(&batch), says("The end")]);
    driver.ask("The start");
    let before = driver.app.entries_laid_out();
    driver.types("typing");
    assert_eq!(driver.app.entries_laid_out(), before);
    driver.resize(80, 30);
    assert!(driver.app.entries_laid_out() - before < 15);

    driver.press("Tab Home");
    driver.until("› The start");
    for number in 0..900 {
        while !driver.screen().contains(&format!("file-{number}.")) {
            driver.press("PageDown");
            assert!(number > 880 || !driver.screen().contains("The end"), "skipped {number}");
        }
    }
    driver.press("Home");
    driver.until("› The start");
    driver.press("End");
    driver.until("The end");
    driver.press("Ctrl+Y");
    driver.until("Copied");
    assert_eq!(driver.clipboard.matches("**read_file**").count(), 900);
}

#[test]
fn reasoning_and_details_fold_and_the_copy_follows() {
    let big = format!("first line\n{}", "filler\n".repeat(2000));
    let mut driver = Driver::new(
        &[("f", &big)],
        &[],
        [calls("read_file", json!({"path": "f"})), thinks_then_says("Pondering", "It is **big**.")],
    );
    let screen = driver.ask("Look at `f`");
    assert_has(&screen, "▸ Thought for");
    assert_lacks(&screen, "Pondering");
    driver.press("Ctrl+Y");
    driver.until("✓ Copied the transcript");
    assert_eq!(
        driver.clipboard,
        "## You\n\nLook at `f`\n\n**read_file** f → 2001 lines\n\n## zcoder\n\nIt is **big**.\n"
    );

    driver.press("Ctrl+R");
    assert_has(&driver.screen(), "Pondering");
    driver.click("Read f");
    driver.until("filler");
    driver.pause(3000);
    driver.press("Ctrl+Y");
    driver.until("Copied");
    assert_has(&driver.clipboard, "```\nfirst line\nfiller");
    assert_has(&driver.clipboard, "> Pondering");
}

#[test]
fn the_picker_switches_the_model_and_keeps_the_draft_and_history() {
    let mut driver = Driver::chatting([says("One"), says("Two")]);
    driver.ask("first");
    driver.types("second");
    driver.press("Ctrl+O");
    driver.until("in use");
    driver.types("pln");
    driver.press("Enter");
    driver.until("8192 tokens");
    driver.ask("");
    assert_eq!(driver.model.chats()[1]["model"], "plain:1b");
    let history = driver.model.last_history();
    assert!(
        history[2].contains("\n\nfirst") && history[3] == "assistant: One" && history[4].starts_with("user: second")
    );
}

#[test]
fn a_missing_model_is_explained_before_anything_is_typed() {
    assert_has(&Driver::new(&[], &["--model", "nope"], []).screen(), "Model nope is not installed");
}

#[test]
fn the_prompt_takes_pastes_newlines_and_composition_without_sending() {
    let mut driver = Driver::chatting([]);
    driver.clipboard = "a\r\nb👍🏽\r\n".into();
    driver.press("Ctrl+V Backspace Backspace Shift+Enter");
    driver.input(Input::Preedit("にほ".into()));
    assert_has(&driver.screen(), "にほ");
    driver.input(Input::Preedit("".into()));
    driver.input(Input::Text("日本".into()));
    driver.press("Esc Ctrl+C");
    assert_eq!(driver.app.draft(), "a\nb\n日本");
    assert!(driver.model.chats().is_empty() && !driver.has_quit);
}

#[test]
fn quitting_asks_first_while_work_runs() {
    let mut driver = Driver::chatting([hangs_after("Working")]);
    driver.send("go");
    driver.press("Ctrl+Q");
    assert!(driver.screen().contains("Quit?") && !driver.has_quit);
    driver.allow();
    assert!(driver.has_quit);
}

#[test]
fn right_to_left_words_are_runs_with_a_map_back_to_reading_order() {
    let mut driver = Driver::chatting([says("Say אב גדה now")]);
    driver.ask("go");
    let frame = driver.frame();
    let runs: Vec<_> = frame.panes[1]
        .rows
        .iter()
        .flat_map(|row| row.runs.iter().map(|run| (row.word(run), row.logical(run))))
        .collect();
    assert_eq!(runs, [("גדה", vec![4, 2, 0]), ("אב", vec![2, 0])]);
}

#[test]
fn a_screen_reader_gets_labelled_nodes() {
    let mut driver = at_an_approval([edit()]);
    driver.app.set_screen_reader(true);
    let nodes = driver.frame().nodes.unwrap();
    let value = |kind| &nodes.iter().find(|node| node.kind == kind).unwrap().value;
    assert_has(value(NodeKind::Dialog), "Alt+Y: Allow.");
    assert_has(value(NodeKind::Dialog), "Added: port = 9090");
    assert_eq!(value(NodeKind::Status).as_str(), "Needs you");
    driver.press("Ctrl+P Down");
    let focus = driver.frame().nodes.unwrap().into_iter().rfind(|node| node.focused).unwrap();
    assert!(focus.kind == NodeKind::Choice && focus.label.starts_with("/host, 2 of"), "{focus:?}");
}
