//! The clients that have a session selected, and the messages that are on their way to them.

use crate::protocol::*;

/// The most messages that are kept for a session that nobody watches. Older ones give way.
const MAX_MISSED: usize = 128;

/// Collects a session's messages during a transaction, and sends them at its end.
#[derive(Default)]
pub struct Audience {
    pub watchers: Vec<EventSender>,
    /// Each message, with the one client that it is for, if it is not for all the watchers.
    pub unsent: Vec<(Option<EventSender>, AgentMessage)>,
    /// What was said while nobody watched, and cannot be read from the session's state.
    missed: Vec<Event>,
}

impl Audience {
    pub fn announce(&mut self, event: Event) {
        if !self.watchers.is_empty() {
            self.unsent.push((None, AgentMessage::Event(event)));
        } else if matches!(event.kind, EventKind::Returned(_) | EventKind::Notice(_) | EventKind::Remark(_)) {
            if self.missed.len() == MAX_MISSED {
                self.missed.remove(0);
            }
            self.missed.push(event);
        }
    }

    pub fn tell(&mut self, client: &EventSender, message: AgentMessage) {
        self.unsent.push((Some(client.clone()), message));
    }

    /// Tells a client what nobody has heard yet.
    pub fn tell_missed(&mut self, client: &EventSender) {
        for event in std::mem::take(&mut self.missed) {
            self.tell(client, AgentMessage::Event(event));
        }
    }

    /// Sends each client its messages in one piece.
    pub fn flush(&mut self) {
        let unsent = std::mem::take(&mut self.unsent);
        if unsent.is_empty() {
            return;
        }
        if let [only] = &self.watchers[..]
            && unsent.iter().all(|(addressee, _)| addressee.as_ref().is_none_or(|addressee| addressee == only))
        {
            // This is the usual case, in which no message has to be copied.
            return only.send_all(unsent.into_iter().map(|(_, message)| message));
        }
        let mut clients: Vec<_> = self.watchers.iter().collect();
        for addressee in unsent.iter().filter_map(|(addressee, _)| addressee.as_ref()) {
            if !clients.contains(&addressee) {
                clients.push(addressee);
            }
        }
        for client in clients {
            let is_watching = self.watchers.contains(client);
            let own = unsent.iter().filter(|(addressee, _)| addressee.as_ref().map_or(is_watching, |to| to == client));
            client.send_all(own.map(|(_, message)| message.clone()));
        }
    }
}
