//! The context window: estimates, compaction, and requests that always fit.

use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

fn is_summary(chat: &Value) -> bool {
    chat["options"]["temperature"] == 0.0
}

fn checkpoint(fact: &str) -> Step {
    says(&json!({"schema_version": 1, "objective": "Read all the files", "facts": [fact]}).to_string())
}

/// A tokenizer to which digits are three times as dense as other text.
fn tokens(chat: &Value) -> usize {
    let text = format!("{}{}", chat["messages"], chat["tools"]);
    (text.len() + 2 * text.bytes().filter(u8::is_ascii_digit).count()) / 4
}

/// Refuses what does not fit, and counts what does, as Ollama would.
fn strict(mut script: impl FnMut(&Value) -> Step + Send + 'static) -> Model {
    Model::answering(move |chat| match tokens(chat) {
        count if count as u64 > chat["options"]["num_ctx"].as_u64().unwrap() => {
            fails(400, "the input length exceeds the context length")
        }
        count => script(chat).counting(count),
    })
}

fn long_task(window: &str, files_at_once: usize, filler: &str) -> (Project, Model, String) {
    let project = Project::new(&[]);
    for number in 0..24 {
        project.write(&format!("f{number}"), format!("file {number} starts\n{}", filler.repeat(200)));
    }
    let mut next = 0;
    let model = strict(move |chat| {
        if is_summary(chat) {
            return checkpoint(&format!("read up to f{next}"));
        }
        let reads: Vec<_> =
            (next..24).take(files_at_once).map(|number| ("read_file", json!({"path": format!("f{number}")}))).collect();
        next += reads.len();
        if reads.is_empty() { says("All read") } else { calls_all(&reads) }
    });
    let run = project.run(&model, &["--context-window", window, "-p", "Read f0 to f23, and never edit."]).succeeded();
    assert_eq!(run.stdout, "All read\n");
    (project, model, run.stderr)
}

#[test]
fn a_small_window_lasts_a_long_task_and_is_never_overrun() {
    for (window, files_at_once) in [("8192", 1), ("8192", 6), ("4096", 1), ("4096", 24), ("16384", 3)] {
        let (_, model, stderr) = long_task(window, files_at_once, "some words on a line of text\n");
        assert_has(&stderr, "▸ compact history");
        let chats = model.chats();
        for chat in &chats {
            let needed = tokens(chat) as u64 + chat["options"]["num_predict"].as_u64().unwrap();
            assert!(needed <= window.parse().unwrap(), "{needed} tokens for {window}, {files_at_once} at once");
            assert_has(&chat["messages"].to_string(), "Read f0 to f23, and never edit.");
        }
        let work: Vec<_> = chats.iter().filter(|chat| !is_summary(chat)).collect();
        let breaks = work.windows(2).filter(|pair| !extends(pair[1], pair[0])).count();
        assert_eq!(breaks, stderr.matches("✓ about").count(), "{stderr}");
        if files_at_once < 24 {
            let seen: String = work.iter().map(|chat| chat["messages"].to_string()).collect();
            for number in 0..24 {
                assert_has(&seen, &format!("file {number} starts"));
            }
        }
    }
}

#[test]
fn text_that_is_denser_than_estimated_is_compacted_when_the_server_refuses_it() {
    let (_, model, _) = long_task("8192", 2, "1234567890123456789012345678901234567890\n");
    let refused = model.chats().iter().filter(|chat| tokens(chat) > 8192).count();
    assert!((1..=2).contains(&refused), "{refused} were refused");
}

#[test]
fn a_checkpoint_is_asked_for_as_specified_and_outlasts_a_resume() {
    let (project, model, _) = long_task("8192", 1, "some words on a line of text\n");
    let chats = model.chats();
    let asked = chats.iter().rfind(|chat| is_summary(chat)).unwrap();
    assert_eq!(json!([asked["tools"], asked["think"], asked["options"]["num_predict"]]), json!([null, false, 819]));
    assert_eq!(asked["format"]["properties"]["next"]["maxItems"], 4);
    assert_has(&asked["messages"].to_string(), "read up to f");
    assert_has(system(chats.last().unwrap()), "objective: Read all the files\nfacts:\n- read up to f");

    assert_has(system(chats.last().unwrap()), "- read_file f0\n- read_file f1\n");

    let resume = |text| project.run(&model, &["--context-window", "8192", "--continue", "-p", text]).succeeded().stdout;
    assert_has(&resume("/context"), "as last counted");
    resume("thanks");
    assert!(extends(model.chats().last().unwrap(), chats.last().unwrap()));
    assert_eq!(project.sessions(&["export", &project.newest_session()]).to_string().matches(" starts").count(), 24);
}

fn wordy(number: usize) -> Step {
    lines([content(&format!("answer {number} {}", "word ".repeat(900))), done("stop", 10)])
}

#[test]
fn an_unusable_summary_is_retried_and_then_asked_for_in_prose() {
    let cut_off = lines([content("{\"objective\": \"Re"), done("length", 819)]);
    for (summaries, expected) in [
        (vec![says("Sure!"), checkpoint("a fact")], Ok("- a fact")),
        (vec![says("no"), says("{}"), says("{"), says("Plain notes")], Ok("Plain notes")),
        (vec![cut_off, says("Plain notes")], Ok("Plain notes")),
        (vec![says(""); 4], Err("the model wrote no summary")),
        (vec![fails(500, "out of memory")], Err("out of memory")),
    ] {
        let model = Model::new([wordy(1), wordy(2)].into_iter().chain(summaries).chain([says("Fine")]));
        let project = Project::new(&[]);
        let run = |flags: &[&str]| project.run(&model, &[&["--context-window", "8192"], flags].concat());
        run(&["-p", "first"]).succeeded();
        run(&["--continue", "-p", "second"]).succeeded();
        let compaction = run(&["--continue", "-p", "/compact"]);
        assert_eq!(run(&["--continue", "-p", "third"]).stdout, "Fine\n");
        let last = model.chats().pop().unwrap();
        match expected {
            Ok(notes) => {
                assert_has(&compaction.stdout, "Compacted the history");
                for part in [notes, "<request>\nfirst\n", "<request>\nsecond\n"] {
                    assert_has(system(&last), part);
                }
                assert_lacks(&last.to_string(), "answer 1");
            }
            Err(reason) => {
                compaction.failed_with(reason);
                assert!(extends(&last, &model.chats()[1]));
            }
        }
    }
}

#[test]
fn what_cannot_be_made_to_fit_is_explained_and_never_sent() {
    let mut driver = Driver::new(&[], &["--context-window", "4096"], [says("Fine")]);
    assert_has(&driver.ask(&"word ".repeat(8000)), "the request alone");
    driver.unfold_paste();
    assert_eq!((driver.app.draft().len(), driver.model.chats().len()), (40_000, 0));
    driver.press("Ctrl+U");
    driver.ask("short");
    assert_eq!(driver.model.last_history(), ["user: short"]);
    driver.pause(7000);
    driver.send("/compact");
    driver.until("too little of the history");
    assert_eq!(driver.model.chats().len(), 1);
}

#[test]
fn a_summary_that_frees_nothing_stops_the_turn_without_a_loop() {
    let project = Project::new(&[("big", &"some words on a line\n".repeat(400))]);
    let mut line = 0;
    let model = strict(move |chat| {
        line += 1;
        let read = calls("read_file", json!({"path": "big", "start_line": line, "end_line": 400}));
        if is_summary(chat) { lines([content(&"endless notes ".repeat(3000)), done("stop", 10)]) } else { read }
    });
    let run = finish(project.zcoder(&model.host).env("ZCODER_COMPACT_RETRY_LIMIT", "0").args([
        "--context-window",
        "8192",
        "-p",
        "go",
    ]));
    run.failed_with("does not fit the context window of 8192 tokens");
    assert!(model.chats().len() <= 8 && model.chats().iter().all(|chat| tokens(chat) <= 8192));
}

#[test]
fn the_header_and_the_inspector_follow_the_counts() {
    let mut driver = Driver::chatting([says("One").counting(3000)]);
    assert_lacks(&driver.until("% context"), "10% context");
    driver.ask("go");
    driver.until("10% context");
    driver.send("/context");
    let screen = driver.until("Compacts at");
    assert!(screen.lines().any(|line| line.contains("Compacts at") && line.contains("23552  72%  ██████")), "{screen}");
    driver.press("Esc");
    assert_lacks(&driver.resize(99, 30), "% context");
}

#[test]
fn the_header_does_not_fall_while_the_conversation_grows() {
    let percent = |screen: String| -> u32 {
        let before = screen.split("% context").next().unwrap();
        before.rsplit(' ').next().unwrap().parse().unwrap()
    };
    let mut driver = Driver::chatting([1700, 4000, 2000].map(|tokens| says("Fine").counting(tokens)));
    let mut readings = vec![percent(driver.until("% context"))];
    for _ in 0..3 {
        readings.push(percent(driver.ask("go")));
    }
    readings.push(percent(driver.reopen(&[]).until("% context")));
    assert!(readings.is_sorted() && readings[0] < readings[3], "{readings:?}");
}

#[test]
fn a_window_that_was_set_is_remembered_for_its_model() {
    let project = Project::new(&[]);
    let model = Model::answering(|_| says("ok"));
    project.run(&model, &["-p", "/context 100"]).failed_with("from 4096");
    assert_eq!(project.run(&model, &["-p", "/context many"]).status, 2);
    for flags in [
        &["-p", "/context 12000"][..],
        &["-p", "go"],
        &["--context-window", "5000", "-p", "go"],
        &["-p", "/context auto"],
        &["-p", "/etc is where?"],
    ] {
        project.run(&model, flags).succeeded();
    }
    let windows: Vec<_> = model.chats().iter().map(|chat| chat["options"]["num_ctx"].clone()).collect();
    assert_eq!(windows, [12000, 5000, 32768]);
}
