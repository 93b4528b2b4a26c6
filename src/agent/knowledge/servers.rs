//! Keeps the set of MCP servers in step with their files, and starts and stops them together.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Knowledge;
use crate::agent::journal::Journal;
use crate::extensions::mcp::{Definition, Server, State, files};
use crate::protocol::{Activity, EventKind};

impl Knowledge {
    /// Reads the files again. A server stays if it is unchanged and not `to_renew`; those that go are returned, to be stopped.
    pub(super) fn redefine_servers(&self, to_renew: impl Fn(&Definition) -> bool) -> Vec<Arc<Server>> {
        let (configured, mut edition) = (files::load(&self.settings), self.lock());
        let mut old = std::mem::take(&mut edition.servers);
        for definition in configured.servers {
            let kept = old.iter().position(|server| server.definition == definition && !to_renew(&definition));
            edition.servers.push(
                kept.map_or_else(|| Server::new(definition, self.settings.clone()), |index| old.swap_remove(index)),
            );
        }
        (edition.server_problems, edition.number) = (configured.problems, edition.number + 1);
        old
    }

    fn waiting(&self) -> Vec<Arc<Server>> {
        self.lock().servers.iter().filter(|server| server.state() == State::Waiting).cloned().collect()
    }

    /// As part of some work. `false` if that was stopped.
    pub async fn start_for(&self, journal: &Journal, cancel: &CancellationToken) -> bool {
        let names: Vec<_> = self.waiting().iter().map(|server| server.definition.name.clone()).collect();
        if !names.is_empty() {
            let activity =
                Activity::Errand { title: "Starting MCP servers".to_owned(), detail: names.join(", "), bytes: None };
            journal.lock().emit(EventKind::Activity(activity));
        }
        cancel.run_until_cancelled(self.start_servers()).await.is_some()
    }

    /// Dropping the future drops those that are still starting.
    pub async fn start_servers(&self) {
        each(self.waiting(), |server| async move { server.start().await }).await;
    }

    pub async fn stop_servers(&self) {
        stop(self.edition().servers).await;
    }
}

pub(super) async fn stop(servers: Vec<Arc<Server>>) {
    each(servers, |server| async move { server.stop().await }).await;
}

/// A panic in one costs only that one.
async fn each<Work: Future<Output = ()> + Send + 'static>(
    servers: Vec<Arc<Server>>,
    work: impl Fn(Arc<Server>) -> Work,
) {
    let mut tasks: JoinSet<_> = servers.into_iter().map(work).collect();
    while tasks.join_next().await.is_some() {}
}
