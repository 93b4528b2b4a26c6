//! Real programs in the real window, with their screens compared to those of tmux for the same keys.

use std::process::Command;
use std::time::{Duration, Instant};

use super::BASH;
use crate::support::display::{Display, Window};
use crate::support::model::Model;
use crate::support::project::{Project, finish, wait_until_dead};
use crate::support::wait_for;

/// Something that the user does.
enum Keys {
    Type(&'static str),
    /// A key, as xdotool and as tmux name it.
    Press(&'static str, &'static str),
    /// Both screens must come to be the same, and to hold this text.
    Compare(&'static str),
}

use Keys::{Compare, Press, Type};

const ENTER: Keys = Press("Return", "Enter");
const ESCAPE: Keys = Press("Escape", "Escape");

/// A tmux server of our own, whose one pane has the size of the window's shell.
struct Tmux<'a>(&'a Project);

impl Tmux<'_> {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.0.program("tmux");
        command.env("LANG", "C.UTF-8").args(["-S", "../reference", "-f", "../reference.conf"]).args(arguments);
        command
    }

    fn run(&self, arguments: &[&str]) -> String {
        finish(&mut self.command(arguments)).succeeded().stdout
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let _ = self.command(&["kill-server"]).output();
    }
}

fn open_shell<'a>(project: &Project, model: &Model, display: &'a Display) -> Window<'a> {
    let window = display.open(project.zcoder(&model.host).env("SHELL", project.set_shell(BASH)).env("LANG", "C.UTF-8"));
    window.press("ctrl+grave");
    window
}

/// Does the same in the window and in tmux, each in a project of its own that `setup` has filled.
fn compare_with_tmux(setup: &str, keys: &[Keys]) {
    let [ours, theirs] = [(); 2].map(|()| Project::new(&[]));
    ours.shell(setup);
    theirs.shell(setup);
    let model = Model::new([]);
    let display = Display::new();
    let window = open_shell(&ours, &model, &display);
    window.send("stty size > ../new; mv ../new ../size");
    wait_for("the shell", || ours.has("../size").then_some(()));
    window.send("clear");
    let size = ours.read("../size");
    let (rows, columns) = size.trim().split_once(' ').unwrap();
    let tmux = Tmux(&theirs);
    theirs.write(
        "../reference.conf",
        "set -g status off\nset -g escape-time 0\nset -g default-terminal screen-256color\n",
    );
    tmux.run(&["new-session", "-d", "-x", columns, "-y", rows, theirs.set_shell(BASH).to_str().unwrap()]);
    let tidy =
        |screen: String| screen.lines().map(str::trim_end).collect::<Vec<_>>().join("\n").trim_matches('\n').to_owned();
    for step in [Compare("$")].iter().chain(keys) {
        match step {
            Type(text) => {
                window.types(text);
                tmux.run(&["send-keys", "-l", "--", text]);
            }
            Press(ours, theirs) => {
                window.press(ours);
                tmux.run(&["send-keys", theirs]);
            }
            Compare(expected) => {
                let deadline = Instant::now() + Duration::from_secs(60);
                loop {
                    window.press("ctrl+shift+c");
                    let ours = tidy(display.selection("clipboard"));
                    let theirs = tidy(tmux.run(&["capture-pane", "-p", "-J"]));
                    if ours == theirs && ours.contains(expected) {
                        break;
                    }
                    assert!(Instant::now() < deadline, "no {expected:?}. Ours:\n{ours}\n\nThat of tmux:\n{theirs}");
                }
            }
        }
    }
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn vim_and_less_show_what_they_show_in_tmux() {
    let keys = [
        Type("vim -u NONE -N -n -c 'set number ruler' text"),
        ENTER,
        Compare("1 line 1 日本語 é"),
        Press("ctrl+f", "C-f"),
        Press("Down", "Down"),
        Type("3ddOnew"),
        Press("Tab", "Tab"),
        Type("words"),
        ESCAPE,
        Compare("words"),
        Type(":vsplit"),
        ENTER,
        Press("ctrl+End", "C-End"),
        Compare("198 line 200"),
        Type(":wqa"),
        ENTER,
        Compare("$ vim"),
        Type("less -N text"),
        ENTER,
        Compare("1 line 1 "),
        Press("Next", "NPage"),
        Type("/line 120"),
        ENTER,
        Press("Up", "Up"),
        Compare("117 line 119"),
        Type("q"),
        Compare("$ less"),
    ];
    compare_with_tmux("seq -f 'line %g 日本語 é' 200 > text", &keys);
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn git_add_and_a_nested_tmux_show_what_they_show_in_tmux() {
    let keys = [
        Type("git add -p"),
        ENTER,
        Compare("(1/2) Stage this hunk"),
        Type("n"),
        ENTER,
        Compare("(2/2) Stage this hunk"),
        Type("y"),
        ENTER,
        Type("git diff --cached --shortstat"),
        ENTER,
        Compare("1 insertion"),
        // The inner server ends with its last client, whatever becomes of the test.
        Type("clear; TMUX= tmux -S ../inner -f inner.conf"),
        ENTER,
        Compare("inner tmux"),
        Press("ctrl+b", "C-b"),
        Type("%"),
        Compare("│$"),
        Type("seq 100"),
        ENTER,
        Compare("│100"),
        Press("ctrl+b", "C-b"),
        Press("Left", "Left"),
        Type("echo left"),
        ENTER,
        Compare("\nleft "),
    ];
    let setup = r#"git init -q; seq 30 > a; git add a; git commit -qm First; sed -i 's/^2$/two/; s/^29$/last/' a
        printf '%s\n' 'set -g exit-unattached on' 'set -g status-format[0] "inner tmux"' \
            'set -g default-command "exec ../shell"' > inner.conf"#;
    compare_with_tmux(setup, &keys);
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn htop_shows_what_it_shows_in_tmux() {
    let keys = [
        Type("htop -u 64999"),
        ENTER,
        Compare("F10Quit"),
        Press("F6", "F6"),
        Compare("Sort by"),
        Press("End", "End"),
        ESCAPE,
        Compare("F10Quit"),
        Press("F1", "F1"),
        Compare("Press any key"),
        Type("q"),
        Compare("F10Quit"),
        Press("F10", "F10"),
        Compare("$ htop"),
    ];
    // Without meters, and for a user who has no process, nothing changes by itself.
    let setup = r"mkdir -p ../.config/htop; printf '%s\n' htop_version=3.2 config_reader_min_version=3 \
        column_meters_0=Hostname column_meter_modes_0=2 column_meters_1=Blank column_meter_modes_1=2 \
        > ../.config/htop/htoprc";
    compare_with_tmux(setup, &keys);
}

#[test]
#[ignore = "needs a display: use tests/run"]
fn true_colour_reaches_the_screen_exactly_and_no_process_outlives_a_killed_window() {
    let project = Project::new(&[]);
    let model = Model::new([]);
    let display = Display::new();
    let window = open_shell(&project, &model, &display);
    window.send(r"printf '\e[48;2;1;254;127m  \e[38;2;200;3;77m\u2588\e[m\n'; sleep 600 & echo $! > new; mv new job");
    wait_for("both colours", || {
        let pixels = window.screenshot().pixels;
        (pixels.contains(&0x01fe7f) && pixels.contains(&0xc8034d) && project.has("job")).then_some(())
    });
    drop(window);
    wait_until_dead(&project, "job");
}
