//! Opens a lane for each client that asks for its own, and closes it when that client has quit or is long gone.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::HttpError;
use super::authors::Author;
use super::lane::{Lane, NOT_RESPONDING};
use super::link_routes::MAX_STREAMS;
use super::visit::Visit;
use crate::frontends::remote::link::LANE_PREFIX;
use crate::protocol::{SessionId, WorkId};

/// There are more lanes than streams, so that a client finds its own again after an outage.
const MAX_LANES: usize = 2 * MAX_STREAMS;
/// How long a lane outlasts its client's last sign of life. It keeps its session locked for that time.
const LANE_LIFETIME: Duration = Duration::from_secs(600);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

/// The shared lane, and those that belong to one client each.
pub struct Lanes {
    pub shared: Arc<Lane>,
    own: Mutex<HashMap<String, Arc<Lane>>>,
}

impl Lanes {
    pub fn new(shared: Arc<Lane>) -> Self {
        Self { shared, own: Mutex::default() }
    }

    /// Returns the lane of a linked client, or `None` if that has been closed or was one of an earlier run.
    pub fn find(&self, client: &str) -> Option<Arc<Lane>> {
        if client.starts_with(LANE_PREFIX) { self.own.lock().get(client).cloned() } else { Some(self.shared.clone()) }
    }

    /// Returns the lane of a linked client, and opens it if need be.
    pub async fn open(&self, client: &str) -> Result<Arc<Lane>, HttpError> {
        let lane = self.find(client).map_or_else(|| self.add(client), Ok)?;
        lane.until(|state| state.agent.session != SessionId::default()).await?;
        Ok(lane)
    }

    fn add(&self, client: &str) -> Result<Arc<Lane>, HttpError> {
        let own = &mut *self.own.lock();
        if let Some(lane) = own.get(client) {
            return Ok(lane.clone());
        }
        if own.len() >= MAX_LANES
            && let Some(oldest) = own.values().map(|lane| lane.last_seen()).min()
        {
            close_unseen_since(own, oldest);
        }
        let link = self.shared.open_channel().ok_or_else(|| HttpError::internal(NOT_RESPONDING))?;
        let lane = Arc::new(Lane::new(self.shared.context.clone(), link, false));
        own.insert(client.to_owned(), lane.clone());
        let pumped = lane.clone();
        tokio::spawn(async move { pumped.pump().await });
        Ok(lane)
    }

    /// Closes the lane of a client that quits, and stops the work that it has started in any session.
    pub async fn close(&self, client: &str) {
        let context = &self.shared.context;
        // A request that is being carried out may yet start work.
        let lock = context.request_order.lock().await;
        let lane = self.own.lock().remove(client);
        let mut started = context.authors.lock().forget(&Author::Linked(client.to_owned()));
        if let Some(lane) = &lane {
            lane.state().is_closing = true;
        }
        drop(lock);
        // The supervisor may not have heard yet of work that has only just begun.
        let latest = lane.as_ref().and_then(|lane| lane.state().agent.work.clone());
        started.retain(|(session, work)| context.supervisor.is_live(session) || latest.as_ref() == Some(work));
        join_all(started.iter().map(|(session, work)| self.stop(session, work))).await;
        if let Some(lane) = lane {
            lane.close();
        }
    }

    /// Stops a piece of work. If that has ended unseen, the visit lets the agent close its session.
    async fn stop(&self, session: &SessionId, work: &WorkId) -> Option<()> {
        Visit::begin(self.shared.open_channel()?, session).await?.stop(work).await
    }

    /// Keeps closing the lanes whose clients are long gone. Their work goes on, as it does in any outage.
    pub async fn sweep(&self) -> Infallible {
        loop {
            sleep(SWEEP_INTERVAL).await;
            if let Some(limit) = Instant::now().checked_sub(LANE_LIFETIME) {
                close_unseen_since(&mut self.own.lock(), limit);
            }
        }
    }
}

fn close_unseen_since(lanes: &mut HashMap<String, Arc<Lane>>, limit: Instant) {
    for (_, lane) in lanes.extract_if(|_, lane| lane.last_seen() <= limit) {
        lane.close();
    }
}
