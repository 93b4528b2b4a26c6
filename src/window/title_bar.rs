//! Keeps the window's title, and whether its bar is light or dark, in step with the frames.

use std::sync::Arc;

use winit::window::{Theme, Window};

#[cfg(target_os = "linux")]
use super::desktop::title_overlay::{OverlaidTitle, TitleOverlay};
use crate::ui::canvas::frame::Frame;
use crate::ui::input::Platform;
use crate::util::Waker;

/// What the window system was last told about a window's title bar.
pub struct TitleBar {
    title: String,
    /// Whether `title` is shown by the overlay, and not by the window system.
    is_overlaid: bool,
    theme: Option<Theme>,
    /// The overlay, from the first title that needs it. It is declared before `window`, so that it is dropped first.
    #[cfg(target_os = "linux")]
    overlay: Option<anyhow::Result<TitleOverlay>>,
    #[cfg_attr(target_os = "macos", expect(dead_code, reason = "macOS draws every title itself"))]
    waker: Waker,
    window: Arc<Window>,
}

impl TitleBar {
    pub fn new(window: Arc<Window>, title: &str, waker: Waker) -> Self {
        Self {
            title: title.to_owned(),
            is_overlaid: false,
            theme: None,
            #[cfg(target_os = "linux")]
            overlay: None,
            waker,
            window,
        }
    }

    pub fn show(&mut self, frame: &Frame) {
        let theme = if frame.background().is_dark() { Theme::Dark } else { Theme::Light };
        // On macOS, a window with a theme of its own is no longer told the desktop's, which `auto` follows.
        if Platform::HOST == Platform::Linux && self.theme.replace(theme) != Some(theme) {
            self.window.set_theme(self.theme);
        }
        #[cfg(target_os = "linux")]
        if self.show_overlaid(&frame.title) {
            return;
        }
        if std::mem::take(&mut self.is_overlaid) || self.title != frame.title {
            self.title.clone_from(&frame.title);
            self.window.set_title(&self.title);
        }
    }

    /// Shows the title with the overlay if it needs that, and returns whether it did.
    #[cfg(target_os = "linux")]
    fn show_overlaid(&mut self, text: &str) -> bool {
        let title = OverlaidTitle::of(text, &self.window);
        let is_needed = title.is_some();
        if let Some(title) = &title
            && self.overlay.is_none()
        {
            // SAFETY: the order of the fields drops the overlay before this handle to the window.
            let overlay = unsafe { TitleOverlay::new(&self.window, title, self.waker.clone()) };
            self.overlay = Some(overlay.inspect_err(|error| tracing::warn!("no overlay for the title: {error:#}")));
        }
        let Some(Ok(overlay)) = &mut self.overlay else { return false };
        if let Err(error) = overlay.present(title) {
            tracing::warn!("cannot show the title: {error:#}");
        }
        if is_needed && (!self.is_overlaid || self.title != text) {
            self.is_overlaid = true;
            text.clone_into(&mut self.title);
            self.window.set_title("");
            overlay.announce(text);
        }
        is_needed
    }
}
