//! Edits that a model writes in its reply, and stepping down to those for a model that needs it.

use serde_json::json;

use super::STATS;
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks};

const NEW_MEAN: &str = "def mean(values):\n    return 0\n";
const LESSON: &str = "change files in plain text only";

fn with_new_mean() -> String {
    STATS.replace("sum(values) / len(values)", "0")
}

fn fenced(label: &str, code: &str) -> String {
    format!("{label}\n```\n{code}```")
}

/// Returns the file after a run in which the model gives this reply, and then has nothing to add.
#[track_caller]
fn after(path: &str, before: &str, request: &str, reply: &str) -> String {
    let project = Project::new(&[(path, before)]);
    let mut replies = vec![says(reply)];
    let model = Model::answering(move |_| replies.pop().unwrap_or_else(|| says("That is all.")));
    project.run(&model, &["--yes", "-p", request]);
    project.read(path)
}

#[test]
fn each_form_of_an_edit_is_applied() {
    let replacement = "<<<<<<< SEARCH\n    return sum(values) / len(values)\n=======\n    return 0\n>>>>>>> REPLACE\n";
    for reply in [
        fenced("src/stats.py", &with_new_mean()),
        fenced("[src/stats.py]", NEW_MEAN),
        fenced("**File: `stats.py`:**", NEW_MEAN),
        fenced("src/stats.py (lines 1 to 2)", NEW_MEAN),
        fenced("/path/to/src/stats.py", &format!("{NEW_MEAN}\n# ... rest of the file unchanged ...\n")),
        fenced("Here is the fix:", &format!("# stats.py\n{NEW_MEAN}")),
        format!("```python title=\"src/stats.py\"\n{NEW_MEAN}```"),
        format!("The function should be:\n\n```python\n{NEW_MEAN}\nprint(mean([1]))\n```\n\nUsage:\n```python\ndef spread(): pass\n```"),
        fenced("src/stats.py", replacement),
        replacement.to_owned(),
        "```diff\n--- a/src/stats.py\n+++ b/src/stats.py\n@@ -9,1 +9,1 @@\n-    return sum(values) / len(values)\n+    return 0\n```".to_owned(),
    ] {
        assert_eq!(after("src/stats.py", STATS, "Make mean in stats.py return 0", &reply), with_new_mean(), "{reply}");
    }
}

#[test]
fn a_part_of_a_file_is_merged_and_nothing_else_is_lost() {
    let cart = "/** Sums. */\nfunction total(a) {\n  return 1;\n}\n\nfunction count(a) {\n  return 2;\n}\n\nmodule.exports = { total, count };\n";
    let class = "class Box:\n    @cached\n    def size(self):\n        \"\"\"In litres.\"\"\"\n        return 1\n";
    let rect = "struct Rect;\n\nimpl Rect {\n    fn area(&self) {}\n}\n";
    let shape = "class Shape {\n  area() {\n    return 1;\n  }\n\n  name() {}\n}\n";
    let settings = "[server]\nhost = a\nport = 1\n\n[database]\nport = 5\n";
    for (path, before, request, code, expected) in [
        (
            "cart.js",
            cart,
            "Fix total",
            "function total(a) {\n  return 3;\n}\n\nmodule.exports = { total };\n",
            cart.replace("return 1", "return 3"),
        ),
        (
            "cart.js",
            cart,
            "Add tax",
            "function tax() {}\nmodule.exports = { tax };\n",
            cart.replace(
                "module.exports = { total, count }",
                "function tax() {}\n\nmodule.exports = { total, count, tax }",
            ),
        ),
        (
            "a.py",
            "#!/bin/python\n# Licence\n\nA = 1\n",
            "Set A to 2",
            "A = 2\n",
            "#!/bin/python\n# Licence\n\nA = 2\n".to_owned(),
        ),
        ("box.py", class, "Fix size", "def size(self):\n    return 2\n", class.replace("return 1", "return 2")),
        (
            "box.py",
            class,
            "Add __len__ to Box",
            "class Box:\n    # ... existing code ...\n    def __len__(self):\n        return 0\n",
            format!("{class}\n    def __len__(self):\n        return 0\n"),
        ),
        ("lib.rs", rect, "Add side", "fn side(&self) {}\n", rect.replace("{}\n", "{}\n\n    fn side(&self) {}\n")),
        ("shape.js", shape, "Fix area", "area() {\n  return 2;\n}\n", shape.replace("return 1", "return 2")),
        (
            "stats.py",
            STATS,
            "Add median, like mean",
            "def median(v):\n    pass\n",
            format!("{STATS}\n\ndef median(v):\n    pass\n"),
        ),
        (
            "stats.py",
            STATS,
            "Rename mean to average",
            "def average(values):\n    return sum(values) / len(values)\n",
            STATS.replace("mean", "average"),
        ),
        (
            "stats.py",
            STATS,
            "Remove spread",
            STATS.split("\n\n").next().unwrap(),
            STATS.split("\n\n").next().unwrap().to_owned() + "\n",
        ),
        ("a.ini", settings, "Set the port to 2", "[server]\nhost = a\nport = 2\n", settings.replace("= 1", "= 2")),
        (
            "a.py",
            "\u{feff}A = 1\r\n\r\nB = 2\r\n",
            "Set B to 3",
            "B = 3\n",
            "\u{feff}A = 1\r\n\r\nB = 3\r\n".to_owned(),
        ),
    ] {
        let reply = fenced(path, &format!("{}\n", code.trim_end()));
        assert_eq!(after(path, before, &format!("{request} in {path}"), &reply), expected, "{request}");
    }
}

#[test]
fn an_addition_takes_the_place_of_nothing() {
    for (path, before, request, code, expected) in [
        (
            "C.java",
            "class C {\n  void f(int n) {}\n}\n",
            "Add another f",
            "void f() {}",
            "class C {\n  void f(int n) {}\n\n  void f() {}\n}\n",
        ),
        (
            "a.go",
            "package a\n\nimport \"fmt\"\n\nfunc (a A) Name() { fmt.Print(1) }\n",
            "Add Name to B",
            "import \"os\"\n\nfunc (b B) Name() { os.Exit(1) }",
            "package a\n\nimport \"fmt\"\nimport \"os\"\n\nfunc (a A) Name() { fmt.Print(1) }\n\nfunc (b B) Name() { os.Exit(1) }\n",
        ),
        (
            "C.java",
            "class C {\n  C(int n) {}\n}\n",
            "Add a constructor",
            "class C {\n  C() {}\n}",
            "class C {\n  C(int n) {}\n\n  C() {}\n}\n",
        ),
        (
            "a.py",
            "class A:\n    @property\n    def n(self):\n        return 1\n",
            "Add a setter for n",
            "@n.setter\ndef n(self, n):\n    pass",
            "class A:\n    @property\n    def n(self):\n        return 1\n\n    @n.setter\n    def n(self, n):\n        pass\n",
        ),
        (
            "a.py",
            "def total():\n    return sum(ITEMS)\n",
            "Add clear",
            "def total():\n    pass\n\ndef clear():\n    pass",
            "def total():\n    return sum(ITEMS)\n\ndef clear():\n    pass\n",
        ),
        (
            "s.js",
            "app.get('/a', a);\napp.listen(1);\n",
            "Add a health route",
            "app.get('/health', health);",
            "app.get('/a', a);\n\napp.get('/health', health);\napp.listen(1);\n",
        ),
        (
            "a.c",
            "#include <a.h>\n\nint main() {\n  return 4;\n}\n\nint z;\n",
            "Use a function square",
            "int square() { return 4; }\nint main() {\n  return square();\n}",
            "#include <a.h>\n\nint square() { return 4; }\n\nint main() {\n  return square();\n}\n\nint z;\n",
        ),
        (
            "a.py",
            "@route\n@login_required\ndef admin():\n    return 1\n",
            "Make admin return 2",
            "@route\ndef admin():\n    return 2",
            "@route\n@login_required\ndef admin():\n    return 2\n",
        ),
        (
            "a.ts",
            "export function f() {\n  return 1;\n}\n",
            "Fix f",
            "function f() {\n  return 2;\n}",
            "export function f() {\n  return 2;\n}\n",
        ),
        (
            "a.yaml",
            "server:\n  host: a\n  port: 1\nport: 5\n",
            "Set the port to 2",
            "server:\n  port: 2",
            "server:\n  host: a\n  port: 2\nport: 5\n",
        ),
        ("a.md", "# A\n", "Add the usage", "# A\n\n```sh\nrun\n```\n\nEnd", "# A\n\n```sh\nrun\n```\n\nEnd\n"),
        (
            "a.css",
            ".btn {\n  color: red;\n}\n",
            "Make .btn blue",
            ".btn {\n  color: blue;\n}",
            ".btn {\n  color: blue;\n}\n",
        ),
    ] {
        let reply = fenced(&format!("Here is the new {path} with that:"), &format!("{code}\n"));
        let reply = if path == "s.js" { fenced(path, &format!("{code}\n")) } else { reply };
        assert_eq!(after(path, before, &format!("{request} in {path}"), &reply), expected, "{request}");
    }
}

#[test]
fn a_definition_that_is_abridged_is_not_applied() {
    let before = "def pay(user):\n    check(user)\n    total = sum(user.items)\n    total *= TAX\n    charge(user, total)\n    return receipt()\n";
    for code in [
        "def pay(user):\n    # (validation as before)\n    total *= 1 + TAX\n    charge(user, total)\n    return receipt()\n",
        "def pay(user):\n    check(user)\n    total = sum(user.items)\n    total *= 1 + TAX\n",
        "def pay(user):\n    pass\n",
    ] {
        assert_eq!(after("a.py", before, "Fix the tax in a.py", &fenced("a.py", code)), before, "{code}");
    }
    let json = "{\n  \"name\": \"a\",\n  \"scripts\": {\n    \"test\": \"t\"\n  }\n}\n";
    let block = "{\n    \"lint\": \"l\"\n";
    assert_eq!(after("a.json", json, "Add lint to a.json", &fenced("a.json", block)), json);
}

#[test]
fn code_that_is_only_shown_is_never_applied() {
    let labelled = fenced("stats.py", NEW_MEAN);
    for (request, reply) in [
        ("How would I make mean in stats.py return 0?", labelled.clone()),
        ("Show me an example of a shorter stats.py", labelled.clone()),
        ("Fix mean in stats.py, but don't change anything.", labelled.clone()),
        ("解释 stats.py", labelled.clone()),
        ("stats.py: any ideas", labelled.clone()),
        ("Write a review of stats.py", labelled.clone()),
        ("Fix mean in stats.py", format!("For example, you could write:\n\n{labelled}")),
        ("Fix mean in stats.py", format!("{labelled}\n\nShall I apply this?")),
        ("Fix mean in stats.py", "Try it:\n```python\nprint(mean([1]))\n```\n```sh\npython stats.py\n```".to_owned()),
        ("Fix mean in stats.py", fenced("stats.py", "def mean(values):\n    # ... existing code ...\n    return 0\n")),
        ("Fix mean in stats.py", fenced("stats.py", "def mean(values:\n    return 0\n")),
    ] {
        assert_eq!(after("stats.py", STATS, request, &reply), STATS, "{request} {reply}");
    }
    let project = Project::new(&[("stats.py", STATS)]);
    let parrot = Model::new([says(&labelled), says(&labelled)]);
    project.run(&parrot, &["--yes", "-p", "A shorter stats.py"]).succeeded();
    assert_eq!(project.read("stats.py"), STATS);

    let model = Model::new([says(&labelled)]);
    let run = Project::new(&[("stats.py", STATS)]).run(&model, &["--yes", "-p", "What is in stats.py?"]).succeeded();
    assert_eq!((run.stdout.trim_end(), model.chats().len()), (labelled.as_str(), 1));
}

#[test]
fn an_edit_in_text_is_reviewed_and_can_be_refused_and_undone() {
    let reply = says(&fenced("stats.py", NEW_MEAN));
    let mut driver = Driver::new(&[("stats.py", STATS)], &[], [reply.clone(), reply]);
    for (answer, expected, closing) in
        [("n", STATS.to_owned(), "No files changed"), ("y", with_new_mean(), "Changed stats.py")]
    {
        driver.send("Fix mean in stats.py");
        assert_has(&driver.until_armed("Apply this edit?"), "return 0");
        driver.enter(answer);
        assert_has(&driver.until_idle(), closing);
        assert_eq!(driver.project.read("stats.py"), expected);
    }
    assert_eq!(driver.model.chats().len(), 2);
    driver.send("/undo");
    driver.until_armed("Undo 1 turn");
    driver.allow();
    driver.until_idle();
    assert_eq!(driver.project.read("stats.py"), STATS);
}

#[test]
fn no_edit_in_text_passes_a_policy() {
    for flags in [&["--read-only", "--yes"][..], &["--edits", "deny"], &[]] {
        let project = Project::new(&[("stats.py", STATS)]);
        let model = Model::answering(|_| says(&fenced("stats.py", NEW_MEAN)));
        project.run(&model, &[flags, &["-p", "Fix mean in stats.py"]].concat());
        assert_eq!((project.read("stats.py").as_str(), model.chats().len()), (STATS, 1), "{flags:?}");
    }
}

#[test]
fn a_model_that_describes_its_edits_is_stepped_down_and_that_is_remembered() {
    let project = Project::new(&[("stats.py", STATS)]);
    let model = Model::new([says(&fenced("stats.py", NEW_MEAN)), says("Hello"), says("Hello"), says("Hello")]);
    let run = project.run(&model, &["--yes", "-p", "Fix mean in stats.py"]).succeeded();
    assert_has(&run.stderr, "as text from now on");
    assert_lacks(&model.last_request(), LESSON);

    project.run(&model, &["-p", "Hi"]).succeeded();
    assert_has(&model.last_request(), LESSON);
    let chats = model.chats();
    assert_eq!((&chats[1]["tools"], system(&chats[1])), (&chats[0]["tools"], system(&chats[0])));

    project.run(&model, &["-m", "LiquidAI/LFM2", "-p", "Hi"]).succeeded();
    assert_lacks(&model.last_request(), LESSON);
    finish(project.zcoder(&model.host).env("ZCODER_EDIT_FORMAT", "tools").args(["-p", "Hi"])).succeeded();
    assert_lacks(&model.last_request(), LESSON);
}

#[test]
fn a_swallowed_call_steps_down_only_a_model_without_a_good_record_and_only_for_the_turn() {
    let swallowed = || lines([done("stop", 156)]);
    let edit = |text: &str| {
        calls(
            "replace_text",
            json!({"path": "stats.py", "old_text": "def mean", "new_text": format!("{text}\ndef mean")}),
        )
    };
    let run = |project: &Project, script: Vec<Step>| {
        let model = Model::new(script);
        project.run(&model, &["--yes", "-p", "Fix mean in stats.py"]).succeeded();
        model.last_request().contains(LESSON)
    };
    let unknown = Project::new(&[("stats.py", STATS)]);
    assert!(run(&unknown, vec![swallowed(), says(&fenced("stats.py", NEW_MEAN))]));
    assert!(!run(&unknown, vec![edit("# a"), says("Fine")]));

    let proven = Project::new(&[("stats.py", STATS)]);
    assert!(!run(&proven, vec![edit("# a"), says(&fenced("stats.py", NEW_MEAN))]));
    assert_has(&proven.read("stats.py"), "sum(values)");
    assert!(!run(&proven, vec![edit("# b"), says("Fine")]));
    assert!(!run(&proven, vec![swallowed(), edit("# c"), says("Fine")]));
}

#[test]
fn a_model_that_is_stepped_down_starts_afresh_unless_it_has_learned_something() {
    let bad_write = || calls("write_file", json!({"path": "stats.py", "content": NEW_MEAN}));
    let search = calls("search", json!({"query": "mean"}));
    let read = calls("read_file", json!({"path": "notes.txt"}));
    for (first, is_kept) in [(vec![], false), (vec![search], false), (vec![read], true)] {
        let project = Project::new(&[("stats.py", STATS), ("notes.txt", &"Unrelated words.\n".repeat(4000))]);
        let model =
            Model::new(first.into_iter().chain([bad_write(), says(&fenced("stats.py", NEW_MEAN)), says("Hello")]));
        project.run(&model, &["--yes", "-p", "Fix mean in stats.py"]).succeeded();
        assert_eq!(project.read("stats.py"), with_new_mean());
        project.run(&model, &["--continue", "-p", "Hi"]).succeeded();
        assert_eq!(model.last_request().contains("would remove spread"), is_kept);
    }
}

#[test]
fn a_false_claim_that_steps_a_model_down_is_not_left_for_it_to_copy() {
    let project = Project::new(&[("stats.py", STATS)]);
    let model = Model::new([says("I fixed mean in stats.py."), says(&fenced("stats.py", NEW_MEAN))]);
    project.run(&model, &["--yes", "-p", "Fix mean in stats.py"]).succeeded();
    assert_lacks(&model.last_request(), "I fixed mean");
    assert_eq!(project.read("stats.py"), with_new_mean());
}

#[test]
fn long_docs_are_not_shown_to_a_model_that_would_copy_them_and_are_kept() {
    let before = "/**\n * Clamps.\n *\n * @param n\n */\nfunction clamp(n) {\n  return 1;\n}\n";
    let project = Project::new(&[("_clamp.js", before)]);
    let model = Model::new([says(&fenced("clamp.js", "function clamp(n) {\n  return 2;\n}\n"))]);
    let run = project.run(&model, &["-m", "plain:1b", "--yes", "-p", "Fix clamp()"]).succeeded();
    assert_lacks(&model.last_request(), "@param");
    assert_eq!(project.read("_clamp.js"), before.replace("return 1", "return 2"));
    assert_eq!(run.stdout, "Changed _clamp.js (+1 -1)\n");
}

#[test]
fn a_file_that_is_only_echoed_fails_the_turn() {
    let echo = format!("{}\n{}", fenced("stats.py", STATS), fenced("hello.py", "def hello():\n    return 'hello'\n"));
    let project = Project::new(&[("stats.py", STATS)]);
    project.run(&Model::answering(move |_| says(&echo)), &["--yes", "-p", "Fix mean"]).failed_with("changed no file");
    assert!(!project.has("hello.py"));
}

#[test]
fn a_model_without_tools_edits_in_text() {
    let project = Project::new(&[("stats.py", STATS)]);
    let model = Model::new([says(&fenced("stats.py", NEW_MEAN))]);
    project.run(&model, &["-m", "plain:1b", "--yes", "-p", "Fix mean"]).succeeded();
    assert_has(&model.last_request(), STATS);
    assert_eq!(project.read("stats.py"), with_new_mean());
}

#[test]
fn an_edit_that_never_fits_fails_the_turn() {
    let model = Model::answering(|_| says(&fenced("stats.py", "def mean(values:\n")));
    let run = Project::new(&[("stats.py", STATS)]).run(&model, &["--yes", "-p", "Fix mean in stats.py"]);
    assert_has(&model.last_request(), "has a syntax error in its line 1");
    run.failed_with("could not be applied");
}
