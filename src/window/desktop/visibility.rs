//! Hiding, showing and raising the window, by `--toggle` or the hotkey.

use winit::raw_window_handle::{HasDisplayHandle, RawDisplayHandle};
use winit::window::Window;

#[cfg(target_os = "linux")]
use super::x11::X11;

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
    pub is_hidden: bool,
    #[cfg(target_os = "linux")]
    x11: Option<X11>,
}

impl Visibility {
    pub fn new(size: [u32; 2]) -> Self {
        Self {
            placement: Placement { size, position: None, maximised: false, full_screen: false },
            is_hidden: false,
            #[cfg(target_os = "linux")]
            x11: None,
        }
    }

    /// Records the window's placement, unless it is hidden.
    pub fn note_placement(&mut self, window: &Window) {
        if !self.is_hidden {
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
    fn on_x11<T>(&mut self, window: &Window, work: impl FnOnce(&X11, u32) -> anyhow::Result<T>) -> Option<T> {
        if self.x11.is_none() && WindowSystem::of(window) == WindowSystem::X11 {
            self.x11 = X11::connect().ok();
        }
        work(self.x11.as_ref()?, u64::from(window.id()) as u32).ok()
    }

    pub fn has_focus(&mut self, window: &Window) -> bool {
        #[cfg(target_os = "linux")]
        if let Some(has_focus) = self.on_x11(window, X11::has_focus) {
            return has_focus && !self.is_hidden;
        }
        window.has_focus() && !self.is_hidden
    }

    /// Hides the window. This and `show` do nothing on Wayland, where the caller has to make the window anew.
    pub fn hide(&mut self, window: &Window) {
        self.note_placement(window);
        self.is_hidden = true;
        #[cfg(target_os = "linux")]
        if self.on_x11(window, X11::hide).is_none() {
            window.set_visible(false);
        }
        #[cfg(target_os = "macos")]
        super::macos::set_hidden(true);
    }

    #[cfg_attr(target_os = "macos", expect(unused_variables, reason = "macOS puts the window back itself"))]
    pub fn show(&mut self, window: &Window) {
        let hidden_at = std::mem::take(&mut self.is_hidden).then_some(self.placement);
        #[cfg(target_os = "linux")]
        if self.show_on_x11(window, hidden_at).is_some() {
            return;
        }
        #[cfg(target_os = "macos")]
        super::macos::set_hidden(false);
        window.set_visible(true);
        window.set_minimized(false);
        window.focus_window();
    }

    #[cfg(target_os = "linux")]
    fn show_on_x11(&mut self, window: &Window, hidden_at: Option<Placement>) -> Option<()> {
        self.on_x11(window, |x11, id| x11.show(id, hidden_at.and_then(|placement| placement.position)))?;
        // A window manager forgets that a withdrawn window was maximised or full screen.
        if hidden_at.is_some_and(|placement| placement.maximised) {
            window.set_maximized(true);
        }
        if hidden_at.is_some_and(|placement| placement.full_screen) {
            for state in [None, Some(winit::window::Fullscreen::Borderless(None))] {
                window.set_fullscreen(state);
            }
        }
        Some(())
    }
}
