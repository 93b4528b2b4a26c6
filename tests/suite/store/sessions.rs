//! Saved sessions, from the command line and in the window.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};
use zcoder_gui::agent::Resume;
use zcoder_gui::ui::effect::{FileRequest, Preference};

use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, assert_lacks, wait_for};

fn titles(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|session| session["title"].as_str().unwrap()).collect()
}

#[test]
fn a_resumed_request_extends_the_last_one_byte_for_byte() {
    let project = Project::new(&[("a", "text \u{1b} 日本\r\n")]);
    let arguments = json!({"path": "a", "z": 0.1 + 0.2, "a": 1.602_176_634e-19});
    let model = Model::new([calls("read_file", arguments), thinks_then_says("Hm.", "One"), says("Two"), says("Three")]);
    finish(project.zcoder(&model.host).args(["-p", "first"])).succeeded();
    let id = project.newest_session();
    assert_eq!(project.run(&model, &["--resume", &id, "-p", "second"]).succeeded().stdout, "Two\n");
    assert_eq!(project.run(&model, &["--continue", "-p", "third"]).succeeded().stdout, "Three\n");
    assert!(model.chats().windows(2).all(|pair| extends(&pair[1], &pair[0])));
    assert_eq!(model.last_history().len(), 7);
    assert_eq!(titles(&project.sessions(&["list"])), ["first"]);
}

#[test]
fn sessions_are_private_and_belong_to_one_workspace_and_profile() {
    let project = Project::new(&[("sub/file", "")]);
    let model = Model::new(vec![says("ok"); 4]);
    project.write("../home/sessions/1789545311_12345.session/meta", "another program's");
    project.shell("ln -s shop ../link");
    project.run(&model, &["-w", "../link", "-p", "through\n  a link"]).succeeded();
    project.run(&model, &["-w", "sub", "-p", "elsewhere"]).succeeded();
    project.run(&model, &["--profile", "sysadmin", "-p", "as admin"]).succeeded();
    assert_eq!(titles(&project.sessions(&["list"])), ["through a link"]);
    assert_eq!(titles(&project.sessions(&["list", "--profile", "sysadmin"])), ["as admin"]);
    assert_eq!(titles(&project.sessions(&["list", "--all"])), ["as admin", "elsewhere", "through a link"]);

    let id = project.newest_session();
    assert!(id.split('_').map(|number| number.parse::<u64>().unwrap() > 0).eq([true, true]));
    project.run(&model, &["--resume", &id, "-w", "sub", "-p", "x"]).failed_with("belongs elsewhere");
    project.run(&model, &["--resume", &id, "--profile", "sysadmin"]).failed_with("--profile coding");
    project.run(&model, &["--resume", "../1_1"]).failed_with("There is no session ../1_1");
    project.run(&model, &["--continue", "-w", "..", "-p", "x"]).failed_with("no session to continue");
    assert_eq!(model.chats().len(), 3);
    assert_eq!(project.store().metadata().unwrap().mode() & 0o777, 0o600);
    assert_eq!(project.read("../home/sessions/1789545311_12345.session/meta"), "another program's");

    let run = finish(project.zcoder(&model.host).env("ZCODER_SESSIONS_DIR", "../kept").args(["-p", "moved"]));
    assert_eq!((run.status, project.outside.join("kept").metadata().unwrap().mode() & 0o777), (0, 0o700));
}

#[test]
fn a_session_keeps_its_model_unless_a_flag_names_another() {
    let project = Project::new(&[]);
    let model = Model::new(vec![says("ok"); 4]);
    for flags in
        [&["-m", "plain:1b"][..], &["--continue"], &["--continue", "-m", "qwen3-coder:latest"], &["--continue"]]
    {
        project.run(&model, &[flags, &["-p", "go"]].concat()).succeeded();
    }
    let used: Vec<_> = model.chats().iter().map(|chat| chat["model"].clone()).collect();
    assert_eq!(used, ["plain:1b", "plain:1b", "qwen3-coder:latest", "qwen3-coder:latest"]);
}

#[test]
fn the_subcommand_lists_exports_and_deletes() {
    let project = Project::new(&[]);
    assert_eq!(project.sessions(&["list"]), json!([]));
    assert!(!project.store().exists());
    let write = json!({"path": "a.txt", "content": "line\n".repeat(5000)});
    let model = Model::new([calls("write_file", write.clone()), thinks_then_says("Pondering", "All **done**")]);
    finish(project.zcoder(&model.host).env("ZCODER_VERIFY", "false").args(["--yes", "-p", "make it"])).succeeded();
    let listed = project.sessions(&["list"])[0].clone();
    let id = project.newest_session();
    assert_eq!((&listed["title"], &listed["model"]), (&json!("make it"), &json!("qwen3-coder:latest")));
    let [created, updated] = ["created_at", "updated_at"].map(|key| listed[key].as_str().unwrap());
    assert!(created <= updated && created.len() == "2026-01-02T03:04:05.678Z".len(), "{listed}");
    assert_has(&project.run(&model, &["sessions", "list"]).stdout, "  qwen3-coder:latest  make it\n");

    let markdown = project.run(&model, &["sessions", "export", &id]).succeeded().stdout;
    for part in ["# make it\n\n## You\n\nmake it\n", "+++ b/a.txt", "> Pondering", "All **done**"] {
        assert_has(&markdown, part);
    }
    let entries = project.sessions(&["export", &id])["entries"].clone();
    let kinds: Vec<_> = entries.as_array().unwrap().iter().map(|entry| entry["type"].clone()).collect();
    assert_eq!(kinds, ["user", "tool", "assistant", "summary"]);
    assert_eq!((&entries[1]["arguments"], &entries[1]["state"]), (&write, &json!("done")));

    project.run(&model, &["sessions", "delete", &id]).succeeded();
    assert_eq!(project.sessions(&["list"]), json!([]));
    project.run(&model, &["sessions", "export", &id]).failed_with("there is no session");
    assert_eq!(project.shell("grep -rlE 'Pondering|^line$' ../home"), "");
}

#[test]
fn a_session_that_is_live_elsewhere_can_be_read_but_not_written() {
    let mut owner = Driver::chatting([says("From the owner"), says("Later"), says("Taken over")]);
    owner.ask("earliest");
    let project = owner.project.clone();
    let model = owner.model.clone();
    let id = owner.project.newest_session();
    project.run(&model, &["--continue", "-p", "x"]).failed_with("is open in another zcoder-gui");
    project.run(&model, &["sessions", "delete", &id]).failed_with("is open in another zcoder-gui");

    let mut visitor = Driver::open(project, model.clone(), &[], None);
    visitor.click("earliest");
    assert_has(&visitor.until("From the owner"), "Open elsewhere");
    assert_has(&visitor.ask("mine"), "is open in another");
    assert_eq!(visitor.app.draft(), "mine");

    owner.ask("second");
    owner.press("Ctrl+N");
    owner.until("New session");
    visitor.press("Ctrl+U");
    visitor.send("/undo");
    assert_has(&visitor.until("has moved on"), "Later");
    visitor.ask("mine");
    assert_eq!(
        model.last_history().join("|"),
        "user: earliest|assistant: From the owner|user: second|assistant: Later|user: mine"
    );
}

#[test]
fn a_dozen_processes_create_and_share_one_store() {
    let project = Project::new(&[]);
    let model = Model::answering(|_| says("ok"));
    std::thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| assert_eq!(project.run(&model, &["-p", "go"]).succeeded().stderr, "No files changed\n"));
        }
    });
    assert_eq!(titles(&project.sessions(&["list"])), ["go"; 12]);
}

#[test]
fn what_a_crash_interrupted_loads_as_interrupted() {
    let batch = [
        ("list_files", json!({})),
        ("run_command", json!({"command": "touch started; while test -e started; do sleep .1; done"})),
    ];
    let batch = calls_all(&[&batch[..], &batch[..1]].concat());
    let project = Project::new(&[]);
    let model = Model::new([batch, hangs_after("Half an answer"), says("Fine")]);
    let crash = |flags: &[&str], ready: &dyn Fn() -> bool| {
        let mut process = Running::start(project.zcoder(&model.host).args(flags).stderr(Stdio::null()));
        wait_for("the moment to crash", || ready().then_some(()));
        process.signal(Signal::KILL);
        assert_eq!(process.exit_status(), None);
    };
    crash(&["--yes", "-p", "first"], &|| project.has("started"));
    let id = project.newest_session();
    let entries = || project.sessions(&["export", &id])["entries"].clone();
    assert_eq!([1, 2, 3].map(|index| entries()[index]["state"].clone()), ["done", "interrupted", "interrupted"]);
    crash(&["--continue", "-p", "second"], &|| entries().to_string().contains("Half an answer"));

    let mut driver = Driver::open(project.into(), model.into(), &[], Some(Resume::Newest));
    driver.resize(100, 50);
    let screen = driver.until("Half an answer");
    for part in ["⚠ interrupted", "Partial text: interrupted", "Interrupted: the program ended"] {
        assert_has(&screen, part);
    }
    driver.ask("third");
    let history = driver.model.last_history();
    assert!(history[3].starts_with("tool: Error: interrupted") && history[3] == history[4], "{history:?}");
    assert_eq!(history[5..], ["user: second\n\nthird"]);
}

#[test]
fn the_window_saves_only_sessions_with_content_and_keeps_their_view() {
    let mut driver = Driver::chatting([thinks_then_says("A secret plan", "One"), says("Two")]);
    driver.press("Ctrl+N Ctrl+N Ctrl+B");
    driver.send("/session");
    driver.until("from its first request on");
    driver.press("Esc");
    assert_eq!(driver.project.sessions(&["list"]), json!([]));
    assert!(driver.saved.contains(&FileRequest::Prefer(Preference::Sidebar(false))));

    driver.ask("first");
    driver.ask("second");
    driver.press("Tab Up Up Ctrl+R");
    driver.until("A secret plan");
    let mut driver = driver.reopen(&[]);
    assert_has(&driver.until("Two"), "A secret plan");
    assert_eq!(driver.frame().title, "first | shop");
    driver.press("Tab Tab Ctrl+R");
    assert_lacks(&driver.screen(), "A secret plan");
    let warm_up = wait_for("the warm-up", || driver.model.warm_ups().get(1).cloned());
    assert!(extends(&warm_up, &driver.model.chats()[1]), "the warm-up would push the history out of the cache");
}

#[test]
fn the_sidebar_switches_renames_and_deletes() {
    let mut driver = Driver::chatting([says("Apples"), says("Pears"), says("Plums"), says("More apples")]);
    for request in ["one", "two", "three"] {
        driver.ask(request);
        driver.press("Ctrl+N");
        driver.until("New session");
    }
    driver.press("Alt+1 Down Down Down");
    driver.until("Apples");
    driver.press("F2");
    driver.types("Orchard 🍎");
    driver.press("Enter Enter");
    driver.until("› Orchard 🍎");
    driver.ask("again");
    assert_eq!(driver.frame().title, "Orchard 🍎 | shop");
    assert_eq!(titles(&driver.project.sessions(&["list"])), ["Orchard 🍎", "three", "two"]);

    driver.press("Alt+1 End");
    driver.until("Pears");
    driver.press("Delete");
    driver.types("yes, and");
    assert_eq!(driver.app.draft(), "yes, and");
    driver.press("Esc Alt+1 Delete");
    driver.pause(600);
    assert_has(&driver.screen(), "“two”");
    driver.allow();
    assert_has(&driver.until("Deleted the session"), "Plums");
    assert_eq!(titles(&driver.project.sessions(&["list"])), ["Orchard 🍎", "three"]);
}

#[test]
fn a_search_of_all_sessions_lands_on_the_entry() {
    let log = format!("{}the loadConfigFile call \"failed\" in 東京都\n", "noise\n".repeat(3000));
    let script = [calls("read_file", json!({"path": "log"}))].into_iter().chain(vec![says("Filler"); 62]);
    let mut driver = Driver::new(&[("log", &log)], &[], script);
    (0..61).for_each(|turn| _ = driver.ask(&format!("turn {turn}")));
    driver.press("Ctrl+N");
    driver.ask("unrelated");
    let mut search = |words: &str, expected: &str| {
        driver.press("Ctrl+Shift+F");
        driver.types(words);
        driver.until(expected);
        driver.press("Esc");
    };
    for words in ["configfile", "東京", "\"failed\" LOAD in"] {
        search(words, " in 東京都");
    }
    for words in ["configfile unrelated", "load OR unrelated", "text:* NEAR(", "%_"] {
        search(words, "Nothing holds all of these words");
    }
    driver.click("Search…");
    driver.types("noise ConfigFile");
    driver.press("Enter");
    let screen = driver.until_screen("the entry", |screen| {
        screen.contains("the loadConfigFile call") && !screen.contains("Search the")
    });
    assert_has(&screen, "› turn 0");
}

#[test]
fn tools_keep_out_of_a_store_inside_the_workspace() {
    let project = Project::new(&[]);
    let model = Model::new([
        calls_all(&[("read_file", json!({"path": "home/sessions/zcoder-gui.db-wal"})), ("list_files", json!({}))]),
        says("ok"),
    ]);
    project.run(&model, &["-w", "..", "-p", "go"]).succeeded();
    let history = model.last_history();
    assert_has(&history[2], "session store");
    assert_lacks(&history[3], "zcoder-gui.db");
}
