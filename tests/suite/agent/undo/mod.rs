//! Undo, rewind and redo, on real files and commands.

mod coverage;
mod git;
mod recovery;
mod tasks;
mod walk;

use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use serde_json::json;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Finished, Project, finish};
use crate::support::{assert_has, assert_lacks, wait_for};

const GIT_CONFIG: &str = "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";

/// A session in which each request is run as a command, or is a file to write: `PATH < CONTENT`.
struct Session {
    project: Project,
    model: Model,
    variables: Vec<(&'static str, &'static str)>,
}

impl Session {
    fn new(setup: &str) -> Self {
        let model = Model::answering(|chat| {
            let mut history = history(chat);
            // A write is repeated once the file has been shown.
            if history.last().is_some_and(|result| result.contains("Make the edit again")) {
                history.truncate(history.len() - 2);
            }
            let last = history.pop().unwrap();
            match last.strip_prefix("user: ").map(|request| (request, request.split_once(" < "))) {
                Some((_, Some((path, content)))) => calls("write_file", json!({"path": path, "content": content})),
                Some((command, None)) => calls("run_command", json!({"command": command})),
                None => says("Done"),
            }
        });
        let project = Project::new(&[]);
        project.write("../.gitconfig", GIT_CONFIG);
        project.shell(setup);
        Self { project, model, variables: Vec::new() }
    }

    fn command(&self, flags: &[&str], request: &str) -> Command {
        let mut command = self.project.zcoder(&self.model.host);
        command
            .env("ZCODER_VERIFY", "false")
            .envs(self.variables.clone())
            .args((!self.model.chats().is_empty()).then_some("--continue"));
        command.args(flags).args(["-p", request]);
        command
    }

    fn try_asking(&self, flags: &[&str], request: &str) -> Finished {
        finish(&mut self.command(flags, request))
    }

    fn crash(&self, request: &str, when: impl Fn() -> bool) {
        let mut process = Running::start(self.command(&["--yes"], request).stderr(Stdio::null()));
        wait_for("the moment to crash", || when().then_some(()));
        process.signal(Signal::KILL);
        process.exit_status();
    }

    #[track_caller]
    fn ask(&self, request: &str) -> Finished {
        self.try_asking(&["--yes"], request).succeeded()
    }

    /// Every path with its kind, mode, target and content.
    fn tree(&self) -> String {
        self.project.shell("(find . -printf '%p %y %m %l\\n'; find . -type f -exec cksum {} +) | sort | cat -v")
    }

    /// Every file outside a `.git`, with its mode and content.
    fn files(&self) -> String {
        self.project.shell("find . -name .git -prune -o -type f -printf '%p %m\\n' -exec cksum {} + | sort")
    }

    /// All that Git says of the work tree at `place`.
    fn git_state(&self, place: &str) -> String {
        self.project.shell(&format!(
            "cd {place}; git status --porcelain=v2 --branch; git for-each-ref; git stash list --format='%H %gs'
             git ls-files --stage -v"
        ))
    }

    fn snapshot_file(&self) -> std::path::PathBuf {
        self.project.snapshot_store()
    }
}

/// Answers the approval that is on screen.
fn answer_approval(driver: &mut Driver, allows: bool) -> String {
    driver.answer(if allows { "Alt+Y" } else { "Alt+N" });
    driver.until_idle()
}

#[test]
fn whatever_a_command_does_is_undone_and_redone_exactly() {
    let setup =
        "mkdir -p src/deep empty build; echo one > src/a; printf 'x\\r\\n\\0\\377' > src/deep/bin; echo t > build/tool
                 chmod 750 build/tool; ln -s src/a link; echo f > plain; echo r > locked; chmod 444 locked";
    for command in [
        "sed -i s/one/two/ src/a; echo more >> build/tool; rm -f locked",
        "rm -rf src empty link",
        "mv src lib; mkdir -p new/er/est; touch new/er/file $'odd\\xff \\n name'",
        "chmod 600 src/a; chmod 500 src; ln -sfn /nowhere link",
        "rm -r src plain link; echo file > src; mkdir plain link; echo x > plain/x",
        "rm -r src; mkdir ../out; ln -s ../out src",
        "cp -p src/a ../was; echo uno > src/a; touch -r ../was src/a",
    ] {
        let session = Session::new(setup);
        let before = session.tree();
        session.ask(command);
        let after = session.tree();
        assert_ne!(before, after);
        assert_lacks(&session.ask("/undo").stderr, "Warning");
        assert_eq!(session.tree(), before, "{command}");
        session.ask("/redo");
        assert_eq!(session.tree(), after, "{command}");
        assert_eq!(session.project.shell("ls ../out 2>&- || true"), "");
        session.project.shell("chmod -R u+w .");
    }
}

#[test]
fn the_list_of_turns_cuts_a_long_request_by_cells_and_shows_that_it_did() {
    let session = Session::new("true");
    session.ask(&format!("a < {}", "日".repeat(150)));
    assert_eq!(session.ask("/rewind").stdout, format!("1  a < {}…\n", "日".repeat(97)));
}

#[test]
fn random_commands_rewind_to_every_earlier_state() {
    let mut random = fastrand::Rng::with_seed(4);
    let session = Session::new("mkdir a b; echo 1 > a/a; echo 2 > c");
    let mut trees = vec![session.tree()];
    for turn in 0..12 {
        let mut operation = || {
            let [one, other] = [(); 2].map(|()| ["a", "b", "c", "a/a", "a/b", "b/a", "a/a/c"][random.usize(..7)]);
            let all = [
                format!("echo {turn} >> {one}"),
                format!("mkdir -p {one}"),
                format!("rm -r {one}"),
                format!("mv {one} {other}"),
                format!("ln -sn {one} {other}"),
                format!("cp -r {one} {other}"),
            ];
            all[random.usize(..all.len())].clone()
        };
        session.ask(&[operation(), operation(), operation(), operation()].join("; "));
        trees.push(session.tree());
    }
    for turn in [11, 7, 6, 1] {
        assert_lacks(&session.ask(&format!("/rewind {turn}")).stderr, "Warning");
        assert_eq!(session.tree(), trees[turn - 1], "back to {turn}");
    }
    for turns in [5, 6, 10, 12] {
        session.ask("/redo");
        assert_eq!(session.tree(), trees[turns], "on to {turns}");
    }
    assert_eq!(session.ask("/rewind").stdout.lines().count(), 12);
    session.try_asking(&["--yes"], "/redo").failed_with("nothing to redo");
}

#[test]
fn the_conversation_goes_back_with_the_files_and_a_new_turn_ends_redo() {
    let session = Session::new("true");
    session.ask("a < first");
    session.ask("dir/b < second");
    let undone = session.ask("/undo");
    assert_eq!(undone.stdout, "Undid 1 turn: 1 file removed.\n");
    assert_has(&undone.stderr, "--- a/dir/b\n+++ /dev/null\n@@ -1 +0,0 @@\n-second");
    assert!(!session.project.has("dir"));
    session.ask("/redo");
    session.ask("c < third");
    assert!(session.model.chats().windows(2).all(|pair| extends(&pair[1], &pair[0])));

    session.ask("/rewind 2");
    session.ask("d < instead");
    assert_lacks(&session.model.last_history().join("|"), "second");
    assert_lacks(&session.project.sessions(&["export", &session.project.newest_session()]).to_string(), "< second");
    session.try_asking(&["--yes"], "/redo").failed_with("nothing to redo");
    session.try_asking(&["--yes"], "/rewind 3").failed_with("they go from 1 to 2");
    let changed = session.ask("/diff").stdout;
    assert_eq!(changed.lines().filter(|line| line.starts_with("+++")).collect::<Vec<_>>(), ["+++ b/a", "+++ b/d"]);
    session.ask("/rewind 1");
    assert_eq!(session.project.shell("ls -A"), "");
    session.try_asking(&["--yes"], "/undo").failed_with("no turn to take back");
}

#[test]
fn restoring_needs_the_approval_of_an_edit() {
    let session = Session::new("true");
    session.ask("touch made");
    session.try_asking(&[], "/undo").failed_with("--edits allow or --yes would allow it");
    session.try_asking(&["--yes", "--edits", "deny"], "/undo").failed_with("Edits are denied");
    assert!(session.project.has("made"));
    session.try_asking(&["--edits", "allow"], "/undo").succeeded();
    assert!(!session.project.has("made"));
}

#[test]
fn what_the_user_changed_meanwhile_stays_and_is_named() {
    let session = Session::new("echo old | tee shared later untouched between > ours");
    session.ask("mkdir new; echo agent | tee shared between new/theirs > ours; rm later");
    session.project.shell("echo user >> between");
    session.ask("echo again >> between");
    session.project.shell("echo user | tee -a shared later untouched > new/mine");
    assert_has(&session.ask("/diff").stderr, "Also changed outside this session: between, later, shared");
    assert_has(&session.ask("/rewind 1").stderr, "those changes stay: between, later, shared");
    let files = ["ours", "shared", "later", "untouched", "between", "new/mine"].map(|path| session.project.read(path));
    assert_eq!(files, ["old\n", "agent\nuser\n", "user\n", "old\nuser\n", "agent\nuser\n", "user\n"]);
    assert!(!session.project.has("new/theirs"));

    session.project.write("ours", "user again");
    assert_has(&session.ask("/redo").stderr, "those changes stay: ours");
    assert_eq!(session.project.read("ours"), "user again");
}

#[test]
fn an_unchanged_repository_is_not_touched_and_what_is_left_out_is_never_deleted() {
    let session = Session::new(
        "git init -q; printf '.env\\nlogs/\\ncache\\n' > .gitignore; echo v1 > a; git add .; git commit -qm one; echo staged > a; git add a
         echo hunter2 > .env; mkdir logs cache; echo old | tee logs/1 > cache/1; truncate -s 17M big; truncate -s 17M shrunk",
    );
    let repository = || session.project.shell("find .git -type f -exec cksum {} + | sort");
    let before = repository();
    session.ask("echo v3 > a; echo x >> .env; echo x >> big");
    let stderr = session.ask("/undo").stderr;
    assert_has(&stderr, "brought in from elsewhere: big");
    assert_eq!(session.project.shell("cat a .env"), "staged\nhunter2\n");

    session.ask("rm .gitignore; mv big moved; mv cache shown; echo small > shrunk");
    session.ask("/undo");
    assert_eq!(
        session.project.shell("cat .env logs/1 shown/1 shrunk; ls moved .gitignore"),
        "hunter2\nold\nold\nsmall\n.gitignore\nmoved\n"
    );
    assert_eq!(repository(), before);
}

#[test]
fn the_user_is_told_when_there_is_no_undo() {
    for (variable, value, reason) in [
        ("ZCODER_UNDO_MAX_FILES", "2", "over 2 files"),
        ("ZCODER_UNDO", "false", "ZCODER_UNDO is off"),
        ("HOME", ".", "your home folder"),
    ] {
        let session = Session { variables: vec![(variable, value)], ..Session::new("touch a b c") };
        let stderr = session.ask("touch made").stderr;
        assert!(stderr.contains("There is no undo for commands") && stderr.contains(reason), "{stderr}");
        assert_has(&session.ask("/undo").stderr, "no undo for what 1 call did to files");
        assert!(session.project.has("made"));
    }

    let session = Session { variables: vec![("ZCODER_UNDO_MAX_FILES", "2")], ..Session::new("touch a") };
    assert_has(&session.ask("touch b c").stderr, "no undo for the last call");
    session.ask("a < an edit needs no scan");
    assert_lacks(&session.ask("/undo").stderr, "Warning");
    assert_eq!(session.project.read("a"), "");
}

#[test]
fn snapshots_are_pruned_by_size_and_age_and_a_damaged_store_is_left_alone() {
    let session = Session { variables: vec![("ZCODER_UNDO_MAX_MIB", "1")], ..Session::new("true") };
    let folder = session.project.outside.join("home/sessions/zcoder-gui.snapshots");
    session.ask("touch first");
    let snapshot_file = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let abandoned = std::fs::File::create(folder.join("abandoned.db")).unwrap();
    abandoned.set_modified(SystemTime::now() - Duration::from_secs(15 * 86_400)).unwrap();
    for _ in 0..8 {
        session.ask("head -c 600000 /dev/urandom > data");
    }
    assert!(snapshot_file.metadata().unwrap().len() < 3 << 20 && !folder.join("abandoned.db").exists());
    assert_lacks(&session.ask("/undo").stderr, "Warning");
    assert_has(&session.ask("/rewind 1").stderr, "have been pruned");

    session.ask("touch old");
    rusqlite::Connection::open(&snapshot_file)
        .unwrap()
        .execute("UPDATE steps SET alive = alive - 15 * 86400000000000", [])
        .unwrap();
    session.ask("touch recent");
    assert_has(&session.ask("/rewind 1").stderr, "what 1 call did");
    assert_eq!((session.project.has("old"), session.project.has("recent")), (true, false));

    std::fs::write(&snapshot_file, "not a database, or not any more").unwrap();
    assert_has(&session.ask("touch last").stderr, "not a database");
    session.try_asking(&["--yes"], "/undo").failed_with("nothing was taken back");
    assert_eq!(std::fs::read_to_string(&snapshot_file).unwrap(), "not a database, or not any more");
}

#[test]
fn after_a_crash_the_commands_changes_are_undone_and_later_ones_are_not() {
    let session = Session::new("mkdir src d ../theirs; echo old | tee a b moved src/f > ../theirs/f");
    session.crash("echo agent > a; mv moved d; touch ../started; sleep 5", || session.project.has("../started"));
    // A change within one and a half heartbeats of the crash could still be the call's. Any longer wait does as well.
    std::thread::sleep(2 * zcoder_gui::workspace::snapshots::HEARTBEAT);
    session.project.shell("echo user > b; mv src lib; mv ../theirs .");
    assert_has(&session.ask("/undo").stderr, "A call was interrupted");
    assert_eq!(session.project.shell("cat a b moved lib/f theirs/f; ls d"), "old\nuser\nold\nold\nold\n");
}

#[test]
fn an_undo_that_a_crash_cuts_short_is_finished_by_the_next() {
    let session = Session::new("mkdir d; for name in $(seq 600); do echo $name > d/$name; done");
    let before = session.tree();
    session.ask("mv d e");
    let after = session.tree();
    session.crash("/undo", || session.project.has("d/1"));
    // Should the kill have come too late, there is nothing left to undo.
    session.try_asking(&["--yes"], "/undo");
    assert_eq!(session.tree(), before);
    session.ask("/redo");
    assert_eq!(session.tree(), after);
}

#[test]
fn the_last_copy_of_anything_is_never_deleted() {
    let setup =
        "echo data/ > .gitignore; mkdir data; echo mine | tee data/db ../outside > a; truncate -s 17M big; sleep .1";
    for (command, meanwhile, kept) in [
        ("mv data/db db", "true", "db"),
        ("mv ../outside inside", "true", "inside"),
        ("cp data/db db; rm -r data; echo more >> db", "true", "db"),
        ("gzip big", "true", "big.gz"),
        ("mv a b", "echo other > a", "b"),
    ] {
        let session = Session::new(setup);
        session.ask(command);
        session.project.shell(meanwhile);
        let stderr = session.ask("/undo").stderr;
        assert!(session.project.has(kept) && stderr.contains(kept), "{command}: {stderr}");
    }
}

#[test]
fn removing_a_builds_output_does_not_keep_other_files_from_being_undone() {
    let session = Session::new("echo dist/ > .gitignore; mkdir dist; echo built > dist/a");
    session.ask("echo new > made; rm -r dist");
    session.ask("/undo");
    assert!(!session.project.has("made"));
}

#[test]
fn neither_a_new_ignore_rule_nor_one_above_the_workspace_hides_a_change() {
    for (setup, command) in [
        ("true", "echo src/ > .gitignore; echo bad > src/a"),
        ("echo '*' > ../.gitignore", "rm src/a"),
        ("echo '*' > ../.gitignore; git init -q ..", "rm src/a"),
    ] {
        let session = Session::new(&format!("mkdir src; echo good > src/a; {setup}"));
        session.ask(command);
        assert_lacks(&session.ask("/undo").stderr, "Warning");
        assert_eq!(session.project.read("src/a"), "good\n");
    }
    let session = Session::new("true");
    assert_has(&session.ask("mkfifo .gitignore").stderr, "no undo for the last call");
}

#[test]
fn another_sessions_edit_is_not_taken_for_a_commands_work() {
    let session = Session::new("true");
    let other = format!(
        "{} --host {} --yes -p \"b $(printf '\\74') theirs\"",
        env!("CARGO_BIN_EXE_zcoder-gui"),
        session.model.host
    );
    session.ask(&format!("touch a; {other}"));
    session.ask("/undo");
    assert_eq!((session.project.has("a"), session.project.read("b").as_str()), (false, "theirs"));
}

#[test]
fn the_window_shows_the_diff_first_and_returns_the_prompt() {
    let command = calls("run_command", json!({"command": "echo changed > a"}));
    let mut driver = Driver::new(&[("a", "original\n")], &["--yes"], [says("Hello"), command, says("Did it")]);
    driver.ask("greet");
    driver.ask("change it");
    let mut driver = driver.reopen(&[]);
    driver.send("/diff");
    assert_has(&driver.until("1 file, +1 -1"), "original");
    driver.press("Ctrl+Y Ctrl+W");
    assert_eq!(driver.clipboard, "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-original\n+changed\n");
    let answer = |driver: &mut Driver, question: &str, allows: bool| {
        assert_has(&driver.until(question), "original");
        answer_approval(driver, allows)
    };

    driver.send("/undo");
    assert_has(&answer(&mut driver, "Undo 1 turn? This changes 1 file", false), "Did it");
    driver.send("/undo");
    driver.until("changes 1 file");
    driver.project.write("a", "saved during the review\n");
    assert_has(&answer(&mut driver, "changes 1 file", true), "changed after its diff was made");
    driver.project.write("a", "changed\n");

    driver.send("/rewind");
    driver.until("Go back to before");
    driver.press("Down Enter");
    assert_lacks(&answer(&mut driver, "Undo 2 turns", true), "Hello");
    assert_eq!((driver.project.read("a").as_str(), driver.app.draft()), ("original\n", "greet"));
    driver.types("/redo");
    driver.press("Enter");
    driver.resize(100, 50);
    assert_has(&answer(&mut driver, "Redo? This", true), "Did it");
    assert_eq!(driver.project.read("a"), "changed\n");
}

#[test]
fn cleaning_up_and_editing_an_ignored_file_leave_undo_whole() {
    let session =
        Session::new("printf '.env\\n*.log\\n' > .gitignore; echo old > .env; mkdir __pycache__; touch a.log");
    for request in
        ["edited < new", "rm a.log", "rm -r __pycache__; echo new > built", ".env < mine", "echo more >> .env"]
    {
        session.ask(request);
    }
    session.ask("/rewind 1");
    assert_eq!(session.project.shell("ls; cat .env"), "a.log\nold\n");
}
