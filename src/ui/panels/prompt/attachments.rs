//! What the chips in drafts stand for, and what is on its way to becoming one.

use std::collections::HashMap;
use std::time::Instant;

use crate::protocol::{Attachment, AttachmentKind, Delivery, chips, replace_chips};
use crate::ui::effect::{DraftFile, FileRequest, RequestId};
use crate::util::take_room;

/// A paste with more lines than the prompt has rows, or about as much text, becomes a chip.
const MAX_PLAIN_LINES: usize = 12;
const MAX_PLAIN_BYTES: usize = 2000;
/// How much is kept of what no draft names, so that undo and the prompt history can bring it back.
const MAX_SPARE_BYTES: usize = 16 << 20;

pub fn is_long_paste(text: &str) -> bool {
    text.len() > MAX_PLAIN_BYTES || text.lines().count() > MAX_PLAIN_LINES
}

/// The attachments of all the window's drafts.
#[derive(Default)]
pub struct DraftAttachments {
    /// Each attachment with its chip, the newest last.
    known: Vec<(String, Attachment)>,
    /// The chips whose attachments have been saved with each draft.
    saved: HashMap<DraftFile, Vec<String>>,
    /// The requests that may bring an attachment, each with the draft before the cursor when it was made.
    pub awaited: HashMap<RequestId, String>,
    /// The user has sent the draft while something was awaited.
    pub postponed_send: Option<Delivery>,
    /// The warning with which the draft was last held back. The same warning does not hold it back twice.
    pub warning: Option<String>,
    /// Why attachments have lately been refused, and when the last was.
    pub refusal: Option<(Instant, String)>,
}

impl DraftAttachments {
    /// Adds an attachment, and returns its chip. Old ones that neither `draft` nor a saved draft names make room.
    pub fn add(&mut self, attachment: Attachment, draft: &str) -> String {
        let chip = attachment.chip();
        let mut room = MAX_SPARE_BYTES;
        let mut is_kept = |(other, attachment): &(String, Attachment)| {
            let is_named = draft.contains(other) || self.saved.values().flatten().any(|saved| saved == other);
            *other != chip && (is_named || take_room(&mut room, attachment.content.len()))
        };
        self.known = std::mem::take(&mut self.known).into_iter().rev().filter(|known| is_kept(known)).collect();
        self.known.reverse();
        self.known.push((chip.clone(), attachment));
        chip
    }

    /// Takes the attachments that earlier windows have saved.
    pub fn load(&mut self, saved: Vec<(DraftFile, Vec<Attachment>)>) {
        for (file, attachments) in saved {
            self.saved.entry(file).or_insert_with(|| attachments.iter().map(Attachment::chip).collect());
            self.known.extend(attachments.into_iter().map(|attachment| (attachment.chip(), attachment)));
        }
    }

    pub fn get(&self, chip: &str) -> Option<&Attachment> {
        self.known.iter().rfind(|(known, _)| known == chip).map(|(_, attachment)| attachment)
    }

    /// Returns the attachments that a text names, each once.
    pub fn in_text(&self, text: &str) -> Vec<&Attachment> {
        let mut found: Vec<&Attachment> = Vec::new();
        for attachment in chips(text).filter_map(|chip| self.get(&text[chip])) {
            if !found.iter().any(|earlier| std::ptr::eq(*earlier, attachment)) {
                found.push(attachment);
            }
        }
        found
    }

    /// Returns a text with what was pasted in the place of its chips.
    fn with_pastes(&self, text: &str) -> String {
        let pasted = |chip: &str| self.get(chip).filter(|attachment| attachment.kind == AttachmentKind::Paste);
        replace_chips(text, |chip| Some(pasted(chip)?.text().into_owned()))
    }

    /// Returns a draft with its pastes as text. One at its start gets a space if it would make the draft a command, since
    /// that start may never have been in view.
    pub fn as_sent(&self, draft: &str) -> String {
        let text = self.with_pastes(draft);
        let hides_command = text.starts_with(['!', '/']) && !draft.starts_with(['!', '/']);
        if hides_command { format!(" {text}") } else { text }
    }

    /// Returns a text that has been sent with chips in the place of its pastes again.
    pub fn with_chips(&self, text: &str) -> String {
        let pastes = self.known.iter().filter(|(_, attachment)| attachment.kind == AttachmentKind::Paste);
        let mut pastes: Vec<_> = pastes.filter(|(_, paste)| paste.content.len() <= text.len()).collect();
        // One paste may hold another.
        pastes.sort_by_key(|(_, paste)| std::cmp::Reverse(paste.content.len()));
        pastes.into_iter().fold(text.to_owned(), |text, (chip, paste)| text.replace(&*paste.text(), chip))
    }

    /// Returns the request that has to go with the saving of a draft, if its attachments have changed.
    pub fn save_with(&mut self, request: &FileRequest) -> Option<FileRequest> {
        let (file, text) = match request {
            FileRequest::SaveDraft(text) => (DraftFile::Window, text),
            FileRequest::ParkDraft(owner, text) => (DraftFile::Parked(owner.clone()), text),
            _ => return None,
        };
        let attachments: Vec<_> = self.in_text(text).into_iter().cloned().collect();
        let chips: Vec<_> = attachments.iter().map(Attachment::chip).collect();
        let has_changed = self.saved.insert(file.clone(), chips.clone()).unwrap_or_default() != chips;
        has_changed.then_some(FileRequest::SaveAttachments(file, attachments))
    }
}
