//! The clipboard and drops on Wayland, through the window's own connection, which is the only way on GNOME.
//!
//! One thread owns every Wayland object, so none is used once that has ended. It never waits for another program:
//! other threads ask it for a pipe, and read that themselves.

mod drops;
mod event_thread;
mod offers;
mod seats;
mod sources;

use std::sync::Arc;
use std::thread::JoinHandle;

use event_thread::{Command, Commands};
use parking_lot::Mutex;
use smithay_client_toolkit::reexports::calloop::channel;
use smithay_client_toolkit::reexports::client::Connection;
use smithay_client_toolkit::reexports::client::backend::Backend;

use super::choice::Wanted;
use super::{Error, Job};
use crate::ui::effect::Reply;

/// A handle to the thread that speaks to the compositor about the clipboard and about drops.
#[derive(Clone)]
pub struct Wayland(Arc<Shared>);

struct Shared {
    commands: Commands,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Wayland {
    /// Opens the clipboard, which has to exist before the window gets the focus. `on_drop` is called on another thread
    /// with what is dropped on the window, as the reply that a paste of it would get.
    ///
    /// # Safety
    /// `display` is a `wl_display` that stays open until [`close`](Self::close).
    pub unsafe fn new(display: *mut std::ffi::c_void, on_drop: impl Fn(Reply) + Send + Sync + 'static) -> Self {
        // SAFETY: the caller's promise. Only the thread has the backend, and `close` waits for that to end.
        let connection = Connection::from_backend(unsafe { Backend::from_foreign_display(display.cast()) });
        let (sender, inbox) = channel::channel();
        let commands = Commands(sender);
        let own_commands = commands.clone();
        let serve = move || {
            if let Err(error) = event_thread::run(connection, inbox, own_commands, Arc::new(on_drop)) {
                tracing::warn!("the Wayland clipboard has stopped: {error:#}");
            }
        };
        // A thread that cannot start drops its inbox, which each command then reports.
        let thread = std::thread::Builder::new().name("data device".to_owned()).spawn(serve).ok();
        Self(Arc::new(Shared { commands, thread: Mutex::new(thread) }))
    }

    /// Ends all use of the display. It does not wait for a paste or a drop that is still being read.
    pub fn close(&self) {
        self.0.close();
    }

    pub(super) fn run(&self, job: Job) -> Result<Reply, Error> {
        let commands = &self.0.commands;
        match job {
            Job::Copy(kind, text) => commands.send(Command::Copy(kind, text)).map(|()| Reply::Done),
            Job::Paste(kind) => {
                let offer = commands.ask(|answer| Command::OpenSelection(kind, answer))?;
                offer.ok_or(Error::Empty)?.read_best(Wanted::from(kind))
            }
        }
    }
}

impl Shared {
    fn close(&self) {
        if let Some(thread) = self.thread.lock().take() {
            // Both fail only if the thread has already ended.
            let _ = self.commands.send(Command::Exit);
            let _ = thread.join();
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.close();
    }
}
