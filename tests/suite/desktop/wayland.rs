//! The real binary in a real window, under sway.

use std::io::Write;
use std::process::{Command, Stdio};

use zcoder_gui::config::themes::BUILT_IN;
use zcoder_gui::ui::canvas::grid::Rgb;

use crate::support::bus::{self, Bus};
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish};
use crate::support::sway::Sway;
use crate::support::wayland_client::WaylandClient;
use crate::support::{assert_has, wait_for};

fn zcoder(project: &Project, model: &Model, sway: &Sway) -> Command {
    let mut command = project.zcoder(&model.host);
    command.env("WAYLAND_DISPLAY", &sway.socket);
    command
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn every_role_of_every_theme_is_exact_on_the_screen() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    for backend in ["vulkan", "gl"] {
        let sway = Sway::new();
        let _window = Running::start(zcoder(&project, &model, &sway).env("WGPU_BACKEND", backend));
        assert_eq!(sway.until_focused()["app_id"], "zcoder-gui");
        for (name, palette) in BUILT_IN.iter() {
            sway.keys(&[&format!("/theme {name}\n/colors\n")]);
            wait_for(&format!("{name} on {backend}"), || {
                crate::ui::themes::shows_card(&sway.screenshot(), palette).then_some(())
            });
            sway.keys(&["-k", "Escape"]);
        }
    }
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_toggle_makes_the_window_anew_with_its_token_and_the_draft_and_clipboard_still_work() {
    let project = Project::new(&[]);
    let model = Model::new([says("An answer")]);
    let sway = Sway::new();
    let log = std::fs::File::create(project.outside.join("log")).unwrap();
    let mut window = Running::start(zcoder(&project, &model, &sway).env("WAYLAND_DEBUG", "client").stderr(log));
    sway.until_focused();
    sway.keys(&["a draft"]);
    let toggle =
        || finish(zcoder(&project, &model, &sway).arg("--toggle").env("XDG_ACTIVATION_TOKEN", "a-token")).succeeded();
    project.until_drafted("a draft");
    toggle();
    wait_for("the window to go", || sway.windows().is_empty().then_some(()));
    toggle();
    sway.until_focused();
    assert_has(&project.read("../log"), ".activate(\"a-token\"");

    let mut offered = Running::start(sway.client("wl-copy").arg("--foreground").stdin(Stdio::piped()));
    offered.0.stdin.take().unwrap().write_all(", pasted é".as_bytes()).unwrap();
    let clipboard = || finish(sway.client("wl-paste").arg("--no-newline")).stdout;
    wait_for("the offer", || (clipboard() == ", pasted é").then_some(()));
    sway.keys(&["-M", "ctrl", "v", "-m", "ctrl"]);
    project.until_drafted("pasted");
    sway.keys(&["\n"]);
    let copied = wait_for("the copy", || {
        sway.keys(&["-M", "ctrl", "y", "-m", "ctrl"]);
        Some(clipboard()).filter(|text| text.contains("An answer"))
    });
    assert_has(&copied, "a draft, pasted é");
    // GNOME has no such protocol.
    assert!(!project.read("../log").lines().any(|line| line.contains(".bind(") && line.contains("data_control")));
    window.signal(rustix::process::Signal::TERM);
    assert_eq!(window.exit_status(), Some(0));
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn the_hotkey_goes_through_the_portal_and_brings_its_token() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let sway = Sway::new();
    let bus = Bus::new(bus::DARK);
    let log = std::fs::File::create(project.outside.join("log")).unwrap();
    let mut command = zcoder(&project, &model, &sway);
    command.args(["--hotkey", "ctrl+alt+z"]).env("DBUS_SESSION_BUS_ADDRESS", &bus.address);
    let _window = Running::start(command.env("WAYLAND_DEBUG", "client").stderr(log));
    sway.until_focused();
    let shortcut = wait_for("the shortcut to be bound", || bus.shortcuts().pop());
    assert_eq!(shortcut.preferred_trigger, "CTRL+ALT+z");
    // A draft that is saved shows that the window knows of its focus.
    sway.keys(&["a draft"]);
    project.until_drafted("a draft");
    bus.press(&shortcut, "first-token");
    wait_for("the window to go", || sway.windows().is_empty().then_some(()));
    bus.press(&shortcut, "second-token");
    sway.until_focused();
    assert_has(&project.read("../log"), ".activate(\"second-token\"");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn dropped_files_are_mentioned_in_the_draft() {
    let project = Project::new(&[("a.txt", ""), ("é.txt", "")]);
    let model = Model::new([]);
    let sway = Sway::new();
    let mut window = Running::start(&mut zcoder(&project, &model, &sway));
    sway.until_focused();
    let list = format!("file://{0}/a.txt\r\nfile://{0}/%C3%A9.txt\r\n", project.root.display());
    WaylandClient::open(&sway, "files").drag_to_the_left(vec![("text/uri-list", list.into_bytes())]);
    project.until_drafted("@a.txt @é.txt");
    window.signal(rustix::process::Signal::TERM);
    assert_eq!(window.exit_status(), Some(0));
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_change_of_scale_is_followed_on_whole_pixels() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let sway = Sway::new();
    let _window = Running::start(&mut zcoder(&project, &model, &sway));
    for scale in [1, 2, 1] {
        sway.run(&format!("output * scale {scale}"));
        wait_for(&format!("lines of {scale} pixels"), || {
            let image = sway.screenshot();
            let column: Vec<_> =
                (0..20 * scale).map(|y| image.at(600, y)).filter(|pixel| *pixel != Rgb::hex(0x18212b)).collect();
            (column == vec![Rgb::hex(0x46596c); scale as usize]).then_some(())
        });
    }
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_bar_that_the_window_draws_itself_shows_a_title_in_any_script() {
    let project = Project::new(&[]);
    let model = Model::new([says("An answer")]);
    let sway = Sway::new();
    let _window = Running::start(&mut zcoder(&project, &model, &sway));
    sway.until_focused();
    // Like GNOME, sway now leaves the bar to the window.
    sway.run("floating enable, border csd, resize set 800 500, move position 100 100");
    sway.keys(&["Hello\n"]);
    wait_for("a title", || sway.until_focused()["name"].as_str().unwrap().starts_with("Hello").then_some(()));
    // A box for a missing letter would look the same in each title, and the white of the bar is the title's alone.
    let mut seen = vec![Vec::new()];
    for title in ["一一一", "日本語", "שלום", "Plain", "中文字"] {
        sway.keys(&[&format!("/rename {title}\n")]);
        wait_for(title, || sway.until_focused()["name"].as_str().unwrap().starts_with(title).then_some(()));
        seen.push(wait_for(&format!("a picture of {title}"), || {
            let screen = sway.screenshot();
            let bar = (100..135).flat_map(|y| (250..750).map(move |x| (x, y)));
            let ink: Vec<_> = bar.filter(|(x, y)| screen.at(*x, *y).0[0] > 200).collect();
            (!seen.contains(&ink)).then_some(ink)
        }));
    }
}
