//! Questions about the workspace, answered beside the turn loop on threads that may block.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::spawn_blocking;

use crate::agent::panic_guard::reply_later;
use crate::agent::services::SharedServices;
use crate::agent::session::Session;
use crate::agent::session::journal::Journal;
use crate::protocol::{Document, OpOutput, Permission, Responder, is_markdown};
use crate::util::blocking;
use crate::workspace::files::encoding::{Encoding, decode};
use crate::workspace::files::path_index::PathIndex;
use crate::workspace::secrets::holds_secrets;
use crate::workspace::{MAX_FILE_BYTES, Workspace};

const MAX_DOCUMENT_BYTES: u64 = 256 << 10;
/// Completion waits no longer than this for a server whose resources have changed.
const RESOURCE_TIMEOUT: Duration = Duration::from_millis(300);

/// Completes paths in the background. It answers only the newest query, so that fast typing builds no backlog.
pub struct PathFinder(UnboundedSender<PathQuery>);

struct PathQuery {
    text: String,
    rescan: bool,
    workspace: Workspace,
    journal: Journal,
    responder: Responder,
}

impl PathFinder {
    pub fn start(services: Arc<SharedServices>) -> Self {
        let (sender, mut queries) = unbounded_channel::<PathQuery>();
        tokio::spawn(async move {
            let mut index = Arc::new(PathIndex::default());
            while let Some(mut query) = queries.recv().await {
                // What was typed during a scan is answered after it, unless it asks for another scan.
                loop {
                    while let Ok(newer) = queries.try_recv() {
                        query = PathQuery { rescan: query.rescan || newer.rescan, ..newer };
                    }
                    if !std::mem::take(&mut query.rescan) {
                        break;
                    }
                    index = Arc::new(scan(&services, query.workspace.clone(), query.journal.clone()).await);
                }
                let index = index.clone();
                let paths = spawn_blocking(move || index.best(&query.text)).await.unwrap_or_default();
                query.responder.respond(Ok(OpOutput::Paths(paths)));
            }
        });
        Self(sender)
    }

    pub fn find(&self, text: String, rescan: bool, session: &Session, responder: Responder) {
        let query =
            PathQuery { text, rescan, workspace: session.workspace(), journal: session.journal.clone(), responder };
        // The task ends only with the runtime.
        let _ = self.0.send(query);
    }
}

/// Lists the workspace's paths and the MCP servers' resources.
async fn scan(services: &Arc<SharedServices>, workspace: Workspace, journal: Journal) -> PathIndex {
    let scanning = spawn_blocking(move || PathIndex::scan(&workspace));
    let shared = services.clone();
    let refreshing = tokio::spawn(async move {
        shared.project_context.refresh_lists().await;
        shared.project_context.show_prompts(&mut journal.lock());
    });
    // A list that comes later serves the next completion.
    let _ = tokio::time::timeout(RESOURCE_TIMEOUT, refreshing).await;
    let mut index = scanning.await.unwrap_or_default();
    index.extend(services.project_context.resource_labels());
    index
}

/// Reads a file for a tab. `secrets` is the session's policy for secret files.
pub fn send_document(workspace: Workspace, path: String, secrets: Permission, responder: Responder) {
    let read = move || read_document(&workspace, &path, secrets);
    reply_later(responder, async { Ok(OpOutput::Document(blocking(read).await?)) });
}

fn read_document(workspace: &Workspace, path: &str, secrets: Permission) -> Result<Document> {
    let resolved = workspace.resolve(path)?;
    ensure!(!workspace.absolute(&resolved).is_dir(), "{path} is a folder. Type /open @ to choose a file.");
    let is_markdown = is_markdown(&resolved.to_string());
    let limit = if is_markdown { MAX_DOCUMENT_BYTES } else { MAX_FILE_BYTES };
    let mut bytes = Vec::new();
    let file = workspace.open(&resolved)?.with_context(|| format!("{path} does not exist"))?;
    file.take(limit + 1).read_to_end(&mut bytes)?;
    let size = if is_markdown { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
    ensure!(bytes.len() as u64 <= limit, "{path} is larger than {size}");
    let is_secret = !is_markdown && holds_secrets(resolved.as_path(), &bytes);
    ensure!(
        !is_secret || secrets == Permission::Allow,
        "{path} usually holds secrets. It opens only with secret_policy = \"allow\", or once you have allowed all secret files."
    );
    let decoded = decode(&bytes).with_context(|| format!("{path} is binary"))?;
    ensure!(!is_markdown || decoded.encoding != Encoding::Unknown, "{path} is not UTF-8 text");
    Ok(Document { path: resolved.to_string(), text: decoded.without_mark().to_owned(), is_secret })
}
