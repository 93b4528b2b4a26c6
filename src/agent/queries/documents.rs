//! Reads files for a client's tabs, and tells it when they change.

use std::collections::{HashSet, VecDeque};
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::agent::folder_watch::FolderWatch;
use crate::agent::panic_guard::reply_later;
use crate::agent::session::journal::Journal;
use crate::picture;
use crate::protocol::{Attachment, Document, EventKind, OpOutput, Responder, is_markdown};
use crate::util::blocking;
use crate::workspace::files::encoding::{Encoding, decode};
use crate::workspace::review::changed_lines;
use crate::workspace::secrets::holds_secrets;
use crate::workspace::{MAX_FILE_BYTES, Workspace};

const MAX_DOCUMENT_BYTES: u64 = 256 << 10;
/// A window has fewer tabs than this.
const MAX_WATCHED_FILES: usize = 8;
/// A writer gets this long to finish before its change is announced.
const SETTLING_TIME: Duration = Duration::from_millis(100);

/// What a client may see of secret files.
#[derive(Clone, Copy, PartialEq)]
pub enum SecretAccess {
    Allowed,
    /// The user is to be asked for each file.
    OnRequest,
    Denied,
}

/// The files that one session has read for tabs.
#[derive(Default)]
pub struct Documents {
    /// The secret files that the user has agreed to see.
    revealed: HashSet<String>,
    /// The latest files, each with the guard that ends its watch.
    watched: VecDeque<(PathBuf, DropGuard)>,
}

impl Documents {
    pub fn reveal(&mut self, path: String) {
        self.revealed.insert(path);
    }

    pub fn send(
        &mut self,
        path: String,
        workspace: Workspace,
        access: SecretAccess,
        journal: Journal,
        responder: Responder,
    ) {
        let is_revealed = access == SecretAccess::OnRequest && self.revealed.contains(&path);
        let access = if is_revealed { SecretAccess::Allowed } else { access };
        let file = workspace.root().join(&path);
        self.watched.retain(|(other, _)| *other != file);
        self.watched.truncate(MAX_WATCHED_FILES - 1);
        let ended = CancellationToken::new();
        self.watched.push_front((file, ended.clone().drop_guard()));
        reply_later(responder, async move {
            let runtime = tokio::runtime::Handle::current();
            let read = move || {
                // The watch begins first, so that no change falls between the two.
                let file = workspace.absolute(&workspace.resolve(&path)?);
                if let Some(watch) = file.parent().and_then(|folder| FolderWatch::new(folder).ok()) {
                    runtime.spawn(ended.run_until_cancelled_owned(announce_change(watch, file, journal)));
                }
                read_document(&workspace, &path, access)
            };
            Ok(blocking(read).await?)
        });
    }
}

/// Answers with a picture of the workspace. Any other file is refused, whatever its name.
pub fn send_picture(path: String, workspace: Workspace, responder: Responder) {
    let read = move || {
        let resolved = workspace.resolve(&path)?;
        let file = workspace.picture_file(&resolved)?.ok_or(picture::Error::UnknownFormat);
        let picture = file.and_then(|file| Attachment::original_picture(&resolved.to_string(), file.into()));
        picture.map(OpOutput::Attachment).map_err(|error| anyhow!("{path} {error}"))
    };
    reply_later(responder, async move { Ok(blocking(read).await?) });
}

/// Announces the next change of a file. A client that still shows it then reads it again, which starts a new watch.
async fn announce_change(watch: FolderWatch, file: PathBuf, journal: Journal) {
    if let Some(name) = file.file_name()
        && watch.file_changed(name).await.is_ok()
    {
        tokio::time::sleep(SETTLING_TIME).await;
        journal.lock().emit(EventKind::DocumentChanged);
    }
}

fn read_document(workspace: &Workspace, path: &str, access: SecretAccess) -> Result<OpOutput> {
    let resolved = workspace.resolve(path)?;
    ensure!(!workspace.absolute(&resolved).is_dir(), "{path} is a folder. /open alone lists the files.");
    let is_markdown = is_markdown(&resolved.to_string());
    let limit = if is_markdown { MAX_DOCUMENT_BYTES } else { MAX_FILE_BYTES };
    let mut bytes = Vec::new();
    let file = workspace.open(&resolved)?.with_context(|| format!("{path} does not exist"))?;
    file.take(limit + 1).read_to_end(&mut bytes)?;
    let size = if is_markdown { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
    ensure!(bytes.len() as u64 <= limit, "{path} is larger than {size}");
    let is_secret = !is_markdown && holds_secrets(resolved.as_path(), &bytes);
    if is_secret && access == SecretAccess::OnRequest {
        return Ok(OpOutput::Secret(resolved.to_string()));
    }
    ensure!(
        !is_secret || access == SecretAccess::Allowed,
        "{path} usually holds secrets, and the session's policy does not allow secret files"
    );
    let decoded = decode(&bytes).with_context(|| format!("{path} is binary"))?;
    ensure!(!is_markdown || decoded.encoding != Encoding::Unknown, "{path} is not UTF-8 text");
    let text = decoded.without_mark().to_owned();
    let changes = if is_markdown { Vec::new() } else { changed_lines(workspace, &resolved, &text) };
    Ok(OpOutput::Document(Document { path: resolved.to_string(), text, is_secret, changes }))
}
