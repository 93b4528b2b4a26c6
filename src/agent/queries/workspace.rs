//! Questions about the workspace, answered beside the turn loop on threads that may block.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use crate::agent::Environment;
use crate::agent::context::project::ProjectContext;
use crate::agent::panic_guard::off_thread;
use crate::agent::session::journal::Journal;
use crate::protocol::{Document, EventKind};
use crate::workspace::Workspace;
use crate::workspace::files::encoding::{Encoding, decode};
use crate::workspace::files::path_index::PathIndex;

const MAX_DOCUMENT_BYTES: u64 = 256 << 10;
/// Completion waits no longer than this for a server whose resources have changed.
const RESOURCE_TIMEOUT: Duration = Duration::from_millis(300);

/// Completes paths in the background. It answers only the newest query, so that fast typing builds no backlog.
pub struct PathFinder(watch::Sender<Wanted>);

#[derive(Clone, Default)]
struct Wanted {
    query: String,
    scans: u64,
}

impl PathFinder {
    pub fn start(workspace: Workspace, project_context: Arc<ProjectContext>, journal: Journal) -> Self {
        let (sender, mut wanted) = watch::channel(Wanted::default());
        tokio::spawn(async move {
            let mut index = Arc::new(PathIndex::default());
            let mut scans = 0;
            while wanted.changed().await.is_ok() {
                if std::mem::replace(&mut scans, wanted.borrow().scans) != scans {
                    let workspace = workspace.clone();
                    let scanning = spawn_blocking(move || PathIndex::scan(&workspace));
                    let resources = resource_labels(&project_context, &journal).await;
                    let mut scanned = scanning.await.unwrap_or_default();
                    scanned.extend(resources);
                    index = Arc::new(scanned);
                }
                // What was typed during the scan is answered now, unless it asks for another scan.
                let newest = wanted.borrow_and_update().clone();
                if newest.scans != scans {
                    wanted.mark_changed();
                    continue;
                }
                let index = index.clone();
                let query = newest.query.clone();
                let paths = spawn_blocking(move || index.best(&query)).await.unwrap_or_default();
                journal.lock().emit(EventKind::Paths { query: newest.query, paths });
            }
        });
        Self(sender)
    }

    pub fn find(&self, query: String, rescan: bool) {
        self.0.send_modify(|wanted| *wanted = Wanted { query, scans: wanted.scans + u64::from(rescan) });
    }
}

async fn resource_labels(project_context: &Arc<ProjectContext>, journal: &Journal) -> Vec<String> {
    let refreshing = tokio::spawn({
        let project_context = project_context.clone();
        let journal = journal.clone();
        async move { project_context.refresh_lists(&journal).await }
    });
    // A list that comes later serves the next completion.
    let _ = tokio::time::timeout(RESOURCE_TIMEOUT, refreshing).await;
    project_context.resource_labels()
}

pub fn send_document(Environment { workspace, journal, .. }: &Environment, path: String) {
    let workspace = workspace.clone();
    let read = move || read_document(&workspace, &path).map_err(|error| format!("{error:#}"));
    journal.answer_later(off_thread(read), EventKind::Document);
}

fn read_document(workspace: &Workspace, path: &str) -> Result<Document> {
    let resolved = workspace.resolve(path)?;
    let is_markdown = resolved
        .as_path()
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("md") || ending.eq_ignore_ascii_case("markdown"));
    ensure!(is_markdown, "{path} is not a .md or .markdown file");
    let mut bytes = Vec::new();
    workspace
        .open(&resolved)?
        .with_context(|| format!("{path} does not exist"))?
        .take(MAX_DOCUMENT_BYTES + 1)
        .read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_DOCUMENT_BYTES, "{path} is larger than {} KiB", MAX_DOCUMENT_BYTES >> 10);
    let decoded = decode(&bytes).filter(|decoded| decoded.encoding != Encoding::Unknown);
    let decoded = decoded.with_context(|| format!("{path} is not UTF-8 text"))?;
    Ok(Document { path: resolved.to_string(), text: decoded.without_mark().to_owned() })
}
