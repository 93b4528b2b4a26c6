//! The window among the desktop's others: finding it, hiding and raising it, and its hotkey.

pub mod instances;
pub(super) mod visibility;
#[cfg(target_os = "linux")]
mod x11;
