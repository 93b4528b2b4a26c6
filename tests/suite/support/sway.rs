//! A private Wayland compositor with no screen.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use zcoder_gui::ui::canvas::grid::Image;

use super::pictures::decode_png;
use super::process::Running;
use super::project::finish;
use super::wait_for;

const CONFIG: &str = "output * resolution 1200x800\ndefault_border none\nxwayland disable\nswaybg_command -\n";

pub struct Sway {
    pub socket: PathBuf,
    control: PathBuf,
    /// Without a keyboard that stays, no window has the focus.
    keyboard: Option<Running>,
    _server: Running,
    folder: TempDir,
}

impl Sway {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        fs::write(folder.path().join("config"), CONFIG).unwrap();
        let mut command = Command::new("setpriv");
        // Sway does not run as root.
        if rustix::process::geteuid().is_root() {
            command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
        }
        command.args(["sway", "--config", "config"]).current_dir(&folder).stderr(Stdio::null()).env_clear();
        command.env("PATH", "/usr/bin:/bin").env("HOME", folder.path()).env("XDG_RUNTIME_DIR", folder.path());
        let server = Running::start(command.envs([("WLR_BACKENDS", "headless"), ("WLR_RENDERER", "pixman")]));
        let control = wait_for("sway, which tests/run installs", || {
            let mut files = fs::read_dir(&folder).unwrap().flatten().map(|entry| entry.path());
            files.find(|file| file.extension().is_some_and(|ending| ending == "sock"))
        });
        let mut sway =
            Self { socket: folder.path().join("wayland-1"), control, keyboard: None, _server: server, folder };
        wait_for("sway to answer", || (finish(&mut sway.message("get_inputs")).status == 0).then_some(()));
        sway.keyboard = Some(Running::start(sway.client("wtype").args(["-s", "3600000"])));
        wait_for("the keyboard", || sway.ask("get_inputs").get(0).map(drop));
        sway
    }

    pub fn client(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("WAYLAND_DISPLAY", &self.socket).env("XDG_RUNTIME_DIR", self.folder.path());
        command.env("SWAYSOCK", &self.control).stdin(Stdio::null());
        command
    }

    fn message(&self, kind: &str) -> Command {
        let mut command = self.client("swaymsg");
        command.args(["--raw", "--type", kind]);
        command
    }

    fn ask(&self, kind: &str) -> Value {
        serde_json::from_str(&finish(&mut self.message(kind)).succeeded().stdout).unwrap()
    }

    pub fn run(&self, command: &str) {
        finish(self.message("command").arg(command)).succeeded();
    }

    /// As sway's tree describes them.
    pub fn windows(&self) -> Vec<Value> {
        let mut nodes = vec![self.ask("get_tree")];
        let mut windows = Vec::new();
        while let Some(node) = nodes.pop() {
            for children in ["nodes", "floating_nodes"] {
                nodes.extend(node[children].as_array().unwrap().clone());
            }
            windows.extend(node["app_id"].is_string().then_some(node));
        }
        windows
    }

    pub fn until_focused(&self) -> Value {
        wait_for("a window with the focus", || self.windows().into_iter().find(|window| window["focused"] == true))
    }

    /// Takes `wtype`'s arguments. Its first key can arrive before its key map, so that is one of no effect.
    pub fn keys(&self, arguments: &[&str]) {
        finish(self.client("wtype").args(["-k", "Shift_L", "-s", "100"]).args(arguments)).succeeded();
    }

    pub fn screenshot(&self) -> Image {
        decode_png(&self.client("grim").args(["-l", "0", "-"]).output().expect("grim, which tests/run installs").stdout)
    }
}
