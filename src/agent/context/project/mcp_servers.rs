//! Keeps the set of MCP servers in step with their files, and starts and stops them together.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::ProjectContext;
use crate::agent::session::journal::Journal;
use crate::extensions::mcp::{Catalog, Definition, Server, State, files, oauth};
use crate::protocol::{Activity, EventKind};

impl ProjectContext {
    /// Reads the MCP files again, and returns the servers that are dropped, for the caller to stop. A server stays if
    /// it is unchanged and not `to_renew`.
    pub(crate) fn redefine_servers(&self, to_renew: impl Fn(&Definition) -> bool) -> Vec<Arc<Server>> {
        oauth::mask_all(&self.settings);
        let configured = files::load(&self.settings);
        let mut list = self.server_list.lock();
        let mut old = std::mem::take(&mut list.servers);
        for definition in configured.servers {
            let kept = old.iter().position(|server| server.definition == definition && !to_renew(&definition));
            list.servers.push(
                kept.map_or_else(|| Server::new(definition, self.settings.clone()), |index| old.swap_remove(index)),
            );
        }
        list.problems = configured.problems;
        list.revision += 1;
        old
    }

    /// Starts the servers as a part of some work, and shows the progress. Returns `false` if that work was stopped.
    pub async fn start_mcp_servers_for(&self, journal: &Journal, cancel: &CancellationToken) -> bool {
        self.start(self.context_snapshot().servers, journal, cancel).await
    }

    /// Starts the servers that are waiting, and reads the lists that have changed. Dropping the future drops the
    /// servers that are still starting.
    pub async fn start_servers(&self) {
        self.update(self.context_snapshot().servers).await;
    }

    /// Reads the lists that have changed, and starts nothing.
    pub async fn refresh_lists(&self) {
        let mut servers = self.context_snapshot().servers;
        servers.retain(|server| server.catalog().is_some());
        self.update(servers).await;
    }

    pub fn server(&self, name: &str) -> Option<Arc<Server>> {
        self.context_snapshot().servers.into_iter().find(|server| server.definition.name == name)
    }

    /// Returns a server and what it offers now, for which it is started if need be.
    pub(crate) async fn ready_server(
        &self,
        name: &str,
        journal: &Journal,
        cancel: &CancellationToken,
    ) -> Result<(Arc<Server>, Arc<Catalog>)> {
        let server = self.server(name).with_context(|| format!("there is no server {name}; see /mcp"))?;
        self.start(vec![server.clone()], journal, cancel).await;
        match server.state() {
            State::Ready(catalog) => Ok((server, catalog)),
            State::Failed(cause) => bail!("the MCP server {name} failed: {cause}"),
            State::Disabled => bail!("the MCP server {name} is disabled"),
            State::Waiting => bail!("the MCP server {name} was stopped before it was ready"),
        }
    }

    async fn start(&self, servers: Vec<Arc<Server>>, journal: &Journal, cancel: &CancellationToken) -> bool {
        announce_start(&servers, journal);
        let is_done = cancel.run_until_cancelled(self.update(servers)).await.is_some();
        if is_done {
            self.show_prompts(&mut journal.root().lock());
        }
        is_done
    }

    async fn update(&self, servers: Vec<Arc<Server>>) {
        oauth::mask_all(&self.settings);
        each(servers, |server| async move { server.update().await }).await;
    }

    pub async fn stop_servers(&self) {
        stop(self.context_snapshot().servers).await;
    }
}

fn announce_start(servers: &[Arc<Server>], journal: &Journal) {
    let starting = servers.iter().filter(|server| server.needs_start());
    let names: Vec<_> = starting.map(|server| server.definition.name.as_str()).collect();
    if !names.is_empty() {
        let activity =
            Activity::Progress { title: "Starting MCP servers".to_owned(), detail: names.join(", "), bytes: None };
        journal.lock().emit(EventKind::Activity(activity));
    }
}

pub(crate) async fn stop(servers: Vec<Arc<Server>>) {
    each(servers, |server| async move { server.stop().await }).await;
}

/// Runs `work` on all the servers at once, each in its own task, so that a panic affects only that server.
async fn each<Work: Future<Output = ()> + Send + 'static>(
    servers: Vec<Arc<Server>>,
    work: impl Fn(Arc<Server>) -> Work,
) {
    let mut tasks: JoinSet<_> = servers.into_iter().map(work).collect();
    while tasks.join_next().await.is_some() {}
}
