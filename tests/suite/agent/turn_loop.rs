//! The turn loop, judged by what reaches the model.

use serde_json::json;
use zcoder_gui::protocol::{AgentMessage, ApprovalDecision, Event, EventKind, Op};

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish, wait_until_dead};
use crate::support::{assert_has, assert_lacks, wait_for};

#[test]
fn every_request_extends_the_last_and_shares_the_warm_up_prefix() {
    let mut driver = Driver::new(&[("a", "text")], &[], [reads("a"), thinks_then_says("Hm.", "One"), says("Two")]);
    driver.ask("first");
    driver.ask("second");
    let chats = driver.model.chats();
    let warm_up = driver.model.warm_ups().remove(0);
    assert_eq!(chats.len(), 3);
    for pair in chats.windows(2) {
        assert!(pair[1]["messages"].as_array().unwrap().starts_with(pair[0]["messages"].as_array().unwrap()));
    }
    for chat in chats.iter().chain([&warm_up]) {
        assert_eq!((&chat["messages"][0], &chat["tools"]), (&warm_up["messages"][0], &warm_up["tools"]));
        let fixed = json!([
            chat["options"]["num_ctx"],
            chat["truncate"],
            chat["shift"],
            chat["keep_alive"],
            chat["think"],
            chat["stream"]
        ]);
        assert_eq!(fixed, json!([32768, false, false, 1800, true, true]));
    }
    assert_eq!(
        driver.model.last_history(),
        ["user: first", "assistant: ", "tool: text", "assistant: One", "user: second"]
    );
    assert_eq!(chats[1]["messages"][2]["tool_calls"][0]["function"]["arguments"], json!({"path": "a"}));
    assert_eq!(chats[1]["messages"][3]["tool_name"], "read_file");
}

#[test]
fn the_prefix_with_every_tool_is_within_5_5_kb() {
    let warm_up = Driver::chatting([]).model.warm_ups().remove(0);
    let all = "list_files read_file search write_file replace_text apply_patch delete_file git_diff run_command \
        web_fetch remember ask_user update_plan announce_task delegate";
    assert_eq!(tool_names(&warm_up).join(" "), all);
    let system = warm_up["messages"][0].to_string();
    let tools = warm_up["tools"].to_string();
    assert!(system.len() + tools.len() <= 5500, "{} + {}", system.len(), tools.len());
    for lost_by_ollama in ["$ref", "oneOf", "anyOf", "null"] {
        assert_lacks(&tools, lost_by_ollama);
    }
}

#[test]
fn only_tools_that_can_be_used_are_offered() {
    let offered = |flags| tool_names(&Driver::new(&[], flags, []).model.warm_ups()[0]).join(" ");
    assert_eq!(
        offered(&["--edits", "deny", "--deny-commands", "--context-window", "8192"]),
        "list_files read_file search ask_user"
    );
    assert_eq!(
        offered(&["--context-window", "4096"]),
        "list_files read_file search write_file replace_text run_command"
    );
    let mut driver = Driver::new(&[], &["--model", "plain:1b"], []);
    driver.until("No tools");
    let plain = wait_for("the warm-up", || driver.model.warm_ups().pop());
    assert_eq!((plain.get("tools"), plain.get("think"), &plain["options"]["num_ctx"]), (None, None, &json!(8192)));
}

#[test]
fn escape_stops_a_reply_whose_text_stays_but_not_for_the_model() {
    let mut driver = Driver::chatting([hangs_after("Half an ans"), says("Fine")]);
    driver.send("first");
    driver.until("Half an ans");
    driver.types("draft");
    driver.press("Esc");
    let screen = driver.until_idle();
    assert_has(&screen, "Half an ans");
    assert_has(&screen, "Partial text: stopped");
    wait_for("the connection to close", || (driver.model.hang_ups() == 1).then_some(()));
    driver.ask("");
    assert_eq!(driver.model.last_history(), ["user: first\n\ndraft"]);
}

#[test]
fn escape_kills_a_command_and_answers_the_rest_of_its_batch() {
    let batch = [
        ("run_command", json!({"command": "echo so far; sleep 600 & echo $! > new; mv new child; wait"})),
        ("write_file", json!({"path": "late", "content": ""})),
    ];
    let mut driver = Driver::new(&[], &["--yes"], [calls_all(&batch), says("Fine")]);
    driver.send("go");
    assert_has(&driver.until("● running"), "◌ pending");
    wait_for("the command", || driver.project.has("child").then_some(()));
    driver.press("Esc");
    driver.until_idle();
    wait_until_dead(&driver.project, "child");
    driver.ask("again");
    let history = driver.model.last_history();
    assert_has(&history[2], "stopped the command. Output so far:\nso far");
    assert_has(&history[3], "before this call ran");
    assert!(!driver.project.has("late"));
}

#[test]
fn an_approval_is_shown_again_after_a_sync_and_its_first_answer_wins() {
    let mut driver = Driver::chatting([calls("write_file", json!({"path": "a", "content": "x"})), says("Fine")]);
    driver.send("go");
    driver.until("Apply this edit?");
    driver.link.send(Op::Sync).unwrap();
    let asked = |message| match message {
        AgentMessage::Event(Event { kind: EventKind::ApprovalAsked(approval), .. }) => Some(approval.id),
        _ => None,
    };
    let id = wait_for("the approval", || driver.link.drain().into_iter().find_map(asked));
    for answer in [ApprovalDecision::Refuse(String::new()), ApprovalDecision::Once] {
        driver.link.send(Op::Answer(id, answer)).unwrap();
    }
    assert_lacks(&driver.until_idle(), "Apply this edit?");
    assert!(!driver.project.has("a"));
}

#[test]
fn a_loop_is_warned_of_once_and_then_stopped_unexecuted() {
    let count = || calls("run_command", json!({"command": "echo >> runs"}));
    let growing = || calls("run_command", json!({"command": "echo >> runs; wc -l runs"}));
    for (cycle, runs) in [(vec![count()], 3), (vec![count(), reads("a")], 3), (vec![growing()], 4)] {
        let project = Project::new(&[("a", "text")]);
        let model = Model::new(cycle.iter().cycle().take(20).cloned());
        let run = finish(project.zcoder(&model.host).args(["--yes", "-p", "go"]));
        assert_eq!((run.status, project.read("runs").len(), model.chats().len()), (1, runs, runs * cycle.len() + 1));
        assert_eq!(model.last_history().iter().filter(|message| message.contains("You are repeating")).count(), 1);
        assert_has(&run.stderr, "kept repeating");
    }
}

#[test]
fn a_loop_that_is_taken_up_again_is_stopped() {
    let model = Model::new(["a", "a", "a", "b"].into_iter().cycle().take(40).map(reads));
    Project::new(&[]).run(&model, &["-p", "go"]).failed_with("kept repeating");
    assert_eq!(model.chats().len(), 7);
}

#[test]
fn retries_are_bounded_by_kind() {
    let empty = || lines([done("stop", 56)]);
    let bad_call = || lines([content("Ok"), json!({"error": "XML syntax error on line 1: unexpected EOF"})]);
    let cut_short = || lines([content("Half")]);
    for (script, requests, expected) in [
        (vec![empty(), bad_call(), says("<function=read_file>"), says("Fine")], 4, Ok("Fine\n")),
        (vec![empty(); 9], 4, Err("No retries are left")),
        (vec![empty(), empty(), empty(), reads("a"), empty(), says("Fine")], 6, Ok("Fine\n")),
        (
            vec![fails(500, "error parsing tool call: raw='{'"), says("Use `<tool_call>`.")],
            2,
            Ok("Use `<tool_call>`.\n"),
        ),
        (vec![cut_short(), says("Fine")], 2, Ok("Fine\n")),
        (vec![fails(503, "server busy"), says("Fine")], 2, Ok("Fine\n")),
        (vec![cut_short(); 9], 2, Err("ended the reply early")),
        (vec![fails(500, "out of memory")], 1, Err("reports: out of memory")),
        (vec![fails(400, "the input length exceeds the context length")], 1, Err("context window of 32768 tokens")),
        (vec![lines([content("Half"), done("length", 8192)])], 1, Err("ZCODER_MAX_OUTPUT_TOKENS")),
        (vec![lines([content("Half"), done("length", 20)])], 1, Err("context window")),
    ] {
        let model = Model::new(script);
        let run = finish(Project::new(&[("a", "text")]).zcoder(&model.host).args(["-p", "go"]));
        assert_eq!(
            (run.status, run.stdout.as_str(), model.chats().len()),
            (i32::from(expected.is_err()), expected.unwrap_or(""), requests),
            "{}",
            run.stderr
        );
        assert_has(&run.stderr, expected.err().unwrap_or(""));
        assert_lacks(&model.last_history().join("\n"), "Half");
    }
}

#[test]
fn finish_counts_only_alone_and_can_be_required() {
    let end = ("finish", json!({"status": "complete", "response": "Done"}));
    let model =
        Model::new([says("I think so"), calls_all(&[("list_files", json!({})), end.clone()]), calls_all(&[end])]);
    let run = finish(Project::new(&[]).zcoder(&model.host).env("ZCODER_REQUIRE_FINISH_TOOL", "1").args(["-p", "go"]));
    assert_eq!((run.status, run.stdout.as_str()), (0, "Done\n"));
    assert_has(model.last_history().last().unwrap(), "must be the only call");
}

#[test]
fn a_turn_ends_at_its_step_limit() {
    let model = Model::new(["a", "b", "c"].map(reads));
    let run = finish(Project::new(&[]).zcoder(&model.host).env("ZCODER_MAX_STEPS", "2").args(["-p", "go"]));
    assert_eq!((run.status, model.chats().len()), (1, 2));
    assert_has(&run.stderr, "Stopped after 2 model requests");
}
