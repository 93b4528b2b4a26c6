//! A hotkey under Wayland, through the desktop's GlobalShortcuts portal.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use zbus::blocking::{Connection, Proxy};
use zbus::export::serde::Serialize;
use zbus::zvariant::{DynamicType, ObjectPath, OwnedObjectPath, OwnedValue, Value};

use crate::config::Hotkey;
use crate::window::services::{APPLICATION, PORTAL_PATH, PORTAL_SERVICE};

type Options<'a> = HashMap<&'a str, Value<'a>>;
type Results = HashMap<String, OwnedValue>;

/// Asks the desktop for the key, and calls `pressed` for each press with the activation token, which may be empty. It
/// returns only with a failure.
pub fn watch(hotkey: &Hotkey, pressed: impl Fn(&str)) -> Result<()> {
    let portal = Portal::connect().context("this desktop has no portal for global shortcuts")?;
    let session = portal.create_session()?;
    let presses = portal.shortcuts.receive_signal("Activated")?;
    // The desktop remembers a shortcut by its id, so with a constant one, a new setting would never take effect.
    let id = format!("toggle-{hotkey}");
    portal.bind(&session, &id, hotkey)?;
    tracing::debug!("the hotkey is ours");
    for press in presses {
        let Ok((from, shortcut, _time, options)) =
            press.body().deserialize::<(OwnedObjectPath, String, u64, Results)>()
        else {
            continue;
        };
        if from == session && shortcut == id {
            pressed(text(&options, "activation_token").unwrap_or_default());
        }
    }
    bail!("the connection to the desktop's portal was lost")
}

fn text<'a>(results: &'a Results, key: &str) -> Option<&'a str> {
    match &**results.get(key)? {
        Value::Str(text) => Some(text.as_str()),
        _ => None,
    }
}

/// A connection to the portal, with its interface for shortcuts.
struct Portal {
    connection: Connection,
    shortcuts: Proxy<'static>,
}

impl Portal {
    fn connect() -> zbus::Result<Self> {
        let connection = Connection::session()?;
        // A program outside a sandbox has to name itself before any other call. An older portal has no registry, and
        // goes by how the program was launched.
        let registry = Proxy::new(&connection, PORTAL_SERVICE, PORTAL_PATH, "org.freedesktop.host.portal.Registry")?;
        let _ = registry.call_method("Register", &(APPLICATION, Options::new()));
        let shortcuts = Proxy::new(&connection, PORTAL_SERVICE, PORTAL_PATH, "org.freedesktop.portal.GlobalShortcuts")?;
        shortcuts.get_property::<u32>("version")?;
        Ok(Self { connection, shortcuts })
    }

    /// Calls a method, and waits for the response that the desktop sends later, perhaps after asking the user.
    /// `token` is the call's `handle_token`.
    fn request(&self, method: &str, token: &str, arguments: &(impl Serialize + DynamicType)) -> Result<Results> {
        let sender = self.connection.unique_name().context("the bus gave no name")?;
        let path = format!("{PORTAL_PATH}/request/{}/{token}", sender.trim_start_matches(':').replace('.', "_"));
        // The response can come before the call returns.
        let mut responses = Proxy::new(&self.connection, PORTAL_SERVICE, path, "org.freedesktop.portal.Request")?
            .receive_signal("Response")?;
        self.shortcuts.call_method(method, arguments)?;
        let response = responses.next().context("the desktop's portal did not answer")?;
        let (status, results): (u32, Results) = response.body().deserialize()?;
        ensure!(status == 0, "the desktop did not grant it");
        Ok(results)
    }

    fn create_session(&self) -> Result<OwnedObjectPath> {
        let options = Options::from([("handle_token", "create".into()), ("session_handle_token", "hotkey".into())]);
        let results = self.request("CreateSession", "create", &(options,))?;
        let session = text(&results, "session_handle").context("the desktop's portal opened no session")?;
        Ok(ObjectPath::try_from(session)?.into())
    }

    fn bind(&self, session: &OwnedObjectPath, id: &str, hotkey: &Hotkey) -> Result<()> {
        let mut shortcut = Options::from([("description", format!("Show or hide {APPLICATION}").into())]);
        shortcut.extend(trigger(hotkey).map(|trigger| ("preferred_trigger", trigger.into())));
        let options = Options::from([("handle_token", "bind".into())]);
        self.request("BindShortcuts", "bind", &(session, vec![(id, shortcut)], "", options)).map(drop)
    }
}

/// Returns the key as the XDG shortcuts specification writes it, with xkb's names. For a sign such as a comma there is
/// no suggestion, and the user picks the key in the desktop's dialog.
fn trigger(hotkey: &Hotkey) -> Option<String> {
    let key = match hotkey.key.as_str() {
        "`" => "grave".to_owned(),
        "enter" => "Return".to_owned(),
        "space" => "space".to_owned(),
        function if function.len() > 1 => function.to_ascii_uppercase(),
        other if other.chars().all(char::is_alphanumeric) => other.to_owned(),
        _ => return None,
    };
    let modifiers = hotkey.modifier_names().map(|name| name.replace("super", "logo").to_ascii_uppercase());
    Some(modifiers.chain([key]).collect::<Vec<_>>().join("+"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_suggested_in_the_words_of_the_specification() {
        let suggestion = |text: &str| trigger(&text.parse().unwrap());
        assert_eq!(suggestion("Ctrl+Alt+Z").unwrap(), "CTRL+ALT+z");
        assert_eq!(suggestion("super+shift+return").unwrap(), "SHIFT+LOGO+Return");
        assert_eq!(suggestion("ctrl+grave").unwrap(), "CTRL+grave");
        assert_eq!(suggestion("f9").unwrap(), "F9");
        assert_eq!(suggestion("ctrl+,"), None);
    }
}
