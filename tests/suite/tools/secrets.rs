//! Secret files, and our own keys.

use serde_json::json;
use zcoder_gui::protocol::{ApprovalDecision, ApprovalRequest};

use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

#[test]
fn no_tool_shows_a_secret_file_unasked() {
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n";
    let project = Project::new(&[
        (".env", "A=hunter1\n"),
        ("deploy", key),
        (".env.example", "A=hunter0\n"),
        ("certs/a.PEM", "hunter2"),
    ]);
    project.shell("git init -q; git add .env; git commit -qm one; echo A=hunter2 > .env; ln -s .env notes");
    for (tool, arguments) in [
        ("read_file", json!({"path": ".env"})),
        ("read_file", json!({"path": "notes"})),
        ("read_file", json!({"path": "deploy"})),
        ("read_file", json!({"path": "certs/a.PEM", "start_line": 1, "end_line": 1})),
        ("search", json!({"query": "A=", "path": ".env"})),
        ("replace_text", json!({"path": ".env", "old_text": "A=hunterX", "new_text": ""})),
        ("apply_patch", json!({"patch": "--- a/.env\n+++ b/.env\n@@\n-A=hunterX\n"})),
    ] {
        let refused = project.call_reviewed(tool, arguments.clone(), |subject| {
            assert!(matches!(subject, ApprovalRequest::Secret(_)));
            ApprovalDecision::Refuse(String::new())
        });
        assert_has(&refused.text, "the user refused");
        assert_has(&project.call(tool, arguments).text, "hunter2");
    }
    let moved = json!({"patch": "*** Update File: .env\n*** Move to: plain\n"});
    let allow_edits = |subject| {
        if matches!(subject, ApprovalRequest::Edit(_)) {
            ApprovalDecision::Once
        } else {
            ApprovalDecision::Refuse(String::new())
        }
    };
    assert!(!project.call_reviewed("apply_patch", moved, allow_edits).succeeded);

    for (tool, arguments) in [("search", json!({"query": "hunter"})), ("git_diff", json!({}))] {
        let text = project.call_reviewed(tool, arguments, |subject| panic!("asked about {subject:?}")).text;
        assert!(
            text.contains("hunter0")
                && text.contains("deploy")
                && !text.contains("hunter1")
                && !text.contains("hunter2"),
            "{text}"
        );
    }
}

#[test]
fn yes_lets_secret_files_be_read_but_our_keys_stay_ours() {
    let project = Project::new(&[(".env", "OTHER=visible\nKEY=sk-or-0123456789\n")]);
    let read = ("read_file", json!({"path": ".env"}));
    let all = [
        read.clone(),
        ("run_command", json!({"command": "env; cat .env; tr '\\0' '\\n' < /proc/$PPID/environ"})),
        ("replace_text", json!({"path": ".env", "old_text": "OTHER=visible", "new_text": "COPY=****************"})),
    ];
    let model = Model::new([calls_all(&[read]), says("No"), calls_all(&all), says("Done")]);
    let run = |flags: &[&str]| {
        let mut command = project.zcoder(&model.host);
        command.env("OPENROUTER_API_KEY", "sk-or-0123456789").env("OLLAMA_HOST", "http://me:pass-word-1@127.0.0.1:1");
        finish(command.args(flags).args(["-p", "go"])).succeeded()
    };
    assert_has(&run(&["--edits", "allow"]).stderr, "usually holds secrets, was refused");
    run(&["--yes"]);
    let history = model.last_history();
    assert_eq!(history[2], "tool: OTHER=visible\nKEY=****************\n");
    assert_lacks(history[3].split("OTHER=").next().unwrap(), "OPENROUTER_API_KEY");
    assert_has(&history[4], "shown to you as stars");
    assert!(!history.concat().contains("sk-or") && !history.concat().contains("pass-word"));
    assert_lacks(&project.sessions(&["export", &project.newest_session()]).to_string(), "sk-or");
}

#[test]
fn a_diff_does_not_show_a_secret_that_is_gone() {
    let project = Project::new(&[(".env", "A=hunter2\n"), ("deploy", "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n")]);
    project.call("delete_file", json!({"path": ".env"}));
    project.call("write_file", json!({"path": "deploy", "content": "plain"}));
    assert_eq!(project.call("git_diff", json!({})).text, "Secret, not shown: .env\nSecret, not shown: deploy\n");
}
