//! A link on loopback that loses, stalls and delays what passes through it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::http::serve_each;

/// What goes wrong with one request.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// The connection ends before the server has seen anything.
    LoseRequest,
    /// It ends once the server has answered.
    LoseReply,
    /// It ends, and the server gets the request only from `release`.
    Hold,
    /// It waits, and goes on as usual, at `resume`.
    Wait,
    /// The server gets it at once, and the client never hears.
    StallReply,
}

#[derive(Default)]
struct State {
    server: String,
    /// Each meets the next request that holds its text.
    faults: Vec<(String, Fault)>,
    requests: Vec<String>,
    held: Vec<String>,
    open: Vec<TcpStream>,
    is_stalled: bool,
    is_waiting: bool,
    delay: Duration,
}

pub struct Proxy {
    pub host: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn new(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { server: server.to_owned(), ..State::default() }));
        let proxy = Self { host: listener.local_addr().unwrap().to_string(), state: state.clone() };
        serve_each(listener, move |client| {
            let _ = forward(&client, &state);
            client.shutdown(Shutdown::Both)
        });
        proxy
    }

    /// Has the next request that holds `text` meet this fault.
    pub fn inject(&self, text: &str, fault: Fault) {
        self.state.lock().unwrap().faults.push((text.to_owned(), fault));
    }

    /// Ends every connection that is open.
    pub fn cut(&self) {
        for client in self.state.lock().unwrap().open.drain(..) {
            _ = client.shutdown(Shutdown::Both);
        }
    }

    /// While it is stalled nothing passes, and what is sent meanwhile never arrives.
    pub fn stall(&self, is_stalled: bool) {
        self.state.lock().unwrap().is_stalled = is_stalled;
    }

    /// Has the link wait this long before each few bytes of a reply.
    pub fn delay(&self, milliseconds: u64) {
        self.state.lock().unwrap().delay = Duration::from_millis(milliseconds);
    }

    /// Runs `meanwhile` when a request waits, and then lets that go on.
    pub fn resume(&self, meanwhile: impl FnOnce()) {
        super::wait_for("a request to wait", || self.state.lock().unwrap().is_waiting.then_some(()));
        meanwhile();
        self.state.lock().unwrap().is_waiting = false;
    }

    pub fn lead_to(&self, server: &str) {
        server.clone_into(&mut self.state.lock().unwrap().server);
    }

    /// Returns the server's reply to the request that was held.
    pub fn release(&self) -> String {
        let mut state = self.state.lock().unwrap();
        let mut server = TcpStream::connect(&state.server).unwrap();
        let mut reply = String::new();
        server.write_all(state.held.remove(0).as_bytes()).unwrap();
        server.read_to_string(&mut reply).unwrap();
        reply
    }

    /// How many requests have held this text.
    pub fn count(&self, text: &str) -> usize {
        self.state.lock().unwrap().requests.iter().filter(|request| request.contains(text)).count()
    }
}

fn read_request(client: &TcpStream) -> io::Result<String> {
    let mut reader = BufReader::new(client);
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request)? > 0 {}
    let length = request.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut request)?;
    Ok(request)
}

fn forward(mut client: &TcpStream, shared: &Mutex<State>) -> io::Result<()> {
    let request = read_request(client)?;
    let (fault, is_stalled, server) = {
        let mut state = shared.lock().unwrap();
        let fault =
            state.faults.iter().position(|(text, _)| request.contains(text)).map(|index| state.faults.remove(index).1);
        state.open.push(client.try_clone()?);
        state.requests.push(request.clone());
        state.held.extend((fault == Some(Fault::Hold)).then(|| request.clone()));
        state.is_waiting |= fault == Some(Fault::Wait);
        (fault, state.is_stalled, state.server.clone())
    };
    super::wait_for("the test", || (fault != Some(Fault::Wait) || !shared.lock().unwrap().is_waiting).then_some(()));
    if is_stalled {
        return client.read(&mut [0]).map(drop);
    } else if matches!(fault, Some(Fault::LoseRequest | Fault::Hold)) {
        return Ok(());
    }
    let mut server = TcpStream::connect(server)?;
    let mut piece = [0; 97];
    server.write_all(request.as_bytes())?;
    client.set_nodelay(true)?;
    loop {
        let length = server.read(&mut piece)?;
        if length == 0 || fault == Some(Fault::LoseReply) {
            return Ok(());
        }
        let delay = shared.lock().unwrap().delay;
        std::thread::sleep(delay);
        if shared.lock().unwrap().is_stalled || fault == Some(Fault::StallReply) {
            return client.read(&mut [0]).map(drop);
        }
        client.write_all(&piece[..length])?;
    }
}
