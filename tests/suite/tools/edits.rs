//! The path gate, the approval gate, and edits that leave everything else as it was.

use std::os::unix::fs::{MetadataExt, symlink};
use std::time::Duration;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde_json::{Value, json};
use zcoder_gui::protocol::{ApprovalDecision, ApprovalRequest};

use crate::support::assert_has;
use crate::support::assert_lacks;
use crate::support::project::Project;

fn write(path: &str, content: &str) -> Value {
    json!({"path": path, "content": content})
}

fn replace(old: &str, new: &str) -> Value {
    json!({"path": "f", "old_text": old, "new_text": new})
}

#[test]
fn no_tool_leaves_the_workspace() {
    let project = Project::new(&[("../secret", "hidden"), ("../shop-next-door/f", "hidden"), ("sub/f", "x")]);
    symlink(&project.outside, project.root.join("out")).unwrap();
    symlink("../secret", project.root.join("link")).unwrap();
    symlink("../absent", project.root.join("dangling")).unwrap();
    let absolute = project.outside.join("secret");
    for path in [
        "../secret",
        "sub/../../secret",
        "new/../../secret",
        absolute.to_str().unwrap(),
        "../shop-next-door/f",
        "out/secret",
        "out/new",
        "link",
        "dangling",
        "dangling/x",
        "~/x",
        "nul\0",
    ] {
        for tool in ["list_files", "read_file", "delete_file", "git_diff"] {
            project.refusal(tool, json!({"path": path}));
        }
        project.refusal("write_file", write(path, "x"));
        project.refusal("search", json!({"query": "hidden", "path": path}));
        project.refusal("run_command", json!({"command": "true", "cwd": path}));
        project.refusal("replace_text", json!({"path": path, "old_text": "hidden", "new_text": "x"}));
        project.refusal(
            "apply_patch",
            json!({"patch": format!("--- /dev/null\n+++ b/{path}\n@@\n+x\n").replace("b//", "/")}),
        );
    }
    assert_has(
        &project.refusal("write_file", json!({"path": project.outside.join("made/up/sub/f"), "content": ""})),
        "\"sub/f\" exists",
    );
    assert_has(&project.call("search", json!({"query": "hidden"})).text, "No matches");
    assert_eq!(project.call("read_file", json!({"path": project.root.join("sub/../sub/f")})).text, "x");
}

#[test]
fn git_and_our_home_are_never_written() {
    let project = Project::new(&[(".git/config", "")]);
    symlink(".git", project.root.join("alias")).unwrap();
    for path in
        [".git/config", ".git/hooks/pre-commit", ".GIT/config", "sub/.git", "alias/config", ".zcoder-home/config.toml"]
    {
        assert_has(&project.refusal("write_file", write(path, "x")), "never written");
        assert_has(&project.refusal("delete_file", json!({"path": path})), "never written");
    }
    assert!(project.call("write_file", write(".github/.gitignore", "x")).succeeded);
}

#[test]
fn the_diff_shown_comes_from_disk_and_nothing_is_written_before_a_yes() {
    let project = Project::new(&[("f", "one\ntwo\n")]);
    project.call("read_file", json!({"path": "f"}));
    let mut shown = None;
    let report = project.call_reviewed("write_file", write("f", "one\n2"), |subject| {
        shown = Some(subject);
        ApprovalDecision::Refuse(String::new())
    });
    let Some(ApprovalRequest::Edit(diffs)) = shown else { panic!("not asked") };
    assert_eq!(diffs[0].unified(), "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n\\ No newline at end of file\n");
    assert_has(&report.text, "the user refused");
    assert_eq!(project.read("f"), "one\ntwo\n");
}

#[test]
fn always_covers_later_edits_but_not_commands() {
    let project = Project::new(&[]);
    project.call_reviewed("write_file", write("a", "x"), |_| ApprovalDecision::Always);
    assert!(
        project.call_reviewed("write_file", write("b", "x"), |_| ApprovalDecision::Refuse(String::new())).succeeded
    );
    assert!(
        !project
            .call_reviewed("run_command", json!({"command": "true"}), |_| ApprovalDecision::Refuse(String::new()))
            .succeeded
    );
}

#[test]
fn what_changes_during_a_review_is_not_overwritten() {
    for (path, meanwhile, kept) in [
        ("dir/f", "echo mine > dir/f", "dir/f"),
        ("dir/new", "echo mine > dir/new", "dir/new"),
        ("dir/f", "echo mine > ../f; ln -sf ../../f dir/f", "../f"),
        ("dir/f", "mv dir ../dir; ln -s ../dir dir; echo mine > ../dir/f", "../dir/f"),
    ] {
        let project = Project::new(&[("dir/f", "mine\n".repeat(usize::from(kept.starts_with(".."))).as_str())]);
        project.call("read_file", json!({"path": "dir/f"}));
        let report = project.call_reviewed("write_file", write(path, "theirs"), |_| {
            project.shell(meanwhile);
            ApprovalDecision::Once
        });
        assert!(!report.succeeded, "{meanwhile}");
        assert_eq!(project.read(kept), "mine\n");
    }
}

#[test]
fn a_file_keeps_its_conventions() {
    for (before, old, new, after) in [
        ("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
        ("a\r\nb\r\n", "\nb\n", "\n", "a\r\n"),
        ("a\nb", "a", "x", "x\nb"),
        ("a\nb\n\n", "b", "x", "a\nx\n\n"),
        ("a\r\nb\nc\n", "c", "x\r\ny", "a\r\nb\nx\ny\n"),
        ("\u{feff}a\n", "a", "é", "\u{feff}é\n"),
        ("a\r\nb\nc\nd\n", "a\nb\nc", "a\nnew\nb\nc", "a\r\nnew\nb\nc\nd\n"),
        (
            "f:\n    if x: \n        a\n",
            "if x:\n        a",
            "if x:\n        a\n    b\nc",
            "f:\n    if x: \n        a\n    b\nc\n",
        ),
        ("f:\n    if x:\n        b()\n    end\n", "b()\n", "", "f:\n    if x:\n    end\n"),
        ("f:\n    if x:\n        b()\n", "    b()", "    b()\n    c()", "f:\n    if x:\n        b()\n        c()\n"),
        ("f:\n    b()\n", "b()", "b()\n\ng:", "f:\n    b()\n\ng:\n"),
        (
            "A\n\t/**\n\t */\n\tf {}\n",
            "    /**\n     */\n    f {}",
            "    /**\n     */\n    f {\n        g\n    }",
            "A\n\t/**\n\t */\n\tf {\n\t\tg\n\t}\n",
        ),
        (
            "A\n  /**\n   */\n  f {}\n",
            "    /**\n     */\n    f {}",
            "    /**\n     */\n    f {\n        g\n    }",
            "A\n  /**\n   */\n  f {\n    g\n  }\n",
        ),
        ("a\rb\r", "a\nb", "x\ny\nb", "x\ry\rb\r"),
        ("a  \r\nb\t\r\nc", "a\nb\nc", "a\nx\nc", "a  \r\nx\r\nc"),
        (
            "{\n\tif a {\n\t\tb\n\t}\n}\n",
            "    if a {\n        b\n",
            "    if a {\n        if c {\n            b\n        }\n",
            "{\n\tif a {\n\t\tif c {\n\t\t\tb\n\t\t}\n\t}\n}\n",
        ),
        ("f:\n\t\tb\n", "    b", "    if c:\n      b\n  d", "f:\n\t\tif c:\n\t\t\tb\n\td\n"),
        (
            "class A:\n    def f():\n        b\n",
            "def f():\n    b",
            "def f():\n    if c:\n        b",
            "class A:\n    def f():\n        if c:\n            b\n",
        ),
        ("f:\n    a:\n        b\n", "  a:\n    b", "  a:\n    c:\n      b", "f:\n    a:\n        c:\n            b\n"),
        ("f:\n  a:\n    b\n", "\ta:\n\t\tb", "\ta:\n\t\tc:\n\t\t\tb", "f:\n  a:\n    c:\n      b\n"),
    ] {
        let project = Project::new(&[("f", before)]);
        let report = project.call("replace_text", replace(old, new));
        assert_eq!(project.read("f"), after, "{}", report.text);
    }
    let project = Project::new(&[("f", "\u{feff}a\r\n")]);
    project.shell("chmod 751 f; ln -s f link");
    project.overwrite("link", "b\nc\n");
    assert_eq!(project.read("f"), "\u{feff}b\r\nc\r\n");
    assert_eq!(project.root.join("f").metadata().unwrap().mode() & 0o777, 0o751);
    assert_eq!(project.shell("ls -A; readlink link"), "f\nlink\nf\n");
}

#[test]
fn a_failed_replacement_says_where_to_look() {
    let project = Project::new(&[("f", "x = 1\n\tlet total = 2;\nx = 1\naaa\nx = 1\n")]);
    assert_has(&project.refusal("replace_text", replace("x = 1", "y")), "lines 1, 3, 5");
    assert_has(&project.refusal("replace_text", replace("aa", "b")), "more than once");
    assert_has(&project.refusal("replace_text", replace("    let totl = 2;", "y")), "2: \tlet total = 2;");
    assert_has(&project.refusal("replace_text", replace("  x = 1 ", "y")), "more than once (lines 1, 3, 5)");
    assert_has(&project.refusal("replace_text", replace(" x = 1\n let total = 2;", "y")), "indented otherwise");
    assert_has(&project.refusal("replace_text", replace("", "y")), "is empty");
    project.write("f", (0..9).map(|number| format!("try:\n\tcall{number}()\nexcept A:\n\tpass\n")).collect::<String>());
    assert_has(&project.refusal("replace_text", replace("try:\n  call7()\nexcept B:", "y")), "30: \tcall7()");
    project.write("f", "f:\n\tif x:\n\t\ta\n");
    assert_has(
        &project.refusal("replace_text", replace("if x:\n        a", "if x:\n        a\n    b")),
        "indented otherwise",
    );
}

#[test]
fn what_cannot_be_kept_is_refused_with_the_reason() {
    for (setup, reason) in [
        (r"printf 'a\0' > f", "binary"),
        ("echo a > f; ln f g", "hard links"),
        ("echo a > f; chmod 444 f", "read-only"),
        ("mkfifo f", "not a regular file"),
        ("mkdir f", "is a folder"),
        ("dd if=/dev/null of=f bs=1 seek=20000000 2>/dev/null", "larger than 16 MiB"),
    ] {
        let project = Project::new(&[]);
        project.shell(setup);
        assert_has(&project.refusal("replace_text", replace("a", "b")), reason);
        assert_has(&project.refusal("write_file", write("f", "b")), reason);
    }
}

#[test]
fn files_are_created_with_their_folders_and_deleted_but_not_through_links() {
    let project = Project::new(&[]);
    assert_eq!(project.call("write_file", write("a/b/f", "x\n")).text, "Created a/b/f (+1 -0)");
    symlink("a/b/f", project.root.join("link")).unwrap();
    assert_has(&project.refusal("delete_file", json!({"path": "link"})), "symbolic link");
    assert_eq!(project.call("delete_file", json!({"path": "a/b/f"})).text, "Deleted a/b/f (+0 -1)");
    assert!(!project.has("a/b/f"));
}

#[test]
fn arguments_are_read_forgivingly_and_errors_give_the_form() {
    let project = Project::new(&[("f", "a.\nb\n")]);
    assert_eq!(project.call("read_file", json!({"path": "f", "start_line": "2", "end_line": 2})).text, "2: b\n");
    assert_eq!(
        project.call("search", json!({"query": ".", "literal": "True", "glob": null})).outcome,
        "1 match in 1 file"
    );
    assert!(project.call("read_file", json!("Here: {\"path\": \"f\"}.")).succeeded);
    for arguments in [json!({"url": "f"}), json!({}), json!("{\"path\": "), json!([1])] {
        assert_has(&project.refusal("read_file", arguments), "The form is read_file(path: string, start_line?");
    }
}

#[test]
fn a_rewrite_keeps_the_endings_of_the_lines_that_stay() {
    let project = Project::new(&[("f", "a\r\nb\nc\r\nd\r\n")]);
    project.overwrite("f", "a\nb\nnew\nc\nD\n");
    assert_eq!(project.read("f"), "a\r\nb\nnew\r\nc\r\nD\r\n");
}

#[test]
fn attributes_and_access_lists_are_kept_and_none_are_gained() {
    let project = Project::under(env!("CARGO_TARGET_TMPDIR").as_ref(), &[("f", "a\n"), ("plain", "a\n")]);
    project.shell("setfattr -n user.origin -v here f; setfacl -m u:1234:r f; chmod 2750 f; setfacl -d -m u:4321:rw .");
    let properties = || project.shell("getfattr -d -m - f plain; stat -c '%a %u %g' f plain");
    let before = properties();
    assert_has(&before, "user.origin");
    project.call("replace_text", replace("a", "b"));
    project.overwrite("plain", "b\n");
    assert_eq!((properties(), project.read("f"), project.read("plain")), (before, "b\n".into(), "b\n".into()));
}

#[test]
fn a_link_that_keeps_being_swapped_in_never_lets_anything_out() {
    let project = Project::new(&[("dir/f", "inside"), ("../out/f", "outside")]);
    symlink("../out", project.root.join("other")).unwrap();
    let read = std::thread::scope(|scope| {
        let calls = scope.spawn(|| {
            let mut read = String::new();
            for round in 0..100 {
                for (tool, arguments) in [
                    ("write_file", write("dir/f", &format!("inside {round}"))),
                    ("read_file", json!({"path": "dir/f"})),
                    ("search", json!({"query": "side"})),
                ] {
                    let output = project.call(tool, arguments);
                    if output.succeeded {
                        read += &output.text;
                    }
                }
            }
            read
        });
        while !calls.is_finished() {
            renameat_with(CWD, project.root.join("dir"), CWD, project.root.join("other"), RenameFlags::EXCHANGE)
                .unwrap();
            std::thread::sleep(Duration::from_micros(50));
        }
        calls.join().unwrap()
    });
    assert_has(&read, "inside");
    assert_lacks(&read, "outside");
    assert_eq!(project.shell("ls -A ../out; cat ../out/f"), "f\noutside");
}

#[test]
fn odd_files_get_a_clear_answer_from_every_tool() {
    let project = Project::new(&[("binary", "a\0b")]);
    project.shell("mkfifo fifo; ln -s /dev/zero device; yes | head -c 9000 > huge; truncate -s 50G huge");
    for (path, reason) in [("fifo", "not a regular file"), ("device", "outside the workspace"), ("binary", "binary")] {
        for (tool, arguments) in [
            ("read_file", json!({"path": path})),
            ("read_file", json!({"path": path, "start_line": 1, "end_line": 2})),
            ("search", json!({"path": path, "query": "a"})),
            ("write_file", write(path, "x")),
            ("apply_patch", json!({"patch": format!("--- a/{path}\n+++ b/{path}\n@@\n-a\n+b\n")})),
        ] {
            assert_has(&project.refusal(tool, arguments), reason);
        }
    }
    assert_has(&project.call("search", json!({"query": "y"})).text, "huge (over 256 MiB)");
    assert_has(
        &project.refusal("read_file", json!({"path": "huge", "start_line": 9000, "end_line": 9001})),
        "first 256 MiB",
    );
    assert_has(&project.refusal("delete_file", json!({"path": "huge"})), "larger than 16 MiB");
}

#[test]
fn no_new_file_gets_a_control_character_in_its_name() {
    let project = Project::new(&[("old\nname", "x\n")]);
    assert_has(&project.refusal("write_file", write("src\new.rs", "x")), "control character");
    assert!(project.call("replace_text", json!({"path": "old\nname", "old_text": "x", "new_text": "y"})).succeeded);
}
