//! What background tasks change: during their call, later, and beside the user.

use super::*;

const UNTIL_GO: &str = "until test -e ../go; do sleep .02; done";
const FILES: [(&str, &str); 4] = [("a", "a\n"), ("b", "b\n"), ("dir/c", "c\n"), ("mine", "mine\n")];

/// Returns a task that runs `command` only when the test lets it, which is after its call has returned.
fn late(command: &str) -> Step {
    background(&format!("echo up; {UNTIL_GO}; {command}"))
}

/// Opens a window that is wide enough for each warning to take one row, and runs the first turn.
fn started(script: impl IntoIterator<Item = Step>) -> Driver {
    let mut driver = Driver::new(&FILES, &["--yes"], script);
    driver.resize(300, 80);
    driver.ask("go");
    driver
}

/// Lets the task go on, and waits for the turn that its end starts.
fn let_it_end(driver: &mut Driver) {
    driver.project.write("../go", "");
    driver.until("It has ended");
    driver.until_idle();
}

fn contents(project: &Project) -> String {
    project.shell("find . -type f | sort | xargs grep -H ''")
}

#[test]
fn what_a_task_does_before_its_call_returns_is_undone_and_redone() {
    let mut driver = started([background("rm a; sed -i s/b/x/ b; mv dir moved"), says("Done")]);
    let after = contents(&driver.project);
    let screen = driver.ask_agent("/undo");
    assert_eq!(contents(&driver.project), contents(&Project::new(&FILES)));
    assert_lacks(&screen, "no undo");
    assert_lacks(&screen, "background task `");
    driver.ask_agent("/redo");
    assert_eq!(contents(&driver.project), after);
}

#[test]
fn what_its_line_removes_or_writes_later_goes_back_with_its_turn_and_the_users_edit_stays() {
    let mut driver = started([late("rm -r a dir; echo x > b; echo x > new"), says("Started"), says("It has ended")]);
    driver.project.write("mine", "edited\n");
    let_it_end(&mut driver);
    let screen = driver.ask_agent("/rewind 1");
    assert_eq!(contents(&driver.project), "./a:a\n./b:b\n./dir/c:c\n./mine:edited\n");
    assert_has(&screen, "cannot be told from yours, so they stay: mine. /recover 1 PATH");
    assert_lacks(&screen, "still running");
}

#[test]
fn what_it_does_later_in_other_ways_is_named_and_can_be_recovered() {
    let task = late("perl -e 'unlink q(a)'; sed -i s/b/x/ b; touch new; git init -q; git add b");
    let mut driver = started([task, says("Started"), says("It has ended")]);
    let_it_end(&mut driver);
    let screen = driver.ask_agent("/rewind 1");
    assert_has(&screen, "so they stay: a (gone), b, ");
    assert_has(&screen, "new (new)");
    assert_has(&screen, "Git's state changed while the background task");
    assert_eq!(driver.project.read("b"), "x\n");
    driver.ask_agent("/recover 1");
    assert_eq!(driver.project.shell("cat a b new"), "a\nb\n");
}

#[test]
fn an_undo_says_that_a_task_still_runs_and_its_changes_so_far_can_be_recovered() {
    let mut driver = started([late("rm a; exec sleep 600"), says("Started")]);
    driver.project.write("../go", "");
    wait_for("the removal", || (!driver.project.has("a")).then_some(()));
    let screen = driver.ask_agent("/undo");
    assert_has(&screen, "is still running, and may change files again");
    assert_has(&screen, "so they stay: a (gone). /recover 1 PATH");
    driver.ask_agent("/recover 1 a");
    assert_eq!(driver.project.read("a"), "a\n");
}

#[test]
fn a_file_that_has_changed_twice_stays_though_the_line_writes_it() {
    let script = [
        background(&format!("echo x > b; echo up; {UNTIL_GO}; echo x > a")),
        says("Started"),
        runs("true"),
        says("Ran"),
        says("It has ended"),
    ];
    let mut driver = started(script);
    wait_for("the first write", || (driver.project.read("b") == "x\n").then_some(()));
    driver.project.write("a", "edited\n");
    driver.project.write("b", "edited\n");
    driver.ask("run something");
    let_it_end(&mut driver);
    assert_has(&driver.ask_agent("/rewind 1"), "so they stay: a, b.");
    assert_eq!(driver.project.shell("cat a b"), "x\nedited\n");
}

#[test]
fn an_edit_beside_a_task_neither_counts_as_its_work_nor_hides_that() {
    let script = [late("rm a; exec sleep 600"), says("Started"), writes("a"), writes("new"), says("Written")];
    let mut driver = started(script);
    driver.project.write("../go", "");
    wait_for("the removal", || (!driver.project.has("a")).then_some(()));
    driver.ask("write them");
    assert!(driver.project.has("a") && driver.project.has("new"));
    assert_has(&driver.ask_agent("/rewind 1"), "so they stay: a (gone). /recover 1 PATH");
    driver.ask_agent("/recover 1");
    assert_eq!(contents(&driver.project), contents(&Project::new(&FILES)));
}

#[test]
fn after_a_crash_a_tasks_changes_can_be_recovered_and_later_ones_are_not_kept() {
    let model = Model::new([late("rm a"), hangs_after("Hm")]);
    let session = Session { model, ..Session::new("echo a > a; echo b > b") };
    session.crash("go", || {
        if session.model.chats().len() == 2 {
            session.project.write("../go", "");
        }
        !session.project.has("a")
    });
    assert_has(&session.ask("/recover").stdout, "Before the background task `echo up;");
    session.project.write("b", "edited\n");
    assert_lacks(&session.ask("/undo").stderr, "still running");
    session.ask("/recover 1");
    assert_eq!(session.project.shell("cat a b"), "a\nedited\n");
}
