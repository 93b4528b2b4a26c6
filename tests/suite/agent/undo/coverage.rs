//! What snapshots cover: ignored, tracked and large files, moved folders, and other people's changes.

use super::Session;
use crate::support::{assert_has, assert_lacks};

const APP: &str = "
    mkdir -p app/src app/node_modules/x app/data; cd app; git init -q; printf '.env\\n/data\\n' > .gitignore
    echo one | tee src/a src/b node_modules/x/y data/rows > .env; git add src .gitignore; git commit -qm one
    truncate -s 17M video";

#[test]
fn small_ignored_files_and_all_tracked_ones_are_restored() {
    let session = Session::new(
        "git init -q; printf '.env*\\n*.gen\\nbuild/\\n' > .gitignore; mkdir build node_modules
         echo KEY=hunter2 > .env; echo KEY= > .env.example; echo one | tee a.gen build/kept > node_modules/patched
         git add -f a.gen build node_modules",
    );
    let before = session.files();
    session.ask("cp .env.example .env; cp .env .env.local; echo two | tee a.gen build/kept > node_modules/patched");
    let undone = session.ask("/undo").stderr;
    assert_eq!(session.files(), before);
    assert_lacks(&undone, "Warning");
    let export = session.project.sessions(&["export", &session.project.newest_session()]).to_string();
    assert_lacks(&(undone + &export), "hunter2");
}

#[test]
fn an_ignored_file_does_not_count_as_a_change_to_the_project() {
    let session = Session::new("echo '*.log' > .gitignore");
    session.project.write("../run", "echo x > tests.log; echo x > made");
    let stderr = session.ask("sh ../run").stderr;
    assert_has(&stderr, "made");
    assert_lacks(&stderr, "tests.log");
}

#[test]
fn a_loss_inside_an_ignored_folder_is_named() {
    for (command, named) in [
        ("rm -r data/x/raw", "elsewhere: data/x/raw (gone)\n"),
        ("echo spoiled > data/x/raw/1", "elsewhere: data/x/raw/1\n"),
        ("rm data/many/deep/7", "elsewhere: data/many/deep\n"),
    ] {
        let session = Session::new("echo data/ > .gitignore; mkdir -p data/x/raw data/many/deep; touch data/x/raw/1");
        if command.contains("many") {
            session.project.shell("cd data/many/deep; seq 10001 | xargs touch");
        }
        session.ask(command);
        assert_has(&session.ask("/undo").stderr, named);
    }
}

#[test]
fn large_files_lose_their_own_undo_and_nobody_elses() {
    let setup = "git init -q; seq 100000 > tracked; git add tracked; echo source > src.py
                 for name in $(seq 10 30); do truncate -s 100K photo$name; done";
    let session = Session { variables: vec![("ZCODER_UNDO_MAX_MIB", "1")], ..Session::new(setup) };
    assert_lacks(&session.ask("echo new > made; truncate -s 5M dump").stderr, "no undo");
    session.ask("/undo");
    assert_eq!((session.project.has("made"), session.project.has("dump")), (false, true));

    session.ask("rm src.py tracked photo30");
    assert_has(&session.ask("/undo").stderr, "photo30 (gone)");
    assert_eq!(session.project.shell("cat src.py; wc -l < tracked"), "source\n100000\n");
}

#[test]
fn a_moved_folder_moves_back_whole() {
    for commands in [
        &["mv app web"][..],
        &["mv app web; cd web; echo two > src/a; git commit -am two"],
        &["cd app; echo two > src/a; git commit -am two", "mkdir deep; mv app deep/er", "mv deep web"],
        &["mv app old; mkdir app; echo new > app/new"],
        &["mv app web", "mv web/src lib"],
        &["mkdir web; echo old > web/old", "rm -r web; mv app web"],
    ] {
        let session = Session::new(APP);
        let before = (session.files(), session.git_state("app"));
        for command in commands {
            session.ask(command);
        }
        let after = session.files();
        assert_lacks(&session.ask("/rewind 1").stderr, "Warning");
        assert_eq!((session.files(), session.git_state("app")), before, "{commands:?}");
        assert_eq!(session.project.shell("ls -A"), "app\n");
        session.ask("/redo");
        assert_eq!(session.files(), after, "{commands:?}");
        assert_lacks(&session.ask("/rewind 1").stderr, "Warning");
        assert_eq!(session.files(), before.0, "{commands:?}");
    }
}

#[test]
fn a_folder_that_has_taken_the_place_of_another_moves_back_whole() {
    let session = Session::new(&format!("mkdir web; echo old > web/old; {APP}"));
    let before = session.files();
    session.ask("rm -r web; mv app web");
    assert_lacks(&session.ask("/undo").stderr, "Warning");
    assert_eq!(session.files(), before);
}

#[test]
fn a_move_that_was_undone_does_not_trouble_the_undo_of_an_earlier_turn() {
    let session = Session::new(APP);
    let before = session.files();
    session.ask("echo new > made");
    session.ask("mv app web");
    for _ in 0..2 {
        assert_lacks(&session.ask("/undo").stderr, "Warning");
    }
    assert_eq!(session.files(), before);
}

#[test]
fn what_the_user_has_saved_in_a_moved_folder_moves_back_with_it() {
    let session = Session::new(APP);
    session.ask("mv app web");
    session.project.shell("echo user | tee web/src/a web/src/new > web/.env");
    session.ask("/undo");
    assert_eq!(session.project.shell("ls -A; cd app; cat src/a src/new .env src/b"), "app\nuser\nuser\nuser\none\n");
}

#[test]
fn a_moved_folder_that_cannot_move_back_stays_whole() {
    for (command, meanwhile) in [
        ("mv app web", "git init -q app"),
        ("mv app web", "echo file > app"),
        ("echo /web > .gitignore; mv app web", "true"),
        ("mv app web; git -C web commit --allow-empty -m two", "git -C web commit -q --allow-empty -m user"),
    ] {
        let session = Session::new(APP);
        session.ask(command);
        session.project.shell(meanwhile);
        let whole = || session.project.shell("find web | sort");
        let before = whole();
        assert_has(&session.ask("/undo").stderr, "Warning");
        assert_eq!(whole(), before, "{command}, then {meanwhile}");
        assert!(!session.project.has("app/src"), "{command}, then {meanwhile}");
    }
}

#[test]
fn what_may_be_anothers_change_is_named_and_recoverable() {
    let session = Session::new("echo old > notes");
    // To a snapshot, a process that is none of the command's is the user's editor.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            crate::support::wait_for("the command", || session.project.has("../started").then_some(()));
            session.project.shell("echo user > notes; touch ../saved");
        });
        session.ask("touch ../started; until [ -e ../saved ]; do sleep .01; done");
    });
    assert_has(&session.ask("/undo").stderr, "may hold your own or another program's changes too: notes");
    session.ask("edited < by a tool");
    assert_lacks(&session.ask("/undo").stderr, "may hold");
    session.ask("/recover 1");
    assert_eq!(session.project.read("notes"), "user\n");
}

#[test]
fn what_another_sessions_command_may_have_done_is_named() {
    let session = Session::new("true");
    let program = env!("CARGO_BIN_EXE_zcoder-gui");
    session.ask(&format!("{program} --host {} --yes -p 'echo theirs > b'", session.model.host));
    assert_has(&session.ask("/undo").stderr, "another session ran a command too, and may be its work: b");
}
