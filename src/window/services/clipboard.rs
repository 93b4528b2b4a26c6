//! The system clipboard, which can keep a caller waiting for seconds.

#[cfg(target_os = "linux")]
use std::sync::Arc;

use arboard::{Clipboard, Error};

use parking_lot::Mutex;

use crate::ui::effect::{ClipboardKind, Reply};

const NO_TEXT: &str = "There is no text to paste";

/// A copy or a paste for the clipboard's thread.
pub enum Job {
    Copy(ClipboardKind, String),
    Paste(ClipboardKind),
}

/// The clipboard through the window's own connection, which is the only way on GNOME.
#[derive(Clone)]
pub struct Wayland(#[cfg(target_os = "linux")] Arc<Mutex<Option<smithay_clipboard::Clipboard>>>);

#[cfg(target_os = "linux")]
impl Wayland {
    /// Opens the clipboard, which has to exist before the window gets the focus.
    ///
    /// # Safety
    /// `display` is a `wl_display` that stays open until [`close`](Self::close).
    pub unsafe fn new(display: *mut std::ffi::c_void) -> Self {
        // SAFETY: the caller's promise.
        Self(Arc::new(Mutex::new(Some(unsafe { smithay_clipboard::Clipboard::new(display) }))))
    }

    pub fn close(&self) {
        self.0.lock().take();
    }

    fn run(&self, job: Job) -> Reply {
        let Some(clipboard) = &*self.0.lock() else { return Reply::Done };
        match job {
            Job::Copy(ClipboardKind::Clipboard, text) => clipboard.store(text),
            Job::Copy(ClipboardKind::Primary, text) => clipboard.store_primary(text),
            Job::Paste(board) => {
                let text = if board == ClipboardKind::Primary { clipboard.load_primary() } else { clipboard.load() };
                return text.map_or(Reply::Failed(NO_TEXT.to_owned()), Reply::Pasted);
            }
        }
        Reply::Done
    }
}

pub fn worker(wayland: Option<Wayland>) -> impl FnMut(Job) -> Reply {
    // On Linux, copied text is offered only while this clipboard lives.
    let mut kept = None;
    move |job| {
        #[cfg(target_os = "linux")]
        if let Some(wayland) = &wayland {
            return wayland.run(job);
        }
        let result = kept.take().map_or_else(Clipboard::new, Ok).and_then(|clipboard| run(kept.insert(clipboard), job));
        result.unwrap_or_else(|error| match error {
            Error::ContentNotAvailable => Reply::Failed(NO_TEXT.to_owned()),
            // This is how arboard reports a picture on X11.
            Error::Unknown { description } if description.contains("incorrect type") => {
                Reply::Failed(NO_TEXT.to_owned())
            }
            error => Reply::Failed(format!("The clipboard failed: {error}")),
        })
    }
}

#[cfg(not(target_os = "macos"))]
fn run(clipboard: &mut Clipboard, job: Job) -> Result<Reply, Error> {
    use arboard::{GetExtLinux, LinuxClipboardKind, SetExtLinux};
    let kind = |board| {
        if board == ClipboardKind::Primary { LinuxClipboardKind::Primary } else { LinuxClipboardKind::Clipboard }
    };
    match job {
        Job::Copy(board, text) => clipboard.set().clipboard(kind(board)).text(text).map(|()| Reply::Done),
        Job::Paste(board) => clipboard.get().clipboard(kind(board)).text().map(Reply::Pasted),
    }
}

/// Carries out a job on a Mac, which has no primary selection.
#[cfg(target_os = "macos")]
fn run(clipboard: &mut Clipboard, job: Job) -> Result<Reply, Error> {
    match job {
        Job::Copy(ClipboardKind::Primary, _) => Ok(Reply::Done),
        Job::Copy(ClipboardKind::Clipboard, text) => clipboard.set_text(text).map(|()| Reply::Done),
        Job::Paste(_) => clipboard.get_text().map(Reply::Pasted),
    }
}
