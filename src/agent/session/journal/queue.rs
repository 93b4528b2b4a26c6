//! Messages that were accepted during work. Each leaves the queue in the transaction that puts it in
//! the history, so none is lost and none comes twice.

use super::JournalState;

use crate::protocol::*;
use crate::store::Change;

const MAX_WAITING: usize = 100;

impl JournalState {
    pub fn queue(&self) -> &[Queued] {
        &self.conversation.queue
    }

    /// Queues a message, with the next free number as its id.
    pub fn accept(&mut self, text: &str, documents: Vec<String>, delivery: Delivery) -> Result<(), String> {
        let id = loop {
            self.conversation.last_input += 1;
            let id = self.conversation.last_input.to_string();
            // Another program may have used this id for a message.
            if self.read(|database, session| database.receipt(session, &id)).flatten().is_none() {
                break id;
            }
        };
        self.admit(Queued { id, delivery, text: text.to_owned(), documents, due: true, fingerprint: String::new() })
    }

    pub fn admit(&mut self, mut input: Queued) -> Result<(), String> {
        if input.text.len() > MAX_INPUT_TEXT_BYTES {
            return Err(format!("A message sent during work can have {} KiB at most", MAX_INPUT_TEXT_BYTES >> 10));
        } else if self.queue().len() >= MAX_WAITING {
            return Err(format!("{MAX_WAITING} messages are waiting already; see /queue"));
        } else if typed_command(&input.text).is_some() || self.status().expands(&input.text) {
            input.delivery = Delivery::FollowUp;
        }
        self.keep_staged_for(&input.text);
        self.unsaved.push(Change::Accept(input.clone()));
        self.change_queue(|queue| queue.push(input));
        Ok(())
    }

    /// Returns the index of the next steering message. A typed command holds back what was sent after it.
    fn next_steering(&self) -> Option<usize> {
        let mut before_command =
            self.queue().iter().take_while(|input| !(input.due && typed_command(&input.text).is_some()));
        before_command.position(|input| input.due && input.delivery == Delivery::Steer)
    }

    pub fn has_steering(&self) -> bool {
        self.next_steering().is_some()
    }

    /// Takes the next steering message from the queue. The caller has to add it to the history before releasing the
    /// lock.
    pub fn consume_steering(&mut self) -> Option<Queued> {
        self.next_steering().map(|index| self.consume(index))
    }

    /// Takes the message that the next turn begins with. The caller has to begin the turn before releasing the lock.
    pub fn consume_next(&mut self) -> Option<Queued> {
        let index = self.next_steering().or_else(|| self.queue().iter().position(|input| input.due))?;
        Some(self.consume(index))
    }

    fn consume(&mut self, index: usize) -> Queued {
        let input = self.change_queue(|queue| queue.remove(index));
        self.unsaved.push(Change::Consume(input.id.clone()));
        input
    }

    pub(super) fn hold_queue(&mut self) {
        if self.queue().iter().any(|input| input.due) {
            self.change_queue(|queue| {
                for input in queue {
                    input.due = false;
                }
            });
        }
    }

    /// Releases the held messages. The turn that they were to steer is over, so each gets its own, in order.
    pub fn resume_queue(&mut self) {
        self.change_queue(|queue| {
            for input in queue.iter_mut() {
                input.due = true;
                input.delivery = Delivery::FollowUp;
            }
        });
    }

    /// Discards the queued messages that are `unwanted`, and returns how many there were.
    pub fn discard(&mut self, unwanted: impl Fn(&Queued) -> bool) -> usize {
        let gone: Vec<_> = self.change_queue(|queue| queue.extract_if(.., |input| unwanted(input)).collect());
        self.unsaved.extend(gone.iter().map(|input| Change::Discard(input.id.clone())));
        gone.len()
    }

    fn change_queue<T>(&mut self, change: impl FnOnce(&mut Vec<Queued>) -> T) -> T {
        let result = change(&mut self.conversation.queue);
        self.emit(EventKind::Queue(self.conversation.queue.clone()));
        result
    }
}
