//! Hiding, showing and raising the window, by `--toggle` or the hotkey.

use anyhow::Result;
use winit::event_loop::ActiveEventLoop;
use winit::raw_window_handle::{HasDisplayHandle, RawDisplayHandle};
use winit::window::{Fullscreen, Window};

use super::instances::Instances;
#[cfg(target_os = "linux")]
use super::x11::X11;
use crate::config::Hotkey;
use crate::protocol::Notice;
use crate::window::{EventProxy, UserEvent};

pub const DEFAULT_SIZE: [u32; 2] = [1200, 800];

/// The window system in use.
#[derive(Clone, Copy, PartialEq)]
pub enum WindowSystem {
    X11,
    Wayland,
    Other,
}

impl WindowSystem {
    pub fn of(display: &impl HasDisplayHandle) -> Self {
        match display.display_handle().map(|handle| handle.as_raw()) {
            Ok(RawDisplayHandle::Xlib(_) | RawDisplayHandle::Xcb(_)) => Self::X11,
            Ok(RawDisplayHandle::Wayland(_)) => Self::Wayland,
            _ => Self::Other,
        }
    }
}

/// What a window has to get back when it is shown again.
#[derive(Clone, Copy)]
pub struct Placement {
    /// The window's size in logical pixels, when it is neither maximised nor full screen.
    pub size: [u32; 2],
    position: Option<(i32, i32)>,
    pub maximised: bool,
    pub full_screen: bool,
}

/// Whether the window is hidden, and how to put it back.
pub struct Visibility {
    pub placement: Placement,
    pub is_away: bool,
    #[cfg(target_os = "linux")]
    x11: Option<X11>,
}

impl Visibility {
    pub fn new(size: [u32; 2]) -> Self {
        Self {
            placement: Placement { size, position: None, maximised: false, full_screen: false },
            is_away: false,
            #[cfg(target_os = "linux")]
            x11: None,
        }
    }

    pub fn note(&mut self, window: &Window) {
        if !self.is_away {
            let maximised = window.is_maximized();
            let full_screen = window.fullscreen().is_some();
            let own = window.inner_size().to_logical::<u32>(window.scale_factor()).into();
            let (size, position) = if maximised || full_screen {
                (self.placement.size, self.placement.position)
            } else {
                (own, window.outer_position().ok().map(Into::into))
            };
            self.placement = Placement { size, position, maximised, full_screen };
        }
    }

    /// Runs `work` on the X11 connection. Returns `None` if it fails, and on any other window system.
    #[cfg(target_os = "linux")]
    fn on_x11<T>(&mut self, window: &Window, work: impl FnOnce(&X11, u32) -> Result<T>) -> Option<T> {
        if self.x11.is_none() && WindowSystem::of(window) == WindowSystem::X11 {
            self.x11 = X11::connect().ok();
        }
        work(self.x11.as_ref()?, u64::from(window.id()) as u32).ok()
    }

    pub fn has_focus(&mut self, window: &Window) -> bool {
        #[cfg(target_os = "linux")]
        if let Some(has_focus) = self.on_x11(window, X11::has_focus) {
            return has_focus && !self.is_away;
        }
        window.has_focus() && !self.is_away
    }

    /// Hides the window. This and `show` do nothing on Wayland, where the caller has to make the window anew.
    pub fn hide(&mut self, window: &Window) {
        self.note(window);
        self.is_away = true;
        #[cfg(target_os = "linux")]
        if self.on_x11(window, X11::hide).is_some() {
            return;
        }
        window.set_visible(false);
    }

    pub fn show(&mut self, window: &Window) {
        let was_away = std::mem::take(&mut self.is_away);
        let placement = self.placement;
        #[cfg(target_os = "linux")]
        if self.on_x11(window, |x11, id| x11.show(id, placement.position.filter(|_| was_away))).is_some() {
            // A window manager forgets that a withdrawn window was maximised or full screen.
            if was_away && placement.maximised {
                window.set_maximized(true);
            }
            if was_away && placement.full_screen {
                for state in [None, Some(Fullscreen::Borderless(None))] {
                    window.set_fullscreen(state);
                }
            }
            return;
        }
        window.set_visible(true);
        window.set_minimized(false);
        window.focus_window();
    }
}

/// Watches for the hotkey on a thread. Of several windows, one owns the key and passes it on; when that closes, the
/// next takes over.
pub fn register_hotkey(
    hotkey: Hotkey,
    instances: Option<Instances>,
    event_loop: &ActiveEventLoop,
    event_proxy: EventProxy,
) {
    let system = WindowSystem::of(event_loop);
    let own = move |hotkey: &Hotkey| -> Result<()> {
        match (system, instances) {
            (_, None) => anyhow::bail!("there is no private folder for its socket"),
            #[cfg(target_os = "linux")]
            (WindowSystem::X11, Some(instances)) => {
                let _owner = instances.lock(&format!("{}-{}", hotkey.modifiers, hotkey.keysym))?;
                X11::connect()?.watch(hotkey, || _ = instances.toggle(None, ""))
            }
            _ => anyhow::bail!("here only the desktop can bind keys"),
        }
    };
    let _ = std::thread::Builder::new().name("hotkey".to_owned()).spawn(move || {
        if let Err(error) = own(&hotkey) {
            event_proxy.send(UserEvent::Notice(Notice::error(format!(
                "No hotkey {hotkey}: {error}. Bind `zcoder-gui --toggle` in your desktop's settings."
            ))));
        }
    });
}
