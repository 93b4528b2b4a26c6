//! The review of changes that have been made: its scopes, reverting, staging, committing and comments.

use fastrand::Rng;
use serde_json::json;
use zcoder_gui::ui::effect::FileRequest;
use zcoder_gui::ui::input::Input;

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::Project;
use crate::support::remote::Site;
use crate::support::{assert_has, assert_lacks, random_sides};

const PATCH: &str = "*** Update File: list\n@@\n-n2\n+TWO\n n3\n@@\n n17\n-n18\n+EIGHTEEN\n*** Add File: new\n+fresh\n";
const COMMIT_ALL: &str =
    "git init -q; git config user.name test; git config user.email test; git add -A; git commit -qm First";

fn numbers() -> String {
    (1..=20).map(|number| format!("n{number}\n")).collect()
}

fn repository() -> Project {
    let project = Project::new(&[("list", &numbers()), ("mine", "as committed\n")]);
    project.shell(COMMIT_ALL);
    project
}

/// Opens the review after a turn that has changed two places in `list` and added `new`.
fn reviewing(later: impl IntoIterator<Item = Step>) -> Driver {
    let script = [calls("apply_patch", json!({"patch": PATCH})), says("Done")].into_iter().chain(later);
    let mut driver = Driver::open(repository().into(), Model::new(script).into(), &["--yes"], None);
    driver.resize(110, 50);
    driver.ask("go");
    driver.press("Ctrl+Shift+D");
    driver.until("file 1 of 2, +3 -2 in all");
    driver
}

/// Clicks `text` in the row that has `beside`.
fn click_beside(driver: &mut Driver, beside: &str, text: &str) {
    let screen = driver.until_idle();
    let row = screen.lines().rfind(|row| row.contains(beside)).unwrap_or_else(|| panic!("no {beside}:\n{screen}"));
    let column = row[..row.find(text).unwrap_or_else(|| panic!("no {text}:\n{screen}"))].chars().count();
    let point = driver.point_at(beside);
    driver.pause(600);
    driver.hold(zcoder_gui::ui::canvas::frame::Point { column, ..point });
    driver.input(Input::Release);
    driver.until_idle();
}

#[test]
fn a_hunk_is_reverted_the_model_is_told_and_undo_brings_it_back() {
    let mut driver = reviewing([says("Noted")]);
    driver.press("Alt+Down Alt+Down");
    assert_has(&driver.screen(), " hunk 2 of list ");
    driver.press("Alt+Z");
    assert_has(&driver.until("+2 -1 in all"), "Reverted hunk 2 of list. /undo brings it back");
    assert_eq!(driver.project.read("list"), numbers().replace("n2\n", "TWO\n"));

    driver.press("Alt+2");
    driver.until_idle();
    driver.ask_agent("/undo");
    assert_has(&driver.project.read("list"), "TWO\nn3");
    assert_has(&driver.project.read("list"), "EIGHTEEN");

    driver.press("Alt+4 Alt+J");
    driver.until("+3 -2 in all");
    driver.press("Alt+Z");
    driver.until("1 file, +2 -2");
    assert!(!driver.project.has("new"));
    driver.press("Alt+2");
    driver.until_idle();
    driver.ask("next");
    assert_has(&driver.model.last_history().join("\n"), "The user has taken back a change");
}

#[test]
fn a_file_that_has_changed_since_it_was_shown_is_neither_reverted_nor_staged() {
    for key in ["Alt+Z", "Ctrl+S"] {
        for scope_keys in ["F5", "Alt+T"] {
            let mut driver = reviewing([]);
            driver.press(scope_keys);
            driver.until("EIGHTEEN");
            driver.until_idle();
            let edited = driver.project.read("list") + "the user's line\n";
            driver.project.write("list", &edited);
            driver.press(key);
            driver.until("list has ");
            assert_eq!(driver.project.read("list"), edited);
            assert_eq!(driver.project.shell("git diff --cached"), "");
        }
    }
}

#[test]
fn the_scopes_are_the_last_turn_the_session_and_what_is_uncommitted() {
    let mut driver = reviewing([writes("later"), says("Done")]);
    driver.project.write("mine", "my own work\n");
    driver.press("Alt+2");
    driver.ask("more");
    driver.send("/diff turn");
    assert_lacks(&driver.until("1 file, +1"), "EIGHTEEN");
    driver.press("Alt+T");
    assert_lacks(&driver.until("of 3, "), "my own work");
    driver.click("Uncommitted");
    driver.until("of 4, ");
    driver.press("Alt+2");
    driver.send("/diff everything");
    driver.until("turn, session or uncommitted");
}

#[test]
fn a_hunk_is_staged_and_committed_by_keys_with_a_drafted_message_that_is_edited() {
    let mut driver = reviewing([says("\"Spell out two\"")]);
    driver.press("Alt+Down Ctrl+S");
    driver.until("in part");
    driver.press("Ctrl+K");
    assert_has(&driver.until("Spell out two"), "Commit 1 file");
    let asked = driver.model.last_history().join("\n");
    assert!(asked.contains("+TWO") && !asked.contains("EIGHTEEN"), "{asked}");
    driver.types(" it's $(touch x)");
    driver.press("Enter Enter");
    driver.types("Because.");
    driver.press("Ctrl+Enter");
    driver.until("Committed 1 file");
    assert_eq!(driver.project.shell("git log -1 --format=%B"), "Spell out two it's $(touch x)\n\nBecause.\n\n");
    assert_eq!(driver.project.shell("git show HEAD:list"), numbers().replace("n2\n", "TWO\n"));
    assert_eq!(driver.project.shell("git status --short"), " M list\n?? new\n");
}

#[test]
fn the_mouse_alone_reverts_stages_and_commits() {
    let mut driver = reviewing([says("Add a file")]);
    driver.click("×");
    driver.click(" Review ");
    driver.until("hunk 1 of 2");
    click_beside(&mut driver, "hunk 1 of 2", "Revert");
    driver.until("+2 -1 in all");
    click_beside(&mut driver, "new file", "Stage");
    driver.click("Commit 1 file…");
    driver.until("Add a file");
    driver.click("Ctrl+Enter");
    driver.until("Committed 1 file");
    assert_eq!(driver.project.shell("git show --format=%s --name-only"), "Add a file\n\nnew\n");
    assert_eq!(driver.project.read("list"), numbers().replace("n18", "EIGHTEEN"));
}

#[test]
fn stage_keeps_its_column_beside_a_file_that_cannot_be_reverted() {
    let mut driver = reviewing([]);
    driver.project.shell("ln -s list shortcut");
    driver.press("Alt+T");
    let screen = driver.until("of 3, ");
    let row = |beside| screen.lines().rfind(|row| row.contains(beside)).unwrap();
    let column_of_stage = |beside| row(beside).split_once("Stage").unwrap().0.chars().count();
    assert_lacks(row("shortcut"), "Revert");
    assert_eq!(column_of_stage("shortcut"), column_of_stage("hunk 1 of 2"), "{screen}");
}

#[test]
fn a_message_outlasts_a_refusing_hook_a_slow_model_and_the_closing_of_its_dialog() {
    let mut driver = reviewing([hangs_after("Thinking")]);
    driver.project.write_program(".git/hooks/pre-commit", "#!/bin/sh\necho list:2: unused\necho lint failed\nexit 1\n");
    driver.press("Ctrl+K");
    driver.until("Nothing is staged");
    driver.press("Ctrl+Shift+S");
    driver.until("The model is drafting");
    driver.types("My own words");
    driver.press("Ctrl+Enter");
    assert_has(&driver.until("list:2: unused"), "My own words");
    driver.until_idle();
    driver.press("Esc");
    driver.project.shell("rm .git/hooks/pre-commit");
    driver.press("Ctrl+K");
    assert_has(&driver.until("Commit 2 files "), "My own words");
    driver.press("Ctrl+Enter");
    driver.until("Committed 2 files");
    assert_eq!(driver.project.shell("git log -1 --format=%s"), "My own words\n");
}

#[test]
fn staging_everything_leaves_a_secret_file_out() {
    let mut driver = reviewing([]);
    driver.project.write(".env", "PASSWORD=hunter2\n");
    driver.press("Alt+T");
    assert_lacks(&driver.until("of 3, "), "hunter2");
    driver.press("Ctrl+Shift+S");
    driver.until("Staged 2 files, but not .env (secret)");
    assert_eq!(driver.project.shell("git diff --cached --name-only"), "list\nnew\n");
}

#[test]
fn comments_are_sent_together_and_leave_the_draft_alone() {
    let mut driver = reviewing([says("Will do")]);
    driver.types("half a thought");
    driver.drag("- n2", "TWO");
    driver.press("Enter");
    driver.enter("Use digits");
    let point = driver.point_at("fresh");
    driver.input(Input::RightPress(point));
    driver.click("Comment…");
    assert_has(&driver.screen(), "Comment on new:1");
    driver.enter("Drop this");
    assert_has(&driver.screen(), "Use digits");
    driver.click("Send 2 comments");
    driver.until("Will do");
    let request = driver.model.last_history().pop().unwrap();
    assert_has(&request, "In list:2\n```diff\n-n2\n+TWO\n```\nUse digits\n\nIn new:1\n```diff\n+fresh\n```\nDrop this");
    assert_eq!(driver.app.draft(), "half a thought");
}

#[test]
fn comments_that_were_not_sent_are_kept_in_the_draft() {
    let ways_out: [fn(&mut Driver); 2] = [|driver| driver.press("Ctrl+W"), |driver| driver.app.leave()];
    for leave in ways_out {
        let mut driver = reviewing([]);
        driver.click("fresh");
        driver.press("Enter");
        driver.enter("Drop this");
        leave(&mut driver);
        assert_has(driver.app.draft(), "+fresh\n```\nDrop this");
    }
}

#[test]
fn hiding_the_window_leaves_the_comments_in_the_review() {
    let mut driver = reviewing([]);
    driver.click("fresh");
    driver.press("Enter");
    driver.enter("Drop this");
    driver.app.save_draft_and_view();
    assert_has(&driver.screen(), "Send 1 comment");
    assert_eq!(driver.app.draft(), "");
}

/// Writes a comment and a draft, and goes to a new session.
fn away_from_a_comment() -> Driver {
    let mut driver = reviewing([says("Will do")]);
    driver.click("fresh");
    driver.press("Enter");
    driver.enter("Drop this");
    driver.types("half a thought");
    driver.press("Ctrl+N");
    driver.until("New session");
    driver
}

#[test]
fn comments_wait_in_the_review_of_their_own_session() {
    for closes_review in [false, true] {
        let mut driver = away_from_a_comment();
        driver.press("Alt+4");
        assert_lacks(&driver.screen(), "Send 1 comment");
        if closes_review {
            driver.press("Ctrl+W");
        }
        assert_eq!(driver.app.draft(), "");
        driver.press("Alt+1 Down");
        driver.until("Done");
        assert_eq!(driver.app.draft(), "half a thought");
        driver.press("Alt+4");
        driver.until("Drop this");
        driver.click("Send 1 comment");
        driver.until("Will do");
        assert_has(&driver.model.last_history().pop().unwrap(), "+fresh\n```\nDrop this");
    }
}

#[test]
fn quitting_saves_the_comments_of_another_session_with_its_draft() {
    let mut driver = away_from_a_comment();
    driver.app.leave();
    driver.frame();
    let has_both = |text: &str| text.ends_with("Drop this\n\nhalf a thought");
    assert!(driver.saved.iter().any(|file| matches!(file, FileRequest::ParkDraft(Some(_), text) if has_both(text))));
    assert_eq!(driver.app.draft(), "");
}

#[test]
fn enter_between_two_files_comments_on_the_nearest_line() {
    let mut driver = reviewing([]);
    driver.press("Alt+J Up Enter");
    assert_has(&driver.screen(), "Comment on list:20");
    driver.enter("One more");
    assert_has(&driver.screen(), "Send 1 comment");
    assert_eq!(driver.model.chats().len(), 2);
}

#[test]
fn a_turn_without_a_model_does_not_say_how_long_it_took() {
    let mut driver = reviewing([]);
    driver.press("Alt+Down Alt+Down Alt+Z");
    driver.until("+2 -1 in all");
    driver.press("Alt+3");
    let screen = driver.until_idle();
    assert_has(&screen, "hunk 2 of list");
    // On a busy machine the revert may take a second, which is worth saying.
    let mut costs = screen.lines().filter(|row| row.contains("Worked for 0."));
    assert!(costs.all(|row| row.contains("tokens")), "{screen}");
}

#[test]
fn typing_in_the_review_goes_to_the_prompt_and_changes_nothing() {
    let mut driver = reviewing([]);
    driver.types("revert x and stage z");
    assert_eq!(driver.app.draft(), "revert x and stage z");
    assert_eq!(driver.project.shell("git status --short"), " M list\n?? new\n");
    driver.press("Ctrl+U Alt+J");
    assert_has(&driver.screen(), "file 2 of 2");
}

#[test]
fn a_line_opens_in_its_file_and_closing_that_leads_back() {
    let mut driver = reviewing([]);
    driver.click("EIGHTEEN");
    driver.press("Alt+O");
    assert_has(&driver.until("line 18 of 20"), " 18~ EIGHTEEN");
    driver.press("Ctrl+W");
    assert_has(&driver.screen(), "file 1 of 2");
}

#[test]
fn a_diff_goes_side_by_side_with_room_and_shows_more_context_on_request() {
    let mut driver = reviewing([]);
    let pairs_lines = |screen: String| screen.lines().any(|row| row.contains("n18") && row.contains("EIGHTEEN"));
    assert!(!pairs_lines(driver.screen()));
    assert!(pairs_lines(driver.resize(220, 50)));
    driver.press("Alt+V");
    assert!(!pairs_lines(driver.screen()));
    assert_lacks(&driver.screen(), "n10");
    driver.press("Alt+E");
    assert_has(&driver.screen(), "n10");
}

#[test]
fn no_size_of_window_upsets_the_review_or_its_dialogs() {
    let mut driver = reviewing([]);
    for keys in ["Alt+Down Down Down", "Alt+V", "Enter", "Esc Alt+C", "Ctrl+K"] {
        driver.resize(110, 50);
        driver.press(keys);
        for columns in [0, 1, 5, 19, 24, 63, 70, 200] {
            for rows in [0, 1, 3, 8, 13, 40] {
                assert_eq!(driver.resize(columns, rows).lines().count(), rows);
            }
        }
    }
}

#[test]
fn a_remote_window_reverts_and_stages() {
    let site = Site::new(repository(), []);
    site.project.write("list", numbers().replace("n2\n", "TWO\n"));
    site.project.write("mine", "changed\n");
    let mut window = site.window();
    window.send("/diff uncommitted");
    window.until("TWO");
    window.press("Ctrl+S");
    window.until(" staged ");
    window.press("Alt+J Alt+Z");
    window.until_screen("the revert", |screen| screen.contains("1 file, +1 -1") || screen.contains("Refuse"));
    assert_eq!(site.project.shell("git status --short"), "M  list\n");
}

/// Returns the header of a file's patch, and its hunks.
fn hunks_of(patch: &str) -> (&str, Vec<&str>) {
    let mut starts: Vec<_> = patch.match_indices("\n@@ ").map(|(newline, _)| newline + 1).collect();
    starts.push(patch.len());
    (&patch[..starts[0]], starts.windows(2).map(|pair| &patch[pair[0]..pair[1]]).collect())
}

#[test]
fn reverting_or_staging_any_hunk_gives_the_bytes_that_git_apply_gives() {
    let mut driver = Driver::open(repository().into(), Model::new([]).into(), &["--yes"], None);
    let project = driver.project.clone();
    let mut compared = 0;
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let sides = random_sides(&mut random);
        let [before, after] = sides.map(|side| if seed % 4 == 0 { side.replace('\n', "\r\n") } else { side });
        project.write("f", &before);
        project.shell("git add f; git commit -qm Next");
        project.write("f", &after);
        // The hunks are the ones that the review shows, which Git need not have chosen.
        driver.send("/diff uncommitted");
        driver.until_idle();
        driver.press("Ctrl+Y Ctrl+W");
        let patch = driver.clipboard.clone();
        let (_, hunks) = hunks_of(&patch);
        if hunks.len() < 2 {
            continue;
        }
        let hunk = random.usize(..hunks.len());
        project.write("../hunk.patch", format!("--- a/f\n+++ b/f\n{}", hunks[hunk]));
        let with_git = |text: &str, options: &str| {
            project.write("../g/f", text);
            project
                .shell(&format!("cd ../g; git init -q; git apply --whitespace=nowarn {options} ../hunk.patch; cat f"))
        };
        driver.ask(&format!("/stage --hunk {} f", hunk + 1));
        assert_eq!(project.shell("git show :f"), with_git(&before, ""), "seed {seed}");
        driver.ask(&format!("/unstage --hunk {} f", hunk + 1));
        assert_eq!(project.shell("git show :f"), before, "seed {seed}");
        driver.ask_agent(&format!("/revert --scope uncommitted --hunk {} f", hunk + 1));
        assert_eq!(project.read("f"), with_git(&after, "--reverse"), "seed {seed}");
        compared += 1;
    }
    assert!(compared > 15, "only {compared} changes had several hunks");
}

#[test]
fn line_ends_that_git_converts_are_no_change_and_survive_a_revert() {
    let project = Project::new(&[(".gitattributes", "* text eol=crlf\n"), ("list", &numbers())]);
    project.shell(&format!("exec 2>&1; {COMMIT_ALL}; rm list; git checkout -q list"));
    let checked_out = project.read("list");
    assert_has(&checked_out, "n1\r\n");
    project.write("list", checked_out.replace("n2\r", "TWO\r").replace("n18", "EIGHTEEN"));
    let mut driver = Driver::open(project.into(), Model::new([]).into(), &[], None);
    driver.resize(110, 50);
    driver.send("/diff uncommitted");
    driver.until("1 file, +2 -2");
    driver.press("Alt+Down Ctrl+S");
    driver.until("in part");
    driver.press("Alt+Down Alt+Z");
    driver.until("1 file, +1 -1");
    assert_eq!(driver.project.read("list"), checked_out.replace("n2\r", "TWO\r"));
    assert_eq!(driver.project.shell("git show :list"), numbers().replace("n2\n", "TWO\n"));
}

#[test]
fn a_hunk_that_starts_inside_a_docstring_has_the_files_true_colours() {
    let text = format!("def f():\n    \"\"\"\n{}    \"\"\"\n    return old\n", "    words\n".repeat(9));
    let edit = calls("replace_text", json!({"path": "a.py", "old_text": "return old", "new_text": "return new"}));
    let mut driver = Driver::new(&[("a.py", &text)], &[], [edit, says("Done")]);
    driver.highlighter = Some(Box::new(zcoder_gui::window::services::highlighting::worker()));
    let colours = |driver: &mut Driver| ["words", "return new"].map(|text| driver.colour_of(text));
    driver.send("/open a.py");
    let truth = ["words", "return old"].map(|text| driver.colour_of(text));
    assert_ne!(truth[0], truth[1]);
    driver.press("Ctrl+W");
    driver.send("go");
    driver.until_armed("Refuse");
    assert_eq!(colours(&mut driver), truth, "at the approval");
    driver.allow();
    driver.until("Done");
    assert_eq!(colours(&mut driver), truth, "in the card");
    driver.until_idle();
    driver.send("/diff");
    driver.until("1 file, +1 -1");
    assert_eq!(colours(&mut driver), truth, "in the review");
}

#[test]
fn presenting_masks_a_secret_in_the_review_and_keeps_it_out_of_comments() {
    let mut driver = reviewing([]);
    driver.project.write("mine", "password = \"correct-horse-42\"\n");
    driver.press("Alt+T");
    driver.click("correct-horse");
    driver.send("/present");
    driver.until("Presenting");
    driver.click("password");
    driver.press("Enter");
    assert_lacks(&driver.until("What is masked is not quoted"), "horse");
}

#[test]
fn a_search_goes_from_match_to_match_across_files() {
    let mut driver = reviewing([]);
    driver.press("Ctrl+F");
    driver.types("e");
    assert_has(&driver.screen(), "1 of 2");
    driver.press("Enter");
    assert_has(&driver.screen(), "file 2 of 2");
    driver.press("Enter");
    assert_has(&driver.screen(), " hunk 2 of list ");
}

#[test]
fn what_is_reverted_leaves_the_index_too_unless_that_has_the_only_copy_of_something() {
    let mut driver = reviewing([]);
    driver.press("Ctrl+Shift+S");
    driver.until("Commit 2 files");
    driver.press("Alt+Down Alt+Z");
    driver.until("+2 -1 in all");
    driver.until_idle();
    driver.press("Alt+J Alt+Z");
    driver.until("1 file, +1 -1");
    driver.until_idle();
    assert_eq!(driver.project.shell("git status --short"), "M  list\n");
    assert_eq!(driver.project.shell("git show :list"), numbers().replace("n18", "EIGHTEEN"));

    driver.project.write("list", numbers().replace("n18", "newer"));
    driver.project.shell("touch gone; git add gone; rm gone");
    driver.press("Alt+T");
    driver.until("staged, but no longer on disk");
    driver.press("Alt+J Alt+Z");
    driver.until("list is staged in part");
    assert_has(&driver.project.shell("git show :list"), "EIGHTEEN");
}

#[test]
fn staging_the_sessions_change_leaves_the_users_own_edits_to_the_same_file_unstaged() {
    for keys in ["Ctrl+S", "Ctrl+Shift+S", "Alt+Down Ctrl+S"] {
        let project = repository();
        // One edit lies in a hunk's context, and one far from any.
        project.write("list", numbers().replace("n4\n", "mine\n").replace("n10\n", "n10\nalso mine\n"));
        let script = [calls("apply_patch", json!({"patch": PATCH})), says("Done")];
        let mut driver = Driver::open(project.into(), Model::new(script).into(), &["--yes"], None);
        driver.ask("go");
        driver.send("/diff");
        driver.until("file 1 of 2");
        driver.press(keys);
        driver.until(" staged ");
        let second = if keys.starts_with("Alt") { "n18" } else { "EIGHTEEN" };
        assert_eq!(driver.project.shell("git show :list"), numbers().replace("n2\n", "TWO\n").replace("n18", second));
        driver.press("Ctrl+S");
        driver.until("Unstaged");
        assert_eq!(driver.project.shell("git show :list"), numbers());
    }
}

#[test]
fn writing_that_is_cancelled_or_cut_short_by_quitting_is_kept() {
    let mut driver = reviewing([says("A draft")]);
    driver.click("fresh");
    driver.press("Enter");
    driver.types("Half a comment");
    driver.press("Esc Ctrl+S");
    driver.until(" staged ");
    driver.press("Ctrl+K");
    driver.until("A draft");
    driver.types(" of mine");
    driver.press("Esc");
    driver.until_idle();
    driver.press("Enter");
    assert_has(&driver.screen(), "Half a comment");
    driver.app.leave();
    assert!(driver.app.draft().ends_with("Half a comment\n\n\nA draft of mine"), "{}", driver.app.draft());
}
