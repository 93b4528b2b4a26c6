//! Runs the user's editor on the draft. It is the window's job, since the agent may be on another machine.

use std::path::PathBuf;

use crate::terminal::{Exit, Terminal};
use crate::ui::effect::Reply;
use crate::workspace::editor;

/// Returns the handler of the editor's thread. `chosen` is the editor that the settings name, and `folder` is where it
/// starts.
pub fn worker(chosen: Option<String>, folder: PathBuf) -> impl FnMut((String, Terminal)) -> Reply {
    move |(original, terminal)| {
        let edit = || -> anyhow::Result<_> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(editor::edit_text(&original, chosen.clone(), &folder, &terminal))
        };
        let result = edit();
        terminal.note_ended(Exit { is_success: result.is_ok(), outcome: String::new() });
        match result {
            Ok(edited) if edited == original => Reply::Done,
            Ok(edited) => Reply::DraftEdited { original, edited },
            Err(error) => Reply::Failed(format!("{error:#}")),
        }
    }
}
