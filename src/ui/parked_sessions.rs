//! What the window keeps of the sessions that it does not show: their drafts, review comments and positions.

use std::collections::HashMap;

use super::context::Outbox;
use super::effect::FileRequest;
use super::panels::progress::Progress;
use super::views::{Comments, Scroll};
use crate::protocol::{DiffScope, SessionId, SessionSummary, WorkId};

/// Whose a draft is. `None` stands for the new session, as an empty session is in no list and cannot be gone back to.
pub type DraftOwner = Option<SessionId>;

/// A draft that waits for its session to be shown again.
pub struct ParkedDraft {
    pub text: String,
    pub is_from_earlier_run: bool,
}

/// The drafts, review comments, scroll positions and progress rows of the sessions that were left.
#[derive(Default)]
pub struct ParkedSessions {
    drafts: HashMap<DraftOwner, ParkedDraft>,
    /// The unsent comments, with the scope that their review showed.
    pub comments: HashMap<DraftOwner, (DiffScope, Comments)>,
    pub scrolls: HashMap<SessionId, Scroll>,
    pub progress: HashMap<SessionId, (WorkId, Progress)>,
}

impl ParkedSessions {
    pub fn load_drafts(&mut self, saved: Vec<(DraftOwner, String)>) {
        for (owner, text) in saved {
            self.drafts.entry(owner).or_insert(ParkedDraft { text, is_from_earlier_run: true });
        }
    }

    /// Keeps a draft, here and on disk.
    pub fn park_draft(&mut self, owner: DraftOwner, text: &str, outbox: &mut Outbox) {
        if !text.is_empty() {
            outbox.file(FileRequest::ParkDraft(owner.clone(), text.to_owned()));
            self.drafts.insert(owner, ParkedDraft { text: text.to_owned(), is_from_earlier_run: false });
        }
    }

    pub fn take_draft(&mut self, owner: &DraftOwner, outbox: &mut Outbox) -> Option<ParkedDraft> {
        let draft = self.drafts.remove(owner)?;
        outbox.file(FileRequest::ParkDraft(owner.clone(), String::new()));
        Some(draft)
    }

    /// Puts each session's comments before its draft, since only drafts outlast the window.
    pub fn move_comments_to_drafts(&mut self, outbox: &mut Outbox) {
        for (owner, (_, mut comments)) in std::mem::take(&mut self.comments) {
            let request = comments.take_request().unwrap_or_default();
            let text = match self.drafts.get(&owner) {
                Some(draft) => format!("{request}\n{}", draft.text),
                None => request,
            };
            self.park_draft(owner, &text, outbox);
        }
    }

    /// Drops what is kept of a session that has been deleted.
    pub fn forget(&mut self, session: &SessionSummary, outbox: &mut Outbox) {
        self.take_draft(&Some(session.id.clone()), outbox);
        self.comments.remove(&Some(session.id.clone()));
        self.scrolls.remove(&session.id);
        self.progress.remove(&session.id);
    }
}
