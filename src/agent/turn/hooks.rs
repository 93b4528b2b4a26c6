//! The named points around a turn, and what runs at them. Those around a call are in `tools::hooks`.

use async_trait::async_trait;

use super::context::TurnContext;
use super::review::{ClaimCheck, InactionCheck, NameCheck, PlanCheck, ProjectCheck, UnfixedSyntaxCheck};
use super::user_request::UserRequest;
use crate::agent::context::attachments::Attachments;
use crate::agent::models::active_model::{ModelSetup, Role};
use crate::protocol::Note;

/// Returns the hooks for one turn, in the order in which they run. A verifier has none, as it only reads.
pub fn for_turn(role: &Role) -> Vec<Box<dyn TurnHook>> {
    if *role == Role::Verifier {
        return Vec::new();
    }
    vec![
        Box::new(Attachments),
        Box::new(UnfixedSyntaxCheck::default()),
        Box::new(NameCheck::default()),
        Box::new(ProjectCheck::default()),
        Box::new(ClaimCheck::default()),
        Box::new(InactionCheck::default()),
        Box::new(PlanCheck),
    ]
}

/// Something that takes part in a turn. It lasts for that one turn, and so can count how often it has objected.
#[async_trait]
pub trait TurnHook: Send + Sync {
    /// Sees a request before the model does. The note that it returns is put before the request.
    async fn before_prompt(&mut self, _: &mut UserRequest, _: &ModelSetup, _: &TurnContext) -> Option<Note> {
        None
    }

    /// Sees the answer with which the turn is about to end. The first objection decides, and later hooks are not asked.
    async fn turn_end(&mut self, _answer: &str, _: &UserRequest, _: &TurnContext) -> Option<Objection> {
        None
    }
}

/// Why a turn may not end with its answer.
pub enum Objection {
    /// The answer is wrong, and the model is to go on with this note.
    SendBack(Note),
    /// The model is to put its edits right. The answer stands if nothing comes of that.
    FixEdits(Note),
    /// The model is to look at something. The answer stands if nothing comes of that.
    Query(Note),
    /// The turn fails, for this reason.
    Reject(String),
}
