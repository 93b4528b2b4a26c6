//! Who has started the work of each session. Any lane may watch that work, but only its author's acts for it.

use std::collections::HashMap;

use crate::protocol::{SessionId, WorkId};

/// The sender of a request.
#[derive(Clone, PartialEq)]
pub enum Author {
    /// Protocol 1 does not tell its clients apart.
    Protocol1,
    Linked(String),
}

/// The authors of each session's latest work and latest message.
#[derive(Default)]
pub struct Authors {
    works: HashMap<SessionId, (WorkId, Author)>,
    messages: HashMap<SessionId, Author>,
}

impl Authors {
    pub fn note_work(&mut self, session: &SessionId, work: &WorkId, author: Author) {
        self.works.insert(session.clone(), (work.clone(), author));
    }

    pub fn note_message(&mut self, session: &SessionId, author: Author) {
        self.messages.insert(session.clone(), author);
    }

    pub fn of_work(&self, session: &SessionId, work: &WorkId) -> Option<&Author> {
        self.works.get(session).filter(|(started, _)| started == work).map(|(_, author)| author)
    }

    /// Returns who has last sent a message or a command, and so gets a message that is handed back.
    pub fn of_last_message(&self, session: &SessionId) -> Option<&Author> {
        self.messages.get(session)
    }

    /// Forgets an author, and returns the work that it has started, whether or not that still runs.
    pub fn forget(&mut self, gone: &Author) -> Vec<(SessionId, WorkId)> {
        self.messages.retain(|_, author| author != gone);
        let started = self.works.extract_if(|_, (_, author)| author == gone);
        started.map(|(session, (work, _))| (session, work)).collect()
    }
}
