//! The desktop's own services: notifications, and whether it is light or dark.

use crate::ui::effect::Reply;

/// The name by which the desktop knows the program, which is also that of its desktop entry.
pub const APPLICATION: &str = "zcoder-gui";

/// Shows a notification, and ignores failure: a desktop without them still gets the window's request for attention.
pub fn notify((title, text): (String, &'static str)) -> Reply {
    let _ = platform::notify(&title, text);
    Reply::Done
}

pub use platform::watch_appearance;
#[cfg(target_os = "linux")]
pub use platform::{PORTAL_PATH, PORTAL_SERVICE};

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::HashMap;

    use zbus::blocking::{Connection, Proxy};
    use zbus::zvariant::{OwnedValue, Value};

    use super::APPLICATION;

    /// The bus name and the object of all the desktop's portals.
    pub const PORTAL_SERVICE: &str = "org.freedesktop.portal.Desktop";
    pub const PORTAL_PATH: &str = "/org/freedesktop/portal/desktop";
    const SETTING: (&str, &str) = ("org.freedesktop.appearance", "color-scheme");
    const PREFERS_DARK: u32 = 1;

    /// Sends a notification over D-Bus. Only `text` can hold markup, and that is our own.
    pub fn notify(title: &str, text: &str) -> zbus::Result<()> {
        const NAME: &str = "org.freedesktop.Notifications";
        let hints = HashMap::from([("desktop-entry", Value::from(APPLICATION))]);
        let arguments = (APPLICATION, 0u32, APPLICATION, title, text, Vec::<&str>::new(), hints, -1i32);
        Proxy::new(&Connection::session()?, NAME, "/org/freedesktop/Notifications", NAME)?
            .call_noreply("Notify", &arguments)
    }

    /// Calls `report` with whether the desktop is light, now and at each change. It returns if there is no portal.
    pub fn watch_appearance(report: impl Fn(bool)) -> zbus::Result<()> {
        let portal =
            Proxy::new(&Connection::session()?, PORTAL_SERVICE, PORTAL_PATH, "org.freedesktop.portal.Settings")?;
        let changes = portal.receive_signal_with_args("SettingChanged", &[(0, SETTING.0), (1, SETTING.1)])?;
        // GNOME's light style is "no preference".
        let pass_on = |value: OwnedValue| {
            if let Some(scheme) = number(&value) {
                report(scheme != PREFERS_DARK);
            }
        };
        if let Ok(value) = portal.call("Read", &SETTING) {
            pass_on(value);
        }
        for change in changes {
            if let Ok((.., value)) = change.body().deserialize::<(String, String, OwnedValue)>() {
                pass_on(value);
            }
        }
        Ok(())
    }

    /// Returns the number in a value, which `Read` wraps twice.
    fn number(value: &Value) -> Option<u32> {
        match value {
            Value::Value(inner) => number(inner),
            Value::U32(number) => Some(*number),
            _ => None,
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::io;
    use std::process::Command;

    /// Shows a notification with `osascript`. The words are arguments, and never part of the script.
    pub fn notify(title: &str, text: &str) -> io::Result<()> {
        let script = ["on run words", "display notification (item 2 of words) with title (item 1 of words)", "end run"];
        Command::new("osascript")
            .args(script.iter().flat_map(|line| ["-e", line]))
            .args([title, text])
            .output()
            .map(drop)
    }

    /// Does nothing, since on this platform the window itself is told.
    pub fn watch_appearance(_: impl Fn(bool)) -> io::Result<()> {
        Ok(())
    }
}
