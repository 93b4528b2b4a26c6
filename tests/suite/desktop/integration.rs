//! The real window among a desktop's other parts: its manager, its bus, its keyboard and its launcher.

use serde_json::json;
use zcoder_gui::config::themes::BUILT_IN;
use zcoder_gui::text::style::Role;
use zcoder_gui::ui::canvas::grid::Rgb;
use zcoder_gui::ui::effect::Effect;

use crate::support::bus::{self, Bus};
use crate::support::display::{Display, Window};
use crate::support::driver::Driver;
use crate::support::model::*;
use crate::support::pictures::decode_png;
use crate::support::project::{Project, finish};
use crate::support::{assert_has, wait_for};

#[track_caller]
fn until_surface(window: &Window, colour: u32) {
    wait_for("the surface's colour", || (window.screenshot().at(0, 0) == Rgb::hex(colour)).then_some(()));
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn every_role_of_every_theme_is_exact_on_the_screen() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    for (backend, swapchain) in [("vulkan", "true"), ("vulkan", "false"), ("gl", "true"), ("gl", "false")] {
        let display = Display::new();
        let window =
            display.open(project.zcoder(&model.host).env("WGPU_BACKEND", backend).env("ZCODER_SWAPCHAIN", swapchain));
        for (name, palette) in BUILT_IN.iter() {
            window.send(&format!("/theme {name}"));
            window.send("/colors");
            wait_for(&format!("{name} on {backend}"), || {
                crate::ui::themes::shows_card(&window.screenshot(), palette).then_some(())
            });
            window.press("Escape");
        }
    }
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn auto_follows_the_desktop_and_a_waiting_approval_calls_the_user_back() {
    let project = Project::new(&[("../other/a", "")]);
    let model = Model::new([calls("run_command", json!({"command": "touch a"})).after(project.root.join("gate"))]);
    let display = Display::managed(&project);
    let bus = Bus::new(bus::LIGHT);
    let window = display
        .open(project.zcoder(&model.host).args(["--theme", "auto"]).env("DBUS_SESSION_BUS_ADDRESS", &bus.address));
    until_surface(&window, 0xfafaf7);
    wait_for("a light title bar", || (window.theme_variant() == "light").then_some(()));
    bus.change_scheme(bus::DARK);
    until_surface(&window, 0x18212b);
    wait_for("a dark title bar", || (window.theme_variant() == "dark").then_some(()));

    window.send("go");
    let _other = display.open(project.zcoder(&model.host).args(["-w", "../other"]));
    project.write("gate", "");
    wait_for("the notification", || bus.notifications().pop());
    assert_eq!(bus.notifications(), ["zcoder-gui / zcoder-gui: shop / An approval is waiting"]);
    wait_for("the call for attention", || window.asks_for_attention().then_some(()));
    display.xdotool(&["windowactivate", &window.id.to_string()]);
    wait_for("the call to end", || (!window.asks_for_attention()).then_some(()));
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_window_that_is_hidden_under_the_pointer_still_notifies() {
    let project = Project::new(&[]);
    let model = Model::new([runs("touch a").after(project.root.join("gate"))]);
    let display = Display::managed(&project);
    let bus = Bus::new(bus::DARK);
    let window = display.open(project.zcoder(&model.host).env("DBUS_SESSION_BUS_ADDRESS", &bus.address));
    display.xdotool(&["mousemove", "--window", &window.id.to_string(), "300", "300"]);
    window.send("go");
    wait_for("the request", || model.chats().pop());
    finish(project.zcoder(&model.host).env("DISPLAY", &display.name).arg("--toggle")).succeeded();
    window.until_hidden();
    project.write("gate", "");
    assert_has(&wait_for("the notification", || bus.notifications().pop()), "An approval is waiting");
}

/// From border to border; it grows with the type.
fn header_height(window: &Window) -> i32 {
    wait_for("the header", || {
        let image = window.screenshot();
        let mut borders = (0..200).filter(|y| (100..140).all(|x| image.at(x, *y) == Rgb::hex(0x46596c)));
        let top = borders.next()?;
        borders.find(|y| *y > top + 5).map(|bottom| bottom - top)
    })
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn size_and_zoom_are_remembered_and_full_screen_is_not() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let display = Display::managed(&project);
    let mut window = display.open(&mut project.zcoder(&model.host));
    let until_size =
        |window: &Window, size: [i32; 2]| wait_for("the size", || (window.place()[2..] == size).then_some(()));
    let usual = header_height(&window);
    display.xdotool(&["windowsize", &window.id.to_string(), "900", "600"]);
    until_size(&window, [900, 600]);
    window.press("ctrl+minus");
    wait_for("smaller type", || (header_height(&window) < usual).then_some(()));
    window.press("ctrl+0");
    wait_for("the usual type", || (header_height(&window) == usual).then_some(()));
    window.press("ctrl+plus");
    let larger = wait_for("larger type", || Some(header_height(&window)).filter(|height| *height > usual));
    window.press("F11");
    until_size(&window, [1600, 1000]);
    window.press("ctrl+q");
    assert_eq!(window.process.exit_status(), Some(0));
    window.until_hidden();

    let window = display.open(&mut project.zcoder(&model.host));
    until_size(&window, [900, 600]);
    wait_for("the larger type", || (header_height(&window) == larger).then_some(()));
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn dead_keys_altgr_and_a_cyrillic_layout_type_what_they_say() {
    let project = Project::new(&[]);
    let display = Display::new();
    let model = Model::answering(|_| says("Fine"));
    let window = display.open(project.zcoder(&model.host).env("LANG", "C.UTF-8"));
    // By key code: 21 is the German ´, 108 AltGr, 37 Ctrl, 36 Enter, and 24, 30 and 38 the keys of Q, U and A.
    let cases: [(_, &[_], _); 2] =
        [("de", &["21", "38", "108+24", "36"], "user: á@"), ("ru", &["38", "37+30", "24", "36"], "user: й")];
    for (count, (layout, keys, expected)) in cases.into_iter().enumerate() {
        // The layout of xdotool's keyboard comes into force with its first key.
        window.press("Shift_L");
        finish(project.program("setxkbmap").args(["-display", &display.name, layout])).succeeded();
        for key in keys {
            window.press(key);
        }
        wait_for(expected, || model.chats().get(count).map(drop));
        assert_eq!(model.last_history().last().unwrap(), expected);
    }
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn another_project_opens_in_the_same_window_with_an_agent_of_its_own() {
    let project = Project::new(&[("../other/which", "the other")]);
    let model = Model::new([calls("read_file", json!({"path": "which"})), says("Read")]);
    let display = Display::new();
    let window = display.open(&mut project.zcoder(&model.host));
    window.send("/project ../other");
    window.until_titled("other");
    window.send("read it");
    window.until_titled("read it | other");
    wait_for("the file", || model.chats().get(1).map(drop));
    assert_has(model.last_history().last().unwrap(), "the other");

    wait_for("a new session, which has to wait for the turn's end", || {
        window.press("ctrl+n");
        (window.title() == "other").then_some(())
    });
    window.send("/project ../shop");
    window.until_titled("shop");
    window.send("/screenshot shot.png");
    let saved = wait_for("the picture", || {
        std::fs::read(project.root.join("shot.png")).ok().filter(|bytes| bytes.ends_with(b"IEND\xaeB`\x82"))
    });
    assert_eq!((decode_png(&saved).width, decode_png(&saved).at(0, 0)), (1200, Rgb::hex(0x18212b)));
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_launcher_gets_the_login_shells_variables_after_the_first_frame_and_a_terminal_keeps_its_own() {
    let profile = "echo Welcome\nuntil [ -e ~/shop/gate ]; do sleep 0.01; done\n\
        export PATH=~/bin:$PATH ZCODER_MODEL=LiquidAI/LFM2 OLLAMA_HOST=$SCRIPTED_HOST\n";
    let project = Project::new(&[("../.profile", profile)]);
    project.write_program("../bin/mine", "#!/bin/sh\ntouch ran\n");
    let run = || calls("run_command", json!({"command": "mine"}));
    let model = Model::new([run(), says("Ran"), run(), says("Not found")]);
    let unused = Model::new([]);
    let display = Display::new();
    project.write("../home/config.toml", format!("host = {:?}\n", unused.host));
    let mut command = project.program(env!("CARGO_BIN_EXE_zcoder-gui"));
    let window = display.open(command.arg("--yes").env("SHELL", "/bin/sh").env("SCRIPTED_HOST", &model.host));
    project.write("gate", "");
    window.send("go");
    wait_for("the command", || model.chats().get(1).map(drop));
    assert!(project.has("ran") && unused.warm_ups().is_empty());
    assert_eq!(model.chats()[0]["model"], "LiquidAI/LFM2");
    drop(window);

    let window = display.open(project.zcoder(&model.host).arg("--yes").env("SHELL", "/bin/sh").env("TERM", "xterm"));
    window.send("go");
    wait_for("the command", || model.chats().get(3).map(drop));
    assert_has(model.last_history().last().unwrap(), "not found");
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn the_home_folder_is_worked_in_only_after_a_yes() {
    let project = Project::new(&[]);
    let model = Model::new([says("Fine")]);
    let display = Display::new();
    let window = display.open(project.zcoder(&model.host).args(["--workspace", ".."]));
    window.until_shows(Role::Warning);
    window.send("you may not");
    // Only Enter after the yes can send the draft, and by then it has grown.
    window.types(", yet");
    wait_for("the request", || {
        // The dialog takes a key only after a pause in the typing.
        std::thread::sleep(std::time::Duration::from_millis(800));
        window.press("alt+y");
        window.press("Return");
        model.chats().pop()
    });
    assert_eq!(model.last_history()[0], "user: you may not, yet");
}

#[test]
fn the_picker_offers_the_last_other_project_first_and_takes_a_path() {
    let mut driver = Driver::new(&[("../older/a", ""), ("../newer/a", "")], &[], []);
    let path = |name| driver.project.outside.join(name).display().to_string();
    let recent = json!({path("older"): 1, path("newer"): 2, path("gone"): 3, path("shop"): 4});
    let newer = path("newer");
    driver.project.write("../home/projects.json", recent.to_string());
    for (typed, expected) in [("", newer.as_str()), ("~/new", "~/new")] {
        driver.send("/project");
        driver.types(typed);
        driver.press("Enter");
        assert!(matches!(driver.asked.pop(), Some(Effect::OpenProject(path)) if path == *expected), "{expected}");
    }
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn the_first_window_fits_a_screen_of_large_scale() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let display = Display::new();
    let window = display.open(project.zcoder(&model.host).env("WINIT_X11_SCALE_FACTOR", "2"));
    assert_eq!(window.place()[2..], [1440, 850]);
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn a_card_with_only_a_gl_driver_is_preferred_to_vulkan_in_software() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let display = Display::new();
    // The window gets a device node and no real card, and Mesa's software GL is given the name of one.
    let mut command = project.program("bwrap");
    command.args(["--die-with-parent", "--bind", "/", "/", "--dev", "/dev", "--dir", "/dev/dri/renderD128"]);
    command.args([env!("CARGO_BIN_EXE_zcoder-gui"), "--host", &model.host]).env("force_gl_renderer", "Old Radeon");
    let log = std::fs::File::create(project.outside.join("log")).unwrap();
    let window = display.open(command.env("ZCODER_LOG", "zcoder_gui=debug").stderr(log));
    until_surface(&window, 0x18212b);
    assert_has(&project.read("../log"), "drawing with Old Radeon");
}
