//! `/recover`, and how long what undo has replaced is kept.

use serde_json::json;

use super::{Session, answer_approval};
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::finish;
use crate::support::{assert_has, assert_lacks};

/// Makes Git delete all that no ref or stash entry leads to.
pub const COLLECT_GARBAGE: &str = "
    for ref in HEAD $(git for-each-ref --format='%(refname)' refs/heads); do
        git reflog expire --expire=now $ref 2> /dev/null || true
    done
    rm -f .git/ORIG_HEAD; git repack -adq; git prune";

#[test]
fn what_an_undo_replaces_comes_back_after_later_turns_and_in_another_session() {
    let session = Session::new("echo old | tee a > b");
    session.ask("echo agent | tee a > b; mkdir -p new/empty; echo made > new/file; ln -s a link");
    assert_has(&session.ask("/undo").stderr, "/recover 1 brings back what this replaced, for 14 days.");
    session.ask("echo later > b; echo in the way > new");
    assert_has(&session.ask("/recover").stdout, "a, b, link, new/file");

    let recovered = session.project.run(&session.model, &["--yes", "-p", "/recover 1"]).succeeded();
    assert_has(&recovered.stderr, "under other names: b.recovered, new.recovered/file");
    let contents = session.project.shell("cat a b b.recovered new new.recovered/file link; ls new.recovered");
    assert_eq!(contents, "agent\nlater\nagent\nin the way\nmade\nagent\nempty\nfile\n");
    assert_eq!(session.ask("/recover 1").stdout, "Recovered backup 1: nothing to restore.\n");

    assert_has(&recovered.stderr, "/recover 2 brings back");
    session.ask("/recover 2");
    assert_eq!(session.project.read("a"), "old\n");
}

#[test]
fn a_recovery_is_an_edit_and_can_be_of_one_path() {
    let session = Session::new("true");
    assert_eq!(session.ask("/recover").stdout, "There is nothing to recover\n");
    session.ask("touch a 'b c'");
    session.ask("/undo");
    session.try_asking(&[], "/recover 1").failed_with("--edits allow or --yes would allow it");
    session.try_asking(&["--yes", "--edits", "deny"], "/recover 1").failed_with("Edits are denied");
    session.try_asking(&["--yes"], "/recover 7").failed_with("There is no backup 7");
    session.try_asking(&["--yes"], "/recover 1 ../a").failed_with("does not hold ../a");
    session.ask("/recover 1 ./b c");
    assert_eq!(session.project.shell("ls"), "b c\n");
}

#[test]
fn commits_stashes_and_staged_versions_come_back_after_git_has_deleted_them() {
    let session = Session::new("git init -q; echo one > a; git add a; git commit -qm one");
    session.ask("echo first > a; git commit -am first");
    session
        .ask("echo second > a; git commit -am second; echo stashed > a; git stash; echo staged > a; git add a; rm a");
    let after = session.git_state(".");
    session.ask("/undo");
    session.project.shell(COLLECT_GARBAGE);
    session.ask("/redo");
    assert_eq!(session.git_state("."), after);

    session.ask("/undo");
    session.ask("/undo");
    session.project.shell(COLLECT_GARBAGE);
    assert_has(&session.ask("/recover").stdout, "branch main, the stash, a (staged)");
    session.ask("/recover 1");
    let contents =
        session.project.shell("git show main:a main.recovered~:a main.recovered:a stash:a; cat a a.recovered");
    assert_eq!(contents, "one\nfirst\nsecond\nstashed\none\nstaged\n");
}

#[test]
fn a_commit_comes_back_after_the_user_has_rewritten_its_parent() {
    let session = Session::new("git init -q; echo one > a; git add a; git commit -qm one");
    session.ask("git checkout -b topic/x; git commit --allow-empty -m work");
    session.ask("/undo");
    session.project.shell(&format!("git commit -q --amend -m reworded; git branch topic; {COLLECT_GARBAGE}"));
    session.ask("/recover 1");
    assert_eq!(session.project.shell("git log --format=%s topic-x.recovered"), "work\none\n");
}

#[test]
fn a_backup_outlives_pruning_by_size_but_not_by_age() {
    let session = Session { variables: vec![("ZCODER_UNDO_MAX_MIB", "1")], ..Session::new("true") };
    for number in 0..4 {
        session.ask(&format!("head -c 600000 /dev/urandom > kept{number}"));
        session.ask("/undo");
    }
    for _ in 0..6 {
        session.ask("head -c 600000 /dev/urandom > data");
    }
    assert_lacks(&session.ask("/undo").stderr, "Warning");
    assert_has(&session.ask("/rewind 1").stderr, "have been pruned");
    session.ask("/recover 1");
    assert_eq!(session.project.shell("wc -c < kept0"), "600000\n");

    let age = |days: i64| {
        let snapshot_file = rusqlite::Connection::open(session.snapshot_file()).unwrap();
        snapshot_file.execute("UPDATE backups SET made = made - ? * 86400000000000", [days]).unwrap();
        session.ask("true");
        session.ask("/recover").stdout
    };
    assert_has(&age(13), "kept1");
    assert_eq!(age(2), "There is nothing to recover\n");
}

#[test]
fn a_deleted_session_leaves_nothing_in_the_snapshots() {
    let session = Session::new("git init -q; git commit -q --allow-empty -m one");
    session.ask("echo other > stays");
    let run = |flags: &[&str]| {
        let mut command = session.project.zcoder(&session.model.host);
        finish(command.env("ZCODER_VERIFY", "false").arg("--yes").args(flags)).succeeded()
    };
    run(&["-p", "git checkout -b traitor; echo traitor > traitor; git add traitor; git commit -m traitor"]);
    let doomed = session.project.newest_session();
    run(&["--resume", &doomed, "-p", "/undo"]);
    let is_kept = || std::fs::read(session.snapshot_file()).unwrap().windows(7).any(|bytes| bytes == b"traitor");
    assert!(is_kept());
    session.project.run(&session.model, &["sessions", "delete", &doomed]).succeeded();
    assert!(!is_kept());
    assert_eq!(session.ask("/recover").stdout, "There is nothing to recover\n");
    assert_lacks(&session.ask("/undo").stderr, "Warning");
    assert!(!session.project.has("stays"));
}

fn with_snapshot_db(setup: &str, bytes: &[u8]) -> Session {
    let session = Session::new(setup);
    session.project.write(session.snapshot_file().to_str().unwrap(), bytes);
    session
}

#[test]
fn what_an_undo_of_schema_1_has_replaced_can_be_recovered() {
    let session = with_snapshot_db("true", include_bytes!("../../fixtures/snapshots-1.db"));
    let list = session.ask("/recover").stdout;
    let number = list.lines().nth(1).and_then(|line| line.split_whitespace().next()).unwrap();
    session.ask(&format!("/recover {number}"));
    assert_eq!(session.project.read("note"), "remember\n");
}

#[test]
fn a_backup_of_schema_2_keeps_its_files_its_commit_and_its_staged_version() {
    let session = with_snapshot_db("git init -q", include_bytes!("../../fixtures/snapshots-2.db"));
    session.ask("/recover 1");
    assert_eq!(session.project.shell("git show main:a; cat a.recovered a"), "committed\nstaged\nsaved\n");
}

#[test]
fn a_background_tasks_backup_of_schema_3_can_be_recovered() {
    let session = with_snapshot_db("true", include_bytes!("../../fixtures/snapshots-3.db"));
    session.ask("/recover 1");
    assert_eq!(session.project.read("a"), "a\n");
}

#[test]
fn the_window_lists_backups_and_asks_before_it_recovers_one() {
    let command = calls("run_command", json!({"command": "echo changed > a"}));
    let mut driver = Driver::new(&[("a", "original\n")], &["--yes"], [command, says("Did it")]);
    driver.ask("change it");
    assert_has(&driver.ask_agent("/undo"), "/recover 1 brings back");
    let mut driver = driver.reopen(&[]);
    driver.send("/recover");
    driver.until("Undo 1 turn, ");
    driver.press("Esc");
    driver.send("/recover 1");
    assert_has(&driver.until("Recover backup 1? This changes 1 file"), "changed");
    answer_approval(&mut driver, true);
    driver.until("Recovered backup 1.");
    assert_eq!(driver.project.read("a"), "changed\n");
}
