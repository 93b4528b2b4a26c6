//! What concerns the window as a whole: themes, zoom, presenting, projects, and calling the user back.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{App, Focus};
use crate::config::themes::Themes;
use crate::config::{Colours, Settings};
use crate::protocol::{Approval, ApprovalRequest, EventKind, LiveSession, LiveState, Notice, Op, Outcome};
use crate::text::line::escape_controls;
use crate::text::masking::KnownSecrets;
use crate::text::width::clip;
use crate::ui::appearance::{AUTO, Appearance, SecretSearch};
use crate::ui::dialogs::{Confirm, Picker};
use crate::ui::effect::{Effect, FileRequest, Preference, Preferences, Request};
use crate::ui::input::Platform;
use crate::ui::input::bindings::{self, Action};
use crate::ui::other_sessions;

/// The user has probably turned to something else during a turn this long.
const LONG_TURN: Duration = Duration::from_secs(10);
const MAX_TITLE_CELLS: usize = 32;

impl App {
    /// Applies the settings and the saved preferences. Settings win over what was last chosen.
    pub fn configure(&mut self, settings: &Settings, preferences: &Preferences) {
        let own = &settings.window;
        let was_presenting = self.context.appearance.is_presenting();
        let appearance = &mut self.context.appearance;
        *appearance = Appearance {
            themes: preferences.themes.clone(),
            desktop_is_light: appearance.desktop_is_light,
            ..Appearance::new(settings)
        };
        appearance.set_zoom(preferences.zoom);
        if let (None, Some(name)) = (&own.theme, &preferences.theme) {
            appearance.chosen.clone_from(name);
        }
        let problems =
            [appearance.named(&appearance.chosen).err(), bindings::rebind(Platform::HOST, &own.rebindings).err()];
        for problem in problems.into_iter().flatten() {
            self.context.notify(Notice::error(problem));
        }
        self.follow_desktop_if_chosen();
        self.side_by_side.is_wanted = preferences.is_beside;
        self.keys.add_all(&settings.keys);
        self.set_presenting(own.present || was_presenting);
    }

    fn follow_desktop_if_chosen(&mut self) {
        if self.context.appearance.chosen == AUTO {
            self.context.outbox.request(Request::WatchAppearance);
        }
    }

    pub fn set_desktop_is_light(&mut self, is_light: bool) {
        self.context.appearance.desktop_is_light = is_light;
    }

    pub fn magnification(&self) -> f64 {
        self.context.appearance.magnification()
    }

    pub fn is_presenting(&self) -> bool {
        self.context.appearance.is_presenting()
    }

    pub fn notify(&mut self, notice: Notice) {
        self.context.notify(notice);
    }

    pub(super) fn set_presenting(&mut self, is_presenting: bool) {
        self.session.prompt.history.hide_earlier(is_presenting);
        self.context.outbox.send(Op::Presenting(is_presenting));
        self.context.pictures.set_presenting(is_presenting);
        if is_presenting {
            self.context.appearance.mask(&self.session.state.status.server);
            self.look_for_secrets();
            if self.focus == Focus::Sessions {
                self.focus = Focus::Prompt;
            }
        } else {
            self.context.appearance.masker = None;
            self.context.appearance.known_secrets = None;
            let withheld = std::mem::take(&mut self.session.saved_draft.withheld);
            if !withheld.is_empty() {
                self.session.prompt.restore(&withheld);
            }
        }
    }

    /// Has the secret files read again, if the window is being presented.
    pub(super) fn look_for_secrets(&mut self) {
        if !self.is_presenting() {
            return;
        }
        let search = &mut self.context.appearance.secret_search;
        if *search == SecretSearch::Idle {
            *search = SecretSearch::Running;
            self.context.outbox.request(Request::FindSecrets);
        } else {
            *search = SecretSearch::Overtaken;
        }
    }

    pub(super) fn secrets_found(&mut self, secrets: Arc<KnownSecrets>) {
        let appearance = &mut self.context.appearance;
        let search = std::mem::replace(&mut appearance.secret_search, SecretSearch::Idle);
        if appearance.is_presenting() {
            appearance.known_secrets = Some(secrets);
            appearance.mask(&self.session.state.status.server);
        }
        if search == SecretSearch::Overtaken {
            self.look_for_secrets();
        }
    }

    /// Chooses a theme, or opens the picker if `name` is empty. Both wait for the theme files, which may have been
    /// edited.
    pub(super) fn ask_for_theme(&mut self, name: &str) {
        if self.context.appearance.settings.colours != Colours::Themed {
            return self.context.notify(Notice::warning("ZCODER_COLOR or NO_COLOR is in force, and so no theme is"));
        }
        self.wanted_theme = Some(name.to_owned());
        self.context.outbox.file(FileRequest::LoadThemes);
    }

    pub(super) fn themes_loaded(&mut self, themes: Themes) {
        self.context.appearance.themes = themes;
        match self.wanted_theme.take().map(|name| (self.context.appearance.named(&name), name)) {
            None => {}
            Some((_, name)) if name.is_empty() => {
                self.context.outbox.request(Request::WatchAppearance);
                self.layers.open_awaited(Picker::themes(&self.context.appearance), self.context.now);
            }
            Some((Err(problem), _)) => self.context.notify(Notice::error(problem)),
            Some((Ok(_), name)) => {
                self.context.appearance.chosen.clone_from(&name);
                self.context.outbox.file(FileRequest::Prefer(Preference::Theme(name)));
                self.follow_desktop_if_chosen();
            }
        }
    }

    /// Zooms in or out by `steps`. Zero goes back to the usual size.
    pub(super) fn zoom(&mut self, steps: i32) {
        let appearance = &mut self.context.appearance;
        appearance.set_zoom(if steps == 0 { 0 } else { appearance.zoom + steps });
        let zoom = appearance.zoom;
        let percent = appearance.magnification() * 100.0;
        self.context.outbox.file(FileRequest::Prefer(Preference::Zoom(zoom)));
        self.context.notify(Notice::info(format!("Zoom {percent:.0}%")));
    }

    /// Opens the project at `path`, or the picker if `path` is empty.
    pub fn choose_project(&mut self, path: &str) {
        self.layers.set_awaits_answer(true);
        let jobs = self.shell_jobs();
        match path {
            _ if let Some(job) = jobs.first() => {
                self.context.notify(Notice::warning(format!("{} is still running in the shell", escape_controls(job))))
            }
            _ if self.session.state.status.tasks > 0 => {
                self.context.notify(Notice::warning("Background tasks are running; see /tasks"))
            }
            _ if other_sessions::others(&self.session.state)
                .any(|other| other.state.is_at_work() || other.tasks > 0) =>
            {
                self.context.notify(Notice::warning("Other sessions are still working"))
            }
            _ if self.session.state.status.relay.waiting > 0 => {
                self.context.notify(Notice::warning("Relayed tasks are waiting; see /agents"))
            }
            "" if self.is_presenting() => self.projects_loaded(Vec::new()),
            "" => self.context.outbox.file(FileRequest::LoadProjects),
            path => self.context.outbox.effects.push(Effect::OpenProject(path.into())),
        }
    }

    pub(super) fn projects_loaded(&mut self, recent: Vec<PathBuf>) {
        self.layers.open_awaited(Picker::projects(&recent, &self.workspace), self.context.now);
    }

    /// Asks whether to work in this workspace, for when it is the home folder or `/`.
    pub fn confirm_workspace(&mut self) {
        self.layers.confirm(Confirm::workspace(&self.workspace, self.context.now));
    }

    /// Asks for an absent user's attention if `event` warrants it. Call it before the event has had its effect.
    pub(super) fn request_attention_for(&mut self, event: &EventKind) {
        let is_long =
            self.session.progress.as_ref().is_some_and(|progress| progress.elapsed(self.context.now) >= LONG_TURN);
        let was_running_freely = self.session.state.status.wanted_input().is_none();
        let text = match event {
            EventKind::LiveSessions(live) => return self.tell_of_other_sessions(live),
            _ if self.window_focused || self.is_presenting() => return,
            EventKind::ApprovalAsked(Approval { subject: ApprovalRequest::Questions(_), .. }) => {
                "A question is waiting"
            }
            EventKind::ApprovalAsked(_) => "An approval is waiting",
            EventKind::Status(status) if status.wanted_input().is_some() && was_running_freely => {
                "A command wants input"
            }
            EventKind::WorkEnded { outcome: Outcome::Complete, .. } if is_long => "The work is done",
            EventKind::WorkEnded { .. } if is_long => "The work has stopped",
            _ => return,
        };
        self.request_attention(text);
    }

    /// Tells the user of each session out of view that has just come to need them, or has ended its work.
    fn tell_of_other_sessions(&mut self, live: &[LiveSession]) {
        for session in live.iter().filter(|session| !session.is_elsewhere) {
            let state = &self.session.state;
            let is_known = state.live.iter().any(|known| (&known.id, known.state) == (&session.id, session.state));
            let (news, notification) = match session.state {
                _ if is_known || session.id == state.session || self.is_presenting() => continue,
                LiveState::NeedsUser => ("needs you", "Another session needs you"),
                LiveState::Unread { is_complete: true } => ("is done", "Another session is done"),
                LiveState::Unread { is_complete: false } => ("has stopped", "Another session has stopped"),
                _ => continue,
            };
            let title = clip(other_sessions::title_of(&session.id, state), MAX_TITLE_CELLS);
            let mut text = format!("“{title}” {news}.");
            if other_sessions::next_among(live, &state.session) == Some(&session.id) {
                text += &format!(" {} goes there.", bindings::key_for(Action::NextSession));
            }
            self.context.notify(Notice::info(text));
            if !self.window_focused {
                self.request_attention(notification);
            }
        }
    }

    fn request_attention(&mut self, text: &'static str) {
        self.context.outbox.effects.push(Effect::AskForAttention);
        if self.context.appearance.settings.notifications {
            self.context
                .outbox
                .request(Request::Notify { title: format!("zcoder-gui: {}", self.session.state.status.project), text });
        }
    }
}
