//! Which sessions are live and how they stand, in this process and in others.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::agent::folder_watch::FolderWatch;
use crate::agent::services::SharedServices;
use crate::agent::session::journal::ChangeSignal;
use crate::protocol::LiveSession;
use crate::store::Presence;

/// How long after a change the other processes' files are read. One that dies closes its file before it unlocks it.
const SETTLING_TIME: Duration = Duration::from_millis(50);

/// Tells other processes of our live sessions, and learns of theirs.
pub struct Overview {
    pub signal: Arc<ChangeSignal>,
    presence: Option<Presence>,
    watch: Option<FolderWatch>,
    /// When the other processes' files are to be read again.
    due: Option<Instant>,
    own: Vec<LiveSession>,
    others: Vec<LiveSession>,
}

/// What has changed since the last update.
pub struct Changed {
    pub live: bool,
    pub saved: bool,
}

impl Overview {
    pub fn new(services: &SharedServices, signal: Arc<ChangeSignal>) -> Self {
        let settings = &services.settings;
        let presence = settings.sessions.as_ref().map(|folder| Presence::new(folder, &crate::agent::scope(settings)));
        Self { signal, presence, watch: None, due: None, own: Vec::new(), others: Vec::new() }
    }

    pub fn live(&self) -> Vec<LiveSession> {
        [&self.own[..], &self.others].concat()
    }

    /// Reads what other processes are doing, and follows it from now on.
    pub fn follow_others(&mut self) {
        let Some(presence) = &self.presence else { return };
        if self.watch.is_none() {
            // Without a watch, the marks are still read whenever a client asks for the list.
            let watch = presence.folder().and_then(FolderWatch::new);
            self.watch = watch.inspect_err(|error| tracing::warn!("other processes are not watched: {error}")).ok();
        }
        self.due = Some(Instant::now());
    }

    /// Takes the present state of our own sessions, and reads that of others if it is due.
    pub fn update(&mut self, own: Vec<LiveSession>) -> Changed {
        let mut changed =
            Changed { live: own != self.own, saved: self.signal.list_is_stale.swap(false, Ordering::SeqCst) };
        self.own = own;
        let Some(presence) = &mut self.presence else { return changed };
        if changed.live
            && let Err(error) = presence.publish(&self.own)
        {
            tracing::warn!("other processes are not told of our sessions: {error}");
        }
        if self.due.take_if(|due| *due <= Instant::now()).is_some() {
            let others = presence.others();
            let is_known = |session: &LiveSession| self.others.iter().any(|known| known.id == session.id);
            changed.saved |= !others.iter().all(is_known);
            changed.live |= others != self.others;
            self.others = others;
        }
        changed
    }

    /// Waits until an update may find a change. The future may be dropped and made again.
    pub async fn next_change(&mut self) {
        let elsewhere = async {
            match (&self.watch, self.due) {
                (_, Some(due)) => sleep_until(due).await,
                (Some(watch), None) => match watch.changed().await {
                    Ok(()) => self.due = Some(Instant::now() + SETTLING_TIME),
                    Err(_) => self.watch = None,
                },
                (None, None) => std::future::pending().await,
            }
        };
        tokio::select! {
            () = self.signal.changed.notified() => {}
            () = elsewhere => {}
        }
    }
}
