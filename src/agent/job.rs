//! All that a turn works with.

use std::sync::Arc;

use super::Environment;
use super::journal::Journal;
use super::recorder::Recorder;
use super::setup::Model;
use super::turn::{End, Terms, Turn};
use crate::tools::Context;

#[derive(Clone)]
pub struct Job {
    pub environment: Arc<Environment>,
    pub model: Arc<Model>,
    pub context: Context,
    pub recorder: Arc<Recorder>,
    pub origin: Origin,
}

/// Who has set a job.
#[derive(Clone, PartialEq)]
pub enum Origin {
    User,
    /// Another instance, by its id.
    Relay(String),
    /// The end of a background task.
    Task,
}

impl Job {
    pub fn journal(&self) -> &Journal {
        &self.environment.journal
    }

    /// The request is in the history already.
    pub async fn usual_turn(self) -> End {
        let terms = Terms::usual(&self.environment.settings);
        Turn::new(self, terms).run().await
    }
}
