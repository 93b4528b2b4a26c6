//! The real binary in a real window, under Xvfb.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;
use zcoder_gui::text::style::Role;
use zcoder_gui::ui::canvas::grid::Rgb;

use crate::support::display::{Display, geometry};
use crate::support::model::*;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, wait_for};

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_typed_request_becomes_a_reviewed_change() {
    let project = Project::new(&[("config.toml", "port = 8080\n")]);
    let model = Model::new([
        calls("replace_text", json!({"path": "config.toml", "old_text": "8080", "new_text": "9090"})),
        calls("run_command", json!({"command": "cp config.toml checked"})),
        says("The port is now **9090**."),
    ]);
    let display = Display::new();
    let mut window = display.open(&mut project.zcoder(&model.host));
    window.types("Change the port");
    let pasted = display.offer("clipboard", " to 9090 日本 😀");
    window.press("ctrl+v");
    // A yellow face on the screen shows that the paste has arrived, and the system's fonts too.
    wait_for("the paste", || {
        window.screenshot().pixels.iter().any(|pixel| pixel >> 16 > 0xf0 && pixel & 0xff < 0x50).then_some(())
    });
    drop(pasted);
    window.press("Return");

    let review = window.until_shows(Role::Added);
    assert_eq!(project.read("config.toml"), "port = 8080\n");
    // Surface, text, accent, muted, border, warning, success, and the two diff backgrounds.
    for colour in [0x18212b, 0xd8dee9, 0x88c0d0, 0x8293a6, 0x46596c, 0xebcb8b, 0xa3be8c, 0x20382c, 0x46282b] {
        assert!(review.pixels.contains(&colour), "#{colour:06x} is not on the screen");
    }
    window.approve(|| project.has("checked"));
    assert_eq!(project.read("checked"), "port = 9090\n");

    let copied = wait_for("the transcript on the clipboard", || {
        window.press("ctrl+y");
        Some(display.selection("clipboard")).filter(|text| text.contains("The port is now **9090**."))
    });
    assert_has(&copied, "Change the port to 9090 日本 😀");
    assert_has(&copied, "-port = 8080\n+port = 9090");
    // A second press confirms, should the turn not quite have ended.
    display.xdotool(&["key", "ctrl+q", "ctrl+q"]);
    assert_eq!(window.process.exit_status(), Some(0));
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn colours_are_exact_on_every_way_to_the_screen_also_after_a_resize() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    for (backend, swapchain) in [("vulkan", "true"), ("vulkan", "false"), ("gl", "true"), ("gl", "false")] {
        let display = Display::new();
        let window =
            display.open(project.zcoder(&model.host).env("WGPU_BACKEND", backend).env("ZCODER_SWAPCHAIN", swapchain));
        for size in [[1200, 800], [3, 3], [701, 433]] {
            display.xdotool(&["windowsize", &window.id.to_string(), &size[0].to_string(), &size[1].to_string()]);
            let geometry = geometry(size);
            let columns = geometry.viewport().columns;
            wait_for(&format!("{backend} at {size:?}, swap chain {swapchain}"), || {
                let image = Some(window.screenshot()).filter(|image| image.width == size[0] as usize)?;
                let has_border = columns == 0 || {
                    let edge = geometry.pixels(columns - 1..columns, 1..2);
                    image.at(edge.left + 4, edge.top) == Rgb::hex(0x46596c)
                };
                (has_border && image.at(0, 0) == Rgb::hex(0x18212b)).then_some(())
            });
        }
    }
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn with_no_adapter_it_says_why_and_points_to_prompt() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let display = Display::new();
    let run = finish(project.zcoder(&model.host).env("DISPLAY", &display.name).env("WGPU_BACKEND", "dx12"));
    assert_eq!(run.status, 1);
    assert_has(&run.stderr, "no graphics adapter");
    assert_has(&run.stderr, "--prompt");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn real_drags_reach_the_real_primary_selection_and_clipboard() {
    let project = Project::new(&[]);
    let display = Display::new();
    let model = Model::new([says("Run this:\n\n```sh\nmake\tall\n```\n\n# Then rest"), says("Fine")]);
    let window = display.open(&mut project.zcoder(&model.host));
    window.types("go");
    window.press("Return");
    window.until_shows(Role::Info);
    let mouse = |column: usize, row: usize, action: &[&str]| {
        let cell = geometry([1200, 800]).pixels(column..column + 1, row..row + 1);
        let id = window.id.to_string();
        let x = (cell.left + 1).to_string();
        let y = (cell.top + 10).to_string();
        display.xdotool(&[&["mousemove", "--window", &id, &x, &y], action].concat());
    };

    // From the reply's first word, down and out over the sidebar.
    wait_for("the primary selection", || {
        mouse(32, 6, &["mousedown", "1"]);
        mouse(5, 13, &["mouseup", "1"]);
        (display.selection("primary") == "Run this:\n\nmake\tall\n\nThen rest").then_some(())
    });
    assert_eq!(display.selection("clipboard"), "");
    mouse(128, 8, &["click", "1"]);
    wait_for("the code on the clipboard", || (display.selection("clipboard") == "make\tall").then_some(()));

    let _offered = display.offer("primary", "from elsewhere");
    mouse(60, 37, &["click", "2"]);
    wait_for("the pasted request", || {
        window.press("Return");
        (model.chats().len() == 2).then_some(())
    });
    assert_eq!(model.last_history().last().unwrap(), "user: from elsewhere");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn only_web_and_mail_links_reach_the_desktop() {
    let project = Project::new(&[]);
    project.write_program("bin/xdg-open", "#!/bin/sh\necho \"$@\" >> opened\n");
    let display = Display::new();
    let model = Model::new([says("[file](file:///tmp/x) [web](https://example.org/a;b)")]);
    let window = display.open(project.zcoder(&model.host).env("PATH", project.root.join("bin")));
    window.types("go");
    window.press("Return");
    let id = window.id.to_string();
    let cell = |column| geometry([1200, 800]).pixels(column..column + 1, 6..7);
    wait_for("the opener", || {
        for area in [cell(33), cell(38)] {
            let x = area.left.to_string();
            let y = (area.top + 10).to_string();
            display.xdotool(&["mousemove", "--window", &id, &x, &y, "keydown", "ctrl", "click", "1", "keyup", "ctrl"]);
        }
        (project.has("opened") && project.read("opened").ends_with('\n')).then_some(())
    });
    assert_eq!(project.read("opened").lines().next(), Some("https://example.org/a;b"));
    assert!(!project.read("opened").contains("file:"));
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn the_draft_and_the_sidebar_outlast_a_crash_and_the_printed_command_resumes() {
    let project = Project::new(&[]);
    let model = Model::new([says("One"), says("Two")]);
    let display = Display::new();
    let mut window = display.open(&mut project.zcoder(&model.host));
    window.press("ctrl+b");
    window.types("an unsent draft");
    project.until_drafted("an unsent draft");
    window.process.signal(Signal::KILL);
    assert_eq!(window.process.exit_status(), None);

    let mut window = display.open(project.zcoder(&model.host).stdout(Stdio::piped()));
    // Where the sidebar's right border would be.
    let edge = geometry([1200, 800]).pixels(27..28, 6..7);
    wait_for("the sidebar to go", || {
        (window.screenshot().at(edge.left + 4, edge.top) == Rgb::hex(0x18212b)).then_some(())
    });
    wait_for("the request", || {
        window.press("Return");
        model.chats().pop()
    });
    window.until_titled("an unsent draft | shop");
    window.process.signal(Signal::TERM);
    let printed = std::io::read_to_string(window.process.0.stdout.take().unwrap()).unwrap();
    let command = printed.strip_prefix("To continue this session, run:\n").unwrap().trim_end();
    assert_eq!(
        project.shell(&format!("cd /; unset ZCODER_HOME; {command} -p again 2>/dev/null; ls ~/home/drafts")),
        "Two\n"
    );
    assert_eq!(model.last_history()[0], "user: an unsent draft");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn an_idle_window_comes_to_a_rest_in_which_no_thread_wakes() {
    let project = Project::new(&[]);
    let model = Model::new([says("Done")]);
    let display = Display::new();
    let window = display.open(&mut project.zcoder(&model.host));
    window.send("go");
    wait_for("the request", || (!model.chats().is_empty()).then_some(()));
    let switches =
        || project.shell(&format!("grep -hs ctxt_switches /proc/{}/task/*/status || :", window.process.0.id()));
    wait_for("a rest", || {
        let before = switches();
        // No timer of ours is slower than this, so any that runs would show.
        std::thread::sleep(std::time::Duration::from_secs(7));
        (!before.is_empty() && switches() == before).then_some(())
    });
}
