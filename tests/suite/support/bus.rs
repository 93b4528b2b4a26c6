//! A private session bus, with a desktop's notification service and portals on it.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use zbus::blocking::Connection;
use zbus::message::Header;
use zbus::zvariant::{OwnedObjectPath, OwnedValue, Value};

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

type Options = HashMap<String, OwnedValue>;

/// A shortcut that a program has bound.
#[derive(Clone)]
pub struct Shortcut {
    session: OwnedObjectPath,
    id: String,
    pub preferred_trigger: String,
}

/// The GlobalShortcuts portal, as its documentation describes it. It grants every shortcut.
#[derive(Clone, Default)]
struct Shortcuts(Arc<Mutex<Vec<Shortcut>>>);

/// Returns the path of a request or a session, which is made of the caller's name and its token.
fn handle(kind: &str, header: &Header, token: &OwnedValue) -> OwnedObjectPath {
    let sender = header.sender().unwrap()[1..].replace('.', "_");
    format!("{PORTAL}/{kind}/{sender}/{}", <&str>::try_from(token).unwrap()).try_into().unwrap()
}

/// Sends the response to a request before its call has returned, as a portal may.
async fn respond(
    connection: &zbus::Connection,
    header: &Header<'_>,
    options: &Options,
    results: HashMap<&str, Value<'_>>,
) -> OwnedObjectPath {
    let request = handle("request", header, &options["handle_token"]);
    let caller = header.sender().cloned();
    connection
        .emit_signal(caller, &request, "org.freedesktop.portal.Request", "Response", &(0u32, results))
        .await
        .unwrap();
    request
}

#[zbus::interface(name = "org.freedesktop.portal.GlobalShortcuts")]
impl Shortcuts {
    #[zbus(property, name = "version")]
    fn version(&self) -> u32 {
        1
    }

    async fn create_session(
        &self,
        options: Options,
        #[zbus(header)] header: Header<'_>,
        #[zbus(connection)] connection: &zbus::Connection,
    ) -> OwnedObjectPath {
        let session = handle("session", &header, &options["session_handle_token"]);
        respond(connection, &header, &options, [("session_handle", session.as_str().into())].into()).await
    }

    async fn bind_shortcuts(
        &self,
        session: OwnedObjectPath,
        shortcuts: Vec<(String, Options)>,
        _parent_window: &str,
        options: Options,
        #[zbus(header)] header: Header<'_>,
        #[zbus(connection)] connection: &zbus::Connection,
    ) -> OwnedObjectPath {
        for (id, facts) in shortcuts {
            assert!(facts.contains_key("description"));
            let preferred_trigger = <&str>::try_from(&facts["preferred_trigger"]).unwrap().to_owned();
            self.0.lock().unwrap().push(Shortcut { session: session.clone(), id, preferred_trigger });
        }
        respond(connection, &header, &options, HashMap::new()).await
    }
}

pub struct Bus {
    pub address: String,
    notifications: Notifications,
    shortcuts: Shortcuts,
    connection: Connection,
    _daemon: Running,
    _folder: TempDir,
}

impl Bus {
    pub fn new(scheme: u32) -> Self {
        let folder = TempDir::new().unwrap();
        let notifications = Notifications::default();
        let shortcuts = Shortcuts::default();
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
                .serve_at(PORTAL, shortcuts.clone())?
                .build()
        };
        Self { connection: serve().unwrap(), address, notifications, shortcuts, _daemon: daemon, _folder: folder }
    }

    pub fn notifications(&self) -> Vec<String> {
        self.notifications.0.lock().unwrap().clone()
    }

    pub fn shortcuts(&self) -> Vec<Shortcut> {
        self.shortcuts.0.lock().unwrap().clone()
    }

    pub fn press(&self, shortcut: &Shortcut, activation_token: &str) {
        let options = HashMap::from([("activation_token", Value::from(activation_token))]);
        let press = (&shortcut.session, &shortcut.id, 0u64, options);
        self.connection
            .emit_signal(None::<&str>, PORTAL, "org.freedesktop.portal.GlobalShortcuts", "Activated", &press)
            .unwrap();
    }

    pub fn change_scheme(&self, scheme: u32) {
        let change = (SETTING.0, SETTING.1, Value::from(scheme));
        self.connection
            .emit_signal(None::<&str>, PORTAL, "org.freedesktop.portal.Settings", "SettingChanged", &change)
            .unwrap();
    }
}
