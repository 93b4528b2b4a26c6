//! Completes paths, beside the turn loop and on threads that may block.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::spawn_blocking;

use crate::agent::services::SharedServices;
use crate::agent::session::Session;
use crate::agent::session::journal::Journal;
use crate::protocol::{OpOutput, Responder};
use crate::workspace::Workspace;
use crate::workspace::files::path_index::PathIndex;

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
