//! `/replay` and the player, on the driver's clock.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;
use zcoder_gui::protocol::Op;
use zcoder_gui::ui::canvas::frame::Point;
use zcoder_gui::ui::effect::Reply;
use zcoder_gui::ui::input::Input;

use super::*;
use crate::support::{assert_has, assert_lacks};

fn after_a_turn(flags: &[&str]) -> Driver {
    let mut driver = Driver::new(FILES, &[&["--yes"], flags].concat(), script());
    driver.ask(REQUEST);
    driver
}

#[test]
fn a_session_plays_in_order_with_no_model_and_no_tool() {
    let mut driver = after_a_turn(&[]);
    driver.resize(100, 50);
    let requests = driver.model.server.requests().len();
    let first = start(&mut driver, "/replay");
    assert_has(&first, "Replay playing · 1× · step 0 of");
    assert_lacks(&first, "Move the");

    let screens = play(&mut driver);
    let signs = ["› Move", REQUEST, "port = 9090", "    7001", "    7006", "The server now", ANSWER, "Worked for"];
    let firsts = signs.map(|sign| screens.iter().position(|screen| screen.contains(sign)).expect(sign));
    assert!(firsts.is_sorted_by(|earlier, later| earlier < later), "{firsts:?}");
    assert_has(screens.last().unwrap(), "Replay finished");
    assert_eq!(driver.project.read("../runs"), "run\n");
    assert_eq!(driver.model.server.requests().len(), requests);

    driver.press("Home End");
    assert_eq!(&driver.screen(), screens.last().unwrap());
}

#[test]
fn a_paused_replay_sleeps_and_each_step_back_shows_what_was_there_before() {
    let mut driver = after_a_turn(&[]);
    start(&mut driver, "/replay");
    driver.pause(1000);
    driver.types(" ");
    let paused = driver.screen();
    assert_has(&paused, "Replay paused");
    assert_has(&paused, "› Move");
    assert_eq!(driver.frame().wake, None);
    driver.pause(60_000);
    assert_eq!(driver.screen(), paused);

    driver.press("Left");
    let mut steps = vec![driver.screen()];
    assert_lacks(&steps[0], "› Move");
    while !driver.screen().contains("Replay finished") {
        driver.press("Right");
        steps.push(driver.screen());
        assert_has(&driver.screen(), &format!("step {} of", steps.len() - 1));
    }
    assert!(steps.len() > 4);
    for earlier in steps.iter().rev().skip(1) {
        driver.press("Left");
        assert_eq!(&driver.screen(), earlier);
    }
}

#[test]
fn the_speed_is_set_by_a_flag_and_by_keys() {
    let mut driver = after_a_turn(&["--replay-speed", "4"]);
    assert_has(&start(&mut driver, "/replay"), "· 4× ·");
    let time_to_play = |driver: &mut Driver| {
        driver.press("Home");
        let began = driver.now;
        play(driver);
        driver.now - began
    };
    let fast = time_to_play(&mut driver);
    driver.press("Down");
    driver.types("--");
    assert_has(&driver.screen(), "· 1× ·");
    assert!((3.9..4.1).contains(&time_to_play(&mut driver).div_duration_f64(fast)));
    driver.types("++++++++");
    assert_has(&driver.screen(), "· 16× ·");
}

#[test]
fn every_control_has_a_button_and_a_row_in_the_palette() {
    let mut driver = after_a_turn(&[]);
    let answer = driver.point_at(ANSWER);
    driver.input(Input::RightPress(answer));
    driver.click("Replay the session");
    until_loaded(&mut driver);
    let controls = [
        (" Pause ", "Pause, or", "Replay paused"),
        (" Next ", "Step forward", "step 1 of"),
        (" Back ", "Step back", "step 0 of"),
        (" Faster ", "Play faster", "· 1.5× ·"),
        (" Slower ", "Play slower", "· 1× ·"),
        ("  End  ", "Go to the end", "Replay finished"),
        (" Restart ", "Play from", "Replay playing"),
        (" Leave ", "Leave the", "[2] Prompt"),
    ];
    for (button, _, result) in controls {
        driver.click(&button[1..]);
        assert_has(&driver.screen(), result);
    }
    driver.press("Ctrl+Shift+R");
    until_loaded(&mut driver);
    for (_, row, result) in controls {
        driver.press("Ctrl+P");
        driver.enter(row);
        assert_has(&driver.screen(), result);
    }
}

#[test]
fn nothing_typed_reaches_the_agent_and_escape_brings_back_the_window_as_it_was() {
    let mut driver = after_a_turn(&[]);
    driver.send("/open config.toml");
    driver.until("[4 config.toml");
    driver.press("Alt+2");
    driver.resize(100, 16);
    driver.press("Shift+PageUp");
    driver.types("my draft");
    driver.pause(10_000);
    let before = driver.screen();
    driver.press("Ctrl+P");
    driver.enter("/replay");
    until_loaded(&mut driver);
    assert_lacks(&driver.screen(), "my draft");

    driver.saved.clear();
    driver.lets_through = |op| panic!("{op:?} was sent during a replay");
    driver.enter("!touch typed");
    driver.input(Input::Paste("pasted".into()));
    driver
        .press("Enter Ctrl+G Ctrl+N Ctrl+M Ctrl+U Ctrl+W Ctrl+V F12 Alt+4 Ctrl+Shift+D End Shift+PageUp Shift+PageUp");
    driver.lets_through = |_| true;
    driver.press("Esc");
    assert_eq!(driver.screen(), before);
    assert_eq!(driver.saved, []);
}

#[test]
fn what_cannot_be_replayed_is_refused_with_the_cause() {
    let mut driver = Driver::chatting([hangs_after("Half")]);
    driver.send("/replay");
    assert_lacks(&driver.until("There is nothing to replay: the session is empty"), "Replay playing");
    driver.send("/replay 1_2");
    assert_lacks(&driver.until("There is no session 1_2"), "Replay playing");
    driver.send("Go");
    driver.until("Half");
    driver.send("/replay");
    assert_lacks(&driver.until("That session is still working"), "Replay playing");
}

#[test]
fn a_session_that_another_window_has_open_can_be_replayed() {
    let first = after_a_turn(&[]);
    let id = first.project.newest_session();
    let mut second = Driver::open(first.project.clone(), first.model.clone(), &[], None);
    start(&mut second, &format!("/replay {id}"));
    assert_has(play(&mut second).last().unwrap(), ANSWER);
    second.press("Esc");
    assert_lacks(&second.screen(), ANSWER);
}

#[test]
fn a_question_that_comes_during_a_replay_waits_and_takes_none_of_its_keys() {
    let (project, id) = saved_session();
    let gate = project.outside.join("gate");
    let model = Model::new([runs("touch made").after(gate.clone()), says("Done")]);
    let mut driver = Driver::open(project.into(), model.into(), &[], None);
    driver.send("Make it");
    start(&mut driver, &format!("/replay {id}"));
    std::fs::write(gate, "").unwrap();
    assert_lacks(&driver.until("Your session has a question"), "touch made");
    driver.pause(5000);
    driver.press("Alt+Y Esc Esc Alt+Y");
    assert_has(&driver.screen(), "Needs you");
    assert!(!driver.project.has("made"));
    driver.pause(5000);
    driver.allow();
    driver.until_idle();
    assert!(driver.project.has("made"));
}

/// Opens a window on a project whose one session has so many further entries, each this JSON with its number for `#`.
fn with_entries(count: usize, body: &str) -> (Driver, String) {
    let project = Project::new(&[]);
    project.run(&Model::new([says("Hello")]), &["--prompt", "Hi"]).succeeded();
    let id = project.newest_session();
    let insert = "WITH RECURSIVE numbers(n) AS (SELECT 10 UNION ALL SELECT n + 1 FROM numbers WHERE n < 9 + ?2)
                  INSERT INTO entries (session, id, entry) SELECT ?1, n, replace(?3, '#', n) FROM numbers";
    let entry = format!(r#"{{"id": #, "turn": null, "body": {body}}}"#);
    Connection::open(project.store()).unwrap().execute(insert, rusqlite::params![id, count, entry]).unwrap();
    (Driver::open(project.into(), Model::new([]).into(), &[], None), id)
}

#[test]
fn a_long_session_plays_before_it_is_loaded_and_lays_out_only_what_is_in_view() {
    let (mut driver, id) = with_entries(3000, r#"{"request": "Request #."}"#);
    driver.lets_through = |op| !matches!(op, Op::ReadEntries { after: Some(_), .. });
    driver.send(&format!("/replay {id}"));
    driver.until("of 100+");
    driver.pause(5000);
    assert_has(&driver.screen(), "Hello");
    driver.press("Esc");

    driver.lets_through = |_| true;
    driver.send(&format!("/replay {id}"));
    driver.press("End");
    assert_has(&driver.until("Replay finished"), "Request 3009.");
    driver.press("Left Left Space");
    let laid_out = driver.app.entries_laid_out();
    assert!(laid_out < 30, "{laid_out}");
    play(&mut driver);
    assert_eq!(driver.app.entries_laid_out(), laid_out + 2);
    for _ in 0..100 {
        driver.press("Shift+PageUp");
    }
    assert_has(&driver.screen(), "Request 2");
    driver.press("End");
    assert_has(&driver.screen(), "Request 3009.");
}

#[test]
fn an_hour_of_thought_is_shortened_to_a_moment() {
    let reply = r#"{"reply": {"text": "At last", "reasoning": "Hm", "thought_for": {"secs": 3600, "nanos": 0}, "state": "complete"}}"#;
    let (mut driver, id) = with_entries(1, reply);
    start(&mut driver, &format!("/replay {id}"));
    let began = driver.now;
    let screens = play(&mut driver);
    assert!(screens.iter().any(|screen| screen.contains("Thinking")));
    assert_has(screens.last().unwrap(), "At last");
    assert!(driver.now - began < Duration::from_secs(10));
}

#[test]
fn the_sessions_of_every_earlier_release_play_to_their_end() {
    for schema in 1..=6 {
        let project = Arc::new(Project::new(&[]));
        let fixture = format!("{}/tests/suite/fixtures/sessions-{schema}.db", env!("CARGO_MANIFEST_DIR"));
        project.write("../home/sessions/zcoder-gui.db", std::fs::read(fixture).unwrap());
        let workspace = project.root.as_os_str().as_encoded_bytes();
        Connection::open(project.store()).unwrap().execute("UPDATE sessions SET workspace = ?", [workspace]).unwrap();
        let mut driver = Driver::open(project.clone(), Model::new([]).into(), &["--replay-speed", "8"], None);
        start(&mut driver, &format!("/replay {}", project.newest_session()));
        let screens = play(&mut driver);
        assert!(screens.len() > 5);
        assert_has(screens.last().unwrap(), "Replay finished");
    }
}

#[test]
fn a_replay_fits_a_window_of_any_size() {
    let mut driver = after_a_turn(&[]);
    start(&mut driver, "/replay");
    for rows in 1..16 {
        driver.pause(450);
        for columns in [1, 2, 5, 19, 20, 40, 200] {
            assert_eq!(driver.resize(columns, rows).lines().count(), rows);
        }
    }
    assert_has(&driver.resize(40, 6), "Replay");
}

#[test]
fn a_click_on_the_bar_goes_to_that_step_and_leaves_the_pause_as_it_is() {
    let mut driver = after_a_turn(&[]);
    driver.resize(140, 30);
    start(&mut driver, "/replay");
    driver.press("End");
    let first = driver.point_at("━");
    let last = Point { column: first.column + driver.screen().matches('━').count() - 1, ..first };
    driver.hold(first);
    assert_has(&driver.screen(), "Replay playing · 1× · step 0 of");
    driver.types(" ");
    driver.hold(Point { column: first.column + 1, ..first });
    assert_has(&driver.screen(), "Replay paused · 1× · step 1 of");
    driver.hold(last);
    assert_has(&driver.screen(), "Replay finished");
}

#[test]
fn a_paste_that_comes_during_a_replay_is_dropped_and_holds_up_no_later_request() {
    let mut driver = after_a_turn(&[]);
    let paste = driver.start_slow_paste();
    driver.press("Ctrl+Shift+R");
    driver.app.service_reply(paste, Reply::Pasted("late".into()), driver.now);
    driver.press("Esc");
    driver.ask("And now?");
    assert_eq!(driver.model.last_history().pop().unwrap(), "user: And now?");
}

#[test]
fn a_turn_that_was_undone_and_redone_plays_without_either() {
    let mut driver = after_a_turn(&[]);
    driver.resize(100, 60);
    for command in ["/undo", "/redo"] {
        driver.press("Ctrl+U");
        driver.ask_agent(command);
    }
    assert_has(&driver.screen(), "Redo");
    driver.press("Ctrl+Shift+R");
    until_loaded(&mut driver);
    let last = play(&mut driver).pop().unwrap();
    assert_has(&last, ANSWER);
    for leftover in ["Redo", "Reversed", "/recover"] {
        assert_lacks(&last, leftover);
    }
}
