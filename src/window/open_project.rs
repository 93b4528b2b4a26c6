//! All that belongs to the open project, and is replaced when another is opened.

use std::sync::Arc;

use super::{EventProxy, Project, UserEvent};
use crate::config::Settings;
use crate::protocol::ClientHandle;
use crate::ui::App;
use crate::ui::effect::{FileRequest, Preferences, Request, RequestId};
use crate::window::services::{Services, Wayland};

/// The interface, services and agent link of the project in the window.
pub struct OpenProject {
    /// The project's serial number, which tells its replies from those still on their way for an earlier project.
    pub number: u32,
    pub app: App,
    pub services: Services,
    pub link: ClientHandle,
    pub settings: Settings,
}

impl OpenProject {
    pub fn new(
        Project { settings, status, link, replay }: Project,
        number: u32,
        preferences: &Preferences,
        event_proxy: &EventProxy,
        wayland: Option<Wayland>,
    ) -> Self {
        let for_agent = event_proxy.clone();
        let for_services = event_proxy.clone();
        link.wake_with(move || for_agent.send(UserEvent::Wake));
        let services =
            Services::new(&settings, wayland, move |id, reply| for_services.send(UserEvent::Reply(number, id, reply)));
        let mut app = App::new(status, &settings);
        if let Some(session) = replay {
            app.replay_only(session);
        }
        let for_terminals = event_proxy.clone();
        app.wake_with(Arc::new(move || for_terminals.send(UserEvent::TerminalOutput)));
        app.configure(&settings, preferences);
        if settings.is_home_or_root() && !app.is_replay_only() {
            app.confirm_workspace();
        }
        let mut open_project = Self { number, app, services, link, settings };
        open_project.note_use();
        open_project
    }

    /// Makes a file request that does not come from the interface.
    pub fn file(&mut self, request: FileRequest) {
        self.services.request(RequestId::UNASKED, Request::File(request));
    }

    /// Records this as the last used project, unless it is remote, only replayed, the home folder or `/`.
    pub fn note_use(&mut self) {
        if !self.settings.is_home_or_root() && self.settings.remote.server.is_none() && !self.app.is_replay_only() {
            self.file(FileRequest::NoteProject);
        }
    }
}
