//! Real layouts and a real input method, at an approval and in the shell of a real window.

use std::process::{Command, Stdio};
use std::time::Duration;

use zcoder_gui::text::style::Role;

use super::model_with_a_command;
use crate::support::display::{Display, Window};
use crate::support::model::*;
use crate::support::process::Running;
use crate::support::project::{Project, finish};
use crate::support::wait_for;

/// X11's codes for keys, by what they say on a US keyboard.
const KEY_Y: &str = "29";
const KEY_A: &str = "38";
const KEY_S: &str = "39";
const KEY_Z: &str = "52";
const LEFT_ALT: &str = "64";
const RIGHT_ALT: &str = "108";

/// Waits longer than a dialog's guard, after which a key would answer if it could.
fn outlast_the_guard() {
    std::thread::sleep(Duration::from_millis(700));
}

fn until_asked(window: &Window, model: &Model) {
    wait_for("the request", || model.chats().pop());
    // Only the row of the rule to save has this colour.
    window.until_shows(Role::Info);
    outlast_the_guard();
}

fn until_allowed(project: &Project, press: impl Fn()) {
    wait_for("the command to run", || {
        outlast_the_guard();
        let has_run = project.has("ran");
        if !has_run {
            press();
        }
        has_run.then_some(())
    });
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn letters_are_typed_and_alt_y_allows_on_other_layouts() {
    let alt_gr = |key| format!("{RIGHT_ALT}+{key}");
    let cases = [
        ("ru", vec![KEY_Y.to_owned(), KEY_A.to_owned()], "нф", KEY_Y),
        ("pl", vec![alt_gr(KEY_A), alt_gr(KEY_S)], "ąś", KEY_Y),
        // Y and Z change places on a German keyboard, and the label counts.
        ("de", vec![format!("{LEFT_ALT}+{KEY_Y}"), KEY_Z.to_owned(), KEY_Y.to_owned()], "yz", KEY_Z),
    ];
    for (layout, keys, text, allowing) in cases {
        let project = Project::new(&[]);
        let model = model_with_a_command();
        let display = Display::new();
        finish(Command::new("setxkbmap").args(["-display", &display.name, layout])).succeeded();
        let window = display.open(&mut project.zcoder(&model.host));
        window.press(KEY_S);
        window.press("Return");
        until_asked(&window, &model);
        for key in &keys {
            window.press(key);
        }
        project.until_drafted(text);
        assert!(!project.has("ran"), "{layout}");
        until_allowed(&project, || window.press(&format!("{LEFT_ALT}+{allowing}")));
    }
}

/// Starts fcitx5 with pinyin as its second input method.
fn fcitx(project: &Project, display: &Display, shows_preedit: bool) -> Running {
    let profile = "[Groups/0]\nName=Default\nDefault Layout=us\nDefaultIM=pinyin\n\
        [Groups/0/Items/0]\nName=keyboard-us\n[Groups/0/Items/1]\nName=pinyin\n[GroupOrder]\n0=Default\n";
    project.write("../.config/fcitx5/profile", profile);
    project.write(
        "../.config/fcitx5/conf/xim.conf",
        format!("UseOnTheSpot={}\n", if shows_preedit { "True" } else { "False" }),
    );
    let mut command = project.program("fcitx5");
    command.args(["--disable=all", "--enable=xcb,xim,keyboard,pinyin,punctuation"]).env("DISPLAY", &display.name);
    let fcitx = Running::start(command.env("LANG", "C.UTF-8").stdout(Stdio::null()).stderr(Stdio::null()));
    wait_for("fcitx5", || {
        let servers = finish(Command::new("xprop").args(["-display", &display.name, "-root", "XIM_SERVERS"]));
        servers.stdout.contains("fcitx").then_some(())
    });
    fcitx
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn pinyin_is_composed_across_the_arrival_of_an_approval() {
    for shows_preedit in [false, true] {
        let project = Project::new(&[]);
        let model = Model::new([runs("touch ran").after(project.root.join("gate")), says("Done")]);
        let display = Display::new();
        let _fcitx = fcitx(&project, &display, shows_preedit);
        let window = display.open(project.zcoder(&model.host).env("XMODIFIERS", "@im=fcitx").env("LANG", "C.UTF-8"));
        window.send("go");
        window.press("ctrl+space");
        window.types("nihao ");
        project.until_drafted("你好");

        window.types("bu");
        project.write("gate", "");
        until_asked(&window, &model);
        window.types("yao ");
        project.until_drafted("你好不要");
        outlast_the_guard();
        window.types("y");
        window.press("Escape");
        window.types("shanchu ");
        project.until_drafted("你好不要删除");
        assert_eq!((model.chats().len(), project.has("ran")), (1, false));

        until_allowed(&project, || window.press("alt+y"));
        window.types("xiexie ");
        project.until_drafted("你好不要删除谢谢");
    }
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn pinyin_and_shifted_chords_reach_the_shell() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let display = Display::new();
    let _fcitx = fcitx(&project, &display, true);
    let mut command = project.zcoder(&model.host);
    command.env("SHELL", project.set_shell("bash --norc")).env("XMODIFIERS", "@im=fcitx").env("LANG", "C.UTF-8");
    let window = display.open(&mut command);
    window.press("F12");
    window.send("stty raw; touch ready; head -c 10 > new; mv new got");
    wait_for("the shell", || project.has("ready").then_some(()));
    window.press("alt+greater");
    window.press("ctrl+underscore");
    window.press("ctrl+space");
    window.types("nihao ");
    window.press("Escape");
    wait_for("the keys", || project.has("got").then_some(()));
    assert_eq!(project.read("got"), "\x1b>\x1f你好\x1b");
}
