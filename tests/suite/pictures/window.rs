//! The real binary's window: pastes from real clipboards, pixels read back, and a real editor.

use std::fs::File;
use std::process::{Command, Stdio};

use image::ImageFormat;

use crate::support::display::Display;
use crate::support::model::*;
use crate::support::pictures::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish};
use crate::support::sway::Sway;
use crate::support::wait_for;

/// Has a program offer the picture of every value, for as long as the result lives.
fn offer(command: &mut Command, project: &Project) -> Running {
    project.write("../all.png", encoded(every_value(), ImageFormat::Png));
    let file = File::open(project.outside.join("all.png")).unwrap();
    Running::start(command.stdin(file).stdout(Stdio::null()).stderr(Stdio::null()))
}

#[track_caller]
fn assert_gets_the_picture(model: &Model) {
    let chat = wait_for("the request", || model.chats().pop());
    assert!(image::load_from_memory(&files_in(&chat)[0].1).unwrap().into_rgb8() == every_value());
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_picture_pasted_on_x11_reaches_the_screen_and_the_model_byte_for_byte_on_every_way() {
    for (backend, swapchain) in [("vulkan", "true"), ("vulkan", "false"), ("gl", "true"), ("gl", "false")] {
        let project = Project::new(&[]);
        let model = Model::new([says("Seen")]);
        let display = Display::new();
        let xclip = |target: &str| {
            let mut command = Command::new("xclip");
            command.env("DISPLAY", &display.name).args(["-selection", "clipboard", "-target", target]);
            command
        };
        let _owner = offer(xclip("image/png").arg("-quiet"), &project);
        wait_for("xclip", || finish(xclip("TARGETS").arg("-out")).stdout.contains("image/png").then_some(()));
        let mut command = project.zcoder(&model.host);
        command.args(["--model", SEEING_MODEL]).env("WGPU_BACKEND", backend).env("ZCODER_SWAPCHAIN", swapchain);
        let window = display.open(&mut command);
        window.press("ctrl+v");
        let what = format!("the picture on {backend}, swap chain {swapchain}");
        wait_for(&what, || is_shown(&every_value(), &window.screenshot()).then_some(()));
        window.send("What is it?");
        assert_gets_the_picture(&model);
    }
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_picture_pasted_on_wayland_reaches_the_screen_and_the_model_byte_for_byte() {
    let project = Project::new(&[]);
    let model = Model::new([says("Seen")]);
    let sway = Sway::new();
    let _owner = offer(sway.client("wl-copy").args(["--foreground", "--type", "image/png"]), &project);
    let types = || finish(sway.client("wl-paste").arg("--list-types")).stdout;
    wait_for("wl-copy", || types().contains("image/png").then_some(()));
    let mut command = project.zcoder(&model.host);
    let _window = Running::start(command.args(["--model", SEEING_MODEL]).env("WAYLAND_DISPLAY", &sway.socket));
    sway.until_focused();
    sway.keys(&["-M", "ctrl", "v", "-m", "ctrl"]);
    wait_for("the picture", || is_shown(&every_value(), &sway.screenshot()).then_some(()));
    sway.keys(&["-k", "Return"]);
    assert_gets_the_picture(&model);
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn an_unsent_draft_keeps_its_attachment_for_the_next_window() {
    let project = Project::new(&[]);
    project.write("../all.png", encoded(every_value(), ImageFormat::Png));
    let model = Model::new([says("Seen")]);
    let display = Display::new();
    let open = || display.open(project.zcoder(&model.host).args(["--model", SEEING_MODEL]));
    let mut window = open();
    window.send("/attach ../all.png");
    wait_for("the picture", || is_shown(&every_value(), &window.screenshot()).then_some(()));
    window.press("ctrl+q");
    assert_eq!(window.process.exit_status(), Some(0));
    project.shell("rm ../all.png");

    let window = open();
    wait_for("the picture again", || is_shown(&every_value(), &window.screenshot()).then_some(()));
    window.press("Return");
    assert_gets_the_picture(&model);
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn one_key_edits_the_draft_in_vim() {
    let project = Project::new(&[]);
    let model = Model::new([says("Done")]);
    let display = Display::new();
    let editor = "vim -u NONE -n -c 'call writefile([], \"../started\")'";
    let window = display.open(project.zcoder(&model.host).env("VISUAL", editor));
    window.types("first");
    window.press("ctrl+shift+g");
    wait_for("vim", || project.has("../started").then_some(()));
    window.types("osecond");
    window.press("Escape");
    window.send(":wq");
    let chat = wait_for("the request", || {
        window.press("Return");
        model.chats().pop()
    });
    assert_eq!(history(&chat), ["user: first\nsecond"]);
}
