//! A call whose meaning is evident is taken, and any other gets an error that says what to do.

use serde_json::json;

use super::STATS;
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks};

fn project() -> Project {
    Project::new(&[("src/pkg/a.py", "one = 1\nunsign(two)\nthree = 3\n"), ("docs/第3章.md", "He said “go”.\n")])
}

#[test]
fn the_spellings_of_other_agents_are_taken() {
    let project = project();
    let path = "src/pkg/a.py";
    for (name, arguments, expected) in [
        ("Read", json!({"file_path": path, "offset": 2, "limit": "1"}), "2: unsign(two)\n"),
        ("read_file<|channel|>commentary", json!({"path": path, "start_line": 3}), "3: three = 3\n"),
        ("repo_browser.open_file", json!({"path": path, "line_start": 1, "line_end": 1}), "1: one = 1\n"),
        ("str_replace_editor", json!({"command": "view", "path": path, "view_range": [3, -1]}), "3: three = 3\n"),
        ("grep", json!({"pattern": "THREE", "-i": true, "output_mode": "files_with_matches"}), "src/pkg/a.py\n"),
        ("Glob", json!({"pattern": "**/*.py"}), "src/pkg/a.py"),
        ("list_files", json!({"pattern": "A.PY"}), "src/pkg/a.py"),
        ("Bash", json!({"command": "echo hi", "description": "Greets", "timeout": 60000}), "Exit code: 0\nhi\n"),
        ("container.exec", json!({"cmd": ["bash", "-lc", "echo a b"]}), "Exit code: 0\na b\n"),
        ("shell", json!({"command": ["echo", "a;  b"]}), "Exit code: 0\na;  b\n"),
    ] {
        assert_eq!(project.call(name, arguments).text, expected, "{name}");
    }
    project.call("Edit", json!({"file_path": path, "old_string": "e", "new_string": "E", "replace_all": true}));
    let edits = json!([{"oldText": "onE", "newText": "a"}, {"oldText": "thrEE", "newText": "c"}]);
    project.call("edit", json!({"path": path, "edits": edits}));
    assert_eq!(project.read(path), "a = 1\nunsign(two)\nc = 3\n");
    project.call("write_file", json!({"path": "b.json", "content": {"a": [1]}}));
    assert_eq!(project.read("b.json"), "{\n  \"a\": [\n    1\n  ]\n}\n");
}

#[test]
fn an_argument_that_could_change_the_meaning_is_an_error() {
    let project = project();
    for (name, arguments, expected) in [
        ("write_file", json!({"path": "b", "content": "", "append": true}), "unknown field `append`. The form is"),
        ("write_file", json!({"path": "b", "file_path": "c", "content": ""}), "unknown field `file_path`"),
        ("write_file", json!({"path": "b.txt", "content": {"a": 1}}), "expected a string"),
        ("search", json!({"query": "a", "invert": true}), "search(query: string, path?: string, glob?: string)"),
        ("reed_file", json!({"path": "b"}), "Call read_file."),
    ] {
        assert_has(&project.refusal(name, arguments), expected);
    }
}

#[test]
fn a_query_that_is_no_pattern_is_searched_for_as_it_is() {
    let text = project().call("search", json!({"query": "unsign("})).text;
    assert_has(&text, "2: unsign(two)");
    assert_has(&text, "searched for as plain text");
}

#[test]
fn the_one_near_match_is_read_and_is_named_before_a_write() {
    let project = project();
    for (path, meant) in [
        ("@src/pkg/a.py", "src/pkg/a.py"),
        ("pkg/a.py", "src/pkg/a.py"),
        ("/path/to/src/pkg/a.py", "src/pkg/a.py"),
        ("docs/第 3 章.md", "docs/第3章.md"),
    ] {
        let text = project.call("read_file", json!({"path": path})).text;
        assert_eq!(text, format!("[There is no {path}. This is {meant}.]\n{}", project.read(meant)));
    }
    for (path, meant) in [("pkg/a.py", "src/pkg/a.py"), ("docs/第 3 章.md", "docs/第3章.md")] {
        let write = json!({"path": path, "content": "x\n"});
        assert_has(&project.refusal("write_file", write.clone()), &format!("but {meant} does"));
        assert!(!project.has(path));
        assert!(project.call("write_file", write).succeeded);
    }
    assert_has(&project.refusal("read_file", json!({"path": "a.py"})), "one of these: pkg/a.py, src/pkg/a.py");
}

#[test]
fn old_text_with_line_numbers_or_plain_quotes_is_applied() {
    for (before, old, new, after) in [
        ("a\n  b\nc\n", "2:   b\n3: c", "2:   B\nnew\n3: c", "a\n  B\nnew\nc\n"),
        ("He said “go” – twice.\n", "said \"go\" - twice", "said \"go\" - once", "He said “go” – once.\n"),
        ("a\nb\n", "a\\nb", "a\\nc", "a\nc\n"),
        ("1: a\na\n", "1: a", "1: b", "1: b\na\n"),
    ] {
        let project = Project::new(&[("f", before)]);
        project.call("replace_text", json!({"path": "f", "old_text": old, "new_text": new}));
        assert_eq!(project.read("f"), after);
    }
}

#[test]
fn a_new_syntax_error_comes_with_the_result_and_holds_up_the_answer() {
    let edit =
        |old: &str, new: &str| calls("replace_text", json!({"path": "stats.py", "old_text": old, "new_text": new}));
    let model =
        Model::new([edit("len(values)", "len(values"), says("Fine"), edit("len(values", "len(values) "), says("Fine")]);
    Project::new(&[("stats.py", STATS)]).run(&model, &["--yes", "-p", "go"]).succeeded();
    let history: Vec<_> = model.last_history().into_iter().skip_while(|line| !line.contains("\ngo\n")).collect();
    assert_has(&history[2], "an error. Fix this next:\nstats.py, line ");
    assert_has(&history[4], "left an error");
    assert_eq!(history[6], "tool: Changed stats.py (+1 -1)");
}

#[test]
fn a_name_that_is_taken_out_but_still_used_comes_with_the_result() {
    let project = Project::new(&[("a.py", "SIZE = 20\n\n\ndef pages(size=SIZE):\n    return size\n")]);
    let edit = |old: &str, new: &str| {
        project.call("replace_text", json!({"path": "a.py", "old_text": old, "new_text": new})).text
    };
    assert_eq!(edit("SIZE = 20", "SIZE = 30"), "Changed a.py (+1 -1)");
    assert_has(&edit("SIZE = 30", "# SIZE = 30"), "a.py, line 4: SIZE is no longer defined");
}

#[test]
fn a_rewrite_may_drop_only_what_the_request_mentions() {
    let only_mean = json!({"path": "stats.py", "content": "def mean(values):\n    return 0\n"});
    let mut project = Project::new(&[("stats.py", STATS)]);
    project.call("read_file", json!({"path": "stats.py"}));
    assert_has(&project.refusal("write_file", only_mean.clone()), "would remove spread from stats.py");
    let elided = json!({"path": "stats.py", "content": "def mean(values):\n    return 0\n# ... rest unchanged ...\n"});
    project.context.removal_requests = "Get rid of spread".into();
    assert_has(&project.refusal("write_file", elided), "would take the place of real code");
    assert!(project.call("write_file", only_mean).succeeded);

    let model = Model::new([
        calls("write_file", json!({"path": "stats.py", "content": "def median(): pass\n"})),
        says("No"),
        says("No"),
    ]);
    project.run(&model, &["--yes", "-p", "Add median, the mean of the middle two"]);
    assert_has(&project.read("stats.py"), "def mean");
}

#[test]
fn calls_in_any_markup_are_run_and_unknown_markup_is_no_answer() {
    for (reply, told) in [
        ("<tool_call>Read<arg_key>file_path</arg_key><arg_value>a</arg_value></tool_call>", "tool: text"),
        (
            "<|channel|>analysis<|message|>Look.<|end|><|start|>assistant<|channel|>commentary to=functions.read_file \
             <|constrain|>json<|message|>{\"path\":\"a\"}<|call|>",
            "tool: text",
        ),
        (
            "<｜DSML｜tool_calls><｜DSML｜invoke name=\"read_file\"><｜DSML｜parameter name=\"path\" string=\"true\">a\
             </｜DSML｜parameter></｜DSML｜invoke></｜DSML｜tool_calls>",
            "tool: text",
        ),
        ("<|action_start|><|plugin|>read a<|action_end|>", "could not be parsed"),
        ("<｜tool▁calls▁begin｜>read a", "could not be parsed"),
        ("<acme:call tool=\"read_file\"><path>a</path></acme:call>", "could not be parsed"),
        ("<read_file>\n<path>a</path>\n</read_file>", "could not be parsed"),
    ] {
        let model = Model::new([says(reply), says("<|channel|>final<|message|>Fine<|return|>")]);
        assert_eq!(Project::new(&[("a", "text")]).run(&model, &["-p", "go"]).succeeded().stdout, "Fine\n");
        assert_has(&model.last_history().pop().unwrap(), told);
    }
}

#[test]
fn a_notebook_is_read_as_its_cells_and_is_not_overwritten_by_them() {
    let cell =
        json!({"cell_type": "code", "source": ["x = 1\n", "plot(x)"], "outputs": [{"data": {"image/png": "QUJD"}}]});
    let project = Project::new(&[("n.ipynb", &format!("\u{feff}{:#}", json!({"cells": [cell]})))]);
    let text = project.call("read_file", json!({"path": "n.ipynb"})).text;
    assert!(text.ends_with("# %% cell 1, code\nx = 1\nplot(x)\n") && !text.contains("QUJD"), "{text}");
    assert_has(&project.refusal("write_file", json!({"path": "n.ipynb", "content": text})), "is a notebook");
}

#[test]
fn the_model_is_told_that_cd_does_not_last() {
    assert_has(&project().call("run_command", json!({"command": "cd src"})).text, "cd does not last");
}

#[test]
fn a_slip_is_quiet_on_screen() {
    let mut driver = Driver::chatting([calls("read_file", json!({"path": "absent"})), says("Fine")]);
    let screen = driver.ask("go");
    assert_has(&screen, "↻ absent does not exist");
    assert_lacks(&screen, "✗");
}

#[test]
fn line_numbers_beside_text_that_occurs_once_are_no_error() {
    let project = Project::new(&[("a.txt", "one\ntwo\n")]);
    project.call("replace_text", json!({"path": "a.txt", "old_text": "two", "new_text": "2", "start_line": 9}));
    assert_eq!(project.read("a.txt"), "one\n2\n");
}

#[test]
fn a_second_try_at_an_edit_cannot_run_on_unseen() {
    let project = Project::new(&[("size.py", "SIZE = 1\n")]);
    let misquoted = calls("replace_text", json!({"path": "size.py", "old_text": "SIZE = 3", "new_text": "SIZE = 2"}));
    // Ollama sends nothing of a call that the limit has cut.
    let model = Model::new([misquoted, lines([done("length", 600)]), says("size.py\n```python\nSIZE = 2\n```")]);
    project.run(&model, &["--yes", "-p", "Set SIZE to 2 in size.py"]).succeeded();
    let limits: Vec<_> = model.chats().iter().map(|chat| chat["options"]["num_predict"].as_u64().unwrap()).collect();
    assert!(limits[1] < 1000 && limits[0] == limits[2], "{limits:?}");
    assert_eq!(project.read("size.py"), "SIZE = 2\n");
}
