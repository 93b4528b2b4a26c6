//! Messages that were accepted during work. Each leaves the queue in the transaction that puts it in
//! the history, so none is lost and none comes twice.

use super::State;
use crate::protocol::*;
use crate::store::Change;

const MOST_WAITING: usize = 100;
const LONGEST_TEXT: usize = 65536;

impl State {
    pub fn queue(&self) -> &[Queued] {
        &self.session.queue
    }

    pub fn accept(&mut self, text: &str, documents: Vec<String>, delivery: Delivery) -> Result<(), String> {
        if text.len() > LONGEST_TEXT {
            return Err(format!("A message sent during work can have {} KiB at most", LONGEST_TEXT >> 10));
        } else if self.queue().len() >= MOST_WAITING {
            return Err(format!("{MOST_WAITING} messages are waiting already; see /queue"));
        }
        self.session.last_input += 1;
        let (id, delivery) =
            (self.session.last_input.to_string(), typed_command(text).map_or(delivery, |_| Delivery::FollowUp));
        let input = Queued { id, delivery, text: text.to_owned(), documents, due: true };
        self.unsaved.push(Change::Accept(input.clone()));
        self.change_queue(|queue| queue.push(input));
        Ok(())
    }

    /// A typed command holds back what was sent after it.
    fn next_steering(&self) -> Option<usize> {
        let mut before_command =
            self.queue().iter().take_while(|input| !(input.due && typed_command(&input.text).is_some()));
        before_command.position(|input| input.due && input.delivery == Delivery::Steer)
    }

    pub fn has_steering(&self) -> bool {
        self.next_steering().is_some()
    }

    /// The caller has to add it to the history under this same hold.
    pub fn consume_steering(&mut self) -> Option<Queued> {
        self.next_steering().map(|index| self.consume(index))
    }

    /// The message that the next turn begins with. The caller has to begin it under this same hold.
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
            self.change_queue(|queue| queue.iter_mut().for_each(|input| input.due = false));
        }
    }

    /// The turn that they were to steer is over, so each gets its own, in order.
    pub fn resume_queue(&mut self) {
        self.change_queue(|queue| {
            queue.iter_mut().for_each(|input| (input.due, input.delivery) = (true, Delivery::FollowUp))
        });
    }

    /// Returns how many it discarded.
    pub fn discard(&mut self, unwanted: impl Fn(&Queued) -> bool) -> usize {
        let gone: Vec<_> = self.change_queue(|queue| queue.extract_if(.., |input| unwanted(input)).collect());
        self.unsaved.extend(gone.iter().map(|input| Change::Discard(input.id.clone())));
        gone.len()
    }

    fn change_queue<T>(&mut self, change: impl FnOnce(&mut Vec<Queued>) -> T) -> T {
        let result = change(&mut self.session.queue);
        self.emit(EventKind::Queue(self.session.queue.clone()));
        result
    }
}
