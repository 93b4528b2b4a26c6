//! All that belongs to the open project, and is replaced when another is opened.

use super::{Project, Remote, Signal};
use crate::config::Settings;
use crate::protocol::ClientEnd;
use crate::services::{Services, Wayland};
use crate::ui::App;
use crate::ui::effect::{FileRequest, Recalled, Request, RequestId};

pub struct Workbench {
    /// Replies for an earlier project may still be on their way.
    pub number: u32,
    pub app: App,
    pub services: Services,
    pub link: ClientEnd,
    pub settings: Settings,
}

impl Workbench {
    pub fn new(
        Project { settings, status, link }: Project,
        number: u32,
        recalled: &Recalled,
        remote: &Remote,
        wayland: Option<Wayland>,
    ) -> Self {
        let (waking, replying) = (remote.clone(), remote.clone());
        link.wake_with(move || waking.send(Signal::Wake));
        let services =
            Services::new(&settings, wayland, move |id, reply| replying.send(Signal::Reply(number, id, reply)));
        let mut app = App::new(status, &settings);
        app.configure(&settings, recalled);
        if settings.is_everything() {
            app.confirm_workspace();
        }
        let mut workbench = Self { number, app, services, link, settings };
        workbench.note_use();
        workbench
    }

    /// For a request that the interface has not made.
    pub fn file(&mut self, request: FileRequest) {
        self.services.request(RequestId(0), Request::File(request));
    }

    /// Makes this the last project.
    pub fn note_use(&mut self) {
        if !self.settings.is_everything() && self.settings.remote.server.is_none() {
            self.file(FileRequest::NoteProject);
        }
    }
}
