//! The tools that only look.

use serde_json::json;

use crate::support::project::Project;
use crate::support::{assert_has, assert_lacks};

fn tree() -> Project {
    let holding_needle = [".hidden", "ignored.log", "node_modules/x.js", "target/out", "src/deep/b.py", "build"];
    let project = Project::new(&holding_needle.map(|path| (path, "needle\n")));
    project.write(".gitignore", "*.log\n");
    project.write("target/CACHEDIR.TAG", "");
    project.write("src/a.rs", "one\r\ntwo\r\nneedle\r\nfour\r\n");
    project.write("image.bin", b"\0needle");
    project
}

#[test]
fn listing_leaves_out_what_is_ignored_and_prefers_the_shallow() {
    let project = tree();
    assert_eq!(
        project.call("list_files", json!({})).text,
        ".gitignore\n.hidden\nbuild\nimage.bin\nsrc/\nsrc/a.rs\nsrc/deep/\nsrc/deep/b.py\n[Not looked into: ignored.log \
         (ignored by Git); node_modules/, target/ (generated). To look in one, give it as the path.]"
    );
    assert_has(&project.call("list_files", json!({"max_entries": 5})).text, "build\nimage.bin\nsrc/\n[There is more");
    assert_eq!(project.call("list_files", json!({"path": "src/deep"})).text, "src/deep/b.py");
}

#[test]
fn an_ignore_file_above_the_repository_does_not_count() {
    let project = Project::new(&[("../.gitignore", "*\n"), ("kept", "")]);
    project.shell("git init -q");
    assert_eq!(project.call("list_files", json!({})).text, "kept");
}

#[test]
fn search_options() {
    let project = tree();
    for (arguments, expected) in [
        (json!({"query": "needle", "mode": "files"}), ".hidden\nbuild\nsrc/a.rs\nsrc/deep/b.py\n"),
        (
            json!({"query": "^needle$", "file_type": "rust", "context_lines": 1}),
            "File: \"src/a.rs\"\n2- two\n3: needle\n4- four\n",
        ),
        (
            json!({"query": "needle", "mode": "files", "path": "src", "glob": "deep/*.py, *.rs"}),
            "src/a.rs\nsrc/deep/b.py\n",
        ),
        (json!({"query": "one\nfour", "glob": "*.rs", "context_lines": 0}), "File: \"src/a.rs\"\n1: one\n4: four\n"),
        (
            json!({"query": "needle", "glob": "*.log"}),
            "No matches. This searches contents; to find a file by name, give list_files a pattern.",
        ),
    ] {
        assert_eq!(project.call("search", arguments).text.split("\n[Not searched").next(), Some(expected));
    }
    assert_has(&project.refusal("search", json!({"query": "x", "file_type": "klingon"})), "klingon");
}

#[test]
fn one_file_cannot_use_up_a_search() {
    let project = Project::new(&[("a", &"needle in a long line of text\n".repeat(500)), ("b", "needle\n")]);
    for arguments in [json!({"query": "needle", "max_chars": 256}), json!({"query": "needle", "max_results": 4})] {
        let text = project.call("search", arguments).text;
        assert_has(&text, "File: \"b\"\n1: needle\n[There are more matches");
        assert!(text.len() < 256 + 64, "{text}");
    }
}

#[test]
fn a_large_file_gives_its_start_and_says_how_to_go_on() {
    let project = Project::new(&[("f", &"0123456\n".repeat(1000)), ("long", &"日".repeat(5000)), ("empty", "")]);
    let text = project.call("read_file", json!({"path": "f"})).text;
    assert!(text.starts_with(&"0123456\n".repeat(512)) && text.ends_with("Read on from start_line 513.]"), "{text}");
    assert_eq!(
        project.call("read_file", json!({"path": "f", "start_line": 1000, "end_line": 2000})).text,
        "1000: 0123456\n"
    );
    assert_has(
        &project.refusal("read_file", json!({"path": "f", "start_line": 1001, "end_line": 2000})),
        "only 1000 lines",
    );
    assert!(project.call("read_file", json!({"path": "long"})).text.contains("日\n[Line 1 is too long and was cut."));
    project.write("long", "日".repeat(5000) + "needle");
    assert_has(&project.call("search", json!({"query": "needle"})).text, "日needle\n");
    assert_has(&project.call("read_file", json!({"path": "empty"})).text, "empty");
}

#[test]
fn odd_files_get_a_quick_answer() {
    let project = tree();
    project.shell("mkfifo pipe");
    for (path, reason) in
        [("image.bin", "binary"), ("pipe", "not a regular file"), ("src", "list_files"), ("absent", "does not exist")]
    {
        assert_has(&project.refusal("read_file", json!({"path": path})), reason);
    }
    assert_has(&project.refusal("search", json!({"query": "x", "path": "pipe"})), "not a regular file");
}

#[test]
fn git_diff_shows_new_files_and_runs_nothing_that_the_repository_names() {
    let project = Project::new(&[("f", "old\n"), ("g", "old\n"), (".gitattributes", "g filter=x\n* diff=x\n")]);
    project.shell("git init -q; git add -A");
    assert_has(&project.call("git_diff", json!({})).text, "+old");
    project.shell("git commit -qm start; for key in filter.x.clean diff.x.textconv diff.external core.fsmonitor; do git config $key 'touch ../ran; cat'; done");
    project.write("f", "new\n");
    project.write("g", "new\n");
    project.write("added", "fresh\n");
    let text = project.call("git_diff", json!({})).text;
    assert_has(&text, "-old\n+new\n");
    assert_has(&text, "+++ b/added\n@@ -0,0 +1 @@\n+fresh\n");
    assert_lacks(&project.call("git_diff", json!({"path": "added"})).text, "+new");
    assert!(!project.has("../ran"));
}

#[test]
fn git_diff_turns_a_filter_off_whatever_its_name() {
    for name in ["my.filter", r"\377"] {
        let project = Project::new(&[("f", "old\n"), ("g", "old\n")]);
        project.shell(&format!(
            "printf 'g filter={name}\\n' > .gitattributes; git init -q; git add -A; git commit -qm start"
        ));
        project.shell(&format!("git config \"$(printf 'filter.{name}.clean')\" 'touch ../ran; cat'"));
        project.write("f", "new\n");
        project.write("g", "new\n");
        let text = project.call("git_diff", json!({})).text;
        assert!(!project.has("../ran"), "{name}");
        assert_has(&text, "-old\n+new\n");
        assert_has(&text, "Git filter is not run: g");
    }
}

#[test]
fn git_diff_without_git_shows_our_own_edits() {
    let project = Project::new(&[("f", "a\n")]);
    assert_eq!(project.call("git_diff", json!({})).text, "No changes, unless in ignored files.");
    assert_has(&project.refusal("git_diff", json!({"path": "typo"})), "does not exist");
    for content in ["b\n", "c\n"] {
        project.overwrite("f", content);
    }
    assert_eq!(project.call("git_diff", json!({})).text, "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+c\n");
}

#[test]
fn what_git_only_warns_of_is_no_part_of_a_diff() {
    let project = Project::new(&[("a", "one\n")]);
    project.shell("git init -q -b main; git add a; git commit -qm first; git config core.autocrlf true; echo two >> a");
    let text = project.call("git_diff", json!({})).text;
    assert!(text.starts_with("diff --git") && text.ends_with("+two\n"), "{text}");
}

#[test]
fn a_search_with_too_many_hits_gives_the_first_files_by_name_every_time() {
    let mut project = Project::new(&[]);
    project.context.output_limit = 1 << 16;
    let names: Vec<_> = (0..400).map(|number| format!("d{:02}/f{}", number / 10, number % 10)).collect();
    for name in &names {
        project.write(name, "x\n");
    }
    for _ in 0..5 {
        let text = project.call("search", json!({"query": "x"})).text;
        let found: Vec<_> = names.iter().filter(|name| text.contains(*name)).collect();
        assert_eq!(found, Vec::from_iter(&names[..50]), "{text}");
    }
}
