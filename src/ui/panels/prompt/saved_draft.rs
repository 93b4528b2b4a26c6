//! Keeps the saved copy of the draft close behind the editor.

use std::time::{Duration, Instant};

use crate::protocol::SessionId;
use crate::ui::context::Outbox;
use crate::ui::effect::FileRequest;

const SAVE_DELAY: Duration = Duration::from_millis(250);

/// The draft as it was last saved, and when the next save is due.
#[derive(Default)]
pub struct SavedDraft {
    text: String,
    due: Option<Instant>,
    /// The session under which the draft is saved. Without one it is the window's, and the next window starts with it.
    owner: Option<SessionId>,
    /// A draft from before presenting began, which is not shown until that ends. It stays in the file.
    pub withheld: String,
}

impl SavedDraft {
    pub fn loaded(&mut self, text: &str) {
        text.clone_into(&mut self.text);
    }

    /// Saves a changed draft after a short delay, and returns when to be called again.
    pub fn follow(&mut self, draft: &str, now: Instant, outbox: &mut Outbox) -> Option<Instant> {
        if self.text == draft || *self.due.get_or_insert(now + SAVE_DELAY) <= now {
            self.save(draft, outbox);
        }
        self.due
    }

    pub fn save(&mut self, draft: &str, outbox: &mut Outbox) {
        self.due = None;
        if self.text != draft {
            self.write(draft, outbox);
        }
    }

    /// Keeps a text out of sight for as long as the screen is shared.
    pub fn withhold(&mut self, text: &str, draft: &str, outbox: &mut Outbox) {
        self.withheld = joined(&self.withheld, text);
        self.write(draft, outbox);
    }

    fn write(&mut self, draft: &str, outbox: &mut Outbox) {
        self.loaded(draft);
        let windows_own = if self.owner.is_some() { "" } else { draft };
        if self.owner.is_some() {
            outbox.file(FileRequest::ParkDraft(self.owner.clone(), draft.to_owned()));
        }
        outbox.file(FileRequest::SaveDraft(joined(&self.withheld, windows_own)));
    }

    /// Saves the draft under this session from now on, or as the window's for `None`.
    pub fn set_owner(&mut self, owner: Option<SessionId>, outbox: &mut Outbox) {
        if self.owner != owner {
            let draft = self.text.clone();
            self.save("", outbox);
            self.owner = owner;
            self.save(&draft, outbox);
        }
    }
}

fn joined(first: &str, second: &str) -> String {
    [first, if first.is_empty() || second.is_empty() { "" } else { "\n" }, second].concat()
}
