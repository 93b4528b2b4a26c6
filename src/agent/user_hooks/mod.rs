//! Runs the user's and the project's hooks at the points of a turn, and acts on what they say.

mod calls;
mod changes;
mod in_force;
mod launch;
mod notifications;
mod requests;
mod round;

use std::collections::HashSet;
use std::sync::Arc;

pub use calls::CallGate;
pub use in_force::InForce;
pub use notifications::{notify_of_approval, notify_when_idle};
use parking_lot::Mutex;
pub use requests::{Prompt, admit, may_stop, start_session};
use tokio_util::sync::DropGuard;

use super::session::journal::Journal;
use crate::protocol::{Body, Note, ToolCard, ToolState};

/// The hooks of one session, and what they have yet to tell its model.
#[derive(Clone, Default)]
pub struct UserHooks {
    session: Arc<Mutex<SessionState>>,
    news: Arc<Mutex<News>>,
}

#[derive(Default)]
struct SessionState {
    /// The hooks as they were when the turn began.
    in_force: Arc<InForce>,
    /// The start of the conversation for which the `SessionStart` hooks last ran.
    start: Option<requests::Start>,
    /// The files that hooks have changed. One that the model has not read is named to it only once.
    changed: HashSet<String>,
    /// Dropping this calls off the notification that the session is idle.
    idle_timer: Option<DropGuard>,
}

/// What hooks have said since the model was last asked.
#[derive(Default)]
struct News {
    notes: Vec<Note>,
    /// The cards of their changes, which are shown once the calls that led to them have ended.
    cards: Vec<ToolCard>,
    /// One of the notes is an objection, which the model has to answer before its turn may end.
    needs_reply: bool,
}

impl UserHooks {
    /// Returns the same hooks for a sub-agent, whose model hears only of its own calls.
    pub fn for_sub_agent(&self) -> Self {
        Self { session: self.session.clone(), news: Arc::default() }
    }

    pub fn set(&self, in_force: InForce) {
        let mut session = self.session.lock();
        session.in_force = in_force.into();
        session.idle_timer = None;
    }

    /// Returns the mistakes in the files of hooks.
    pub fn problems(&self) -> Vec<String> {
        self.in_force().problems.clone()
    }

    pub fn have_changed(&self, path: &str) -> bool {
        self.session.lock().changed.contains(path)
    }

    pub fn in_force(&self) -> Arc<InForce> {
        self.session.lock().in_force.clone()
    }

    fn add_note(&self, text: String) {
        self.news.lock().notes.push(Note::fact(text));
    }

    /// Adds what the hooks have said and done to the history and the transcript. No call may be waiting for its result.
    pub fn deliver_news(&self, journal: &Journal) {
        let News { notes, cards, .. } = std::mem::take(&mut *self.news.lock());
        for card in cards {
            // A client that prints lines names a card when it starts.
            let id = journal.lock().add(Body::Tool(ToolCard { state: ToolState::Running, ..card.clone() }));
            journal.lock().replace(id, Body::Tool(card));
        }
        for note in notes {
            journal.lock().introduce_request(note);
        }
    }
}
