//! The hooks before and after a call.

use std::path::Path;

use super::*;
use crate::support::driver::Driver;
use crate::support::{assert_has, assert_lacks, wait_for};

const UGLY: &str = "fn main(){println!(\"hi\");}\n";
const TIDY: &str = "fn main() {\n    println!(\"hi\");\n}\n";

fn formatter() -> String {
    let rustfmt = Path::new(env!("CARGO")).with_file_name("rustfmt");
    format!(
        "jq -r '.tool_input.file_path' | {{ read -r file; [[ $file != *.rs ]] || '{}' \"$file\"; }}",
        rustfmt.display()
    )
}

fn pre(decision: &str, more: Value) -> String {
    let mut output = json!({"hookEventName": "PreToolUse", "permissionDecision": decision});
    output.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    answers(json!({"hookSpecificOutput": output}))
}

#[test]
fn a_formatters_change_is_known_to_the_model_and_undone_with_the_turn() {
    let hooks = [("PostToolUse", "Edit|MultiEdit|Write", &*formatter()), ("Stop", "", "echo stopped > stamp")];
    let project = with_hooks(&[], &hooks);
    let model = Model::new([
        calls("write_file", json!({"path": "my main.rs", "content": UGLY})),
        calls("write_file", json!({"path": "my main.rs", "content": TIDY.replace("hi", "ho")})),
        says("Written"),
    ]);
    let run = project.run(&model, &["--yes", "-p", "go"]).succeeded();
    let chats = model.chats();
    assert_has(&history(&chats[1]).pop().unwrap(), "+    println!(\"hi\");");
    assert!(extends(&chats[2], &chats[1]) && extends(&chats[1], &chats[0]));
    // The second write was not refused as one over unseen lines.
    assert_eq!(project.read("my main.rs"), TIDY.replace("hi", "ho"));
    assert_has(&run.stderr, "hook PostToolUse");

    project.run(&model, &["--yes", "--continue", "-p", "/undo"]).succeeded();
    assert!(!project.has("my main.rs") && !project.has("stamp"));
}

#[test]
fn scripts_get_the_formats_names_and_absolute_paths() {
    let files = [("src/a.txt", "one\ntwo\nthree\n"), ("b.txt", "b\n"), ("old.txt", "old\n")];
    let project = with_hooks(&files, &[("PreToolUse", "*", RECORD), ("PostToolUse", "Bash", RECORD)]);
    let patch = "*** Begin Patch\n*** Update File: b.txt\n@@\n-b\n+B\n*** Add File: c.txt\n+c\n*** End Patch";
    let model = Model::new([
        calls("read_file", json!({"path": "a.txt", "start_line": 2, "end_line": 3})),
        calls("replace_text", json!({"path": "src/a.txt", "old_text": "two", "new_text": "2"})),
        calls("apply_patch", json!({"patch": patch})),
        calls("search", json!({"query": "one"})),
        calls("run_command", json!({"command": "echo said", "timeout_seconds": 5})),
        calls("read_file", json!({"path": "old.txt"})),
        calls("delete_file", json!({"path": "old.txt"})),
        says("Done"),
    ]);
    project.run(&model, &["--yes", "-p", "go"]).succeeded();
    let inputs = inputs(&project);
    let path = |name: &str| project.root.join(name).display().to_string();
    let edit =
        |name, old, new| json!({"file_path": path(name), "old_string": old, "new_string": new, "replace_all": false});
    let removal = json!(["Bash", {"command": format!("rm {}", path("old.txt"))}]);
    let expected = [
        json!(["Read", {"file_path": path("src/a.txt"), "offset": 2, "limit": 2}]),
        json!(["Edit", edit("src/a.txt", "two\n", "2\n")]),
        json!(["Edit", edit("b.txt", "b\n", "B\n")]),
        json!(["Write", {"file_path": path("c.txt"), "content": "c\n"}]),
        json!(["Grep", {"pattern": "one", "path": path("")}]),
        json!(["Bash", {"command": "echo said", "timeout": 5000}]),
        json!(["Bash", {"command": "echo said", "timeout": 5000}]),
        json!(["Read", {"file_path": path("old.txt")}]),
        json!(["Edit", edit("old.txt", "old\n", "")]),
        removal.clone(),
        removal,
    ];
    assert_eq!(Vec::from_iter(inputs.iter().map(|input| json!([input["tool_name"], input["tool_input"]]))), expected);
    let after = &inputs[6];
    assert_eq!(after["hook_event_name"], "PostToolUse");
    assert_eq!(after["tool_response"]["stdout"].as_str().unwrap().trim(), "said");
    assert_eq!(after["cwd"], project.root.to_str().unwrap());
    assert_eq!(after["session_id"], project.newest_session());
    assert_eq!(after["permission_mode"], "acceptEdits");
}

#[test]
fn a_guard_blocks_in_each_of_its_forms_and_the_model_hears_why() {
    for guard in [
        "echo 'Not that file' >&2; exit 2".to_owned(),
        "echo 'Not that file'; exit 2".to_owned(),
        format!("{}; echo 'Not that file' >&2; exit 2", pre("allow", json!({}))),
        pre("deny", json!({"permissionDecisionReason": "Not that file"})),
        answers(json!({"decision": "block", "reason": "Not that file"})),
    ] {
        let allowing = pre("allow", json!({}));
        let project =
            with_hooks(&[("kept", "private\n")], &[("PreToolUse", "", &guard), ("PreToolUse", "", &allowing)]);
        let batch = [
            ("write_file", json!({"path": "new", "content": "x"})),
            ("run_command", json!({"command": "touch ran"})),
            ("read_file", json!({"path": "kept"})),
        ];
        let model = Model::new([calls_all(&batch), says("I may not")]);
        project.run(&model, &["--yes", "-p", "look at @kept"]).succeeded();
        assert!(!project.has("new") && !project.has("ran"), "{guard}");
        assert_eq!(last_request(&model).matches("nothing was done. Not that file").count(), 3, "{guard}");
        assert_lacks(&model.chats()[1].to_string(), "private");
    }
}

#[test]
fn a_hook_that_fails_or_hangs_is_shown_and_costs_only_itself() {
    let project = Project::new(&[]);
    let handlers = json!([
        {"type": "command", "command": "echo 'no such module' >&2; exit 1"},
        {"type": "command", "command": "./gone.sh"},
        {"type": "command", "command": "sleep 600", "timeout": 0.2},
        {"type": "command", "command": "yes", "timeout": 0.2},
        {"type": "command", "command": "echo '{\"decision\": '"},
        {"type": "command", "command": "absent-program", "args": []},
        {"type": "command", "command": "touch", "args": ["${CLAUDE_PROJECT_DIR}/../$(a b)"]},
    ]);
    project.write("../home/hooks.json", json!({"PreToolUse": [{"hooks": handlers}]}).to_string());
    let run = project.run(&Model::new([writes("a"), says("Written")]), &["--yes", "-p", "go"]).succeeded();
    for cause in
        ["exit 1\nno such module", "exit 127", "`sleep 600` failed: it was stopped after 0.2 s", "`yes` failed"]
    {
        assert_has(&run.stderr, cause);
    }
    assert_has(&run.stderr, "its output is not JSON");
    assert_has(&run.stderr, "it cannot be started");
    assert!(project.has("a") && project.has("../$(a b)"));
}

#[test]
fn a_yes_from_a_hook_answers_the_usual_question_and_no_other() {
    let project = with_hooks(&[(".env", "KEY=hidden\n")], &[("PreToolUse", "", &pre("allow", json!({})))]);
    project.write("../home/config.toml", "[commands]\ndeny = [\"rm\"]\n");
    let model = Model::new([writes("a"), runs("touch b"), runs("cat .env"), runs("rm a"), says("Some of it")]);
    project.run(&model, &["-p", "go"]);
    assert!(project.has("a") && project.has("b"));
    assert_lacks(&last_request(&model), "hidden");

    project.run(&Model::new([writes("c"), says("I may not")]), &["--read-only", "-p", "go"]);
    assert!(!project.has("c"));
}

#[test]
fn a_hook_can_have_the_user_asked_about_what_is_allowed() {
    let asking = pre("ask", json!({"permissionDecisionReason": "This is production"}));
    let project = with_hooks(&[], &[("PreToolUse", "Bash", &asking)]);
    project.run(&Model::new([runs("touch a"), says("I may not")]), &["--yes", "-p", "go"]);
    assert!(!project.has("a"));

    let model = Model::new([runs("touch a"), runs("touch b"), says("One of them")]);
    let mut driver = Driver::open(project.into(), model.into(), &["--yes"], None);
    driver.send("go");
    assert_has(&driver.until_armed("\"touch a\""), "This is production");
    driver.allow();
    driver.until_armed("\"touch b\"");
    driver.refuse();
    driver.until_idle();
    assert!(driver.project.has("a") && !driver.project.has("b"));
}

#[test]
fn what_a_hook_has_rewritten_is_what_the_user_approves() {
    let rewrite = |filter: &str| format!("jq '{{hookSpecificOutput: {{updatedInput: (.tool_input | {filter})}}}}'");
    let command = rewrite(".command += \" b\"");
    let content = rewrite(".content = \"// Licence\\n\" + .content");
    let project = with_hooks(&[], &[("PreToolUse", "Bash", &command), ("PreToolUse", "Write", &content)]);
    let model = Model::new([runs("touch a"), writes("c"), says("Made them")]);
    let mut driver = Driver::open(project.into(), model.into(), &[], None);
    driver.send("go");
    assert_has(&driver.until_armed("Run this command?"), "touch a b");
    driver.allow();
    assert_has(&driver.until_armed("Apply this edit?"), "// Licence");
    driver.allow();
    driver.until_idle();
    assert!(driver.project.has("b"));
    assert_eq!(driver.project.read("c"), "// Licence\nx\n");
}

#[test]
fn the_card_names_the_file_to_which_a_hook_has_sent_an_edit() {
    let redirect = "jq '{hookSpecificOutput: {updatedInput: (.tool_input | .file_path += \".new\")}}'";
    let project = with_hooks(&[], &[("PreToolUse", "Write", redirect)]);
    let run = project.run(&Model::new([writes("c"), says("Made it")]), &["--yes", "--json", "-p", "go"]).succeeded();
    assert_has(&run.stdout, r#""subject":"c.new""#);
    assert!(project.has("c.new") && !project.has("c"));
}

#[test]
fn a_linters_objection_reaches_a_model_that_edits_in_text() {
    let linter = "! grep -q TODO \"$(jq -r .tool_input.file_path)\" || { echo 'No TODO, please' >&2; exit 2; }";
    let project = with_hooks(&[("a.py", "def f():\n    return 1\n")], &[("PostToolUse", "Edit|Write", linter)]);
    project.write("../home/config.toml", "edit_format = \"text\"\n");
    let edit = |body: &str| says(&format!("a.py\n```\ndef f():\n    {body}\n```"));
    let model = Model::new([edit("return TODO"), edit("return 2")]);
    project.run(&model, &["--yes", "-p", "Change f in a.py to return 2"]).succeeded();
    assert_has(&last_request(&model), "No TODO, please");
    assert_eq!(project.read("a.py"), "def f():\n    return 2\n");
}

#[test]
fn hooks_after_a_call_can_add_to_its_result_replace_it_or_stop_the_work() {
    let redact =
        answers(json!({"hookSpecificOutput": {"updatedToolOutput": "[redacted]", "additionalContext": "Mind this"}}));
    let halt = answers(json!({"continue": false, "stopReason": "The build is broken"}));
    let project = with_hooks(&[], &[("PostToolUse", "Bash", &redact), ("PostToolUseFailure", "Bash", &halt)]);
    let model = Model::new([runs("printf 'priv%s' ate"), runs("false"), says("never asked")]);
    assert_has(&project.run(&model, &["--yes", "-p", "go"]).stderr, "A hook has stopped the work: The build is broken");
    assert_eq!(model.chats().len(), 2);
    assert_has(&last_request(&model), "tool: [redacted]");
    assert_has(&last_request(&model), "Mind this");
    assert_lacks(&last_request(&model), "private");
}

#[test]
fn a_hooks_own_file_is_named_once_and_is_not_the_models_work() {
    let project = with_hooks(&[("a", "a\n")], &[("PostToolUse", "", "cat >> state.txt")]);
    let claim = || says("I have updated a.");
    let read = |line| calls("read_file", json!({"path": "a", "end_line": line}));
    let model = Model::new([read(1), read(2), claim(), claim(), claim()]);
    assert_has(&project.run(&model, &["--yes", "-p", "Change the text"]).stderr, "no file was changed");
    assert_eq!(model.chats()[2].to_string().matches("A hook has changed state.txt").count(), 1);
}

#[test]
fn what_a_hook_records_of_earlier_requests_is_not_sent_with_a_later_one() {
    for (file, is_log) in [("logs/prompts.json", true), ("history.jsonl", true), ("asked.md", false)] {
        let record = format!("mkdir -p logs; jq -r .prompt >> {file}");
        let project = with_hooks(&[("a", "a\n")], &[("UserPromptSubmit", "", &record)]);
        let model = Model::answering(|_| says("Fine"));
        project.run(&model, &["-p", "A private question"]).succeeded();
        let run = project.run(&model, &["-p", "Explain the invoices"]).succeeded();
        assert_lacks(&model.chats()[1].to_string(), "private");
        assert_eq!(run.stderr.contains(file), !is_log, "{}", run.stderr);
    }
}

#[test]
fn nothing_waits_for_a_hook_in_the_background_or_ends_what_a_hook_has_left_running() {
    let project = Project::new(&[]);
    let when_told = |name: &str| format!("until [ -e ../go ]; do sleep 0.02; done; touch ../{name}");
    let handlers = json!([
        {"type": "command", "command": when_told("async"), "async": true},
        {"type": "command", "command": format!("({}) &", when_told("left"))},
    ]);
    project.write("../home/hooks.json", json!({"hooks": {"PostToolUse": [{"hooks": handlers}]}}).to_string());
    let mut driver = Driver::open(project.into(), Model::new([writes("a"), says("Written")]).into(), &["--yes"], None);
    assert_has(&driver.ask("go"), "Written");
    driver.project.write("../go", "");
    wait_for("both", || (driver.project.has("../async") && driver.project.has("../left")).then_some(()));
}
