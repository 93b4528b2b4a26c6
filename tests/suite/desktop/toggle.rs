//! `--toggle` and the hotkey, under a window manager.

use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use crate::support::display::{Display, Window};
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, wait_for};

fn toggling(project: &Project, model: &Model, display: &Display, flags: &[&str]) -> Command {
    let mut command = project.zcoder(&model.host);
    command.env("DISPLAY", &display.name).current_dir("/").arg("--toggle").args(flags);
    command
}

/// Has the program write its log, which tells what no window shows, to a file beside the project.
fn logged<'a>(command: &'a mut Command, project: &Project, file: &str) -> &'a mut Command {
    let log = std::fs::File::create(project.outside.join(file)).unwrap();
    command.env("ZCODER_LOG", "zcoder_gui=debug").stderr(log)
}

/// Presses the hotkey once the window that writes `log` has taken it.
fn hide_by_hotkey(window: &Window, project: &Project, log: &str) {
    wait_for("the hotkey to be taken", || project.read(log).contains("the hotkey is ours").then_some(()));
    window.press("ctrl+alt+z");
    window.until_hidden();
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn it_starts_hides_and_raises_while_the_work_and_the_draft_go_on() {
    let project = Project::new(&[("../other/a", "")]);
    let touch = calls("run_command", json!({"command": "touch worked"})).after(project.root.join("gate"));
    let model = Model::new([touch, says("Done"), says("Again")]);
    let display = Display::managed(&project);
    let flags = ["--yes", "--workspace", project.root.to_str().unwrap()];
    let toggle = || finish(&mut toggling(&project, &model, &display, &flags)).succeeded();
    let window = display.open(&mut toggling(&project, &model, &display, &flags));
    let before = window.place();
    display.xdotool(&["windowmove", &window.id.to_string(), "33", "44"]);
    let place = wait_for("the move", || Some(window.place()).filter(|place| *place != before));
    window.send("work");
    window.types("a draft");

    toggle();
    window.until_hidden();
    project.write("gate", "");
    wait_for("the work", || (project.has("worked") && model.chats().len() == 2).then_some(()));
    toggle();
    window.until_focused();
    assert_eq!(window.place(), place);

    let _other = display.open(&mut toggling(
        &project,
        &model,
        &display,
        &["-w", project.outside.join("other").to_str().unwrap()],
    ));
    toggle();
    window.until_focused();
    display.xdotool(&["windowminimize", "--sync", &window.id.to_string()]);
    // The window manager takes the focus away a little later, and until then a toggle would hide the window.
    wait_for("the focus to move", || {
        (display.xdotool(&["getwindowfocus", "-f"]).trim() != window.id.to_string()).then_some(())
    });
    toggle();
    window.until_focused();
    display.xdotool(&["set_desktop", "1"]);
    window.until_hidden();
    toggle();
    window.until_focused();
    assert_eq!(display.xdotool(&["get_desktop"]), "1\n");
    window.send(" kept");
    wait_for("the draft", || model.chats().get(2).map(drop));
    assert_eq!(model.last_history().last().unwrap(), "user: a draft kept");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn after_a_crash_two_bare_toggles_make_one_window_on_the_last_workspace() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let display = Display::managed(&project);
    let mut window = display.open(&mut project.zcoder(&model.host));
    wait_for("the list of projects", || project.has("../home/projects.json").then_some(()));
    window.process.signal(Signal::KILL);
    window.process.exit_status();
    window.until_hidden();
    assert_eq!(project.shell("find ../zcoder-gui-* -type s | wc -l; stat -c %a ../zcoder-gui-*"), "1\n700\n");

    let mut both = ["a.log", "b.log"]
        .map(|log| Running::start(logged(&mut toggling(&project, &model, &display, &[]), &project, log)));
    let first_to_end = wait_for("one of them to end", || both.iter_mut().find_map(|each| each.0.try_wait().unwrap()));
    assert!(first_to_end.success());
    // The second press hides the window if that has the focus by then.
    let logs = || project.read("../a.log") + &project.read("../b.log");
    if wait_for("the second press", || Some(logs()).filter(|log| log.contains("toggled"))).contains("is_hidden=true") {
        finish(&mut toggling(&project, &model, &display, &[])).succeeded();
    }
    wait_for("the last workspace", || {
        (display.xdotool(&["search", "--name", "^shop$"]).lines().count() == 1).then_some(())
    });
    assert_eq!(project.shell("find ../zcoder-gui-* -type s | wc -l"), "1\n");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_folder_for_the_socket_that_others_can_enter_is_refused() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let display = Display::new();
    project.shell("mkdir -m 755 ../zcoder-gui-$(id -u)");
    finish(&mut toggling(&project, &model, &display, &[])).failed_with("is not a folder of yours alone");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn the_hotkey_serves_the_last_used_window_and_outlives_its_first_owner() {
    let project = Project::new(&[("../other/a", "")]);
    let model = Model::new([]);
    let display = Display::managed(&project);
    let open = |folder, log| {
        display.open(logged(project.zcoder(&model.host).args(["--hotkey", "ctrl+alt+z", "-w", folder]), &project, log))
    };
    let owner = open(".", "owner.log");
    hide_by_hotkey(&owner, &project, "../owner.log");
    owner.press("Num_Lock");
    owner.press("ctrl+alt+z");
    owner.until_focused();

    let second = open("../other", "second.log");
    second.send("/theme light");
    wait_for("the second window to be in use", || project.has("../home/window.json").then_some(()));
    second.press("ctrl+alt+z");
    second.until_hidden();
    assert_eq!(display.visible(), [owner.id]);
    owner.until_focused();
    drop(owner);
    finish(&mut toggling(&project, &model, &display, &[])).succeeded();
    second.until_focused();
    hide_by_hotkey(&second, &project, "../second.log");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_presented_window_is_never_hidden() {
    let project = Project::new(&[]);
    let model = Model::new([says("Yes")]);
    let display = Display::managed(&project);
    let window = display.open(project.zcoder(&model.host).arg("--present"));
    finish(&mut toggling(&project, &model, &display, &[])).succeeded();
    window.send("still there?");
    wait_for("the request", || model.chats().pop());
    assert_eq!(display.visible(), [window.id]);
}

#[test]
fn a_hotkey_that_would_take_a_letter_is_refused() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    for key in ["z", "shift+z", "ctrl+", "hyper+z", "ctrl+f25"] {
        let run = project.run(&model, &["--hotkey", key]);
        assert_eq!(run.status, 2, "{key}");
        assert_has(&run.stderr, "as in ctrl+alt+z");
    }
}
