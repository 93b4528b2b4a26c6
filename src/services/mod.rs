//! Carries out the interface's requests on worker threads, and replies with each request's id.

mod clipboard;
mod files;
mod highlighting;
mod links;
mod worker;

use std::sync::Arc;

use worker::{Deliver, Worker};

use crate::config::Settings;
use crate::ui::effect::{FileRequest, HighlightRequest, Reply, Request, RequestId};

pub struct Services {
    clipboard: Worker<clipboard::Job>,
    highlighting: Worker<HighlightRequest>,
    files: Worker<FileRequest>,
    links: Worker<String>,
}

impl Services {
    /// `deliver` is called on the workers' threads.
    pub fn new(settings: &Settings, deliver: impl Fn(RequestId, Reply) + Send + Sync + 'static) -> Self {
        let (deliver, home, workspace, keys): (Deliver, _, _, _) =
            (Arc::new(deliver), settings.home.clone(), settings.workspace.clone(), settings.keys.clone());
        Self {
            clipboard: Worker::new("clipboard", deliver.clone(), clipboard::worker),
            highlighting: Worker::new("highlighter", deliver.clone(), highlighting::worker),
            files: Worker::new("file writer", deliver.clone(), || files::worker(home, workspace, keys)),
            links: Worker::new("link opener", deliver, || links::open),
        }
    }

    /// Never waits.
    pub fn request(&mut self, id: RequestId, request: Request) {
        match request {
            Request::Copy(board, text) => self.clipboard.give(id, clipboard::Job::Copy(board, text)),
            Request::Paste(board) => self.clipboard.give(id, clipboard::Job::Paste(board)),
            Request::Highlight(request) => self.highlighting.give(id, request),
            Request::File(request) => self.files.give(id, request),
            Request::OpenLink(target) => self.links.give(id, target),
        }
    }

    /// Waits for what is still being written.
    pub fn finish(self) {
        self.files.finish();
    }
}
