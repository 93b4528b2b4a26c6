//! Decides from a model's behaviour whether it is asked to edit through tool calls or in the text of its reply.

use std::path::PathBuf;

use parking_lot::Mutex;
use serde_json::json;

use crate::config::{EditFormat, ProviderSettings, Settings};
use crate::store::preferences::{self, MODELS};

/// From this score up, every turn asks for edits in text.
const TEXT_SCORE: i64 = 2;
/// The score stays within this of zero, so that a model which has changed is soon judged anew.
const MAX_SCORE: i64 = 4;
const SCORE_KEY: &str = "edit_trouble";

/// Something that a model has done when a change was wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    /// A turn's edits were made by calls, without trouble.
    Called,
    /// A call could not be parsed, edits kept failing, or it only announced or claimed the change.
    Fumbled,
    /// It wrote an edit as text unasked.
    Described,
}

/// A model's record of editing, which is kept in `models.json`.
pub struct EditRecord {
    format: EditFormat,
    home: Option<PathBuf>,
    key: String,
    state: Mutex<State>,
}

struct State {
    /// The score rises with trouble, and falls with each turn that has none.
    score: i64,
    /// The running turn has had trouble, and asks for text from there on.
    tries_text: bool,
}

impl EditRecord {
    pub fn load(server: &ProviderSettings, settings: &Settings) -> Self {
        let name = server.model.as_deref().unwrap_or_default();
        let key = format!("{} {}", server.name, name.strip_suffix(":latest").unwrap_or(name));
        // If the record cannot be read, the model is merely judged anew.
        let saved = settings.home.as_ref().and_then(|home| preferences::load(home, MODELS).ok()?.remove(&key));
        let score = saved.and_then(|saved| saved[SCORE_KEY].as_i64()).unwrap_or(0).clamp(-MAX_SCORE, MAX_SCORE);
        let state = Mutex::new(State { score, tries_text: false });
        Self { format: settings.models.get(name).edit_format, home: settings.home.clone(), key, state }
    }

    pub fn uses_text(&self) -> bool {
        let state = self.state.lock();
        match self.format {
            EditFormat::Auto => state.tries_text || state.score >= TEXT_SCORE,
            format => format == EditFormat::Text,
        }
    }

    /// Returns whether text is asked for only until the turn ends.
    pub fn is_trial(&self) -> bool {
        self.state.lock().score < TEXT_SCORE
    }

    pub fn is_unproven(&self) -> bool {
        self.format == EditFormat::Auto && self.state.lock().score >= 0
    }

    pub fn begin_turn(&self) {
        self.state.lock().tries_text = false;
    }

    pub fn note(&self, evidence: Evidence) -> std::io::Result<()> {
        let change = match evidence {
            _ if self.format != EditFormat::Auto => return Ok(()),
            Evidence::Called => -1,
            // Trouble with text says nothing about calls.
            _ if self.uses_text() => return Ok(()),
            Evidence::Fumbled => 1,
            Evidence::Described => 2,
        };
        let mut state = self.state.lock();
        let before = state.score;
        state.score = (before + change).clamp(-MAX_SCORE, MAX_SCORE);
        // A model with a good record is only told of its mistake.
        state.tries_text |= change > 0 && state.score >= 0;
        match &self.home {
            Some(home) if state.score != before => {
                preferences::set(home, MODELS, [(self.key.clone(), json!({SCORE_KEY: state.score}))])
            }
            _ => Ok(()),
        }
    }
}
