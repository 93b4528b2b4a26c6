//! The mode in which nothing can be changed.

use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks};

#[test]
fn it_wins_over_every_permission() {
    let project = Project::new(&[("a", "one\n")]);
    project.run(&Model::new([runs("touch earlier"), says("Done")]), &["--yes", "-p", "go"]).succeeded();
    let attempts = calls_all(&[
        ("write_file", json!({"path": "a", "content": "two"})),
        ("replace_text", json!({"path": "a", "old_text": "one", "new_text": "two"})),
        ("apply_patch", json!({"patch": "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+two\n"})),
        ("delete_file", json!({"path": "a"})),
        ("run_command", json!({"command": "touch b"})),
        ("remember", json!({"text": "A note"})),
        ("read_file", json!({"path": "a"})),
        ("delegate", json!({"task": "Write b"})),
    ]);
    let model = Model::new([attempts, writes("b"), says("Could not"), says("Done")]);
    let run = |text| project.run(&model, &["--yes", "--read-only", "--continue", "-p", text]);
    // Six of its own, and the sub-agent's.
    assert_eq!(run("go").succeeded().stderr.matches("refused: read-only").count(), 7);
    assert_has(&history(&model.chats()[2]).pop().unwrap(), "the session is read-only");
    assert_has(&run("! touch b").stderr, "the session is read-only");
    run("/rewind 1").failed_with("The session is read-only, and to undo is an edit");
    run("/codex! go").failed_with("No worker can run, as the session is read-only");
    assert_eq!(project.shell("ls; cat a; ls ../home"), "a\nearlier\none\nsessions\n");
    project.run(&model, &["--yes", "--continue", "-p", "! touch b"]).succeeded();
}

#[test]
fn the_command_belongs_to_the_session_and_leaves_the_prefix_alone() {
    let mut driver =
        Driver::new(&[], &["--yes"], [says("One"), writes("a"), says("Two"), runs("touch b"), says("Three")]);
    driver.ask("first");
    driver.send("/read-only");
    driver.until("Read-only is on");
    let mut driver = driver.reopen(&["--yes"]);
    let header = |screen: String| screen.lines().nth(1).unwrap().to_owned();
    assert_has(&header(driver.until("One")), "read-only");
    driver.ask("second");
    driver.send("/read-only");
    assert_lacks(&header(driver.until("Read-only is off")), "read-only");
    driver.ask("third");
    assert_eq!((driver.project.has("a"), driver.project.has("b")), (false, true));
    assert!(driver.model.chats().windows(2).all(|pair| extends(&pair[1], &pair[0])));
    let told = driver.model.last_history().join("\n");
    assert_eq!(
        [told.matches("[The session is read-only").count(), told.matches("no longer read-only").count()],
        [1, 1]
    );
}

#[test]
fn it_can_be_turned_on_during_work() {
    let project = Project::new(&[]);
    let model = Model::new([writes("a").after(project.outside.join("gate")), says("Done")]);
    let mut driver = Driver::open(project.into(), model.into(), &["--yes"], None);
    driver.send("go");
    driver.send("/read-only");
    driver.until("Read-only is on");
    driver.project.write("../gate", "");
    assert_has(&driver.until_idle(), "refused: read-only");
    assert!(!driver.project.has("a"));
}
