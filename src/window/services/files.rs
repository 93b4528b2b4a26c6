//! Reads and writes the window's own files: the prompt history, the draft and the preferences.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::{preferences, screenshot};
use crate::config::{ApiKeys, themes};
use crate::store::drafts::{Draft, ParkedDrafts};
use crate::store::prompts::{self, PromptHistory};
use crate::ui::effect::{DraftFile, FileRequest, Reply};

/// Returns the handler of the file writer's thread. It masks API keys in all that it saves.
pub fn worker(home: Option<PathBuf>, workspace: PathBuf, keys: ApiKeys) -> impl FnMut(FileRequest) -> Reply {
    let mut draft = None;
    let mut reported = HashSet::new();
    move |mut request| {
        if let FileRequest::Remember(text) | FileRequest::SaveDraft(text) | FileRequest::ParkDraft(_, text) =
            &mut request
        {
            keys.mask(text);
        }
        // The history has our API keys as stars, but a server does not know them, so its texts are masked to match.
        if let FileRequest::Forget(typed) = &mut request {
            for text in typed {
                keys.mask(text);
            }
        }
        let what = match request {
            FileRequest::LoadThemes => return Reply::Themes(themes::load(home.as_deref())),
            // A list of projects that cannot be read is reported when it is next written.
            FileRequest::LoadProjects => {
                return Reply::Projects(
                    home.as_ref().and_then(|home| preferences::projects(home).ok()).unwrap_or_default(),
                );
            }
            FileRequest::SavePicture(picture, file) => return screenshot::save(&picture, file, home.as_deref()),
            FileRequest::LoadHistory | FileRequest::Remember(_) | FileRequest::Forget(_) => "Prompts are",
            FileRequest::LoadDraft
            | FileRequest::SaveDraft(_)
            | FileRequest::LoadParkedDrafts
            | FileRequest::ParkDraft(..) => "The draft is",
            FileRequest::LoadAttachments | FileRequest::SaveAttachments(..) => "The draft's attachments are",
            FileRequest::LoadSidebar | FileRequest::Prefer(_) | FileRequest::NoteProject => "Preferences are",
        };
        let Some(home) = &home else { return Reply::Done };
        match carry_out(request, home, &workspace, &mut draft) {
            Ok(reply) => reply,
            // Each kind of failure is told once. Until saving works again, the data lasts as long as the window.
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
        FileRequest::Forget(typed) => {
            let typed = HashSet::from_iter(typed);
            PromptHistory::new(home).remove(|prompt| prompts::is_among(prompt, &typed)).map(done)
        }
        FileRequest::LoadDraft => {
            let adopted = Draft::adopt(home, workspace)?;
            let text = adopted.load()?;
            *draft = Some(adopted);
            Ok(Reply::Draft(text))
        }
        // A file that could not be read is not written over.
        FileRequest::SaveDraft(text) => draft.as_ref().map_or(Ok(()), |draft| draft.save(&text)).map(done),
        FileRequest::LoadParkedDrafts => ParkedDrafts::new(home, workspace).load().map(Reply::ParkedDrafts),
        FileRequest::ParkDraft(session, text) => {
            ParkedDrafts::new(home, workspace).save(session.as_ref(), &text).map(done)
        }
        FileRequest::LoadAttachments => {
            let parked = ParkedDrafts::new(home, workspace);
            let mut all = vec![(DraftFile::Window, draft.as_ref().map_or(Ok(Vec::new()), Draft::load_attachments)?)];
            for (session, _) in parked.load()? {
                let attachments = parked.load_attachments(session.as_ref())?;
                all.push((DraftFile::Parked(session), attachments));
            }
            Ok(Reply::DraftAttachments(all))
        }
        FileRequest::SaveAttachments(DraftFile::Window, attachments) => {
            draft.as_ref().map_or(Ok(()), |draft| draft.save_attachments(attachments)).map(done)
        }
        FileRequest::SaveAttachments(DraftFile::Parked(session), attachments) => {
            ParkedDrafts::new(home, workspace).save_attachments(session.as_ref(), attachments).map(done)
        }
        FileRequest::LoadSidebar => Ok(preferences::sidebar(home)?.map_or(Reply::Done, Reply::Sidebar)),
        FileRequest::Prefer(preference) => preferences::save(home, preference).map(done),
        FileRequest::NoteProject => preferences::note_project(home, workspace).map(done),
        // The caller has answered these, since they work without a home folder too.
        FileRequest::LoadThemes | FileRequest::LoadProjects | FileRequest::SavePicture(..) => Ok(Reply::Done),
    }
}
