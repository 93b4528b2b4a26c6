//! Searches, listings and diffs miss nothing of the project, and say what they pass over.

use serde_json::json;
use zcoder_gui::workspace::files::path_index::PathIndex;

use super::unasked;
use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks};

#[test]
fn what_git_tracks_is_found_whatever_ignores_it() {
    let tracked = ["src/build/a.py", "vendor/b.go", ".github/ci.yml", "kept.log", "out/keep", "node_modules/own/c.js"];
    let project = Project::new(&[(".gitignore", "*.log\nout/\n"), (".ignore", "src\n")]);
    for name in tracked.iter().chain(&["inner/d.log"]) {
        project.write(name, "needle\n");
    }
    project.shell("git init -q inner; git -C inner add d.log; echo '*.log' > inner/.gitignore; git init -q");
    project.shell(&format!("git add -f {}", tracked.join(" ")));
    for name in ["dist/new.js", "other.log", "out/made", "node_modules/theirs/e.js"] {
        project.write(name, "needle\n");
    }
    let found = unasked(&project, "search", json!({"query": "needle"}));
    let listed = unasked(&project, "list_files", json!({}));
    let completions = PathIndex::scan(&project.context.workspace).best("").join("\n");
    for (text, _) in [&found, &listed, &completions].map(|text| text.split_once("\n[Not").unwrap_or((text, ""))) {
        for name in tracked.iter().chain(&["inner/d.log", "dist/new.js"]) {
            assert_has(text, name);
        }
        for name in ["other.log", "out/made", "theirs", ".git/"] {
            assert_lacks(text, name);
        }
    }
    for text in [&found, &listed] {
        assert_has(text, "other.log, out/made (ignored by Git); node_modules/theirs/ (generated)");
    }
    assert_has(&unasked(&project, "search", json!({"query": "needle", "path": "out"})), "File: \"out/made\"");
    assert_has(&unasked(&project, "list_files", json!({"path": "node_modules"})), "node_modules/theirs/e.js");
    assert!(unasked(&project, "list_files", json!({"pattern": "other"})).starts_with("other.log"));
}

#[test]
fn a_repository_above_that_ignores_everything_hides_nothing() {
    for rules in ["*\n", "*\n!*/\n", "/shop\n"] {
        let project =
            Project::new(&[("../.gitignore", rules), (".gitignore", "*.o\n"), ("a.c", "needle"), ("a.o", "needle")]);
        project.shell("git init -q ..");
        let found = unasked(&project, "search", json!({"query": "needle"}));
        assert!(found.starts_with("File: \"a.c\"") && found.contains("a.o (ignored by Git)"), "{rules}: {found}");
        project.overwrite("a.c", "thread");
        assert_has(&unasked(&project, "git_diff", json!({})), "+thread");
    }
}

#[test]
fn links_and_binary_files_are_named_and_names_are_not_garbled() {
    let project = Project::new(&[("v2/हिंदी.md", "needle\n"), ("logo.png", "\0needle")]);
    project.shell("ln -s v2 current; ln -s .. up");
    let found = unasked(&project, "search", json!({"query": "needle"}));
    assert_has(&found, "File: \"v2/हिंदी.md\"");
    assert_has(&found, "logo.png (binary)");
    for text in [found, unasked(&project, "list_files", json!({}))] {
        assert_has(&text, "current -> v2/");
        assert_has(&text, "up -> beyond the workspace");
    }
    project.shell("git init -q; git add v2; git commit -qm one; echo more >> v2/हिंदी.md");
    assert_has(&unasked(&project, "git_diff", json!({"path": "v2"})), "+++ b/v2/हिंदी.md");
}

#[test]
fn a_diff_shows_the_edits_in_submodules() {
    let project = Project::new(&[("lib/a.txt", "old\n"), ("lib/deep/b.txt", "old\n"), ("top.txt", "old\n")]);
    project.shell(
        "for top in lib/deep lib .; do (cd $top; git init -q; git add -A 2>/dev/null; git commit -qm one); done",
    );
    assert_has(&unasked(&project, "git_diff", json!({})), "No changes");
    project.shell("for file in top.txt lib/a.txt lib/deep/b.txt lib/new.txt; do echo new > $file; done");
    let all = unasked(&project, "git_diff", json!({}));
    for name in ["top.txt", "lib/a.txt", "lib/deep/b.txt", "lib/new.txt"] {
        assert_has(&all, &format!("+++ b/{name}"));
    }
    let one = unasked(&project, "git_diff", json!({"path": "lib/a.txt"}));
    assert!(one.contains("-old\n+new") && one.matches("+++").count() == 1, "{one}");
    project.shell("cd lib; git commit -qm two a.txt");
    assert_has(&unasked(&project, "git_diff", json!({"path": "lib"})), "+Subproject commit");
}

#[test]
fn a_touched_file_is_no_change_and_a_filtered_one_is_never_shown_in_the_clear() {
    let project =
        Project::new(&[(".gitattributes", "*.vault filter=rot\n"), ("a.vault", "hunter\n"), (".env", "A=1\n")]);
    project.shell("git init -q; git config filter.rot.clean 'tr a-z n-za-m'; git add -A; git commit -qm one");
    project.shell("touch -d 2001-01-01 a.vault .env .gitattributes");
    assert_eq!(unasked(&project, "git_diff", json!({})), "Not compared, since its Git filter is not run: a.vault\n");
}

#[test]
fn a_very_long_line_can_be_read_to_its_end() {
    let line: String = (0..4000).map(|number| format!("{number}é")).collect();
    let project = Project::new(&[("one.js", &format!("first\n{line}\nlast\n"))]);
    let mut read = String::new();
    loop {
        let arguments = json!({"path": "one.js", "start_line": 2, "skip_bytes": read.len(), "numbered": false});
        let text = unasked(&project, "read_file", arguments);
        let (part, advice) = text.split_once('\n').unwrap();
        read += part;
        if advice == "last\n" {
            break;
        }
        assert_has(advice, &format!("start_line 2 and skip_bytes {}.", read.len()));
    }
    assert_eq!(read, line);
}
