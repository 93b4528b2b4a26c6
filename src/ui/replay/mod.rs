//! Plays a saved session as if it were live. All that it asks of the agent is to read.

mod controls;
mod player;
mod scene;
mod timeline;

pub use controls::{help, paint_buttons, paint_header, paint_hints, palette};
use player::Player;
use scene::Scene;

use super::context::Outbox;
use super::dialogs::Layer;
use crate::protocol::{EntryId, Op, OpId, OpOutput, OpReply, OpResult, SessionId};

/// A replay of one session, which takes the whole window for as long as it lasts.
pub struct Replay {
    pub player: Player,
    pub scene: Scene,
    /// The name of the model that the session was held with.
    pub model: String,
    /// The window was opened for this replay, and has no session to go back to.
    pub is_standalone: bool,
    /// The replay's own dialog. Those of the session wait out of sight.
    pub dialog: Option<Box<dyn Layer>>,
    session: SessionId,
    /// The op that reads the next entries.
    awaited: Option<OpId>,
}

impl Replay {
    /// Asks for the session's first entries. It plays as soon as they come, while the others are read.
    pub fn start(session: SessionId, model: String, speed: f64, outbox: &mut Outbox) -> Self {
        let mut replay = Self {
            player: Player::new(speed),
            scene: Scene::default(),
            model,
            is_standalone: false,
            dialog: None,
            session,
            awaited: None,
        };
        replay.read_after(None, outbox);
        replay
    }

    fn read_after(&mut self, after: Option<EntryId>, outbox: &mut Outbox) {
        self.awaited = Some(outbox.send(Op::ReadEntries { session: self.session.clone(), after }));
    }

    pub fn awaits(&self, reply: &OpReply) -> bool {
        self.awaited == Some(reply.id)
    }

    /// Takes the awaited entries, and asks for more. Fails with the reason if the session cannot be played to its end.
    pub fn load(&mut self, result: OpResult, outbox: &mut Outbox) -> Result<(), String> {
        let outcome = match result {
            Ok(OpOutput::Entries(records)) if !records.is_empty() => {
                self.read_after(records.last().map(|record| record.entry.id), outbox);
                for record in records {
                    self.player.push(record.entry);
                }
                return Ok(());
            }
            Ok(_) if self.player.entries().is_empty() => Err("There is nothing to replay: the session is empty".into()),
            Ok(_) => Ok(()),
            Err(error) => Err(error.to_string()),
        };
        self.awaited = None;
        self.player.finish_loading();
        outcome
    }
}
