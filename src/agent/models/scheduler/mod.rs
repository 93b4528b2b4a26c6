//! Shares a model's server among the sessions of this process.
//!
//! A local server has one cache for each slot. Taking turns request by request would make every session read its whole
//! history again each time, so a session keeps its slot for a run of steps.

mod slots;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use slots::{Admission, Slots};
use tokio::sync::watch;

use super::active_model::ActiveModel;
use crate::agent::session::journal::Journal;
use crate::model::Hosting;
use crate::protocol::{Activity, EventKind};

/// The servers by their hosts. They are the process's, since one process may run agents for several projects.
static SERVERS: LazyLock<Mutex<HashMap<String, Arc<Server>>>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Server {
    slots: Mutex<Slots>,
    changed: watch::Sender<()>,
}

impl Server {
    fn of(model: &ActiveModel) -> Arc<Self> {
        SERVERS.lock().entry(model.server.host.to_string()).or_default().clone()
    }

    /// Changes the slots, and has all who wait look at them again.
    fn change(&self, change: impl FnOnce(&mut Slots)) {
        change(&mut self.slots.lock());
        self.changed.send_replace(());
    }
}

/// One session's claim on a server, from the first request of some work to the end of that work.
pub struct Seat {
    id: u64,
    is_in_view: AtomicBool,
    server: Mutex<Option<Arc<Server>>>,
}

impl Default for Seat {
    fn default() -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        Self { id: LAST_ID.fetch_add(1, Ordering::Relaxed), is_in_view: false.into(), server: Mutex::default() }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.leave();
    }
}

impl Seat {
    pub fn set_in_view(&self, is_in_view: bool) {
        self.is_in_view.store(is_in_view, Ordering::Relaxed);
        if let Some(server) = &*self.server.lock() {
            server.change(|slots| slots.set_in_view(self.id, is_in_view));
        }
    }

    /// Lets others have the slot at once, as the session waits for a person.
    pub fn give_way(&self) {
        if let Some(server) = &*self.server.lock() {
            server.change(|slots| slots.give_way(self.id));
        }
    }

    /// Gives up the slot or the place in the queue, as the work has ended.
    pub fn leave(&self) {
        if let Some(server) = self.server.lock().take() {
            server.change(|slots| slots.leave(self.id));
        }
    }
}

/// The right to send one request, which is to be dropped when the reply has ended.
#[derive(Default)]
pub struct Permit(Option<(Arc<Server>, u64)>);

impl Permit {
    /// Notes how long the server has taken to read the request, which is what its cache saves.
    pub fn note_reading(&self, time: Duration) {
        if let Some((server, seat)) = &self.0 {
            server.slots.lock().note_reading(*seat, time);
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some((server, seat)) = &self.0 {
            server.change(|slots| slots.end_request(*seat, Instant::now()));
        }
    }
}

/// Returns whether some session's work has a use for what the model's server has cached.
pub fn is_in_use(model: &ActiveModel) -> bool {
    Server::of(model).slots.lock().is_in_use()
}

/// Returns how many requests the model's server works on at once, or `None` if there is no need to count.
fn slot_count(model: &ActiveModel) -> Option<u32> {
    let info = model.known_setup()?.info;
    (info.hosting != Hosting::Cloud).then(|| model.settings.slots.or(info.slots).unwrap_or(1))
}

/// Waits until the journal's session may send a request to the model, and shows its place in the queue meanwhile.
pub async fn wait_for_slot(model: &ActiveModel, journal: &Journal) -> Permit {
    let Some(count) = slot_count(model) else { return Permit::default() };
    let journal = journal.root();
    let (seat, interrupted) = {
        let journal = journal.lock();
        (journal.seat(), journal.activity().cloned())
    };
    let server = Server::of(model);
    if seat.server.lock().as_ref().is_some_and(|earlier| !Arc::ptr_eq(earlier, &server)) {
        seat.leave();
    }
    *seat.server.lock() = Some(server.clone());
    let mut changes = server.changed.subscribe();
    server.change(|slots| slots.request(seat.id, seat.is_in_view.load(Ordering::Relaxed), Instant::now()));
    // The permit is made before the wait, so that dropping this future takes the request back.
    let permit = Permit(Some((server.clone(), seat.id)));
    let mut shown_place = None;
    loop {
        changes.mark_unchanged();
        let admission = server.slots.lock().admit(seat.id, count as usize, Instant::now());
        let Admission::Wait { place, until } = admission else { break };
        if shown_place.replace(place) != Some(place) {
            journal.lock().emit(EventKind::Activity(Activity::Queued(place)));
        }
        match until {
            Some(until) => _ = tokio::time::timeout_at(until.into(), changes.changed()).await,
            None => _ = changes.changed().await,
        }
    }
    // Everybody else has moved up a place.
    server.changed.send_replace(());
    if shown_place.is_some() {
        // What was known of the server's cache before the wait no longer holds.
        let resumed = interrupted.filter(|activity| !matches!(activity, Activity::Model(_)));
        journal.lock().emit(EventKind::Activity(resumed.unwrap_or(Activity::Model("reading the history".to_owned()))));
    }
    permit
}
