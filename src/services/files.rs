//! Reads and writes the window's own files: the prompt history, the draft and the preferences.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::config::Keys;
use crate::store::drafts::Draft;
use crate::store::preferences::{self, WINDOW};
use crate::store::prompts::PromptHistory;
use crate::ui::effect::{FileRequest, Reply};

const SIDEBAR: &str = "sidebar";

pub fn worker(home: Option<PathBuf>, workspace: PathBuf, keys: Keys) -> impl FnMut(FileRequest) -> Reply {
    let (mut draft, mut reported) = (None, HashSet::new());
    move |mut request| {
        if let FileRequest::Remember(text) | FileRequest::SaveDraft(text) = &mut request {
            keys.mask(text);
        }
        let Some(home) = &home else { return Reply::Done };
        let what = match request {
            FileRequest::LoadHistory | FileRequest::Remember(_) => "Prompts are",
            FileRequest::LoadDraft | FileRequest::SaveDraft(_) => "The draft is",
            FileRequest::LoadSidebar | FileRequest::SaveSidebar(_) => "Preferences are",
        };
        match carry_out(request, home, &workspace, &mut draft) {
            Ok(reply) => reply,
            // Said once; until it works again, these last as long as the window.
            Err(error) if reported.insert(what) => {
                Reply::Failed(format!("{what} not being saved in {}: {error}", home.display()))
            }
            Err(_) => Reply::Done,
        }
    }
}

fn carry_out(request: FileRequest, home: &Path, workspace: &Path, draft: &mut Option<Draft>) -> io::Result<Reply> {
    let done = |()| Reply::Done;
    match request {
        FileRequest::LoadHistory => PromptHistory::new(home).load().map(Reply::History),
        FileRequest::Remember(prompt) => PromptHistory::new(home).append(&prompt).map(done),
        FileRequest::LoadDraft => {
            let adopted = Draft::adopt(home, workspace)?;
            let text = adopted.load()?;
            *draft = Some(adopted);
            Ok(Reply::Draft(text))
        }
        // A file that could not be read is not written over.
        FileRequest::SaveDraft(text) => draft.as_ref().map_or(Ok(()), |draft| draft.save(&text)).map(done),
        FileRequest::LoadSidebar => Ok(preferences::load(home, WINDOW)?
            .get(SIDEBAR)
            .and_then(|shown| shown.as_bool())
            .map_or(Reply::Done, Reply::Sidebar)),
        FileRequest::SaveSidebar(shown) => {
            preferences::set(home, WINDOW, [(SIDEBAR.to_owned(), shown.into())]).map(done)
        }
    }
}
