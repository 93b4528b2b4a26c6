//! Every history that the agent can produce has to pass every service's rules, the order of roles above all.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::process::Running;
use crate::support::project::{Project, finish};
use crate::support::strict::*;
use crate::support::{assert_has, wait_for};

fn calls(name: &'static str, arguments: Value) -> Act {
    Act::Reply(Reply { reasoning: "Hm.", calls: vec![(name, arguments.to_string())], ..Reply::default() })
}

fn project() -> Project {
    Project::new(&[("a", "alpha"), ("b", "beta")])
}

/// Sends one more request in the same session. The server fails the test if it refuses the history.
#[track_caller]
fn assert_goes_on(strict: &Strict, project: &Project) {
    let run = finish(strict.zcoder(project).args(["--continue", "-p", "again"]));
    assert_has(strict.conversations().last().unwrap(), "again");
    assert_eq!(run.succeeded().stdout, "Fine\n");
}

#[test]
fn after_a_stop_or_a_crash_in_a_command() {
    for_each_service(|service| {
        for signal in [Signal::INT, Signal::KILL] {
            // The loop ends with the project's folder, since a killed agent cannot stop it.
            let command = json!({"command": "touch started; while [ -e started ]; do sleep 0.1; done"});
            let strict = Strict::new(service, [calls("run_command", command), answer("Fine")]);
            let project = project();
            let mut process = Running::start(strict.zcoder(&project).args(["--yes", "-p", "go"]).stderr(Stdio::null()));
            wait_for("the command", || project.has("started").then_some(()));
            process.signal(signal);
            process.exit_status();
            assert_goes_on(&strict, &project);
        }
    });
}

#[test]
fn after_a_finish_call_a_nudge_or_a_failure() {
    for_each_service(|service| {
        let finishes = calls("finish", json!({"status": "complete", "response": "Done"}));
        let broken = Act::Reply(Reply { end: End::Error, ..Reply::default() });
        for middle in [vec![finishes], vec![answer(""), answer("Done")], vec![broken]] {
            let script = [reads("", &["a", "b"])].into_iter().chain(middle).chain([answer("Fine")]);
            let strict = Strict::new(service, script);
            let project = project();
            finish(strict.zcoder(&project).args(["-p", "go"]));
            assert_goes_on(&strict, &project);
        }
    });
}

#[test]
fn after_a_typed_command_and_an_undo() {
    for_each_service(|service| {
        let write = calls("write_file", json!({"path": "new", "content": "x"}));
        let strict =
            Strict::new(service, [reads("", &["a"]), answer("Read"), write, answer("Written"), answer("Fine")]);
        let project = project();
        finish(strict.zcoder(&project).args(["-p", "first"])).succeeded();
        for request in ["! true", "second", "/undo"] {
            finish(strict.zcoder(&project).args(["--continue", "--yes", "-p", request])).succeeded();
        }
        assert!(!project.has("new"));
        assert_goes_on(&strict, &project);
    });
}

#[test]
fn after_a_compaction() {
    for_each_service(|service| {
        let summary = answer(r#"{"objective": "Find the needle"}"#);
        let script = [reads("", &["big"]), reads("", &["a"]), Act::Overflow, summary, answer("Read"), answer("Fine")];
        let strict = Strict::new(service, script);
        let project = project();
        project.write("big", "haystack\n".repeat(2000));
        finish(strict.zcoder(&project).args(["-p", "first"])).succeeded();
        assert_goes_on(&strict, &project);
    });
}

#[test]
fn after_a_change_of_provider_with_a_result_last() {
    for_each_service(|service| {
        let project = project();
        for first in Service::ALL {
            let broken = Act::Reply(Reply { end: End::Error, ..Reply::default() });
            let before = Strict::new(first, [reads("Private.", &["a", "b"]), broken]);
            finish(before.zcoder(&project).args(["-p", "first"])).failed_with("it broke");
            assert_goes_on(&Strict::new(service, [answer("Fine")]), &project);
        }
    });
}

#[test]
fn a_result_carries_its_own_outcome() {
    let strict = Strict::new(Service::Anthropic, [reads("", &["log", "absent"]), answer("Fine")]);
    finish(strict.zcoder(&Project::new(&[("log", "Error: disk full\n")])).args(["-p", "go"])).succeeded();
    let results = &strict.chats()[1]["messages"][2]["content"];
    assert_has(results[0]["content"].as_str().unwrap(), "Error: disk full");
    assert_eq!([&results[0]["is_error"], &results[1]["is_error"]], [&Value::Null, &json!(true)]);
}

#[test]
fn reasoning_that_was_refused_is_never_sent_again_and_later_reasoning_is() {
    let stale = refusal(Service::Anthropic, 400, "invalid_request_error", "Invalid `signature` in `thinking` block");
    let thinks = |reasoning| Act::Reply(Reply { reasoning, text: "Yes".into(), ..Reply::default() });
    for second in [thinks("Second."), answer("Yes")] {
        let script = [thinks("First."), Act::Raw(stale.clone()), second, thinks("Third."), answer("Fine")];
        let project = project();
        let strict = Strict::new(Service::Anthropic, script);
        finish(strict.zcoder(&project).args(["-p", "go"])).succeeded();
        for _ in 0..3 {
            finish(strict.zcoder(&project).args(["--continue", "-p", "go"])).succeeded();
        }
        let sent = strict.conversations();
        assert_eq!(
            sent.iter().map(|sent| sent.contains("First.")).collect::<Vec<_>>(),
            [false, true, false, false, false]
        );
        assert_has(&sent[4], "Third.");
    }
}

#[test]
fn a_typed_compaction_waits_for_a_rate_limit() {
    let service = Service::OpenAi;
    let busy = Act::Raw(refusal(service, 429, "rate_limit_error", "Slow down").with("retry-after", "0"));
    let summary = answer(r#"{"objective": "Find the needle"}"#);
    let strict = Strict::new(service, [reads("", &["big"]), reads("", &["a"]), answer("Read"), busy, summary]);
    let project = project();
    project.write("big", "haystack\n".repeat(2000));
    finish(strict.zcoder(&project).args(["-p", "first"])).succeeded();
    let mut compact = strict.zcoder(&project);
    compact.args(["--continue", "--context-window", "8192", "-p", "/compact"]);
    assert_has(&finish(&mut compact).succeeded().stdout, "Compacted");
    assert_eq!(strict.chats().len(), 5);
}
