//! The lines for our own clients, kept for a while so that a stream can go on from where it broke.

use std::collections::{HashMap, VecDeque};
use std::time::{Instant, SystemTime};

use axum::body::Bytes;

use crate::frontends::remote::link::{Line, ServerMessage};

const KEPT_BYTES: usize = 16 << 20;
/// The size in bytes at which one write to a stream is cut off.
const BATCH_BYTES: usize = 64 << 10;
const MAX_CLIENTS: usize = 256;

/// What the server remembers of one linked client.
pub struct Client {
    /// The highest number that a request of this client has had.
    pub number: u64,
    /// How many streams the client has opened. Only the last goes on.
    pub streams: u64,
    seen: Instant,
}

/// The recent lines of the stream, each addressed to one client or to all.
pub struct ReplayBuffer {
    /// The clock's microseconds at the start, so that no cursor of an earlier run is taken for one of this.
    origin: u64,
    /// The `seq` of the last line that has been dropped.
    forgotten: u64,
    /// The lines, each with the one client that it is for, if it is not for all.
    lines: VecDeque<(Option<String>, Bytes)>,
    bytes: usize,

    clients: HashMap<String, Client>,
}

impl Default for ReplayBuffer {
    fn default() -> Self {
        let origin = SystemTime::UNIX_EPOCH.elapsed().map_or(1, |time| time.as_micros() as u64);
        Self { origin, forgotten: origin, lines: VecDeque::new(), bytes: 0, clients: HashMap::new() }
    }
}

/// Returns a message as a line of JSON.
pub fn encode(seq: u64, message: &ServerMessage) -> Option<Bytes> {
    let mut line = serde_json::to_vec(&Line { seq, news: message }).ok()?;
    line.push(b'\n');
    Some(line.into())
}

impl ReplayBuffer {
    pub fn newest(&self) -> u64 {
        self.forgotten + self.lines.len() as u64
    }

    pub fn is_of_this_run(&self, cursor: u64) -> bool {
        (self.origin..=self.newest()).contains(&cursor)
    }

    pub fn has_all_after(&self, cursor: u64) -> bool {
        (self.forgotten..=self.newest()).contains(&cursor)
    }

    pub fn client(&mut self, name: &str) -> &mut Client {
        if self.clients.len() >= MAX_CLIENTS && !self.clients.contains_key(name) {
            let oldest = self.clients.values().map(|client| client.seen).min();
            self.clients.retain(|_, client| Some(client.seen) != oldest);
        }
        let seen = Instant::now();
        let client = self.clients.entry(name.to_owned()).or_insert(Client { number: 0, streams: 0, seen });
        client.seen = seen;
        client
    }

    /// Adds a line for one client, or for all if there is no `addressee`.
    pub fn keep(&mut self, addressee: Option<String>, message: &ServerMessage) {
        let Some(line) = (!self.clients.is_empty()).then(|| encode(self.newest() + 1, message)).flatten() else {
            return;
        };
        while self.bytes > KEPT_BYTES
            && let Some((_, dropped)) = self.lines.pop_front()
        {
            self.bytes -= dropped.len();
            self.forgotten += 1;
        }
        self.bytes += line.len();
        self.lines.push_back((addressee, line));
    }

    /// Returns a client's next lines and moves its cursor past them, or returns `None` if some are gone.
    pub fn read(&self, client: &str, cursor: &mut u64) -> Option<Vec<u8>> {
        let start = self.has_all_after(*cursor).then(|| *cursor - self.forgotten)?;
        let mut batch = Vec::new();
        for (addressee, line) in self.lines.range(start as usize..) {
            *cursor += 1;
            if addressee.as_deref().is_none_or(|addressee| addressee == client) {
                batch.extend_from_slice(line);
            }
            if batch.len() >= BATCH_BYTES {
                break;
            }
        }
        Some(batch)
    }
}
