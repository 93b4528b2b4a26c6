//! A relay on loopback that records the bytes which pass through it, whatever their protocol.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::http::serve_each;

#[derive(Default)]
struct State {
    server: String,
    /// What has gone in one direction of one connection.
    recordings: Vec<Vec<u8>>,
    /// A connection ends once the server has sent this many bytes.
    reply_limit: Option<usize>,
}

pub struct Wiretap {
    pub host: String,
    state: Arc<Mutex<State>>,
}

impl Wiretap {
    pub fn new(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { server: server.to_owned(), ..State::default() }));
        let wiretap = Self { host: listener.local_addr().unwrap().to_string(), state: state.clone() };
        serve_each(listener, move |client| relay(&client, &state));
        wiretap
    }

    pub fn lead_to(&self, server: &str) {
        server.clone_into(&mut self.state.lock().unwrap().server);
    }

    pub fn cut_replies_after(&self, bytes: usize) {
        self.state.lock().unwrap().reply_limit = Some(bytes);
    }

    pub fn has_seen(&self, text: &str) -> bool {
        let state = self.state.lock().unwrap();
        state.recordings.iter().any(|bytes| String::from_utf8_lossy(bytes).contains(text))
    }
}

fn relay(client: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let server = TcpStream::connect(&state.lock().unwrap().server)?;
    let reply_limit = state.lock().unwrap().reply_limit.unwrap_or(usize::MAX);
    std::thread::scope(|scope| {
        scope.spawn(|| copy(client, &server, usize::MAX, state));
        copy(&server, client, reply_limit, state);
    });
    Ok(())
}

fn copy(from: &TcpStream, mut to: &TcpStream, limit: usize, state: &Mutex<State>) {
    let index = {
        let recordings = &mut state.lock().unwrap().recordings;
        recordings.push(Vec::new());
        recordings.len() - 1
    };
    let mut from = from.take(limit as u64);
    let mut piece = [0; 4096];
    while let Ok(length @ 1..) = from.read(&mut piece) {
        state.lock().unwrap().recordings[index].extend(&piece[..length]);
        if to.write_all(&piece[..length]).is_err() {
            break;
        }
    }
    // The other end may have left already.
    let _ = to.shutdown(Shutdown::Write);
}
