//! Undo in repositories: the index, `HEAD`, branches and the stash.

use zcoder_gui::agent::Resume;

use super::Session;
use crate::support::driver::Driver;
use crate::support::{assert_has, assert_lacks};

/// Two branches that differ, a stash of two entries, and staged, unstaged, untracked and ignored work.
const BUSY_REPOSITORY: &str = "
    git init -q; echo .env > .gitignore; mkdir src; for name in a b c src/d; do echo one > $name; done
    git add .; git commit -qm one
    git checkout -qb other; echo other > b; echo other > e; git add .; git commit -qm other; git checkout -q main
    echo two > src/d; git commit -qam two
    echo older > c; git stash -q; echo stashed > c; git stash -q
    echo staged > a; git add a; echo unstaged > a; echo untracked > new; echo secret > .env";

#[track_caller]
fn assert_undone_and_redone(session: &Session, place: &str, command: &str) {
    let state = || (session.files(), session.git_state(place));
    let before = state();
    session.ask(command);
    let after = state();
    assert_ne!(before, after, "{command}");
    let undone = session.ask("/undo");
    assert!(!undone.stderr.contains("Warning"), "{command}: {}", undone.stderr);
    assert_eq!(state(), before, "{command}");
    let redone = session.ask("/redo");
    assert_eq!(state(), after, "{command}: {}", redone.stderr);
}

#[track_caller]
fn assert_left_alone(session: &Session, place: &str, reason: &str) {
    let before = (session.files(), session.git_state(place));
    let undone = session.ask("/undo");
    assert_has(&undone.stderr, reason);
    assert_eq!(undone.stdout, "Undid 1 turn: the conversation only; its other changes stay.\n");
    assert_eq!((session.files(), session.git_state(place)), before, "{reason}");
}

#[test]
fn a_change_to_the_stash_is_taken_back_whole() {
    for command in [
        "git stash pop",
        "git stash pop 'stash@{1}'",
        "git stash push --include-untracked",
        "git stash drop",
        "git stash clear",
        "git stash branch fresh",
        "echo mine > c; git commit -qm mine c; git stash pop",
    ] {
        assert_undone_and_redone(&Session::new(BUSY_REPOSITORY), ".", command);
    }
}

#[test]
fn a_move_of_head_is_taken_back_whole() {
    for command in [
        "git checkout other",
        "git checkout --detach other",
        "git checkout -b topic/x; git commit -am work; git tag -am release v1",
        "echo edit > b; git add -A; git commit -m work",
        "git commit --amend -am reworded",
        "git reset --hard HEAD~",
        "git rebase --autostash other",
        "git reset --hard; git merge other -m merged; git branch -d other",
        "git branch -m main main/renamed",
    ] {
        assert_undone_and_redone(&Session::new(BUSY_REPOSITORY), ".", command);
    }
    assert_undone_and_redone(&Session::new("git init -q; echo one > a"), ".", "git add a; git commit -m first");
}

#[test]
fn the_index_is_put_back() {
    for command in [
        "echo edit > b; git add -A",
        "git reset",
        "git rm -rf a src",
        "git mv src lib",
        "git clean -fdx",
        "git checkout other -- .",
        "git update-index --no-assume-unchanged b; git update-index --no-skip-worktree c; git add intended",
    ] {
        let flags = "git update-index --assume-unchanged b; git update-index --skip-worktree c";
        let intent = "echo soon > intended; git add -N intended";
        let extra = if command.contains("update-index") { format!("{flags}; {intent}") } else { intent.to_owned() };
        assert_undone_and_redone(&Session::new(&format!("{BUSY_REPOSITORY}; {extra}")), ".", command);
    }
}

#[test]
fn what_the_user_has_staged_or_committed_since_stays() {
    let session = Session::new("git init -q; echo one | tee a b > c; git add .; git commit -qm one");
    session.ask("echo agent | tee a > b; git add -A");
    session.project.shell("echo user | tee b > c; git add b c");
    assert_has(&session.ask("/undo").stderr, "those changes stay: the staged b");
    assert_eq!(session.project.shell("git status --short; git show :b"), "M  b\nM  c\nuser\n");

    session.ask("echo agent > a; git add -A");
    session.project.shell("git commit -qm user");
    session.ask("/undo");
    assert_eq!(session.project.shell("git status --short; cat a; git show HEAD:a"), " M a\none\nagent\n");
}

#[test]
fn a_turn_that_cannot_go_back_whole_is_left_alone_with_the_reason() {
    let conflict = "git reset --hard; echo mine > b; git commit -am mine";
    for (command, meanwhile, reason) in [
        ("git checkout other", "echo user > b", "b cannot be restored"),
        ("git stash pop", "echo user >> c", "c cannot be restored"),
        ("git stash pop", "git stash -q", "the stash has changed again since"),
        ("echo edit > b; git commit -am work", "git commit -q --allow-empty -m user", "HEAD has moved again since"),
        ("echo edit > b; git commit -am work", "git checkout -qb mine", "HEAD has moved again since"),
        ("git checkout other", "git branch -f main main~", "main has moved since"),
        ("git checkout other", "git worktree add -q ../second main", "main is checked out in another work tree"),
        ("git stash drop; echo edit > b; git gc --prune=now", "true", "Git has deleted objects"),
        (&format!("{conflict}; git merge other"), "true", "a merge is under way"),
        (&format!("{conflict}; git rebase other"), "true", "a rebase is under way"),
        (&format!("{conflict}; git cherry-pick other"), "true", "a cherry-pick is under way"),
        ("rm -rf .git b; git init; git add .; git commit -m fresh", "true", "the repository is new"),
    ] {
        let session = Session::new(BUSY_REPOSITORY);
        session.ask(command);
        session.project.shell(meanwhile);
        assert_left_alone(&session, ".", reason);
    }
}

#[test]
fn a_resolved_conflict_comes_back_but_a_concluded_merge_stays() {
    let merge = "git reset -q --hard; echo mine > b; git commit -qam mine; git merge other > /dev/null || true";
    let session = Session::new(&format!("{BUSY_REPOSITORY}; {merge}"));
    assert_undone_and_redone(&session, ".", "echo both > b; git add b");
    session.ask("git commit -m merged");
    assert_left_alone(&session, ".", "a merge was ended");
}

#[test]
fn a_merge_is_told_from_the_one_that_it_has_replaced() {
    let merge = "git reset -q --hard; echo mine > b; git commit -qam mine; git merge other > /dev/null || true";
    let session = Session::new(&format!("{BUSY_REPOSITORY}; {merge}"));
    session.ask("git merge --abort; git merge --no-commit --no-ff 'stash@{1}'");
    assert_left_alone(&session, ".", "a merge is under way");
}

#[test]
fn a_large_file_in_a_checkout_keeps_the_rest_from_going_back_without_it() {
    let session = Session::new(
        "git init -q; echo one > a; truncate -s 17M big; git add .; git commit -qm one
         git checkout -qb other; echo two > a; git rm -q big; git commit -qam two; git checkout -q main",
    );
    session.ask("git checkout other");
    assert_left_alone(&session, ".", "big cannot be restored");
}

#[test]
fn a_workspace_below_the_top_goes_back_unless_git_may_have_changed_files_above_it() {
    let setup = "git init -q ..; echo home > ../.gitignore; echo one | tee a > ../above; git add ..; git commit -qm one
                 git checkout -qb other; echo two | tee a > ../above; git commit -qam two; git checkout -q main";
    assert_undone_and_redone(&Session::new(setup), ".", "echo edit > a; git commit -am edit");
    for command in ["git checkout other", "echo edit > ../above; git stash"] {
        let session = Session::new(setup);
        session.ask(command);
        assert_left_alone(&session, ".", "outside the workspace");
    }
}

#[test]
fn a_linked_work_tree_goes_back_and_leaves_the_others_alone() {
    let setup = "git init -q ../first; cd ../first; echo one > a; git add .; git commit -qm one
                 git worktree add -q ../shop -b linked";
    assert_undone_and_redone(&Session::new(setup), ".", "echo edit > a; git commit -am edit; echo more > a; git stash");

    let session = Session::new(setup);
    session.ask("echo edit > a; git -C ../first commit --allow-empty -m elsewhere");
    let first = session.git_state("../first");
    assert_has(&session.ask("/undo").stderr, "main is left to the work tree that has it checked out");
    assert_eq!((session.project.read("a").as_str(), session.git_state("../first")), ("one\n", first));

    session.ask("echo edit > ../first/a; git -C ../first stash");
    assert_left_alone(&session, ".", "another work tree");
}

#[test]
fn submodules_and_nested_repositories_go_back_each_by_itself() {
    let setup = "git init -q ../origin; echo one > ../origin/f; git -C ../origin add .; git -C ../origin commit -qm one
                 git init -q; git -c protocol.file.allow=always submodule -q add ../origin sub; echo one > a
                 git add .; git commit -qm one; git clone -q ../origin nested";
    for place in ["sub", "nested"] {
        let command = format!("cd {place}; echo two > f; git commit -am two; cd ..; git commit -am bump");
        assert_undone_and_redone(&Session::new(setup), place, &command);
    }

    let session = Session::new(setup);
    session.ask("git mv sub moved");
    assert_left_alone(&session, "moved", "a submodule was added, moved or removed");

    let session = Session::new(setup);
    session.ask("echo two > a; git clone ../origin fresh");
    assert_has(&session.ask("/undo").stderr, "in fresh are left as they are, because the repository is new");
    assert_eq!(session.project.shell("cat a fresh/f; git -C fresh status --short"), "one\none\n");
}

#[test]
fn no_program_that_the_repository_names_is_run() {
    let session = Session::new(BUSY_REPOSITORY);
    let before = session.git_state(".");
    session
        .ask("git stash pop; git add -A; git commit -m work; git checkout -b next; echo x > b; git add b; git stash");
    session.project.shell(
        "printf '#!/bin/sh\\ntouch %s/ran\\n' \"$HOME\" > ../spy; chmod +x ../spy; cp .git/config ../config
         for hook in reference-transaction post-index-change post-checkout; do cp ../spy .git/hooks/$hook; done
         for key in core.fsmonitor filter.spy.clean filter.spy.smudge gpg.program; do git config $key \"$HOME/spy\"; done
         git config log.showSignature true; echo '* filter=spy' > .git/info/attributes; touch -d 2001-01-01 .git/index",
    );
    for command in ["/undo", "/redo", "/undo"] {
        assert_lacks(&session.ask(command).stderr, "Warning");
    }
    assert!(!session.project.has("../ran"));
    session.project.shell("cp ../config .git/config; rm -r .git/hooks");
    assert_eq!(session.git_state("."), before);
}

#[test]
fn when_git_refuses_nothing_is_changed() {
    let session = Session::new(BUSY_REPOSITORY);
    session.ask("git checkout other");
    let after = (session.files(), session.git_state("."));
    session.project.write(".git/HEAD.lock", "");
    session.try_asking(&["--yes"], "/undo").failed_with("No file was changed");
    assert_eq!((session.files(), session.git_state(".")), after);
    assert_eq!(session.ask("/recover").stdout, "There is nothing to recover\n");
}

#[test]
fn a_commit_that_a_crash_interrupts_is_taken_back_with_its_files() {
    let session = Session::new(BUSY_REPOSITORY);
    let before = (session.files(), session.git_state("."));
    let command = "echo edit > b; git commit -am work; touch ../started; sleep 5";
    session.crash(command, || session.project.has("../started"));
    session.ask("/undo");
    assert_eq!((session.files(), session.git_state(".")), before);
}

#[test]
fn several_commits_are_undone_one_by_one_or_together() {
    let session = Session::new(BUSY_REPOSITORY);
    let mut states = Vec::new();
    for command in ["git commit -am first", "git stash pop; git commit -am second", "git checkout -b next other"] {
        states.push((session.files(), session.git_state(".")));
        session.ask(command);
    }
    for (command, turn) in [("/undo", 2), ("/undo", 1), ("/redo", 2), ("/rewind 1", 0)] {
        assert_lacks(&session.ask(command).stderr, "Warning");
        assert_eq!((session.files(), session.git_state(".")), states[turn], "{command}");
    }
}

#[test]
fn a_pushed_commit_is_named_and_the_window_asks_although_edits_are_allowed() {
    let setup =
        "git init -q; git init -q --bare ../remote; git remote add origin ../remote; git commit -qm one --allow-empty";
    let session = Session::new(setup);
    session.ask("git commit -qm two --allow-empty");
    let said = session.ask("/undo").stderr;
    assert_has(&said, "“two”.");
    assert_lacks(&said, "stays there");
    session.ask("/redo");
    session.project.shell("git push -q origin main");
    let mut driver = Driver::open(session.project.into(), session.model.into(), &["--yes"], Some(Resume::Newest));
    driver.until("Done");
    driver.send("/undo");
    driver.until_armed("is on origin/main, and stays there");
    driver.allow();
    driver.until("Undid 1 turn: “git commit -qm two --allow-empty”");
}

#[test]
fn an_undone_change_that_the_user_has_staged_is_named() {
    let session = Session::new("git init -q; echo one | tee a > b; git add .; git commit -qm one");
    session.ask("echo two | tee a > b");
    session.project.shell("git add a");
    assert_has(&session.ask("/undo").stderr, "stay staged until git restore --staged: a\n");
}

#[test]
fn an_undone_change_that_the_user_has_committed_is_named_by_its_commit() {
    let session = Session::new("git init -q; echo one | tee a > b; git add .; git commit -qm one");
    session.ask("echo two > a; touch new");
    let undone = session.ask("/undo");
    assert_eq!(undone.stdout, "Undid 1 turn: 1 file restored, 1 file removed.\n");
    assert_lacks(&undone.stderr, "committed");
    session.ask("/redo");
    // Git counts whole seconds, so these commits are dated a little later than they are made.
    let later = "export GIT_COMMITTER_DATE=\"$(($(date +%s) + 2)) +0000\"";
    session.project.shell(&format!("{later}; git commit -qm mine a; echo two > b; git commit -qam unrelated"));
    let warnings = session.ask("/undo").stderr;
    assert_has(&warnings, "“mine”. That stays");
    assert_lacks(&warnings, "unrelated");
}

#[test]
fn an_empty_repository_stays_and_the_reason_is_given() {
    let session = Session::new("echo one > a");
    session.ask("git init -q; echo two > a");
    let warnings = session.ask("/undo").stderr;
    assert_has(&warnings, "of which it has no copy: .git\n");
    assert_lacks(&warnings, "too large");
    assert_eq!(session.project.read("a"), "one\n");
}
