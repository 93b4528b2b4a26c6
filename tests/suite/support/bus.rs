//! A private session bus, with a desktop's notification service and settings portal on it.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use zbus::blocking::Connection;
use zbus::zvariant::{OwnedValue, Value};

use super::process::Running;

const PORTAL: &str = "/org/freedesktop/portal/desktop";
const SETTING: (&str, &str) = ("org.freedesktop.appearance", "color-scheme");
pub const DARK: u32 = 1;
pub const LIGHT: u32 = 2;
/// It names no folder of services, so the bus starts none.
const CONFIG: &str = "<busconfig><listen>unix:dir=FOLDER</listen><policy context='default'>\
    <allow send_destination='*'/><allow receive_sender='*'/><allow own='*'/></policy></busconfig>";

#[derive(Clone, Default)]
struct Notifications(Arc<Mutex<Vec<String>>>);

#[zbus::interface(name = "org.freedesktop.Notifications")]
impl Notifications {
    #[expect(clippy::too_many_arguments, reason = "the specification's")]
    fn notify(
        &self,
        application: &str,
        _replaces: u32,
        _icon: &str,
        title: &str,
        text: &str,
        _actions: Vec<String>,
        _hints: HashMap<String, OwnedValue>,
        _timeout: i32,
    ) -> u32 {
        self.0.lock().unwrap().push(format!("{application} / {title} / {text}"));
        1
    }
}

struct Portal(u32);

#[zbus::interface(name = "org.freedesktop.portal.Settings")]
impl Portal {
    fn read(&self, namespace: &str, key: &str) -> Value<'static> {
        assert_eq!((namespace, key), SETTING);
        Value::Value(Box::new(self.0.into()))
    }
}

pub struct Bus {
    pub address: String,
    notifications: Notifications,
    connection: Connection,
    _daemon: Running,
    _folder: TempDir,
}

impl Bus {
    pub fn new(scheme: u32) -> Self {
        let folder = TempDir::new().unwrap();
        let notifications = Notifications::default();
        std::fs::write(folder.path().join("config"), CONFIG.replace("FOLDER", folder.path().to_str().unwrap()))
            .unwrap();
        let mut command = Command::new("dbus-daemon");
        command.args(["--config-file=config", "--nofork", "--print-address"]).current_dir(&folder);
        let mut daemon = Running::start(command.stdout(Stdio::piped()).stderr(Stdio::null()));
        let address =
            BufReader::new(daemon.0.stdout.take().unwrap()).lines().next().expect("the bus's address").unwrap();
        let serve = || {
            zbus::blocking::connection::Builder::address(address.as_str())?
                .name("org.freedesktop.Notifications")?
                .name("org.freedesktop.portal.Desktop")?
                .serve_at("/org/freedesktop/Notifications", notifications.clone())?
                .serve_at(PORTAL, Portal(scheme))?
                .build()
        };
        Self { connection: serve().unwrap(), address, notifications, _daemon: daemon, _folder: folder }
    }

    pub fn notifications(&self) -> Vec<String> {
        self.notifications.0.lock().unwrap().clone()
    }

    pub fn change_scheme(&self, scheme: u32) {
        let change = (SETTING.0, SETTING.1, Value::from(scheme));
        self.connection
            .emit_signal(None::<&str>, PORTAL, "org.freedesktop.portal.Settings", "SettingChanged", &change)
            .unwrap();
    }
}
