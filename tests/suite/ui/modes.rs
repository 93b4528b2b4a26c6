//! The modes, and the plan that ends planning.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::remote::Site;
use crate::support::{assert_has, assert_lacks};

const PLAN: &str = "1. Write a.txt";
const OFFER: &str = "Carry out this plan?";

fn at_a_plan(later: impl IntoIterator<Item = Step>) -> Driver {
    let mut driver = Driver::chatting([says(PLAN)].into_iter().chain(later));
    driver.send("/plan add a file");
    driver.until_armed(OFFER);
    driver
}

#[test]
fn the_key_and_the_chip_go_round_the_modes() {
    let mut driver = Driver::chatting([writes("a"), says("Done"), writes("b")]);
    driver.press("Ctrl+M");
    driver.until("mode  Plan ");
    driver.click(" Plan ");
    driver.until(" Accept edits ");
    driver.ask("write");
    assert!(driver.project.has("a"));
    driver.press("Ctrl+M");
    driver.until("mode  Ask ");
    driver.send("write");
    assert_has(&driver.until("Refuse"), "Needs you");
}

#[test]
fn planning_runs_what_only_reads_and_changes_nothing_even_with_yes() {
    for flags in [&[][..], &["--yes"]] {
        let project = Project::new(&[("f", "x\n")]);
        project.shell("git init -q; git add f; git commit -qm 'The first commit'");
        let script = [runs("git log --oneline"), runs("touch made"), writes("written"), says(PLAN)];
        let mut driver = Driver::open(project.into(), Model::new(script).into(), flags, None);
        driver.send("/plan add a file");
        driver.until(OFFER);
        let history = driver.model.last_history().join("\n");
        for told in ["Plan mode: change nothing yet", "The first commit", "only commands known to read"] {
            assert_has(&history, told);
        }
        assert!(!driver.project.has("made") && !driver.project.has("written"));
    }
}

#[test]
fn the_header_calls_the_user_for_as_long_as_a_plan_waits() {
    let mut driver = at_a_plan([]);
    assert_has(&driver.screen(), "Needs you");
    driver.press("Esc");
    assert_lacks(&driver.screen(), "Needs you");
}

#[test]
fn an_accepted_plan_is_carried_out_with_or_without_asking() {
    for (key, asks) in [("Alt+Y", true), ("Alt+A", false)] {
        let mut driver = at_a_plan([writes("a.txt"), says("Carried out")]);
        driver.press(key);
        if asks {
            driver.until_armed("Refuse");
            driver.allow();
        }
        driver.until("Carried out");
        assert_lacks(&driver.until_idle(), OFFER);
        assert!(driver.project.has("a.txt"));
    }
}

#[test]
fn a_plan_is_edited_in_the_prompt_and_that_version_is_carried_out() {
    let mut driver = at_a_plan([says("Carried out")]);
    driver.click("Edit it");
    driver.enter("2. Test it");
    assert_has(&driver.until("Carried out"), "mode  Ask ");
    assert_has(
        &driver.model.last_history().join("\n"),
        "Implement the plan now, as I have edited it:\n\n1. Write a.txt\n2. Test it",
    );
}

#[test]
fn a_message_sends_the_plan_back_and_planning_outlasts_a_restart() {
    let mut driver = at_a_plan([says("1. Write b.txt"), writes("b.txt"), says("Still planning")]);
    driver.enter("yes, but call it b.txt");
    driver.until("1. Write b.txt");
    driver.until(OFFER);
    let mut driver = driver.reopen(&[]);
    assert_has(&driver.until_armed(OFFER), "planning");
    driver.press("Esc");
    assert_lacks(&driver.screen(), OFFER);
    driver.ask("go on");
    assert!(!driver.project.has("b.txt"));
}

#[test]
fn a_read_only_session_has_no_mode_to_leave() {
    let mut driver = Driver::new(&[], &["--read-only"], [calls("write_file", json!({"path": "a", "content": ""}))]);
    assert_lacks(&driver.screen(), "Ctrl+M");
    driver.press("Ctrl+M");
    driver.until("The session is read-only");
    driver.ask("/accept-plan write a");
    assert_has(&driver.screen(), "read-only");
    assert!(driver.model.chats().is_empty());
}

#[test]
fn a_remote_window_plans_and_accepts() {
    let site = Site::new(Project::new(&[]), [says(PLAN), says("Carried out")]);
    let mut window = site.window();
    window.send("/plan add a file");
    window.until_armed(OFFER);
    window.allow();
    assert_lacks(&window.until("Carried out"), "planning");
}

#[test]
fn an_open_question_holds_the_mode_and_an_ordinary_answer_is_no_plan() {
    let mut driver = Driver::chatting([writes("a"), says("Done")]);
    driver.send("go");
    driver.until_armed("Refuse");
    driver.press("Ctrl+M");
    driver.until("Answer the question first");
    driver.send("/mode plan");
    driver.until("planning");
    driver.refuse();
    driver.until("Done");
    assert_lacks(&driver.until_idle(), OFFER);
}

#[test]
fn without_a_plan_there_is_nothing_to_accept_or_to_have_edited() {
    let project = crate::support::project::Project::new(&[]);
    let model = Model::answering(|_| says("Where should I look?"));
    project.run(&model, &["-p", "/accept-plan"]).failed_with("There is no plan to accept");
    assert!(model.chats().is_empty());
    project.run(&model, &["-p", "/accept-plan 1. Look"]).succeeded();
    assert_has(&model.last_history().join("\n"), "Implement the plan now.\n\n1. Look");
}

#[test]
fn a_plan_that_quotes_a_call_is_kept() {
    let call = json!({"name": "write_file", "arguments": {"path": "a.txt", "content": "x"}});
    let mut driver = Driver::chatting([says(&format!("{PLAN}\n\n```json\n{call}\n```"))]);
    driver.send("/plan add a file");
    driver.until_armed(OFFER);
    assert_eq!(driver.model.chats().len(), 1);
}

#[test]
fn an_accepted_plan_that_comes_to_nothing_is_reported() {
    for (plan, steps, is_reported) in [
        (PLAN, vec![], true),
        ("## Plan\n\n- **Add** a flag to `cli.py`", vec![calls("list_files", json!({}))], true),
        (PLAN, vec![writes("a.txt")], false),
        ("1. Make sure that it starts", vec![runs("sh -c 'exit 0'")], false),
        ("No change is needed. The port should stay as it is.", vec![], false),
        ("1. Read a.txt\n2. Explain it", vec![], false),
    ] {
        let project = Project::new(&[]);
        let model = Model::new([says(plan)].into_iter().chain(steps).chain([says("Very well"), says("Hello")]));
        let warns = |flags: &[&str]| project.run(&model, flags).succeeded().stderr.contains("not been carried out");
        assert!(!warns(&["-p", "/plan go"]));
        assert_eq!(warns(&["--yes", "--continue", "-p", "/accept-plan"]), is_reported, "{plan}");
        assert!(!warns(&["--continue", "-p", "hello"]));
    }
}
