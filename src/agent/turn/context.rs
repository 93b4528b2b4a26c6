//! All that a turn works with.

use std::sync::Arc;

use super::{Turn, TurnOptions, WorkResult};
use crate::agent::models::active_model::ActiveModel;
use crate::agent::models::edit_format::Evidence;
use crate::agent::services::SharedServices;
use crate::agent::session::SessionHandle;
use crate::agent::session::journal::Journal;
use crate::agent::session::snapshot_recorder::Recorder;
use crate::config::Settings;
use crate::model::Hosting;
use crate::protocol::{Body, Notice, Permission};
use crate::tools::Context;

/// The session, model, tool context and snapshot recorder that one turn and its calls share.
#[derive(Clone)]
pub struct TurnContext {
    pub session: SessionHandle,
    pub model: Arc<ActiveModel>,
    pub tool_context: Context,
    pub recorder: Arc<Recorder>,
    pub origin: Origin,
}

/// Who has asked for a turn.
#[derive(Clone, PartialEq)]
pub enum Origin {
    User,
    /// Another instance, by its id.
    Relay(String),
    /// The end of a background task.
    BackgroundTask,
}

impl TurnContext {
    pub fn journal(&self) -> &Journal {
        &self.session.journal
    }

    pub fn services(&self) -> &SharedServices {
        &self.session.services
    }

    pub fn settings(&self) -> &Settings {
        &self.session.services.settings
    }

    pub fn may_edit(&self) -> bool {
        let policy = self.tool_context.tool_state.policy();
        !policy.read_only && policy.edits != Permission::Deny && self.model.role.tool_filter().allows_edits()
    }

    /// Adds to the model's record, and tells the user if that changes how it is asked to edit.
    pub fn note_editing(&self, evidence: Evidence) {
        // A hosted model that slips is only told of its mistake.
        if self.model.known_setup().is_none_or(|setup| setup.info.hosting == Hosting::Cloud) {
            return;
        }
        let used_text = self.model.edits_in_text();
        let saved = self.model.edit_record.note(evidence);
        let mut journal = self.journal().lock();
        if let Err(error) = saved {
            journal.warn_once(format!("How the model edits cannot be remembered. {error}"));
        }
        if self.model.edits_in_text() && !used_text {
            let span = if self.model.edit_record.is_trial() { "for this turn" } else { "from now on" };
            let text = format!(
                "{} is asked to write its edits as text {span}, since its calls did not make them.",
                self.model.name
            );
            journal.add(Body::Notice(Notice::info(text)));
        }
    }

    /// Runs a turn with the usual options, for a request that is in the history already.
    pub async fn usual_turn(self) -> WorkResult {
        let options = TurnOptions::usual(self.settings());
        Turn::new(self, options).run().await
    }
}
