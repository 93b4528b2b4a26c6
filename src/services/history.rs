//! Loads and extends the prompt history.

use std::path::PathBuf;

use crate::store::prompts::PromptHistory;
use crate::ui::effect::Reply;

pub enum Job {
    Load,
    Append(String),
}

pub fn worker(home: Option<PathBuf>) -> impl FnMut(Job) -> Reply {
    let mut history = home.as_deref().map(PromptHistory::new);
    move |job| {
        let Some(store) = &history else { return Reply::Done };
        let result = match job {
            Job::Load => store.load().map(Reply::History),
            Job::Append(prompt) => store.append(&prompt).map(|()| Reply::Done),
        };
        let result =
            result.map_err(|error| format!("Prompts are not being saved to {}: {error}", store.file.display()));
        // Said once; after that the history lasts as long as the window.
        result.inspect_err(|_| history = None).unwrap_or_else(Reply::Failed)
    }
}
