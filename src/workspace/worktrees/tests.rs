//! Tests with the real Git.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::record::Phase;
use super::*;

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

struct Fixture {
    _temporary: TempDir,
    home: PathBuf,
    checkout: PathBuf,
    worktrees: Worktrees,
}

impl Fixture {
    fn without_commit() -> Self {
        let temporary = TempDir::new().unwrap();
        let home = temporary.path().canonicalize().unwrap();
        let checkout = home.join("project");
        git(&home, "init -q project");
        let worktrees = Worktrees::new(&checkout, &home.join("records"), &home.join("trees"));
        Self { _temporary: temporary, home, checkout, worktrees }
    }

    fn new() -> Self {
        let fixture = Self::without_commit();
        write(&fixture.checkout, "a", LINES);
        write(&fixture.checkout, "folder/b", "b\n");
        write(&fixture.checkout, ".gitignore", ".env\n*.log\ntarget/\n");
        commit(&fixture.checkout);
        fixture
    }

    /// Adds the submodule `library`, which has the submodule `inner`, and deletes where they were cloned from.
    fn with_submodules() -> Self {
        let fixture = Self::new();
        for name in ["inner", "library"] {
            git(&fixture.home, &format!("init -q {name}"));
            write(&fixture.home.join(name), "file", LINES);
            commit(&fixture.home.join(name));
        }
        git(&fixture.home.join("library"), "submodule -q add ../inner");
        commit(&fixture.home.join("library"));
        git(&fixture.checkout, "submodule -q add ../library");
        git(&fixture.checkout, "submodule -q update --init --recursive");
        commit(&fixture.checkout);
        for name in ["inner", "library"] {
            fs::remove_dir_all(fixture.home.join(name)).unwrap();
        }
        fixture
    }

    fn create(&self) -> (Worktree, InUse, PathBuf) {
        let (worktree, lock) = self.worktrees.create("session", None, None).unwrap();
        let root = worktree.root();
        (worktree, lock, root)
    }
}

fn git(folder: &Path, line: &str) -> String {
    let mut command = Command::new("git");
    command.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_OPTIONAL_LOCKS", "0");
    command.args(["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "protocol.file.allow=always"]);
    let output = command.args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "git {line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn commit(folder: &Path) {
    git(folder, "add -A");
    git(folder, "commit -qm work");
}

fn status(folder: &Path) -> String {
    git(folder, "status --porcelain")
}

fn write(top: &Path, path: &str, text: &str) {
    fs::write(files::prepare(top, Path::new(path)).unwrap(), text).unwrap();
}

fn read(top: &Path, path: &str) -> String {
    fs::read_to_string(top.join(path)).unwrap()
}

fn edit(top: &Path, path: &str, old: &str, new: &str) {
    write(top, path, &read(top, path).replace(old, new));
}

fn apply(worktree: &Worktree, turn: u64, merge: &Merge) {
    for file in &merge.files {
        assert_eq!(files::read(merge.top(), &file.path).unwrap(), file.before);
        let _ = fs::remove_file(merge.top().join(&file.path));
        if let Some(after) = &file.after {
            files::create(merge.top(), &file.path, after).unwrap();
        }
    }
    worktree.advance(turn, merge).unwrap();
}

#[test]
fn a_worktree_has_the_checkouts_present_state() {
    let fixture = Fixture::new();
    let checkout = &fixture.checkout;
    git(checkout, "update-index --split-index");
    write(checkout, "a", "staged\n");
    git(checkout, "add a");
    write(checkout, "a", "unstaged\n");
    fs::remove_file(checkout.join("folder/b")).unwrap();
    write(checkout, "\"odd\n\\ näme", "new\n");
    write(checkout, "run", "");
    fs::set_permissions(checkout.join("run"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink("nowhere", checkout.join("link")).unwrap();
    write(checkout, ".worktreeinclude", ".env\nsecret\n");
    write(checkout, ".env", "KEY=1\n");
    write(checkout, "hidden/.gitignore", "*\n");
    write(checkout, "hidden/secret", "");
    write(checkout, "old.log", "");
    let index = fs::read(checkout.join(".git/index")).unwrap();

    let (worktree, _lock, root) = fixture.create();
    assert_eq!(worktree.name(), "tree-1");
    assert_eq!(status(&root), status(checkout));
    for path in ["a", "run", "link", ".env", "hidden/secret"].map(Path::new) {
        assert_eq!(files::read(&root, path).unwrap(), files::read(checkout, path).unwrap());
    }
    assert!(!root.join("old.log").exists());
    assert_eq!(worktree.state().unwrap(), State::Untouched);
    assert_eq!(fs::read(checkout.join(".git/index")).unwrap(), index);
    assert!(worktree.try_lock().unwrap().is_none());
    assert!(worktree.size() > 0);
}

#[test]
fn names_and_places_are_checked() {
    let fixture = Fixture::new();
    let _made = fixture.create();
    for name in ["tree-1", "", "../x", "-x", "a b"] {
        assert!(fixture.worktrees.check(Some(name)).is_err(), "{name}");
    }
    assert!(Worktrees::new(&fixture.checkout, &fixture.home, &fixture.checkout.join("in")).check(None).is_err());
    assert!(fixture.worktrees.named("other").is_err());
    assert!(fixture.worktrees.of_session("other").unwrap().is_none());
}

#[test]
fn a_project_may_be_a_subfolder_of_a_linked_worktree() {
    let fixture = Fixture::new();
    git(&fixture.checkout, "worktree add -q --detach ../linked");
    let project = fixture.home.join("linked/folder");
    let worktrees = Worktrees::new(&project, &fixture.home.join("records"), &fixture.home.join("trees"));
    let (worktree, _lock) = worktrees.create("session", Some("name"), None).unwrap();
    write(&worktree.root(), "b", "changed\n");
    apply(&worktree, 1, &worktree.plan_merge().unwrap());
    assert_eq!(read(&project, "b"), "changed\n");
}

#[test]
fn a_repository_needs_no_commit() {
    let fixture = Fixture::without_commit();
    write(&fixture.checkout, "a", "a\n");
    let (worktree, lock, root) = fixture.create();
    write(&root, "b", "b\n");
    worktree.remove(&lock).unwrap();
    worktree.restore(&lock, Untouched::Afresh).unwrap();
    assert!(worktree.keep_as_branch("kept", "Keep").unwrap().contains("uncommitted"));
    assert_eq!(git(&root, "ls-tree --name-only kept"), "a\nb\n");
}

#[test]
fn a_merge_takes_commits_and_follows_undo() {
    let fixture = Fixture::new();
    let (worktree, _lock, root) = fixture.create();
    edit(&root, "a", "1", "one");
    commit(&root);
    fs::remove_file(root.join("folder/b")).unwrap();
    edit(&fixture.checkout, "a", "9", "nine");
    assert_eq!(worktree.state().unwrap(), State::Changed { files: 2 });
    apply(&worktree, 3, &worktree.plan_merge().unwrap());
    assert_eq!(read(&fixture.checkout, "a"), LINES.replace('1', "one").replace('9', "nine"));
    assert_eq!(worktree.state().unwrap(), State::Merged);

    git(&fixture.checkout, "checkout -q .");
    worktree.follow_turns(&[]).unwrap();
    assert_eq!(worktree.state().unwrap(), State::Changed { files: 2 });
    worktree.follow_turns(&[3]).unwrap();
    assert_eq!(worktree.state().unwrap(), State::Merged);
    assert_eq!(worktree.merge_turns().unwrap(), [3]);
}

#[test]
fn a_merge_can_be_undone_after_a_restoration() {
    let fixture = Fixture::new();
    let (worktree, lock, root) = fixture.create();
    edit(&root, "a", "1", "one");
    apply(&worktree, 1, &worktree.plan_merge().unwrap());
    worktree.remove(&lock).unwrap();
    write(&fixture.checkout, "later", "");
    worktree.restore(&lock, Untouched::Afresh).unwrap();
    assert!(!root.join("later").exists());
    write(&fixture.checkout, "a", LINES);
    worktree.follow_turns(&[]).unwrap();
    assert_eq!(worktree.plan_merge().unwrap().files.len(), 1);
}

#[test]
fn a_file_and_a_folder_can_change_places() {
    let fixture = Fixture::new();
    let (worktree, lock, root) = fixture.create();
    fs::remove_file(root.join("a")).unwrap();
    write(&root, "a/inside", "");
    fs::remove_dir_all(root.join("folder")).unwrap();
    write(&root, "folder", "");
    worktree.remove(&lock).unwrap();
    worktree.restore(&lock, Untouched::Afresh).unwrap();
    let paths: Vec<_> = worktree.plan_merge().unwrap().files.into_iter().map(|file| file.path).collect();
    assert_eq!(paths, ["a", "folder/b", "a/inside", "folder"].map(PathBuf::from));
    worktree.keep_as_branch("kept", "Keep").unwrap();
    assert_eq!(git(&root, "ls-tree -r --name-only kept"), ".gitignore\na/inside\nfolder\n");
    write(&fixture.checkout, "folder/new", "");
    assert_eq!(worktree.plan_merge().unwrap().conflicts, ["folder"]);
}

#[test]
fn conflicts_are_marked_only_in_the_worktree() {
    let fixture = Fixture::new();
    let (worktree, _lock, root) = fixture.create();
    for (top, text) in [(&root, "ours"), (&fixture.checkout, "theirs")] {
        edit(top, "a", "5", text);
        write(top, "binary", &format!("\0{text}"));
    }
    write(&root, "clash/inside", "");
    symlink("folder", fixture.checkout.join("clash")).unwrap();
    write(&root, "folder/b", "changed\n");
    fs::remove_file(fixture.checkout.join("folder/b")).unwrap();
    let merge = worktree.plan_merge().unwrap();
    assert_eq!(merge.conflicts, ["a", "binary", "clash/inside", "folder/b"]);
    assert!(merge.files.is_empty());

    let update = worktree.plan_update(|_, _| true).unwrap();
    assert_eq!(update.conflicts, ["a", "binary", "clash", "folder/b"]);
    apply(&worktree, 1, &update);
    assert!(read(&root, "a").contains("<<<<<<< worktree\nours\n"));
    write(&root, "a", "resolved\n");
    assert!(worktree.plan_merge().unwrap().conflicts.is_empty());
}

#[test]
fn a_file_that_becomes_ignored_is_not_deleted() {
    let fixture = Fixture::new();
    write(&fixture.checkout, "notes", "mine\n");
    let (worktree, _lock, root) = fixture.create();
    write(&root, ".gitignore", "notes\n");
    assert_eq!(worktree.state().unwrap(), State::Changed { files: 1 });
}

#[test]
fn bytes_come_through_and_no_configured_program_runs() {
    let fixture = Fixture::new();
    let checkout = &fixture.checkout;
    write(checkout, ".gitattributes", "a text eol=crlf merge=own\nlarge filter=own\n");
    write(checkout, "large", "pointer\n");
    commit(checkout);
    write(checkout, "large", "content\n");
    edit(checkout, "a", "\n", "\r\n");
    let program = checkout.join(".git/hooks/post-checkout");
    write(checkout, ".git/hooks/post-checkout", &format!("#!/bin/sh\ntouch {}/ran\n", fixture.home.display()));
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    for hook in ["reference-transaction", "post-index-change"] {
        symlink(&program, program.with_file_name(hook)).unwrap();
    }
    for key in ["filter.own.clean", "filter.own.smudge", "merge.own.driver", "core.fsmonitor", "gpg.program"] {
        git(checkout, &format!("config {key} {}", program.display()));
    }
    git(checkout, "config filter.own.required true");
    git(checkout, "config commit.gpgSign true");

    let (worktree, lock, root) = fixture.create();
    edit(&root, "a", "1", "one");
    edit(checkout, "a", "9", "nine");
    worktree.remove(&lock).unwrap();
    worktree.restore(&lock, Untouched::Afresh).unwrap();
    assert_eq!(read(&root, "large"), "content\n");
    worktree.keep_as_branch("kept", "Keep").unwrap();
    write(&root, "large", "changed\n");
    assert!(worktree.keep_as_branch("kept", "Keep").unwrap_err().to_string().contains("large"));
    apply(&worktree, 1, &worktree.plan_merge().unwrap());
    assert_eq!(read(checkout, "a"), LINES.replace('1', "one").replace('9', "nine").replace('\n', "\r\n"));
    assert!(!fixture.home.join("ran").exists());
    assert_eq!(git(checkout, "cat-file blob kept:a"), LINES.replace('1', "one"));
    assert_eq!(git(checkout, "cat-file blob kept:large"), "pointer\n");
}

#[test]
fn a_removal_loses_nothing() {
    let fixture = Fixture::new();
    let (worktree, lock, root) = fixture.create();
    write(&root, "committed", "1\n");
    commit(&root);
    write(&root, "staged", "2\n");
    git(&root, "add staged");
    write(&root, ".env", "KEY=2\n");
    write(&root, "target/built", "");
    symlink(fixture.checkout.join("folder"), root.join("link")).unwrap();
    git(&root, "init -q own");
    write(&root, "own/file", "3\n");
    commit(&root.join("own"));
    let describe = || [status(&root), git(&root, "log"), git(&root.join("own"), "log"), read(&root, ".env")];
    let before = describe();

    assert!(worktree.remove(&lock).unwrap().contains("refs/zcoder/"));
    assert!(!root.exists() && fixture.checkout.join("folder/b").exists());
    assert!(!git(&fixture.checkout, "rev-list --objects --all").contains(".env"));
    git(&fixture.checkout, "gc -q --prune=now");
    worktree.forget(lock).unwrap();
    assert_eq!(worktree.state().unwrap(), State::Saved { has_unmerged_work: true });
    worktree.restore(&worktree.try_lock().unwrap().unwrap(), Untouched::Afresh).unwrap();
    assert_eq!(describe(), before);
    assert!(!root.join("target").exists());
}

#[test]
fn clean_up_takes_only_what_is_finished_and_unlocked() {
    let fixture = Fixture::new();
    let (untouched, ..) = fixture.create();
    let (_, _, merged) = fixture.create();
    let (_, _, changed) = fixture.create();
    let _locked = fixture.create();
    let (crashed, ..) = fixture.create();
    crashed.update(|record| record.phase = Phase::Creating).unwrap();
    write(&merged, "new", "same\n");
    write(&fixture.checkout, "new", "same\n");
    write(&changed, "other", "");
    assert_eq!(fixture.worktrees.clean_up().unwrap(), ["tree-1", "tree-2"]);
    assert!(!crashed.root().exists() && changed.exists());

    untouched.restore(&untouched.try_lock().unwrap().unwrap(), Untouched::Afresh).unwrap();
    assert_eq!(read(&untouched.root(), "new"), "same\n");
    assert_eq!(fixture.worktrees.clean_up().unwrap(), ["tree-1"]);
    untouched.update(|record| record.removed_at = 0).unwrap();
    fixture.worktrees.clean_up().unwrap();
    assert_eq!(fixture.worktrees.list().unwrap().len(), 3);
    assert!(!git(&fixture.checkout, "for-each-ref").contains("tree-1"));
}

#[test]
fn a_folder_that_is_deleted_or_half_removed_is_restored() {
    let fixture = Fixture::new();
    let (worktree, lock, root) = fixture.create();
    write(&root, "committed", "");
    commit(&root);
    fs::remove_dir_all(&root).unwrap();
    assert!(worktree.restore(&lock, Untouched::Afresh).unwrap().contains("refs/zcoder/rescued/"));

    write(&root, "work", "saved\n");
    worktree.remove(&lock).unwrap();
    write(&root, "remnant", "");
    assert!(!worktree.is_present());
    assert!(worktree.restore(&lock, Untouched::Afresh).unwrap().contains("tree-1.left-1"));
    assert_eq!(read(&root, "work"), "saved\n");
}

#[test]
fn what_a_sparse_checkout_leaves_out_is_not_deleted() {
    let fixture = Fixture::new();
    git(&fixture.checkout, "sparse-checkout set --sparse-index other");
    let (worktree, lock, root) = fixture.create();
    write(&root, "work", "");
    worktree.remove(&lock).unwrap();
    worktree.restore(&lock, Untouched::Afresh).unwrap();
    worktree.keep_as_branch("kept", "Keep").unwrap();
    assert_eq!(git(&root, "diff --name-only HEAD kept"), "work\n");
}

#[test]
fn a_fork_has_its_sources_work_and_base() {
    let fixture = Fixture::new();
    let (source, lock, root) = fixture.create();
    write(&root, "work", "");
    write(&root, ".env", "KEY=2\n");
    for _ in ["present", "saved"] {
        let (fork, _lock) = fixture.worktrees.create("fork", None, Some(&source)).unwrap();
        assert_eq!(fork.state().unwrap(), State::Changed { files: 1 });
        assert_eq!(read(&fork.root(), ".env"), "KEY=2\n");
        source.remove(&lock).unwrap();
    }
}

#[test]
fn a_branch_keeps_commits_and_takes_no_other_name() {
    let fixture = Fixture::new();
    git(&fixture.checkout, "branch taken");
    let (worktree, _lock, root) = fixture.create();
    write(&root, "committed", "");
    commit(&root);
    write(&root, ".env", "");
    fs::remove_file(root.join("a")).unwrap();
    assert!(worktree.keep_as_branch("taken", "Keep").is_err());
    assert!(!worktree.keep_as_branch("kept", "Keep").unwrap().contains("uncommitted"));
    assert_eq!(worktree.state().unwrap(), State::OnBranch("kept".into()));
    write(&root, "later", "");
    worktree.keep_as_branch("kept", "More").unwrap();
    assert_eq!(git(&root, "log --format=%s kept"), "More\nKeep\nwork\nwork\n");
    assert_eq!(git(&root, "ls-tree --name-only kept"), ".gitignore\ncommitted\nfolder\nlater\n");
    assert_eq!(status(&fixture.checkout), "");
}

#[test]
fn nested_repositories_are_copied_saved_and_merged() {
    let fixture = Fixture::with_submodules();
    let checkout = &fixture.checkout;
    write(checkout, "library/inner/dirty", "");
    git(checkout, "init -q untracked");
    write(checkout, "untracked/file", "");
    let before = status(checkout);
    let (worktree, lock, root) = fixture.create();
    git(&root, "submodule -q update --init --recursive");
    assert_eq!([status(&root), status(checkout)], [before.clone(), before]);
    assert_eq!(worktree.state().unwrap(), State::Untouched);

    let inner = root.join("library/inner");
    write(&inner, "file", "stashed\n");
    git(&inner, "stash -q");
    write(&inner, "file", "committed\n");
    commit(&inner);
    write(&root, "untracked/file", "changed\n");
    let head = git(&inner, "log");
    let (fork, _fork_lock) = fixture.worktrees.create("fork", None, Some(&worktree)).unwrap();
    assert_eq!(git(&fork.root().join("library/inner"), "log"), head);
    assert!(!worktree.remove(&lock).unwrap().contains("ignored"));
    git(&checkout.join("library/inner"), "gc -q --prune=now");
    assert!(git(&checkout.join("library/inner"), "for-each-ref").contains("rescued"));
    worktree.restore(&lock, Untouched::Afresh).unwrap();
    assert_eq!(git(&inner, "log"), head);

    assert!(worktree.keep_as_branch("kept", "Keep").unwrap().contains("lacks these nested repositories: untracked"));
    assert_eq!(git(&checkout.join("library/inner"), "show kept:file"), "committed\n");
    assert_eq!(git(checkout, "rev-parse kept:library"), git(&checkout.join("library"), "rev-parse kept"));
    apply(&worktree, 1, &worktree.plan_merge().unwrap());
    assert_eq!(read(checkout, "library/inner/file"), "committed\n");
    assert_eq!(read(checkout, "untracked/file"), "changed\n");
    worktree.forget(lock).unwrap();
    assert!(!git(&checkout.join("library"), "for-each-ref").contains("tree-1"));
}
