//! What winit leaves out on macOS: a key for the whole desktop, and showing a hidden application.

use std::sync::mpsc;

use anyhow::{Context, Result, bail};
use global_hotkey::hotkey::HotKey;
use global_hotkey::{GlobalHotKeyEvent, GlobalHotKeyManager, HotKeyState};
use objc2::MainThreadMarker;
use objc2_app_kit::NSApplication;

use crate::config::Hotkey;
use crate::window::{EventProxy, UserEvent};

/// Hides or shows the whole application, as Cmd+H and the Dock do. A click on the Dock does not bring back a window
/// that was hidden by itself.
pub fn set_hidden(is_hidden: bool) {
    let Some(main_thread) = MainThreadMarker::new() else { return };
    let application = NSApplication::sharedApplication(main_thread);
    if is_hidden {
        application.hide(None);
    } else {
        application.unhide(None);
    }
}

/// A request to register a hotkey, which only the main thread may do.
#[derive(Debug)]
pub struct HotkeyRequest {
    key: HotKey,
    outcome: mpsc::Sender<global_hotkey::Result<()>>,
}

impl HotkeyRequest {
    pub fn carry_out(self) {
        // The key is kept for as long as the process lives.
        let outcome = GlobalHotKeyManager::new().and_then(|manager| Box::leak(Box::new(manager)).register(self.key));
        let _ = self.outcome.send(outcome);
    }
}

/// Has the hotkey registered, and calls `pressed` for each press. It returns only with a failure.
pub fn watch(hotkey: &Hotkey, event_proxy: &EventProxy, pressed: impl Fn()) -> Result<()> {
    let mut parts: Vec<&str> = hotkey.modifier_names().collect();
    parts.push(&hotkey.key);
    let key = parts.join("+").parse().context("the keyboard has no such key")?;
    let (outcome, registered) = mpsc::channel();
    event_proxy.send(UserEvent::RegisterHotkey(HotkeyRequest { key, outcome }));
    registered.recv()??;
    for event in GlobalHotKeyEvent::receiver() {
        if event.state == HotKeyState::Pressed {
            pressed();
        }
    }
    bail!("the system no longer reports it")
}
