//! The key for the whole desktop. Of several windows, one owns it and passes it on; when that closes, the next takes
//! over.

use anyhow::{Context, Result};

use super::instances::Instances;
use super::visibility::WindowSystem;
use crate::config::Hotkey;
use crate::protocol::Notice;
use crate::window::EventProxy;

/// Watches for the hotkey on a thread, and reports a failure in the window.
pub fn register(hotkey: Hotkey, instances: Option<Instances>, system: WindowSystem, event_proxy: EventProxy) {
    let _ = std::thread::Builder::new().name("hotkey".to_owned()).spawn(move || {
        if let Err(error) = watch(&hotkey, instances, system, &event_proxy) {
            event_proxy.notify(Notice::error(format!(
                "No hotkey {hotkey}: {error}. Bind `zcoder-gui --toggle` in your desktop's settings."
            )));
        }
    });
}

/// Waits until no other window owns the key, and then serves it. It returns only with a failure.
fn watch(hotkey: &Hotkey, instances: Option<Instances>, system: WindowSystem, event_proxy: &EventProxy) -> Result<()> {
    let instances = instances.context("there is no private folder for its socket")?;
    let _owner = instances.lock(&format!("{}-{}", hotkey.modifiers, hotkey.keysym))?;
    // A window that does not answer is no reason to give the key up.
    let toggle = |activation_token: &str| _ = instances.toggle(None, activation_token);
    #[cfg(target_os = "linux")]
    {
        let _ = event_proxy;
        match system {
            WindowSystem::X11 => super::x11::X11::connect()?.watch(hotkey, || toggle("")),
            _ => super::shortcuts_portal::watch(hotkey, toggle),
        }
    }
    #[cfg(target_os = "macos")]
    {
        let _ = system;
        super::macos::watch(hotkey, event_proxy, || toggle(""))
    }
}
