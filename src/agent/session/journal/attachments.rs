//! The attachments that a client has handed over, and the requests whose chips name them.

use super::JournalState;
use crate::protocol::*;
use crate::store::Change;

/// How many attachments may wait for their request.
const MAX_STAGED: usize = 2 * MAX_PICTURES;
/// No more chips than these are looked up for one request.
const MAX_CHIPS: usize = 100;

impl JournalState {
    /// Holds an attachment until a request names it.
    pub fn stage(&mut self, attachment: Attachment) {
        let staged = &mut self.conversation.staged;
        staged.retain(|earlier| earlier.chip() != attachment.chip());
        staged.push(attachment);
        staged.drain(..staged.len().saturating_sub(MAX_STAGED));
    }

    /// Stores an attachment with the session.
    pub fn keep_attachment(&mut self, attachment: Attachment) {
        self.unsaved.push(Change::Attachment(self.newest_entry(), attachment));
    }

    /// Stores the staged attachments that a text names, from where they outlast the queue and a restart.
    pub(super) fn keep_staged_for(&mut self, text: &str) {
        let named: Vec<_> = chips(text).take(MAX_CHIPS).map(|chip| &text[chip]).collect();
        let kept: Vec<_> = self.conversation.staged.extract_if(.., |staged| named.contains(&&*staged.chip())).collect();
        for attachment in kept {
            self.keep_attachment(attachment);
        }
    }

    /// Adds a request to the transcript, and returns the attachments that its chips name.
    pub fn add_request(&mut self, text: &str) -> Vec<Attachment> {
        let mut attachments: Vec<Attachment> = Vec::new();
        let mut missing = Vec::new();
        for chip in chips(text).take(MAX_CHIPS).map(|chip| &text[chip]) {
            if attachments.iter().any(|known| known.chip() == chip) {
                continue;
            }
            let staged = self.conversation.staged.iter().find(|staged| staged.chip() == chip).cloned();
            match staged.or_else(|| self.stored_for_chip(chip)) {
                Some(attachment) => attachments.push(attachment),
                None => missing.push(chip),
            }
        }
        self.add_with(Body::Request(text.to_owned()), attachments.clone());
        self.keep_staged_for(text);
        if !missing.is_empty() {
            self.warn(format!(
                "The model does not get {}, which this session lacks. Attach it again.",
                missing.join(", ")
            ));
        }
        attachments
    }

    /// Looks for a chip's attachment in the store. What is unsaved stays so, since a turn is stored with its request.
    fn stored_for_chip(&self, chip: &str) -> Option<Attachment> {
        let session = self.id();
        let read = |store: &mut crate::store::Store| {
            store.read(session, |database| database.attachment_of_chip(session, chip))
        };
        self.store.as_ref()?.with(read).ok()??
    }

    /// Returns an attachment of this session with its content.
    pub fn attachment(&mut self, id: &AttachmentId) -> Option<Attachment> {
        self.read(|database, session| database.attachment(session, id)).flatten()
    }
}
