//! The window among the desktop's others: finding it, hiding and raising it, and its hotkey.

pub(super) mod hotkey;
pub mod instances;
#[cfg(target_os = "macos")]
pub(super) mod macos;
#[cfg(target_os = "linux")]
mod shortcuts_portal;
#[cfg(target_os = "linux")]
pub(super) mod title_overlay;
pub(super) mod visibility;
#[cfg(target_os = "linux")]
mod x11;
