//! The system clipboard, which can keep a caller waiting for seconds.

mod choice;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "linux")]
mod transfer;
mod uri_list;
#[cfg(target_os = "linux")]
mod wayland;
#[cfg(target_os = "linux")]
mod x11;

#[cfg(target_os = "macos")]
use macos as native;
#[cfg(target_os = "linux")]
pub use wayland::Wayland;
#[cfg(target_os = "linux")]
use x11 as native;

use crate::ui::effect::{ClipboardKind, Reply};

/// The most that one paste or drop may hold.
const MAX_MEBIBYTES: usize = 64;

/// A copy or a paste for the clipboard's thread.
pub enum Job {
    Copy(ClipboardKind, String),
    Paste(ClipboardKind),
}

/// A stand-in for Wayland's clipboard, on systems that never have one.
#[cfg(not(target_os = "linux"))]
#[derive(Clone)]
pub enum Wayland {}

/// Why a copy, a paste or a drop has failed, in words for the user.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("There is nothing to paste")]
    Empty,
    #[error("That is too large to paste or drop: the limit is {MAX_MEBIBYTES} MiB")]
    TooLarge,
    #[cfg(target_os = "linux")]
    #[error("The other program took too long to hand over its content")]
    TimedOut,
    #[error("The clipboard failed: {0}")]
    System(String),
}

impl Error {
    fn system(cause: impl std::fmt::Display) -> Self {
        Self::System(cause.to_string())
    }
}

fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_MEBIBYTES << 20 { Err(Error::TooLarge) } else { Ok(()) }
}

/// Returns the handler of the clipboard's thread.
pub fn worker(wayland: Option<Wayland>) -> impl FnMut(Job) -> Reply {
    // On X11, copied text is offered only while this clipboard lives.
    let mut kept = None;
    move |job| {
        let result = match &wayland {
            #[cfg(target_os = "linux")]
            Some(wayland) => wayland.run(job),
            _ => match kept.take().map_or_else(arboard::Clipboard::new, Ok) {
                Ok(clipboard) => native::run(kept.insert(clipboard), job),
                Err(error) => Err(Error::system(error)),
            },
        };
        result.unwrap_or_else(|error| Reply::Failed(error.to_string()))
    }
}
