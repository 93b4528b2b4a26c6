//! Sessions in worktrees: starting one, merging it and cleaning up.

use serde_json::json;
use zcoder_gui::agent::Resume;
use zcoder_gui::ui::effect::FileRequest;

use super::*;
use crate::support::model::*;
use crate::support::project::Finished;
use crate::support::{assert_has, assert_lacks, wait_for};

const LIST: &str = "one\ntwo\nthree\nfour\nfive\n";

fn repository() -> Project {
    let project = Project::new(&[("list", LIST), (".gitignore", ".env\nbuilt\n"), (".worktreeinclude", ".env\n")]);
    project.shell("git init -q && git add . && git commit -qm start");
    project
}

fn tree(project: &Project, name: &str) -> PathBuf {
    let of_project = project.outside.join("home-worktrees").read_dir().unwrap().next().unwrap().unwrap();
    of_project.path().join(name)
}

fn read(file: PathBuf) -> String {
    std::fs::read_to_string(file).unwrap()
}

fn replaces(old: &str, new: &str) -> Step {
    calls("replace_text", json!({"path": "list", "old_text": old, "new_text": new}))
}

/// Has a session change the first line in a worktree.
fn with_changed_worktree(project: &Project) {
    let model = Model::new([replaces("one", "ONE"), says("Changed it")]);
    project.run(&model, &["--yes", "--worktree", "--prompt", "change the first word"]).succeeded();
}

fn go_on(project: &Project, request: &str) -> Finished {
    project.run(&Model::new([]), &["--yes", "--continue", "--prompt", request])
}

#[test]
fn a_worktree_starts_from_the_present_state_and_leaves_the_checkout_alone() {
    let project = repository();
    project.write("list", LIST.replace("five", "FIVE"));
    project.write("new", "untracked");
    project.write(".env", "A=1");
    project.write("built", "ignored");
    let status = project.shell("git status --porcelain --branch");
    with_changed_worktree(&project);
    let tree = tree(&project, "tree-1");
    assert_eq!(read(tree.join("list")), "ONE\ntwo\nthree\nfour\nFIVE\n");
    assert!(tree.join("new").exists() && tree.join(".env").exists() && !tree.join("built").exists());
    assert_eq!(project.read("list"), LIST.replace("five", "FIVE"));
    assert_eq!(project.shell("git status --porcelain --branch"), status);
    assert_has(&go_on(&project, "/worktrees").stdout, "1 file not merged");

    go_on(&project, "/undo").succeeded();
    assert_eq!(project.read("list"), LIST.replace("five", "FIVE"));
    assert!(!tree.exists(), "an untouched worktree goes by itself");
}

#[test]
fn a_merge_is_three_way_and_can_be_undone_and_made_again() {
    let project = repository();
    with_changed_worktree(&project);
    project.write("list", LIST.replace("five", "FIVE"));
    let head = project.shell("git rev-parse HEAD");
    assert_has(&go_on(&project, "/merge").succeeded().stdout, "Merged 1 file");
    assert_eq!(project.read("list"), "ONE\ntwo\nthree\nfour\nFIVE\n");
    assert_eq!(project.shell("git rev-parse HEAD; git stash list; git diff --cached"), head);
    assert!(!tree(&project, "tree-1").exists(), "a merged worktree goes by itself");

    go_on(&project, "/rewind 1").failed_with("one at a time");
    assert!(!tree(&project, "tree-1").exists(), "a refusal restores nothing");
    go_on(&project, "/undo").succeeded();
    assert_eq!(project.read("list"), LIST.replace("five", "FIVE"));
    go_on(&project, "/merge").succeeded();
    assert_eq!(project.read("list"), "ONE\ntwo\nthree\nfour\nFIVE\n");
}

#[test]
fn a_conflict_writes_nothing_until_the_agent_has_resolved_it() {
    let project = repository();
    with_changed_worktree(&project);
    go_on(&project, "!echo more > other").succeeded();
    project.write("list", LIST.replace("one", "uno"));
    go_on(&project, "/merge").failed_with("you have both changed list");
    assert!(project.read("list").starts_with("uno") && !project.has("other"));

    let resolve =
        |script: Vec<Step>| project.run(&Model::new(script), &["--yes", "--continue", "--prompt", "/merge resolve"]);
    resolve(vec![fails(400, "out of order")]).failed_with("out of order");
    go_on(&project, "/merge").failed_with("still conflict markers in list");
    go_on(&project, "/merge branch").failed_with("still conflict markers in list");
    resolve(vec![replaces("<<<<<<< worktree\nONE\n=======\nuno\n>>>>>>> checkout", "UNO"), says("Resolved")])
        .succeeded();
    assert_has(&go_on(&project, "/diff turn").succeeded().stdout, "->>>>>>> checkout\n+UNO");
    go_on(&project, "/merge").succeeded();
    assert_eq!((project.read("list"), project.read("other")), (LIST.replace("one", "UNO"), "more\n".to_owned()));
}

/// A real model answers with the resolved function, and makes no call.
#[test]
fn a_function_in_a_reply_resolves_the_conflict_in_it_and_no_other() {
    let code = |greeting: &str, farewell: &str| {
        format!("def greet(name):\n    return {greeting}\n\n\ndef leave(name):\n    return {farewell}\n")
    };
    let reply = "The conflict is resolved:\n\n```python\ndef greet(name):\n    return 'Hello ' + name.title()\n```\n";
    for (theirs, ours, is_resolved) in [("'Bye'", "'Bye'", true), ("'Bye!'", "'Goodbye'", false)] {
        let project = repository();
        project.write("greet.py", code("'Helo ' + name", "'Bye'"));
        with_changed_worktree(&project);
        let file = tree(&project, "tree-1").join("greet.py");
        std::fs::write(&file, code("'Hello ' + name", ours)).unwrap();
        project.write("greet.py", code("'Helo ' + name.title()", theirs));
        let model = Model::answering(move |_| says(reply));
        let run = project.run(&model, &["--yes", "--continue", "--prompt", "/merge resolve"]);
        assert_eq!(run.status == 0, is_resolved, "{}", run.stderr);
        if is_resolved {
            assert_eq!(read(file), code("'Hello ' + name.title()", "'Bye'"));
        } else {
            assert!(["'Bye!'", "'Goodbye'"].iter().all(|side| read(file.clone()).contains(side)));
        }
    }
}

#[test]
fn a_record_of_version_1_is_listed() {
    let project = repository();
    with_changed_worktree(&project);
    let records = project.outside.join("home/worktrees").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::write(records.join("tree-2.json"), include_str!("../fixtures/worktree-1.json")).unwrap();
    assert_has(&go_on(&project, "/worktrees").succeeded().stdout, "removed; its work is saved, and not merged");
}

#[test]
fn unmerged_work_can_be_kept_as_a_branch_and_survives_removal_and_deletion() {
    let project = repository();
    with_changed_worktree(&project);
    let file = tree(&project, "tree-1").join("list");
    assert_has(&go_on(&project, "/worktrees remove tree-1").succeeded().stdout, "saved");
    assert!(!file.exists());
    project.shell("git gc -q --prune=now");
    assert_has(&go_on(&project, "!head -1 list").succeeded().stdout, "ONE");

    go_on(&project, "/merge branch capitals").succeeded();
    assert_eq!(project.shell("git show capitals:list; git status --porcelain"), LIST.replace("one", "ONE"));
    go_on(&project, "!echo six >> list").succeeded();
    let session = project.newest_session();
    assert_has(&project.run(&Model::new([]), &["sessions", "delete", &session]).stderr, "/worktree tree-1");
    assert!(!file.exists());
    project.run(&Model::new([]), &["--prompt", "/worktrees restore tree-1"]).succeeded();
    assert!(read(file).ends_with("six\n"));
    project.run(&Model::new([]), &["--yes", "--worktree", "tree-1", "--prompt", "!true"]).succeeded();
    go_on(&project, "/merge").succeeded();
    assert_eq!(project.read("list"), LIST.replace("one", "ONE") + "six\n");
}

#[test]
fn after_a_clean_up_an_undone_merge_has_the_sessions_work_and_nothing_else() {
    let project = repository();
    with_changed_worktree(&project);
    project.shell("echo mine > scratch; git rm -q .worktreeinclude");
    go_on(&project, "/merge").succeeded();
    project.shell("git reset -q --hard; git clean -fdq");
    go_on(&project, "/undo").succeeded();
    assert_has(&go_on(&project, "/merge").succeeded().stdout, "Merged 1 file");
    assert_eq!(project.shell("git status --porcelain"), " M list\n");
}

#[test]
fn a_restored_worktree_has_its_permissions_and_so_its_undo() {
    let project = repository();
    project.shell("chmod 600 list");
    with_changed_worktree(&project);
    go_on(&project, "/worktrees remove tree-1").succeeded();
    assert_has(&go_on(&project, "!stat -c %a list").succeeded().stdout, "600");
    assert_has(&go_on(&project, "/rewind 1").succeeded().stdout, "1 file restored");
}

#[test]
fn work_that_only_a_fork_has_merged_stays_the_originals() {
    let project = repository();
    with_changed_worktree(&project);
    go_on(&project, "!true").succeeded();
    let original = project.newest_session();
    go_on(&project, "/fork 2").succeeded();
    go_on(&project, "/merge").succeeded();
    go_on(&project, "/undo").succeeded();
    assert_eq!(project.read("list"), LIST);
    project.run(&Model::new([]), &["--yes", "--resume", &original, "--prompt", "/merge"]).succeeded();
    assert!(project.read("list").starts_with("ONE"));
}

#[test]
fn cleaning_the_worktree_with_git_never_takes_the_users_changes_back_unasked() {
    let project = repository();
    project.write("notes", "mine");
    project.write("list", LIST.replace("five", "FIVE"));
    let clean = "!git checkout -q -- .; git clean -fdq; echo work > work";
    project.run(&Model::new([]), &["--yes", "--worktree", "--prompt", clean]).succeeded();
    go_on(&project, "/merge").failed_with("changes of the checkout's own, in notes, list,");
    assert!(project.has("notes") && project.read("list").contains("FIVE"));
}

#[test]
fn a_merge_never_takes_back_one_hunk_of_the_users_unasked() {
    // The user's change is there from the start, and goes with a reset of the file.
    let project = repository();
    project.write("list", LIST.replace("five", "FIVE"));
    let redo_edit = "!git checkout -q list; sed -i s/one/ONE/ list";
    project.run(&Model::new([]), &["--yes", "--worktree", "--prompt", redo_edit]).succeeded();
    go_on(&project, "/merge").failed_with("changes of the checkout's own, in list,");

    // It comes later, beside a conflict, and the model writes the file from memory.
    for (resolution, is_kept) in
        [("UNO\ntwo\nthree\nfour\nfive\n", false), ("UNO\ntwo\nthree\nfour\nfive\n\nsix\n", true)]
    {
        let project = repository();
        with_changed_worktree(&project);
        project.write("list", LIST.replace("one", "uno") + "\nsix\n");
        let script =
            [reads("list"), calls("write_file", json!({"path": "list", "content": resolution})), says("Resolved")];
        project.run(&Model::new(script), &["--yes", "--continue", "--prompt", "/merge resolve"]).succeeded();
        let merge = go_on(&project, "/merge");
        assert_eq!(merge.status == 0, is_kept, "{}", merge.stderr);
        assert_eq!(merge.stderr.contains("changes of the checkout's own, in list,"), !is_kept);
        assert!(project.read("list").ends_with("six\n"));
    }
}

#[test]
fn a_redo_brings_back_all_of_the_first_turn_after_a_clean_up() {
    let project = repository();
    with_changed_worktree(&project);
    go_on(&project, "/undo").succeeded();
    project.write("list", LIST.replace("five", "FIVE"));
    assert_has(&go_on(&project, "/redo").succeeded().stdout, "1 file restored");
    go_on(&project, "/merge").succeeded();
    assert_eq!(project.read("list"), "ONE\ntwo\nthree\nfour\nFIVE\n");
}

#[test]
fn a_merge_or_a_revert_that_does_nothing_keeps_the_redo_and_the_last_turn() {
    let project = repository();
    with_changed_worktree(&project);
    go_on(&project, "!echo more > other").succeeded();
    go_on(&project, "/undo").succeeded();
    project.write("list", LIST.replace("one", "uno"));
    go_on(&project, "/merge").failed_with("you have both changed list");
    go_on(&project, "/revert absent").failed_with("not among the changes");
    assert_has(&go_on(&project, "/diff turn").succeeded().stdout, "+ONE");
    go_on(&project, "/redo").succeeded();
    assert_eq!(read(tree(&project, "tree-1").join("other")), "more\n");
    assert_has(&go_on(&project, "/undo").succeeded().stdout, "1 file removed");

    project.write("list", LIST);
    go_on(&project, "/merge").succeeded();
    go_on(&project, "/redo").failed_with("nothing to redo");
}

#[test]
fn an_update_leaves_out_what_it_cannot_write_and_a_merge_names_what_is_ignored() {
    let project = repository();
    with_changed_worktree(&project);
    go_on(&project, "!echo A=2 > .env").succeeded();
    project.shell("ln -s list link; echo new > new");
    go_on(&project, "/merge resolve").succeeded();
    assert!(tree(&project, "tree-1").join("new").exists());
    let merged = go_on(&project, "/merge").succeeded();
    assert_has(&merged.stdout, "Merged 1 file");
    assert_has(&merged.stderr, "are not merged: .env");
    assert!(project.has("link"));
}

#[test]
fn what_the_setup_command_changes_is_not_merged() {
    let project = repository();
    project.write(".zcoder/worktree.toml", "[setup]\nscript = 'echo x >> lock'\n");
    with_changed_worktree(&project);
    assert_has(&go_on(&project, "/merge").succeeded().stdout, "Merged 1 file");
    go_on(&project, "!true").succeeded();
    assert_has(&go_on(&project, "/merge").succeeded().stdout, "nothing to merge");
    assert!(!project.has("lock"));
}

#[test]
fn a_draft_for_a_worktree_is_saved_under_its_session_and_not_for_the_next_window() {
    let mut driver = window(repository(), &[], vec![("alpha?", vec![says("Alpha")])]);
    driver.send("/worktree");
    driver.until("new worktree");
    driver.ask("alpha?");
    driver.types("remove it all");
    driver.app.leave();
    driver.frame();
    assert!(
        driver
            .saved
            .iter()
            .any(|file| matches!(file, FileRequest::ParkDraft(Some(_), text) if text == "remove it all"))
    );
    assert!(!driver.saved.contains(&FileRequest::SaveDraft("remove it all".into())));
}

#[test]
fn the_sidebar_marks_the_sessions_in_worktrees() {
    let scripts = vec![("alpha?", vec![says("Alpha")]), ("beta?", vec![says("Beta")])];
    let mut driver = window(repository(), &[], scripts);
    driver.ask("alpha?");
    driver.send("/worktree spare");
    driver.until("◇ New session");
    driver.ask("beta?");
    driver.until("◇ beta?");
    assert_lacks(&driver.reopen(&[]).until("◇ beta?"), "◇ alpha?");
}

#[test]
fn the_approval_of_a_command_names_the_worktree() {
    let mut driver = window(repository(), &[], vec![("alpha?", vec![runs("touch made")])]);
    driver.send("/worktree spare");
    driver.until("new worktree spare");
    driver.send("alpha?");
    assert_has(&driver.until("Run this command?"), "in the worktree spare");
}

#[test]
fn what_is_typed_after_a_refused_worktree_reaches_no_session() {
    let mut driver = window(Project::new(&[]), &[], vec![("alpha?", vec![hangs_after("Alpha")])]);
    start(&mut driver, "alpha?");
    driver.press("Ctrl+Shift+N");
    driver.until("needs a Git repository");
    driver.enter("remove it all");
    assert_lacks(&driver.screen(), "remove it all");
}

#[test]
fn a_folder_without_git_is_refused_before_anything_runs() {
    let model = Model::new([]);
    Project::new(&[]).run(&model, &["--worktree", "--prompt", "go"]).failed_with("needs a Git repository");
    repository().run(&model, &["--worktree=../up", "--prompt", "go"]).failed_with("a worktree's name");
    assert!(model.chats().is_empty());
}

#[test]
fn the_sandbox_confines_commands_to_the_worktree_and_hides_the_checkouts_secrets() {
    let project = repository();
    project.write(".env", "API_KEY=sk-abcdefghijklmnopqrstuvwx");
    let root = project.root.display();
    let script =
        [runs(&format!("touch inside; touch {root}/outside; cat {root}/.e*v; git log --format=%s")), says("Ran")];
    let model = Model::new(script);
    project.run(&model, &["--sandbox", "--edits", "allow", "--worktree", "--prompt", "go"]);
    assert!(tree(&project, "tree-1").join("inside").exists() && !project.has("outside") && !project.has("inside"));
    let result = model.last_history().pop().unwrap();
    assert_has(&result, "start");
    assert_lacks(&result, "sk-abc");
}

#[test]
fn the_setup_command_runs_once_it_is_trusted_and_a_merge_is_reviewed() {
    let project = repository();
    project.write(".conductor/settings.toml", "[scripts]\nsetup = 'echo $CONDUCTOR_ROOT_PATH > built'\n");
    let scripts = vec![("change it", vec![replaces("one", "ONE"), says("Changed")]), ("beta?", vec![says("Beta")])];
    let mut driver = window(project, &["--edits", "allow"], scripts);
    driver.press("Ctrl+Shift+N");
    driver.until("new worktree");
    driver.send("change it");
    driver.until_armed("setting up a worktree");
    driver.allow();
    assert_has(&driver.until_idle(), "worktree tree-1");
    let first = tree(&driver.project, "tree-1");
    assert_eq!(read(first.join("built")).trim(), driver.project.root.to_str().unwrap());

    std::fs::write(first.join("added"), "new\n").unwrap();
    driver.send("/merge");
    let review = driver.until_armed("Alt+Y");
    assert_has(&review, "Merge tree-1 into the checkout? This changes 2 files");
    assert_has(&review, "ONE");
    assert_has(&review, "are not merged: built");
    assert_lacks(&review, "Alt+A");
    assert!(!review.contains("[x]"), "a merge counts every file as merged, so none can be left out:\n{review}");
    assert_eq!(driver.project.read("list"), LIST);
    driver.allow();
    driver.until("Merged 2 files");
    driver.until_idle();
    driver.send("/undo");
    driver.until_armed("Undo 1 turn in the checkout?");
    driver.press("Alt+N");
    driver.until_idle();
    driver.send("/commit Too late");
    driver.until("This work is merged");
    driver.press("Ctrl+U");
    driver.send("/worktree second");
    driver.until("new worktree");
    assert_has(&driver.ask("beta?"), "Beta");
    assert!(tree(&driver.project, "second").join("built").exists());
    wait_for("the merged worktree to go", || (!first.exists()).then_some(()));
}

#[test]
fn a_second_writer_is_offered_a_worktree_and_a_question_is_not() {
    let scripts = vec![
        ("add alpha", vec![hangs_after("Working")]),
        ("what is it?", vec![says("A list")]),
        ("add beta", vec![writes("beta"), says("Added beta")]),
    ];
    let mut driver = window(with_slots(repository()), &["--yes"], scripts);
    start(&mut driver, "add alpha");
    new_session(&mut driver);
    assert_has(&driver.ask("what is it?"), "A list");
    driver.send("add beta");
    driver.until_armed("Another session is changing these files");
    driver.allow();
    driver.until("Added beta");
    assert!(tree(&driver.project, "tree-1").join("beta").exists() && !driver.project.has("beta"));
    driver.until_idle();
    driver.send("/merge");
    driver.until_armed("Another session is working in the checkout");
}

#[test]
fn a_fork_of_a_session_in_a_worktree_gets_a_copy_of_it() {
    let project = repository();
    with_changed_worktree(&project);
    go_on(&project, "!true").succeeded();
    assert_has(&go_on(&project, "/fork 2").succeeded().stdout, "Forked as session");
    assert!(read(tree(&project, "tree-2").join("list")).starts_with("ONE"));
    go_on(&project, "/merge").succeeded();
    assert!(project.read("list").starts_with("ONE"));
}

#[test]
fn after_an_update_the_review_has_the_sessions_work_and_not_the_checkouts() {
    let project = repository();
    with_changed_worktree(&project);
    go_on(&project, "!echo work > work; mkdir .pytest_cache; echo '*' > .pytest_cache/.gitignore").succeeded();
    let before = go_on(&project, "/diff").succeeded();
    assert_lacks(&(before.stdout + &before.stderr), "no earlier copy");
    project.shell("sed -i s/five/FIVE/ list; echo mine > mine; git add .; git commit -qm mine");
    go_on(&project, "/merge resolve").succeeded();
    let review = go_on(&project, "/diff").succeeded().stdout;
    assert!(review.contains("+ONE") && review.contains("+work"), "{review}");
    assert!(!review.contains("+FIVE") && !review.contains("mine"), "{review}");

    go_on(&project, "/revert list").succeeded();
    go_on(&project, "/merge").succeeded();
    assert_eq!(project.shell("git status --porcelain"), "?? work\n");
    let removed = go_on(&project, "/diff").succeeded();
    let said = removed.stdout + &removed.stderr;
    assert_has(&said, "/worktrees restore tree-1");
    assert_lacks(&said, "outside this session");
    go_on(&project, "/diff uncommitted").failed_with("/worktrees restore tree-1");
    go_on(&project, "/commit Too late").failed_with("This work is merged");
}

#[test]
fn after_an_update_no_scope_reverts_the_checkouts_work_or_widens_permissions() {
    let project = repository();
    project.shell("echo secret | tee gone > chmodded; chmod 600 gone chmodded; git add .; git commit -qm private");
    with_changed_worktree(&project);
    go_on(&project, "!rm gone; chmod 700 chmodded; echo work > work").succeeded();
    project.shell("sed -i s/five/FIVE/ list; mkdir new; echo mine > new/mine; git add .; git commit -qm mine");
    go_on(&project, "/merge resolve").succeeded();

    let turn = go_on(&project, "/diff turn").succeeded();
    assert_eq!((turn.stdout.as_str(), turn.stderr.as_str()), ("The last turn has changed no files\n", ""));
    assert_has(&go_on(&project, "/diff uncommitted").succeeded().stderr, "in this scope: list, new/mine");
    for path in ["list", "new/mine"] {
        go_on(&project, &format!("/revert --scope uncommitted {path}")).failed_with("changes from the checkout");
    }
    for revert in ["/revert --scope uncommitted work", "/revert gone", "/revert chmodded"] {
        go_on(&project, revert).succeeded();
    }
    assert_has(&go_on(&project, "!stat -c %a gone chmodded | xargs").succeeded().stdout, "600 600");
}

#[test]
fn a_private_file_stays_private_in_either_direction() {
    for removes_worktree in [false, true] {
        let project = repository();
        with_changed_worktree(&project);
        project.shell("umask 077; echo theirs > theirs");
        go_on(&project, "/merge resolve").succeeded();
        let made = go_on(&project, "!umask 077; echo ours | tee ours > script; chmod u+x script; stat -c %a theirs");
        assert_has(&made.succeeded().stdout, "600");
        if removes_worktree {
            go_on(&project, "/worktrees remove tree-1").succeeded();
        }
        go_on(&project, "/merge").succeeded();
        assert_eq!(project.shell("stat -c %a ours script"), "600\n700\n");
    }
}

#[test]
fn after_a_refused_merge_a_user_is_offered_the_turn_before_it_and_a_script_is_not() {
    let project = repository();
    with_changed_worktree(&project);
    project.write("list", LIST.replace("one", "uno"));
    go_on(&project, "/merge").failed_with("you have both changed list");
    assert_eq!(go_on(&project, "/undo").succeeded().stdout, "Undid 1 turn: the conversation only.\n");
    go_on(&project, "/merge").failed_with("you have both changed list");
    go_on(&project, "/revert absent").failed_with("not among the changes");

    let file = tree(&project, "tree-1").join("list");
    let mut driver = Driver::open(project.into(), Model::new([]).into(), &["--yes"], Some(Resume::Newest));
    driver.send("/undo");
    driver.until_armed("changed nothing, so this takes back “change");
    driver.allow();
    driver.until("Undid 1 turn: “change the first word”");
    assert_eq!(read(file), LIST);
}

#[test]
fn a_session_in_a_worktree_recovers_the_backups_of_both_folders() {
    let project = repository();
    with_changed_worktree(&project);
    go_on(&project, "!echo work > work").succeeded();
    assert_has(&go_on(&project, "/undo").succeeded().stderr, "/recover 1 brings");
    go_on(&project, "/merge").succeeded();
    assert_has(&go_on(&project, "/undo").succeeded().stderr, "/recover checkout 1 brings");
    let list = go_on(&project, "/recover").succeeded().stdout;
    assert!(list.contains("checkout 1") && list.contains("work"), "{list}");
    go_on(&project, "/recover checkout 1").succeeded();
    go_on(&project, "/recover 1").succeeded();
    assert!(project.read("list").starts_with("ONE") && !project.has("work"));
    assert!(tree(&project, "tree-1").join("work").exists());
}

#[test]
fn a_session_whose_worktree_was_never_made_does_not_resume_in_the_checkout() {
    let project = repository();
    project.write("../home-worktrees", "a file in the folder's way");
    project
        .run(&Model::new([]), &["--yes", "--worktree", "late", "--prompt", "!touch first"])
        .failed_with("Nothing was done");
    project.shell("rm ../home-worktrees");
    go_on(&project, "!touch second").succeeded();
    assert!(tree(&project, "late").join("second").exists() && !project.has("second"));
}

#[test]
fn only_a_session_in_a_worktree_is_told_of_it_and_only_once() {
    let project = repository();
    let model = Model::answering(|_| says("Fine"));
    let notes = |flags: &[&str]| {
        project.run(&model, &[flags, &["-p", "Hi"]].concat()).succeeded();
        model.chats().last().unwrap().to_string().matches("You work in a separate copy").count()
    };
    assert_eq!(notes(&["--worktree", "side"]), 1);
    assert_eq!(notes(&["--continue"]), 1);
    assert_eq!(notes(&[]), 0);
}
