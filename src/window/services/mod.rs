//! Carries out the interface's requests on worker threads, and replies with each request's id.

mod animation;
pub mod attachments;
mod clipboard;
mod desktop;
pub mod draft_editor;
mod files;
pub mod highlighting;
mod links;
mod preferences;
mod screenshot;
pub mod secrets;
mod worker;

use std::sync::Arc;

pub use animation::Animation;
pub use clipboard::Wayland;
pub use desktop::APPLICATION;
#[cfg(target_os = "linux")]
pub use desktop::{PORTAL_PATH, PORTAL_SERVICE};
pub use links::open as open_link;
pub use preferences::{load_preferences, projects as recent_projects};
pub use screenshot::encode as encode_png;
use worker::{Deliver, Worker};

use crate::config::Settings;
use crate::picture::Size;
use crate::terminal::Terminal;
use crate::ui::effect::{Attachable, FileRequest, HighlightRequest, PictureSource, Reply, Request, RequestId};

/// The worker threads that do what the interface must not wait for.
pub struct Services {
    clipboard: Worker<clipboard::Job>,
    highlighting: Worker<HighlightRequest>,
    files: Worker<FileRequest>,
    decoding: Worker<(PictureSource, Size)>,
    attaching: Worker<Attachable>,
    draft_editor: Worker<(String, Terminal)>,
    secrets: Worker<()>,
    links: Worker<String>,
    notifications: Worker<(String, &'static str)>,
    /// Where reports of the desktop's appearance go, kept until the first request starts the watcher.
    appearance: Option<Deliver>,
}

impl Services {
    /// Sets up the workers. `deliver` is called with each reply, on their threads.
    pub fn new(
        settings: &Settings,
        wayland: Option<Wayland>,
        deliver: impl Fn(RequestId, Reply) + Send + Sync + 'static,
    ) -> Self {
        let deliver: Deliver = Arc::new(deliver);
        let files = files::worker(settings.home.clone(), settings.place(), settings.keys.clone());
        let draft_editor = draft_editor::worker(settings.editor.clone(), settings.workspace.clone());
        let secrets = secrets::worker(settings);
        Self {
            clipboard: Worker::new("clipboard", deliver.clone(), || clipboard::worker(wayland)),
            highlighting: Worker::new("highlighter", deliver.clone(), highlighting::worker),
            files: Worker::new("file writer", deliver.clone(), || files),
            decoding: Worker::new("picture decoder", deliver.clone(), || attachments::decode),
            attaching: Worker::new("attachment reader", deliver.clone(), || attachments::attach),
            draft_editor: Worker::new("editor", deliver.clone(), || draft_editor),
            secrets: Worker::new("search for secrets", deliver.clone(), || secrets),
            links: Worker::new("link opener", deliver.clone(), || links::open),
            notifications: Worker::new("notifier", deliver.clone(), || desktop::notify),
            appearance: Some(deliver),
        }
    }

    /// Hands a request to its worker, and never waits.
    pub fn request(&mut self, id: RequestId, request: Request) {
        match request {
            Request::Copy(board, text) => self.clipboard.submit(id, clipboard::Job::Copy(board, text)),
            Request::Paste(board) => self.clipboard.submit(id, clipboard::Job::Paste(board)),
            Request::Highlight(request) => self.highlighting.submit(id, request),
            Request::File(request) => self.files.submit(id, request),
            Request::Decode(source, size) => self.decoding.submit(id, (source, size)),
            Request::Attach(attachable) => self.attaching.submit(id, attachable),
            Request::EditDraft(text, terminal) => self.draft_editor.submit(id, (text, terminal)),
            Request::FindSecrets => self.secrets.submit(id, ()),
            Request::OpenLink(target) => self.links.submit(id, target),
            Request::Notify { title, text } => self.notifications.submit(id, (title, text)),
            Request::WatchAppearance => {
                if let Some(deliver) = self.appearance.take() {
                    let watch =
                        move || desktop::watch_appearance(|is_light| deliver(id, Reply::DesktopIsLight(is_light)));
                    let _ = std::thread::Builder::new().name("appearance".to_owned()).spawn(watch);
                }
            }
        }
    }

    /// Takes over an earlier project's clipboard, since copied text is on offer only for as long as that lives.
    pub fn take_clipboard_from(&mut self, earlier: &mut Self) {
        self.clipboard.swap_threads(&mut earlier.clipboard);
    }

    /// Waits for what is still being written.
    pub fn finish(&mut self) {
        self.files.finish();
    }
}
