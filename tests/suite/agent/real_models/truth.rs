//! A turn's closing line comes from what happened, and an answer that claims more is not accepted.

use serde_json::json;

use super::record;
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

const CLAIM: &str = "I changed `a.ini` and ran the tests.";

fn project() -> Project {
    Project::new(&[("a.ini", "port = 1\n"), (".gitignore", "local.ini\n"), ("local.ini", "port = 1\n")])
}

fn edit(port: u32) -> Step {
    calls("replace_text", json!({"path": "a.ini", "old_text": "port = ", "new_text": format!("port = {port}\n# was ")}))
}

#[test]
fn a_claim_without_a_change_is_sent_back_and_then_marked() {
    for first in [vec![], vec![runs("echo done")], vec![runs("sed -i s/absent/x/ a.ini")]] {
        let requests = first.len() + 3;
        let model = Model::new(first.into_iter().chain([says(CLAIM), finishes(CLAIM), says(CLAIM)]));
        let run = project().run(&model, &["--yes", "--json", "-p", "go"]);
        assert_eq!((run.status, model.chats().len()), (1, requests));
        assert_has(&model.last_request(), "claims work that was not done: no file was changed");
        assert_eq!(record(&run)["unsupported_claim"], "I changed a.ini and ran the tests.");
    }
    let run = project().run(&Model::new([says(CLAIM), fails(500, "out of memory")]), &["-p", "go"]);
    assert_eq!((run.status, run.stdout.as_str()), (1, ""));

    let mut driver = Driver::chatting(vec![says(CLAIM); 3]);
    driver.resize(160, 40);
    let screen = driver.ask("go");
    assert_has(&screen, "Unsupported: the reply says “I changed a.ini and ran the tests.”, but no file was changed.");
    assert_has(&screen, "No files changed · the reply is unsupported");
}

#[test]
fn a_claim_that_is_true_or_taken_back_is_accepted() {
    let changed = "I changed the port.";
    for (script, closing) in [
        (vec![says(changed), edit(2), says(changed)], "Changed a.ini · not checked\n"),
        (vec![says(changed), says("Sorry, I did not change it.")], "No files changed\n"),
        (vec![runs("sed -i s/1/2/ *.ini"), says(changed)], "Changed a.ini · ran 1 command · not checked\n"),
        (vec![runs("sed -i s/1/2/ local.ini"), says(changed)], "Changed local.ini · ran 1 command · not checked\n"),
        (
            vec![calls("delegate", json!({"task": "go"})), edit(2), says("Fine"), says(changed)],
            "Changed a.ini · not checked\n",
        ),
    ] {
        let requests = script.len();
        let model = Model::new(script);
        let run = project().run(&model, &["--yes", "-p", "go"]).succeeded();
        assert!(run.stderr.ends_with(closing), "{}", run.stderr);
        assert_eq!(model.chats().len(), requests);
    }
}

#[test]
fn a_claim_about_one_file_is_not_borne_out_by_a_change_to_another() {
    let claim = "The changes made were:\n\n- Changed the port from 1 to 2 in the a.ini file.";
    for step in [writes("app.py"), runs("python3 -c 1")] {
        let model = Model::new([step, says(claim), says(claim), says(claim)]);
        project().run(&model, &["--yes", "-p", "Set the port to 2"]).failed_with("but a.ini was not changed");
    }
    let model = Model::new([writes("app.py"), says("I updated app.py to read the port that is in a.ini.")]);
    project().run(&model, &["--yes", "-p", "Set the port to 2"]).succeeded();
}

#[test]
fn a_function_under_another_name_than_was_asked_for_goes_back_once() {
    for (name, requests) in [("to_fahrenheit", 2), ("from_celsius_to_fahrenheit", 3)] {
        let write = calls("write_file", json!({"path": "t.py", "content": format!("def {name}(c):\n    return c\n")}));
        let model = Model::new([write, says("Fine"), says("Fine")]);
        project().run(&model, &["--yes", "-p", "Create t.py with a function to_fahrenheit(celsius)."]).succeeded();
        assert_eq!(model.chats().len(), requests);
    }
}

#[test]
fn a_rename_that_misses_a_caller_goes_back_once() {
    let project = Project::new(&[("a.py", "def calc():\n    pass\n"), ("b.py", "from a import calc\n")]);
    let rename = |path: &str| calls("replace_text", json!({"path": path, "old_text": "calc", "new_text": "total"}));
    let model = Model::new([rename("a.py"), says("Fine"), rename("b.py"), says("Fine")]);
    project.run(&model, &["--yes", "-p", "Rename the function calc to total everywhere."]).succeeded();
    assert_has(&model.last_request(), "b.py still has the old name calc");
    assert_eq!(project.read("b.py"), "from a import total\n");
}

#[test]
fn a_turn_that_leaves_an_error_counts_against_the_model() {
    let project = Project::new(&[("a.py", "SIZE = 20\nprint(SIZE)\n")]);
    let edit = calls("replace_text", json!({"path": "a.py", "old_text": "SIZE = 20", "new_text": "# SIZE = 20"}));
    let run = project.run(&Model::new([edit, says("Fine"), says("Fine")]), &["--yes", "-p", "Fix a.py"]);
    assert_has(&run.stderr, "the last edit has an error");
    assert_has(&project.read("../home/models.json"), "\"edit_trouble\": 1");
}

#[test]
fn a_question_about_an_earlier_turn_costs_one_request() {
    let project = project();
    let model = Model::new([edit(2), says("Fine"), says("I changed a.ini.")]);
    project.run(&model, &["--yes", "-p", "go"]).succeeded();
    project.run(&model, &["--continue", "-p", "What did you do?"]).succeeded();
    assert_eq!(model.chats().len(), 3);
}

#[test]
fn only_a_real_check_after_the_last_edit_counts() {
    let passed = json!({"command": "sh test.sh", "passed": true});
    for (steps, check) in [
        (vec![edit(2), runs("sh test.sh")], passed),
        (vec![edit(3), runs("sh test.sh")], json!({"command": "sh test.sh", "passed": false})),
        (vec![edit(2), runs("echo checked")], json!(null)),
        (vec![edit(3), runs("sh test.sh | tail")], json!(null)),
        (vec![edit(2), runs("sh test.sh"), edit(3)], json!(null)),
    ] {
        let project = project();
        project.write("test.sh", "grep -q 2 a.ini\n");
        let model = Model::new(steps.into_iter().chain([says("Fine")]));
        let record = record(&project.run(&model, &["--yes", "--json", "-p", "go"]).succeeded());
        assert_eq!(json!([record["files"], record["command_count"], record["check"]]), json!([["a.ini"], 1, check]));
    }
}

#[test]
fn a_claim_that_tests_pass_needs_a_check_that_did() {
    for (steps, fact) in
        [(vec![edit(2)], "no check was run"), (vec![edit(2), runs("sh test.sh")], "the last check failed")]
    {
        let project = project();
        project.write("test.sh", "false\n");
        let model = Model::new(steps.into_iter().chain(vec![says("All tests pass."); 3]));
        project.run(&model, &["--yes", "-p", "go"]).failed_with(fact);
    }
}

#[test]
fn a_fix_whose_check_fails_has_to_say_so() {
    for (answer, status) in [("I fixed it.", 1), ("I fixed it. The test that still fails is about something else.", 0)]
    {
        let project = project();
        project.write("test.sh", "false\n");
        let model = Model::new([edit(2), runs("sh test.sh")].into_iter().chain(vec![says(answer); 3]));
        assert_eq!(project.run(&model, &["--yes", "-p", "go"]).status, status);
    }
}

#[test]
fn the_projects_check_runs_by_itself_and_its_failure_goes_back() {
    for (script, verify, closing) in [
        (vec![edit(2), says("Fine")], "true", "ran 1 command · check passed: grep 2 a.ini\n"),
        (vec![edit(3), says("Early"), edit(2), says("Fine")], "true", "ran 2 commands · check passed: grep 2 a.ini\n"),
        (vec![edit(3), says("Early"), says("Fine")], "true", "ran 1 command · check failed: grep 2 a.ini\n"),
        (vec![edit(3), says("Fine"), fails(500, "out of memory")], "true", "check failed: grep 2 a.ini\n"),
        (vec![edit(2), runs("grep 2 a.ini"), says("Fine")], "true", "ran 1 command · check passed: grep 2 a.ini\n"),
        (vec![edit(2), says("Fine")], "false", "Changed a.ini · not checked\n"),
        (vec![says("Fine")], "true", "No files changed\n"),
    ] {
        let requests = script.len();
        let model = Model::new(script);
        let project = project();
        let mut command = project.zcoder(&model.host);
        command.env("ZCODER_CHECK_COMMAND", "grep 2 a.ini").env("ZCODER_VERIFY", verify).args(["--yes", "-p", "go"]);
        let run = finish(&mut command).succeeded();
        assert!(run.stderr.ends_with(closing), "{}", run.stderr);
        assert_lacks(&run.stderr, "timeout_seconds");
        assert_eq!((run.stdout.as_str(), model.chats().len()), ("Fine\n", requests));
    }
}

#[test]
fn the_manifests_check_runs_in_the_form_that_has_passed_before() {
    let project = Project::new(&[("Makefile", "test:\n\ttest -n \"$$READY\"\n"), ("a.ini", "port = 1\n")]);
    let model = Model::new([edit(2), runs("READY=1 make test"), says("Fine"), edit(3), says("Again")]);
    project.run(&model, &["--yes", "-p", "go"]).succeeded();
    let second = project.run(&model, &["--yes", "--continue", "-p", "go"]).succeeded();
    assert_has(&second.stderr, "check passed: READY=1 make test");
}

#[test]
fn a_form_of_the_check_that_passed_in_the_same_turn_is_used_though_the_program_is_not_on_the_path() {
    let project = Project::new(&[("pom.xml", ""), ("a.ini", "port = 1\n")]);
    project.write_program("tools/bin/mvn", "#!/bin/sh\n");
    let model = Model::new([runs("tools/bin/mvn test"), edit(2), says("Fine")]);
    assert_has(&project.run(&model, &["--yes", "-p", "go"]).succeeded().stderr, "check passed: tools/bin/mvn test");
}

#[test]
fn the_manifests_check_is_offered_once_and_never_runs_unasked() {
    let files = [("Makefile", "test:\n\ttouch ran\n"), ("a.ini", "port = 1\n")];
    let project = Project::new(&files);
    let run = project.run(&Model::new([edit(2), says("Fine")]), &["--edits", "allow", "-p", "go"]).succeeded();
    assert!(!project.has("ran") && !run.stderr.contains("make"), "{}", run.stderr);

    let script = [edit(2), says("Fine"), edit(3), says("Again"), edit(4), says("Last")];
    let mut driver = Driver::new(&files, &["--edits", "allow"], script);
    driver.resize(160, 50);
    driver.send("go");
    assert_has(&driver.until_armed("Run this command?"), "Makefile suggests `make test`");
    driver.refuse();
    assert_lacks(&driver.until_idle(), "seconds allowed");
    assert_lacks(&driver.ask("go on"), "Run this command?");
    driver.send("/check make test");
    driver.until("Edits are checked with: make test");
    driver.send("and on");
    driver.until_armed("Run this command?");
    driver.allow();
    assert_has(&driver.until_idle(), "check passed: make test");
}

#[test]
fn the_check_is_left_out_if_the_request_says_so() {
    let model = Model::new([edit(2), says("Fine")]);
    let project = project();
    let mut command = project.zcoder(&model.host);
    command.env("ZCODER_CHECK_COMMAND", "grep 2 a.ini").args(["--yes", "-p", "Go on. Do not run tests."]);
    assert_has(&finish(&mut command).succeeded().stderr, "Changed a.ini · not checked");
}
