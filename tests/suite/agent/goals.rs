//! Goals: each change of state, and what the verifier gets to see.

use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, json_lines};
use crate::support::{assert_has, assert_lacks, wait_for};

fn accepts() -> Step {
    calls("verify_goal", json!({"verdict": "accept", "reason": "It is there"}))
}

fn rejects(reason: &str) -> Step {
    calls("verify_goal", json!({"verdict": "reject", "reason": reason, "next_action": "Write it"}))
}

fn status(project: &Project, model: &Model) -> String {
    let text = project.run(model, &["--continue", "-p", "/goal"]).succeeded().stdout;
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn is_verifier(chat: &Value) -> bool {
    tool_names(chat).contains(&"verify_goal")
}

#[test]
fn only_an_answer_that_the_verifier_accepts_is_shown() {
    let project = Project::new(&[]);
    let model = Model::new([
        says("Premature words"),
        finishes("False claim"),
        writes("by-verifier"),
        rejects("There is no note"),
        runs("echo hello > note"),
        finishes("True claim"),
        calls("read_file", json!({"path": "note"})),
        accepts(),
    ]);
    let run = project.run(&model, &["--yes", "--json", "-p", "/goal Make a note"]).succeeded();
    for withheld in ["Premature", "False claim"] {
        assert_lacks(&run.stdout, withheld);
    }
    assert!(run.stdout.find("accepted").unwrap() < run.stdout.find("True claim").unwrap());
    let events = json_lines(&run.stdout);
    let mut states: Vec<_> = events.iter().filter_map(|event| event["goal"]["state"].as_str()).collect();
    states.dedup();
    assert_eq!(states, ["active", "verifying", "active", "verifying", "complete"]);
    assert_eq!(events.last().unwrap()["answer"], "True claim");

    let (verifier, worker): (Vec<_>, Vec<_>) = model.chats().into_iter().partition(is_verifier);
    assert_eq!(tool_names(&verifier[0]), ["list_files", "read_file", "search", "verify_goal"]);
    assert!(!project.has("by-verifier") && worker.windows(2).all(|pair| extends(&pair[1], &pair[0])));
    assert_has(history(&worker[1]).last().unwrap(), "I have not seen that text");
    assert_has(history(&worker[2]).last().unwrap(), "There is no note\nNext: Write it");
    for seen in ["<goal>\nMake a note", "echo hello", "<answer>\nTrue claim"] {
        assert_has(&history(&verifier[2])[0], seen);
    }
    assert_has(&status(&project, &model), "State complete Attempts 2 Rejections 1 of at most 3 Tokens 880 ");
    project.run(&model, &["--continue", "-p", "/goal resume"]).failed_with("The goal is complete");
}

#[test]
fn rejections_blockers_and_errors_block_it_and_a_resume_starts_the_count_again() {
    let endless = || {
        std::iter::repeat_n(calls("list_files", json!({})), 2)
            .chain((0..6).map(|n| calls("search", json!({"query": format!("q{n}")}))))
    };
    let cases: [(Vec<Step>, &str); 5] = [
        ((0..3).flat_map(|_| [finishes("Claim"), rejects("Not so")]).collect(), "rejected 3 answers"),
        (vec![calls("finish", json!({"status": "blocked", "response": "No network"}))], "No network"),
        (vec![fails(400, "bad request")], "bad request"),
        ([finishes("Claim")].into_iter().chain(endless()).collect(), "ZCODER_GOAL_VERIFIER_MAX_STEPS"),
        (
            [finishes("Claim")].into_iter().chain(std::iter::repeat_n(says("I accept"), 4)).collect(),
            "did not call verify_goal",
        ),
    ];
    for (script, reason) in cases {
        let project = Project::new(&[]);
        let model = Model::new(script);
        let run = project.run(&model, &["-p", "/goal Do it"]);
        assert_eq!(run.status, 1);
        assert_lacks(&run.stdout, "Claim");
        for fact in ["State blocked", reason] {
            assert_has(&status(&project, &model), fact);
        }

        let model = Model::new([finishes("Done"), accepts()]);
        assert_eq!(project.run(&model, &["--continue", "-p", "/goal resume"]).succeeded().stdout, "Done\n");
        assert_has(&status(&project, &model), "Attempts 1 Rejections 0");
    }
}

#[test]
fn the_budget_counts_the_verifier_and_a_resume_lifts_it() {
    let project = Project::new(&[]);
    let model =
        Model::new([finishes("Claim"), calls("list_files", json!({})), finishes("Early"), finishes("Done"), accepts()]);
    let run = project.run(&model, &["-p", "/goal --tokens 200 Do it"]);
    assert_eq!((run.status, model.chats().len()), (1, 2));
    assert_has(&run.stdout, "used up its tokens");
    assert_has(&run.stderr, "Error: the goal is out of tokens.");
    assert_has(&status(&project, &model), "State out of tokens Attempts 1 Rejections 0 of at most 3 Tokens 220 of 200");
    assert_has(&run.stderr, "/goal resume goes on; other messages are not verified");
    project.run(&model, &["--continue", "-p", "/goal resume --tokens 50"]);
    assert_has(&status(&project, &model), "Attempts 0 Rejections 0 of at most 3 Tokens 330 of 270");
    project.run(&model, &["--continue", "-p", "/goal resume"]).succeeded();
    assert_has(&status(&project, &model), "Tokens 550 Last");
    for wrong in ["--tokens 0 x", "--tokens many x", "--tokens 5", "stop", "resume --tokens"] {
        assert_has(&project.run(&model, &["-p", &format!("/goal {wrong}")]).stderr, "/goal takes ");
    }
}

#[test]
fn escape_and_the_command_pause_it_and_undo_and_clear_drop_it() {
    let mut driver = Driver::chatting([
        hangs_after("Hidden"),
        finishes("Claim"),
        hangs_after("Hm"),
        finishes("It is tidy"),
        accepts(),
    ]);
    driver.send("/goal Tidy up");
    assert_lacks(&driver.until("shown when whole"), "Hidden");
    driver.until("goal active");
    driver.send("/goal Another");
    assert_eq!(driver.app.draft(), "/goal Another");
    driver.press("Ctrl+U Esc");
    driver.until("goal paused");
    driver.until_idle();

    driver.send("/goal resume");
    driver.until("goal verifying");
    wait_for("the verifier", || (driver.model.chats().len() == 3).then_some(()));
    assert_lacks(&driver.ask_agent("/goal pause"), "Claim");
    let mut driver = driver.reopen(&[]);
    driver.until("goal paused");
    assert_has(&driver.ask_agent("/goal resume"), "goal complete");
    assert_has(&driver.ask_agent("/undo"), "goal paused");
    driver.send("/goal clear");
    driver.until("Dropped the goal.");
    assert_lacks(&driver.reopen(&[]).until("Dropped the goal."), "goal paused");
}

#[test]
fn a_goal_that_was_killed_loads_as_paused() {
    let project = Project::new(&[]);
    let model = Model::new([hangs_after("…")]);
    let running = Running::start(project.zcoder(&model.host).args(["-p", "/goal Do it"]));
    wait_for("the request", || model.chats().pop());
    drop(running);
    assert_has(&status(&project, &model), "Objective Do it State paused");
    project.run(&model, &["--continue", "-p", "Something else"]);
    assert_has(&model.last_history()[0], "The goal is on hold");
}

#[test]
fn the_objective_and_the_mode_outlast_every_compaction_in_a_window_without_finish() {
    let project = Project::new(&[]);
    for number in 0..8 {
        project.write(&format!("f{number}"), "some words on a line of text\n".repeat(120));
    }
    let mut files = 0..8;
    let mut checks = 0..4;
    let read = |number| calls("read_file", json!({"path": format!("f{number}")}));
    let model = Model::answering(move |chat| {
        let step = match tool_names(chat)[..] {
            [] => says(r#"{"objective": "something else"}"#),
            [.., "verify_goal"] => checks.next().map_or(accepts(), read),
            _ => files.next().map_or(says("All read"), read),
        };
        step.counting(chat.to_string().len() / 4)
    });
    let run = project
        .run(&model, &["--context-window", "4096", "--read-only", "-p", "/goal Read  *all*\nof them"])
        .succeeded();
    assert_eq!(run.stdout, "All read\n");
    assert_has(&run.stderr, "compact history");
    let verdict = model.chats().pop().unwrap();
    assert_has(system(&verdict), "<goal>\nRead  *all*\nof them\n</goal>\n\n<answer>\nAll read");
    for chat in model.chats().iter().filter(|chat| tool_names(chat).contains(&"run_command")) {
        for kept in ["Read  *all*\\nof them", "is read-only"] {
            assert_has(&chat["messages"].to_string(), kept);
        }
    }
}

#[test]
fn a_model_without_tools_cannot_pass_for_a_verifier() {
    let project = Project::new(&[]);
    let model = Model::new([says("Claim"), says("accept")]);
    project.run(&model, &["--model", "plain:1b", "-p", "/goal Do it"]).failed_with("needs a model that can call tools");
}
