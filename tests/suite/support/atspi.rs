//! A screen reader's end of AT-SPI, with the real bus launcher and registry on a private session bus.

use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use zbus::blocking::{Connection, MessageIterator, connection};
use zbus::zvariant::{DynamicType, OwnedObjectPath, OwnedValue, Type};

use super::bus::{self, Bus};
use super::process::Running;
use super::project::Project;
use super::wait_for;

const ACCESSIBLE: &str = "org.a11y.atspi.Accessible";
const REGISTRY: &str = "org.a11y.atspi.Registry";
/// Where distributions put AT-SPI's daemons, Debian first.
const DAEMON_FOLDERS: [&str; 3] = ["/usr/libexec", "/usr/lib", "/usr/lib/at-spi2-core"];
const ENABLED_STATE: u32 = 8;
/// A call that is never answered is made again, and so cannot hang the test.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);

/// An accessible object: the bus name of its program, and its path.
pub type Object = (String, OwnedObjectPath);

/// What the events so far have told.
#[derive(Default)]
struct Heard {
    /// The announcements and the new descriptions, either of which Orca would speak.
    announcements: Vec<String>,
    focus: Option<Object>,
}

pub struct ScreenReader {
    connection: Connection,
    heard: Arc<Mutex<Heard>>,
    _registry: Running,
    _launcher: Running,
    pub session_bus: Bus,
}

impl ScreenReader {
    pub fn start(project: &Project) -> Self {
        let session_bus = Bus::new(bus::DARK);
        let daemon = |name: &str| {
            let paths = DAEMON_FOLDERS.map(|folder| format!("{folder}/{name}"));
            let mut command = project.program(paths.iter().find(|path| Path::new(path).exists()).unwrap_or(&paths[0]));
            command.env("DBUS_SESSION_BUS_ADDRESS", &session_bus.address).env("GSETTINGS_BACKEND", "memory");
            command.stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        let flags = ["--launch-immediately", "--a11y=1", "--screen-reader=1"];
        let launcher = Running::start(daemon("at-spi-bus-launcher").args(flags));
        let session = connect(&session_bus.address);
        let address: String = wait_for("the accessibility bus", || {
            call(&session, ("org.a11y.Bus", "/org/a11y/bus"), "org.a11y.Bus", "GetAddress", &())
        });
        let connection = connect(&address);
        let registry = Running::start(daemon("at-spi2-registryd").env("AT_SPI_BUS_ADDRESS", &address));
        wait_for("the registry", || {
            let daemon = ("org.freedesktop.DBus", "/org/freedesktop/DBus");
            call::<bool>(&connection, daemon, daemon.0, "NameHasOwner", &REGISTRY).filter(|is_there| *is_there)
        });

        let heard = Arc::new(Mutex::new(Heard::default()));
        let rule = "type='signal',interface='org.a11y.atspi.Event.Object'";
        let events = MessageIterator::for_match_rule(rule, &connect(&address), None).unwrap();
        let shared = heard.clone();
        // The thread ends with the bus.
        std::thread::spawn(move || {
            for event in events.map_while(Result::ok) {
                shared.lock().unwrap().note(&event);
            }
        });
        Self { connection, heard, _registry: registry, _launcher: launcher, session_bus }
    }

    pub fn announcements(&self) -> Vec<String> {
        self.heard.lock().unwrap().announcements.clone()
    }

    #[track_caller]
    pub fn until_announced(&self, text: &str) {
        wait_for(text, || self.announcements().iter().any(|said| said.contains(text)).then_some(()));
    }

    /// Waits for a focus event on an object with this role, whose name starts with `name`.
    #[track_caller]
    pub fn until_focus(&self, role: &str, name: &str) -> Object {
        wait_for(&format!("the focus on the {role} {name:?}"), || {
            let focus = self.heard.lock().unwrap().focus.clone();
            focus.filter(|object| self.is(object, role, name))
        })
    }

    /// Waits for the first object on the desktop with this role, whose name starts with `name`.
    #[track_caller]
    pub fn find(&self, role: &str, name: &str) -> Object {
        let desktop = (REGISTRY.to_owned(), "/org/a11y/atspi/accessible/root".try_into().unwrap());
        wait_for(&format!("the {role} {name:?}"), || {
            let mut objects = self.children(&desktop);
            while let Some(object) = objects.pop() {
                if self.is(&object, role, name) {
                    return Some(object);
                }
                objects.extend(self.children(&object).into_iter().rev());
            }
            None
        })
    }

    fn is(&self, object: &Object, role: &str, name: &str) -> bool {
        // These are the numbers of `AtspiRole`.
        let number = match role {
            "dialog" => 16,
            "label" => 29,
            "list item" => 32,
            "tab" => 37,
            "button" => 43,
            "terminal" => 60,
            "entry" => 79,
            _ => panic!("no number for the role {role}"),
        };
        self.ask::<u32>(object, ACCESSIBLE, "GetRole", &()) == Some(number)
            && self.property(object, "Name").is_some_and(|own| own.starts_with(name))
    }

    pub fn children(&self, object: &Object) -> Vec<Object> {
        self.ask(object, ACCESSIBLE, "GetChildren", &()).unwrap_or_default()
    }

    pub fn property(&self, object: &Object, name: &str) -> Option<String> {
        let value: OwnedValue = self.ask(object, "org.freedesktop.DBus.Properties", "Get", &(ACCESSIBLE, name))?;
        value.try_into().ok()
    }

    pub fn text(&self, object: &Object) -> Option<String> {
        self.ask(object, "org.a11y.atspi.Text", "GetText", &(0, -1))
    }

    pub fn is_enabled(&self, object: &Object) -> bool {
        self.ask::<Vec<u32>>(object, ACCESSIBLE, "GetState", &())
            .is_some_and(|states| states[0] >> ENABLED_STATE & 1 == 1)
    }

    /// Returns `false` if the object has gone.
    pub fn click_if_there(&self, object: &Object) -> bool {
        self.ask::<bool>(object, "org.a11y.atspi.Action", "DoAction", &0).is_some()
    }

    #[track_caller]
    pub fn click(&self, object: &Object) {
        // AccessKit puts an object's interfaces on the bus one by one.
        wait_for("the action", || self.click_if_there(object).then_some(()));
    }

    #[track_caller]
    pub fn focus(&self, object: &Object) {
        assert!(wait_for("the component", || self.ask::<bool>(object, "org.a11y.atspi.Component", "GrabFocus", &())));
    }

    fn ask<T>(&self, object: &Object, interface: &str, method: &str, body: &(impl Serialize + DynamicType)) -> Option<T>
    where
        T: serde::de::DeserializeOwned + Type,
    {
        call(&self.connection, (&object.0, object.1.as_str()), interface, method, body)
    }
}

impl Heard {
    fn note(&mut self, event: &zbus::Message) {
        type Body = (String, i32, i32, OwnedValue, HashMap<String, OwnedValue>);
        let (kind, detail, _, data, _): Body = event.body().deserialize().unwrap();
        let header = event.header();
        match header.member().unwrap().as_str() {
            "Announcement" => self.announcements.push(data.try_into().unwrap()),
            "PropertyChange" if kind == "accessible-description" => self.announcements.push(data.try_into().unwrap()),
            "StateChanged" if kind == "focused" && detail == 1 => {
                self.focus = Some((header.sender().unwrap().to_string(), header.path().unwrap().to_owned().into()));
            }
            _ => {}
        }
    }
}

fn connect(address: &str) -> Connection {
    connection::Builder::address(address).unwrap().method_timeout(CALL_TIMEOUT).build().unwrap()
}

/// Returns `None` if the call fails, as it does for an object that has just gone or has yet to come.
fn call<T: serde::de::DeserializeOwned + Type>(
    connection: &Connection,
    (name, path): (&str, &str),
    interface: &str,
    method: &str,
    body: &(impl Serialize + DynamicType),
) -> Option<T> {
    connection.call_method(Some(name), path, Some(interface), method, body).ok()?.body().deserialize().ok()
}
