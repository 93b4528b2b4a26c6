//! No write destroys what the model has not seen.

use serde_json::json;
use zcoder_gui::protocol::{ApprovalDecision, ApprovalRequest};

use crate::support::model::*;
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks};

const NOTES: &str = "one\ntwo\nthree\n";

fn overwrite(text: &str) -> serde_json::Value {
    json!({"path": "notes.txt", "content": text})
}

#[test]
fn a_file_that_was_not_read_whole_or_has_changed_is_shown_first_at_the_cost_of_one_step() {
    type Preparation = fn(&Project);
    let cases: [(&str, Preparation); 4] = [
        ("you have not read it", |_| {}),
        ("only a part", |project| drop(project.call("read_file", json!({"path": "notes.txt", "end_line": 2})))),
        ("has changed since", |project| {
            project.write("notes.txt", "one\ntwo\n");
            project.call("read_file", json!({"path": "notes.txt"}));
            project.write("notes.txt", NOTES);
        }),
        ("only a part", |project| {
            project.call("replace_text", json!({"path": "notes.txt", "old_text": "one", "new_text": "uno"}));
        }),
    ];
    for (cause, prepare) in cases {
        let project = Project::new(&[("notes.txt", NOTES)]);
        prepare(&project);
        let refusal = project.refusal("write_file", overwrite("new\n"));
        assert_has(&refusal, cause);
        assert_has(&refusal, "two\nthree\n");
        assert_has(&project.read("notes.txt"), "three");
        assert!(project.call("write_file", overwrite("new\n")).succeeded, "{cause}");
    }
}

#[test]
fn reads_add_up_and_the_models_own_edits_count_as_seen() {
    let project = Project::new(&[("notes.txt", NOTES)]);
    project.call("read_file", json!({"path": "notes.txt", "end_line": 1}));
    project.call("read_file", json!({"path": "notes.txt", "start_line": 2}));
    project.call("replace_text", json!({"path": "notes.txt", "old_text": "two", "new_text": "2\n2½"}));
    for text in ["a\n", "b\n"] {
        assert!(project.call("write_file", overwrite(text)).succeeded);
    }
}

#[test]
fn a_patch_is_no_way_round() {
    let project = Project::new(&[("notes.txt", NOTES), ("other.txt", "unread\n")]);
    let again = "*** Begin Patch\n*** Delete File: notes.txt\n*** Add File: notes.txt\n+new\n*** End Patch\n";
    assert_has(&project.refusal("apply_patch", json!({"patch": again})), "you have not read it");
    project.call("apply_patch", json!({"patch": "*** Update File: other.txt\n*** Move to: moved.txt\n"}));
    assert_has(&project.refusal("write_file", json!({"path": "moved.txt", "content": "x"})), "unread");
}

#[test]
fn what_cannot_be_shown_needs_the_users_own_yes() {
    let long: String = (0..9000).map(|number| format!("line {number}\n")).collect();
    let project = Project::new(&[("notes.txt", &long), (".env", "A=hunter2\n")]);
    for path in ["notes.txt", ".env"] {
        let arguments = json!({"path": path, "content": "new\n"});
        let model = Model::new([calls("write_file", arguments.clone()), says("I cannot")]);
        assert_has(&project.run(&model, &["--edits", "allow", "-p", "go"]).stderr, "what the model has not read");
        assert_has(&model.last_history()[2], "Use replace_text");
        assert_ne!(project.read(path), "new\n");
        project.call_reviewed("write_file", arguments, |subject| {
            assert!(matches!(subject, ApprovalRequest::Edit(_)));
            assert_has(&subject.text(), "the model has not read");
            ApprovalDecision::Once
        });
        assert_eq!(project.read(path), "new\n");
    }
}

#[test]
fn a_read_in_the_same_reply_has_not_been_seen() {
    let project = Project::new(&[("notes.txt", NOTES)]);
    let blind = [("read_file", json!({"path": "notes.txt"})), ("write_file", overwrite("blind\n"))];
    let model = Model::new([calls_all(&blind), calls("write_file", overwrite("informed\n")), says("Done")]);
    let run = project.run(&model, &["--yes", "-p", "go"]).succeeded();
    assert_has(&model.last_history()[3], "was not changed");
    assert_lacks(&run.stderr, "as text");
    assert_eq!(project.read("notes.txt"), "informed\n");
}

#[test]
fn a_line_that_the_user_saves_while_the_model_writes_survives() {
    let code = "def total(prices):\n    return sum(prices)\n";
    let saved = "def total(prices):\n    log(prices)\n    return sum(prices)\n";
    let new = "def total(prices):\n    return round(sum(prices), 2)\n";
    for in_text in [false, true] {
        let project = Project::new(&[("shop.py", code)]);
        let file = project.root.join("shop.py");
        let mut steps = 0;
        let model = Model::answering(move |_| {
            steps += 1;
            if steps > 1 {
                return says("I cannot do that.");
            }
            std::fs::write(&file, saved).unwrap();
            if in_text {
                says(&format!("shop.py\n```python\n{new}```"))
            } else {
                calls("write_file", json!({"path": "shop.py", "content": new}))
            }
        });
        project.run(&model, &["--yes", "-p", "Change total in shop.py to round"]);
        assert_eq!(project.read("shop.py"), saved);
        assert_has(&model.chats()[1].to_string(), "log(prices)");
    }
}

#[test]
fn words_that_stand_for_omitted_lines_are_refused_in_every_kind_of_edit() {
    let project = Project::new(&[("notes.txt", NOTES)]);
    project.call("read_file", json!({"path": "notes.txt"}));
    let longer = format!("one\n{}# ... rest unchanged ...\n", "more\n".repeat(9));
    for (tool, arguments) in [
        ("write_file", overwrite(&longer)),
        ("write_file", overwrite("one\n[rest of the file unchanged]\n")),
        ("replace_text", json!({"path": "notes.txt", "old_text": NOTES, "new_text": "1\n// ... existing code ...\n"})),
        (
            "apply_patch",
            json!({"patch": "--- a/notes.txt\n+++ b/notes.txt\n@@\n one\n-two\n-three\n+# ... rest ...\n"}),
        ),
    ] {
        assert_has(&project.refusal(tool, arguments), "would take the place of real code");
    }
    let keys: String = (0..9).map(|number| format!("key{number}: 1\n")).collect();
    project.write("a.yml", &keys);
    for comment in
        ["# (remaining keys unchanged)", "# other settings as before", "/* snip */", "// ...", "a: 1 # ... rest ..."]
    {
        assert_has(&project.overwrite("a.yml", &format!("key0: 2\n{comment}\n")).text, "would take the place");
    }
    for comment in ["# Try the other mirrors...", "# The hash must remain the same across runs"] {
        project.write("a.yml", &keys);
        let edit = json!({"path": "a.yml", "old_text": "key1: 1\nkey2: 1", "new_text": format!("{comment}\nkey: 2")});
        assert!(project.call("replace_text", edit).succeeded, "{comment}");
    }
    assert!(project.call("write_file", overwrite("f({\n...rest,\n...existing\n})\n")).succeeded);
}
