//! `apply_patch`, on what models write and on what `git diff` and `diff` really produce.

use serde_json::json;

use crate::support::assert_has;
use crate::support::project::Project;

#[track_caller]
fn apply(project: &Project, patch: &str) {
    let report = project.call("apply_patch", json!({"patch": patch}));
    assert!(report.succeeded, "{}\n{patch}", report.text);
}

#[test]
fn the_body_decides() {
    for (before, patch, after) in [
        ("a\nb\nc\n", "--- a/f\n+++ b/f\n@@ -40,9 +40,1 @@\n a\n-b\n+x\n", "a\nx\nc\n"),
        ("a\nb\nc\n", "```diff\n--- f\n+++ f\n@@\n-c\n+x\n\n@@\n-a\n+y\n```", "y\nb\nx\n"),
        ("a\r\n\r\nb\r\n", "--- a/f\n+++ b/f\n@@\n a\n\n-b\n+x\n+y", "a\r\n\r\nx\r\ny\r\n"),
        ("a\nb\n", "--- a/f\r\n+++ b/f\r\n@@\r\n a\r\n-b\r\n+x\r\n", "a\nx\n"),
        ("a  \nb", "--- a/f\n+++ b/f\n@@\n a\n-b\n+x\n+y\n", "a  \nx\ny"),
        ("\u{feff}a\n", "--- a/f\n+++ b/f\n@@\n-a\n+x\n", "\u{feff}x\n"),
        (
            "f {\n\ta\n\tb\n}\n",
            "--- a/f\n+++ b/f\n@@\n f {\n     a\n-    b\n+    c {\n+        d\n+    }\n",
            "f {\n\ta\n\tc {\n\t\td\n\t}\n}\n",
        ),
        (
            "f\n    if:\n        a\n",
            "--- a/f\n+++ b/f\n@@\n    if:\n        a\n+        b\n",
            "f\n    if:\n        a\n        b\n",
        ),
        ("def a:\n  x \ndef b:\n  x\n", "*** Update File: f\n@@ def a:\n-  x\n+  y\n", "def a:\n  y\ndef b:\n  x\n"),
        ("x\nx\nx\n", "--- a/f\n+++ b/f\n@@ -2 +2 @@\n-x\n+y\n", "x\ny\nx\n"),
        ("-- a\nb\n", "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n--- a\n+++ c\n b\n", "++ c\nb\n"),
        (
            "fn a\nx\nfn b\nx\n",
            "*** Begin Patch\n*** Update File: f\n@@ fn b\n-x\n+y\n\n*** End Patch",
            "fn a\nx\nfn b\ny\n",
        ),
    ] {
        let project = Project::new(&[("f", before)]);
        apply(&project, patch);
        assert_eq!(project.read("f"), after, "{patch}");
    }
}

#[test]
fn headings_narrow_the_place_down_or_the_hunk_is_refused() {
    let before = "class A:\n  def get_all():\n    x\n  def get():\n    x\nclass B:\n  def get():\n    x\n";
    for (headings, changed_line) in [
        ("@@ class B:\n@@   def get():", Some(7)),
        ("@@ class A\n@@ def get", Some(4)),
        ("@@ def get", None),
        ("@@ class C", None),
    ] {
        let project = Project::new(&[("f", before)]);
        project.call("apply_patch", json!({"patch": format!("*** Update File: f\n{headings}\n-    x\n+    y\n")}));
        assert_eq!(project.read("f").lines().position(|line| line.ends_with('y')), changed_line, "{headings}");
    }
}

#[test]
fn a_blank_line_in_a_new_file_needs_no_plus() {
    for heading in ["--- /dev/null\n+++ b/f\n@@ -0,0 +1,3 @@", "*** Add File: f"] {
        let project = Project::new(&[]);
        apply(&project, &format!("{heading}\n+a\n\n+b\n"));
        assert_eq!(project.read("f"), "a\n\nb\n");
    }
}

#[test]
fn a_doubtful_patch_changes_nothing() {
    let good = "--- a/g\n+++ b/g\n@@\n-g\n+changed\n";
    for (rest, reason) in [
        ("--- a/f\n+++ b/f\n@@\n-x\n+y\n", "several places (lines 1, 3)"),
        ("--- a/f\n+++ b/f\n@@ -1 +1 @@\n-  x\n+  y\n", "several places (lines 1, 3)"),
        ("--- a/f\n+++ b/f\n@@\n-middle lime\n+y\n", "2: middle line"),
        ("--- a/f\n+++ b/f\n@@\n+y\n", "no context"),
        ("--- a/f\n+++ b/f\n@@\n-middle line\nx\n+y\n", "does not start with"),
        ("--- /dev/null\n+++ b/f\n@@\n+y\n", "already exists"),
        ("--- a/f\n+++ /dev/null\n@@\n-middle line\n", "more lines"),
        ("--- a/h\n+++ b/h\n@@\n-x\n", "does not exist"),
        ("diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+/etc\n", "symbolic links"),
    ] {
        let project = Project::new(&[("f", "x\nmiddle line\nx\n"), ("g", "g\n")]);
        assert_has(&project.refusal("apply_patch", json!({"patch": format!("{good}{rest}")})), reason);
        assert_eq!(project.read("g"), "g\n");
    }
}

#[test]
fn a_write_that_fails_midway_is_rolled_back() {
    let project = Project::new(&[("a", "old\n")]);
    // The third file needs the second to be a folder.
    let patch = "*** Update File: a\n-old\n+new\n*** Add File: b\n+x\n*** Add File: b/c\n+x\n";
    assert_has(&project.call("apply_patch", json!({"patch": patch})).text, "No file was changed");
    assert_eq!(project.shell("ls -A; cat a"), "a\nold\n");
}

#[test]
fn after_a_failed_patch_a_file_must_be_read_before_it_is_overwritten() {
    let project = Project::new(&[("f", "real\n")]);
    project.call("read_file", json!({"path": "f"}));
    project.refusal("apply_patch", json!({"patch": "--- a/f\n+++ b/f\n@@\n-imagined\n+x\n"}));
    let overwrite = json!({"path": "f", "content": "x"});
    assert_has(&project.refusal("write_file", overwrite.clone()), "real");
    assert!(project.call("write_file", overwrite).succeeded);
}

#[test]
fn git_creates_deletes_renames_and_changes_modes() {
    let project = Project::new(&[("gone", "bye\n"), ("old name", "1\n2\n3\n4\n5\n"), ("é.txt", "a\n"), ("run", "x\n")]);
    project.shell("git init -q; git add -A; git commit -qm start");
    let state = "git add -A; git write-tree";
    let expected = project.shell(&format!("rm gone; mv 'old name' 'new name'; echo 6 >> 'new name'; echo b > é.txt; chmod +x run; touch empty; mkdir d; printf x > d/new; {state}"));
    let patch = project.shell("git diff --cached; git reset -q --hard");
    let report = project.call("apply_patch", json!({"patch": patch}));
    assert_has(&report.text, "Changed new name (+1 -0, renamed from old name)");
    assert_eq!(project.shell(state), expected);
}

#[test]
fn random_real_diffs_apply_byte_for_byte() {
    let mut random = fastrand::Rng::with_seed(7);
    let project = Project::new(&[]);
    for round in 0..150 {
        let ending = ["\n", "\r\n"][random.usize(..2)];
        let [before, after] = [(); 2].map(|()| {
            let lines: Vec<_> = (0..random.usize(1..16))
                .map(|_| ["a", "b", "", "\tc", "-- d", "+ e", "日"][random.usize(..7)])
                .collect();
            format!("first{ending}{}{}", lines.join(ending), if random.bool() { ending } else { "" })
        });
        project.write("f", &before);
        project.write("f.new", &after);
        let patch = project.shell(["diff -u f f.new", "diff -U0 f f.new", "diff -c f f.new"][round % 3]);
        if before != after {
            apply(&project, &patch);
        }
        assert_eq!(project.read("f"), after, "{before:?}\n{patch}");
    }
}

#[test]
fn a_diff_of_two_folders_applies_whatever_they_are_called() {
    for command in [
        "diff -ruN old new",
        "git diff --no-index --no-prefix old/b/f new/b/f",
        "cd old; git init -q; git add -A; cp ../new/b/f b; git -c diff.mnemonicPrefix=true diff",
    ] {
        let project = Project::new(&[
            ("b/f", "1\n"),
            ("gone", "x\n"),
            ("../old/b/f", "1\n"),
            ("../old/gone", "x\n"),
            ("../new/b/f", "2\n"),
            ("../new/d/made", "y\n"),
        ]);
        apply(&project, &project.shell(&format!("cd ..; {command}")));
        let expected = if command.starts_with("diff") { "./b/f:2\n./d/made:y\n" } else { "./b/f:2\n./gone:x\n" };
        assert_eq!(project.shell("find . -type f | sort | xargs grep -H ''; find . -empty"), expected, "{command}");
    }
}

fn random_lines(random: &mut fastrand::Rng, count: usize, crlf_in_ten: u8) -> Vec<String> {
    #[rustfmt::skip]
    let texts = ["a", "a", "b", "", " ", "a ", "  a", "\ta", "-- d", "++ e", "- ", "@@ -1 +1 @@", "\\ No newline", "diff --git a b", "```", "*** Add File: x", "日é", "x\ry"];
    (0..count)
        .map(|_| {
            format!(
                "{}{}",
                texts[random.usize(..texts.len())],
                if random.u8(..10) < crlf_in_ten { "\r\n" } else { "\n" }
            )
        })
        .collect()
}

#[test]
fn a_thousand_random_git_diffs_apply_byte_for_byte() {
    let mut random = fastrand::Rng::with_seed(5);
    for options in ["", "-U1", "-U9", "--patience", "--no-renames --histogram"] {
        let project = Project::new(&[]);
        let mut pairs = Vec::new();
        while pairs.len() < 200 {
            let crlf = [0, 0, 10, 5][random.usize(..4)];
            let length = random.usize(..30);
            let before = random_lines(&mut random, length, crlf);
            let mut after = before.clone();
            for _ in 0..random.usize(1..4) {
                let start = random.usize(..=after.len());
                let added = random.usize(..4);
                let end = random.usize(start..=after.len().min(start + 3));
                let crlf = if random.u8(..10) == 0 { 10 - crlf } else { crlf };
                after.splice(start..end, random_lines(&mut random, added, crlf));
            }
            let mark = if random.u8(..8) == 0 { "\u{feff}" } else { "" };
            let [before, after] = [before, after].map(|lines| {
                let text = format!("{}{}", if random.u8(..10) == 0 { "" } else { mark }, lines.concat());
                if random.u8(..4) == 0 { text.strip_suffix('\n').unwrap_or(&text).to_owned() } else { text }
            });
            pairs.extend(
                (before != after)
                    .then(|| (format!("{}{}", ["f", "dir/é ", "b/"][random.usize(..3)], pairs.len()), before, after)),
            );
        }
        for (path, before, _) in &pairs {
            project.write(path, before);
        }
        project.shell("git init -q; git add -A");
        for (path, _, after) in &pairs {
            project.write(path, after);
        }
        let patch = project.shell(&format!("git diff {options}; git checkout -q ."));
        let report = project.call("apply_patch", json!({"patch": patch}));
        assert!(report.succeeded, "{}", report.text);
        for (path, before, after) in &pairs {
            assert_eq!(project.read(path), *after, "{options} from {before:?}");
        }
    }
}

#[test]
fn every_way_that_git_writes_a_change_gives_the_same_tree() {
    for write in [
        "git diff --cached -C",
        "git -c diff.mnemonicPrefix=true diff --cached",
        "git commit -qm 'One' -m '@@ in the message'; git format-patch -1 --stdout",
        "git commit -qm one src/a; git commit -qm two; git format-patch -2 --no-signature --stdout",
    ] {
        let project =
            Project::new(&[("gone", "bye\n"), ("src/a", &(1..30).map(|line| format!("{line}\n")).collect::<String>())]);
        project.shell("git init -q; git add -A; git commit -qm start; git tag start");
        let state = "git add -A; git write-tree";
        let expected =
            project.shell(&format!("cp src/a src/z; sed -i s/^5$/five/ src/a; rm gone; echo new > src/n; {state}"));
        apply(&project, &project.shell(&format!("{write}; git reset -q --hard start")));
        assert_eq!(project.shell(state), expected, "{write}");
    }
}
