//! The hooks at a session's start, a prompt, a stop and a notification.

use super::*;
use crate::support::driver::Driver;
use crate::support::{assert_has, assert_lacks, wait_for};

fn events(project: &Project, member: &str) -> Vec<Value> {
    inputs(project).iter().map(|input| input[member].clone()).collect()
}

#[test]
fn a_sessions_start_gives_context_and_variables_once_and_again_after_a_resume_or_a_compaction() {
    let start = "echo 'Sprint 12'; echo 'export STAGE=dev' >> \"$CLAUDE_ENV_FILE\"";
    let project = with_hooks(&[], &[("SessionStart", "startup|compact", start), ("SessionStart", "", RECORD)]);
    let long = String::from_iter((0..700).map(|number| format!("{number} ")));
    let flags = ["--yes", "--context-window", "8192"];
    let mut first = Some(runs("echo stage $STAGE"));
    let model = Model::answering(move |chat| match first.take() {
        Some(call) => call,
        None if chat["tools"].as_array().is_none_or(Vec::is_empty) => says("A summary"),
        None => says(&long),
    });
    let mut driver = Driver::open(project.into(), model.into(), &flags, None);
    assert!(!driver.project.has("../inputs"));
    driver.ask("first");
    driver.ask("second");
    assert_eq!(last_request(&driver.model).matches("Sprint 12").count(), 1);
    assert_has(&last_request(&driver.model), "stage dev");

    let mut driver = driver.reopen(&flags);
    driver.ask("third");
    assert_has(&driver.ask_agent("/compact"), "Compact history");
    driver.ask("fourth");
    assert_eq!(events(&driver.project, "source"), ["startup", "resume", "compact"]);
    assert_has(&last_request(&driver.model), "Sprint 12");
}

#[test]
fn a_blocked_prompt_never_reaches_the_model_and_goes_back_to_the_draft() {
    let guard =
        "if jq -r .prompt | grep -q hunter2; then echo 'It has a password' >&2; exit 2; fi; echo 'It is Friday'";
    let project = with_hooks(&[], &[("UserPromptSubmit", "", guard)]);
    let gate = project.outside.join("gate");
    let model = Model::new([runs("true").after(gate.clone()), says("Done")]);
    let mut driver = Driver::open(project.into(), model.into(), &["--yes"], None);
    for typed in ["log in with hunter2", "/goal log in with hunter2"] {
        driver.ask(typed);
        driver.until("It has a password");
        driver.press("Ctrl+Shift+A Ctrl+X");
        assert_eq!(driver.clipboard, typed);
    }
    driver.ask("/goal clear");
    driver.send("go");
    wait_for("the request", || (driver.model.chats().len() == 1).then_some(()));
    driver.send("and use hunter2");
    driver.until("and use hunter2");
    std::fs::write(gate, "").unwrap();
    driver.until("Done");
    let sent = last_request(&driver.model);
    assert_lacks(&sent, "hunter2");
    assert!(sent.find("It is Friday").unwrap() < sent.find("\ngo").unwrap(), "{sent}");
}

#[test]
fn stopping_a_prompts_hook_keeps_the_prompt_from_the_model() {
    let guard = "grep -qv hunter2 || { touch ../started; sleep 600; }";
    let project = with_hooks(&[], &[("UserPromptSubmit", "", guard)]);
    let mut driver = Driver::open(project.into(), Model::new([says("Done")]).into(), &[], None);
    driver.send("hunter2");
    wait_for("the hook", || driver.project.has("../started").then_some(()));
    driver.until("hook grep");
    driver.press("Escape");
    driver.until_idle();
    driver.press("Ctrl+U");
    driver.ask("go");
    assert_eq!(driver.model.last_history(), ["user: go"]);
}

#[test]
fn a_stop_hook_sends_the_answer_back_until_it_is_content_and_can_read_the_transcript() {
    let check =
        "input=$(cat); echo \"$input\" >> ../inputs; cp \"$(jq -r .transcript_path <<< \"$input\")\" ../transcript
                 [ -e ../tested ] || { echo 'Run the tests' >&2; exit 2; }";
    let project = with_hooks(&[], &[("Stop", "", check)]);
    let model = Model::new([says("Ready"), runs("touch ../tested"), says("Really ready")]);
    assert_eq!(project.run(&model, &["--yes", "-p", "go"]).succeeded().stdout, "Really ready\n");
    assert_has(&last_request(&model), "Run the tests");
    assert_eq!(events(&project, "stop_hook_active"), [false, true]);
    assert_eq!(events(&project, "last_assistant_message"), ["Ready", "Really ready"]);
    let transcript = json_lines(&project.read("../transcript"));
    assert_eq!(transcript[0], json!({"type": "user", "message": {"role": "user", "content": "go"}}));
    assert_eq!(transcript[2]["message"]["content"][0]["name"], "Bash");
    assert_eq!(transcript[4]["message"]["content"], json!([{"type": "text", "text": "Really ready"}]));
}

#[test]
fn a_stop_hook_that_is_never_content_gives_way() {
    let project = with_hooks(&[], &[("Stop", "", &answers(json!({"decision": "block", "reason": "More"})))]);
    let model = Model::answering(|_| says("That is all"));
    assert_has(&project.run(&model, &["-p", "go"]).succeeded().stderr, "8 times, so it stands");
    assert_eq!(model.chats().len(), 9);
}

#[test]
fn a_sub_agents_calls_and_its_stop_pass_the_hooks() {
    let hooks =
        [("PreToolUse", "Task|Bash", RECORD), ("SubagentStop", "scout", RECORD), ("UserPromptSubmit", "", RECORD)];
    let project = with_hooks(&[], &hooks);
    let model = Model::new([
        calls("delegate", json!({"name": "scout", "task": "Look"})),
        runs("true"),
        says("Seen"),
        says("Done"),
    ]);
    project.run(&model, &["--yes", "-p", "go"]).succeeded();
    assert_eq!(events(&project, "hook_event_name"), ["UserPromptSubmit", "PreToolUse", "PreToolUse", "SubagentStop"]);
}

#[test]
fn a_question_is_notified_and_does_not_wait_for_that() {
    let project =
        with_hooks(&[], &[("Notification", "permission_prompt", "cat > ../part; mv ../part ../inputs; sleep 600")]);
    let mut driver = Driver::open(project.into(), Model::new([runs("touch a"), says("Made")]).into(), &[], None);
    driver.send("go");
    driver.until_armed("Run this command?");
    wait_for("the hook", || driver.project.has("../inputs").then_some(()));
    driver.allow();
    driver.until("Made");
    assert_eq!(events(&driver.project, "message"), ["zcoder needs your permission to use Bash"]);
}

#[test]
fn a_custom_command_passes_the_prompts_hook_once_as_typed_before_its_shell_line() {
    let files = [
        (".claude/commands/ship.md", "Ship $0: !`touch ran`"),
        (".claude/agents/critic.md", "---\ndescription: Finds faults\n---\nBe harsh"),
    ];
    let project = with_hooks(&files, &[("UserPromptSubmit", "", "tee -a ../inputs | grep -qv hunter2 || exit 2")]);
    let model = Model::new([says("Shipped")]);
    for blocked in ["/ship hunter2", "/agent:critic hunter2"] {
        project.run(&model, &["--yes", "-p", blocked]).failed_with("A hook has blocked the request");
    }
    assert!(!project.has("ran") && model.chats().is_empty());
    project.run(&model, &["--yes", "-p", "/ship v2"]).succeeded();
    assert_eq!(events(&project, "prompt"), ["/ship hunter2", "/agent:critic hunter2", "/ship v2"]);
}
