//! A stdio server's process. Whatever it prints, it costs little memory, and it ends with its connection.

use std::collections::VecDeque;
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::workspace::process::{ControllingTty, ProcessGroup};

/// The most bytes and lines that a server may print between two requests of ours. One that prints more is stopped.
const MAX_BYTES: u64 = 32 << 20;
const MAX_LINES: u64 = 50_000;
const LOG_BYTES: usize = 1500;
/// The time allowed for each step of an ending: the last output, a closed stdin, SIGTERM.
const SHUTDOWN_STEP_TIMEOUT: Duration = Duration::from_millis(200);
const NUDGE_INTERVAL: Duration = Duration::from_secs(1);
/// A harmless notification: every version of the protocol has a server ignore the cancellation of a request that it
/// does not know.
const NUDGE: &[u8] =
    b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":\"none\"}}\n";

/// What is known of the process: how much it has printed since our last request, and how it has ended.
#[derive(Default)]
struct ProcessState {
    /// The process group. It is taken when the process has ended, after which its id may be another's.
    session: Option<ProcessGroup>,
    bytes: u64,
    lines: u64,
    /// The end of stderr, and of what on stdout is no message.
    log: VecDeque<u8>,
    ending: Option<String>,
}

/// What a program's handle shares with the tasks that read its output.
#[derive(Clone)]
struct Shared {
    state: Arc<Mutex<ProcessState>>,
    ended: CancellationToken,
    /// Where the server's messages go; ours go to `stdin`. Both outlast a handshake that fails.
    sink: Arc<tokio::sync::Mutex<Option<DuplexStream>>>,
    stdin: Arc<tokio::sync::Mutex<Option<ChildStdin>>>,
}

/// The handle of a running stdio server, whose process ends when this is dropped.
pub struct Program(Shared);

impl Program {
    pub fn start(mut command: Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, session) = ProcessGroup::start(command, ControllingTty::Hidden)?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let state = Arc::new(Mutex::new(ProcessState { session: Some(session), ..ProcessState::default() }));
        let sink = Arc::default();
        let stdin = Arc::new(Some(stdin).into());
        let shared = Shared { state, ended: CancellationToken::new(), sink, stdin };
        tokio::spawn(shared.clone().supervise(child, stdout, stderr));
        Ok(Self(shared))
    }

    /// Returns new pipes to read from and to write to, in place of any earlier ones, which have been dropped.
    /// `is_probe` says that the first message may be one that the program cannot bear.
    pub async fn pipes(&self, is_probe: bool) -> (DuplexStream, DuplexStream) {
        // The incoming pipe has room for a whole flood, so that one is noticed even while rmcp waits to answer a server
        // that does not read.
        let [(incoming, sink), (outgoing, source)] = [MAX_BYTES as usize, 64 << 10].map(tokio::io::duplex);
        let mut kept = self.0.sink.lock().await;
        let mut stdin = self.0.stdin.clone().lock_owned().await;
        *kept = Some(sink).filter(|_| !self.has_ended());
        tokio::spawn(async move { feed(source, stdin.as_mut()?, is_probe).await.ok() });
        (incoming, outgoing)
    }

    pub fn expect_reply(&self) {
        let mut state = self.0.state();
        state.bytes = 0;
        state.lines = 0;
    }

    /// Returns how the program has ended, waiting a moment for it to do so.
    pub async fn ending(&self) -> Option<String> {
        let _ = timeout(3 * SHUTDOWN_STEP_TIMEOUT, self.0.ended.cancelled()).await;
        self.0.state().ending.clone()
    }

    pub fn has_ended(&self) -> bool {
        self.0.ended.is_cancelled()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(self.0.state().log.make_contiguous()).trim().to_owned()
    }

    pub async fn stop(&self) {
        let close_stdin = async {
            self.0.stdin.lock().await.take();
            self.0.ended.cancelled().await;
        };
        if timeout(SHUTDOWN_STEP_TIMEOUT, close_stdin).await.is_err() {
            if let Some(session) = &self.0.state().session {
                session.signal(Signal::TERM);
            }
            let _ = timeout(SHUTDOWN_STEP_TIMEOUT, self.0.ended.cancelled()).await;
        }
    }
}

/// Passes our messages on to the program.
///
/// A Python server that has crashed on a probe lingers until its blocking read of stdin returns. So while the probe is
/// unanswered it gets a notification now and then, which spares us the ten seconds that rmcp would wait.
async fn feed(source: DuplexStream, stdin: &mut ChildStdin, is_probe: bool) -> io::Result<()> {
    let mut source = BufReader::new(source);
    if is_probe {
        let mut probe = Vec::new();
        source.read_until(b'\n', &mut probe).await?;
        stdin.write_all(&probe).await?;
        while timeout(NUDGE_INTERVAL, source.fill_buf()).await.is_err() {
            stdin.write_all(NUDGE).await?;
        }
    }
    tokio::io::copy_buf(&mut source, stdin).await?;
    Ok(())
}

impl Drop for Program {
    fn drop(&mut self) {
        self.0.state().session = None;
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, ProcessState> {
        self.state.lock()
    }

    fn log(&self, bytes: &[u8]) {
        let log = &mut self.state().log;
        log.extend(&bytes[bytes.len().saturating_sub(LOG_BYTES)..]);
        log.drain(..log.len().saturating_sub(LOG_BYTES));
    }

    /// Follows the process to its end, and records the cause. `sink` closes last, so the cause is known by the time
    /// that the connection fails.
    async fn supervise(self, mut child: Child, stdout: ChildStdout, stderr: ChildStderr) {
        let mut logging = tokio::spawn(self.clone().keep_log(stderr));
        // Its children may keep stdout open.
        let exit = async {
            let _ = child.wait().await;
            tokio::time::sleep(SHUTDOWN_STEP_TIMEOUT).await;
        };
        let offence = tokio::select! {
            offence = self.pass_on(stdout) => offence,
            () = exit => None,
        };
        let ending = match timeout(SHUTDOWN_STEP_TIMEOUT, child.wait()).await {
            _ if let Some(offence) = offence => format!("{offence}, and was stopped"),
            Ok(Ok(status)) => format!("it ended with {status}"),
            _ => "it closed its output".to_owned(),
        };
        self.state().session = None;
        let _ = timeout(SHUTDOWN_STEP_TIMEOUT, &mut logging).await;
        logging.abort();
        self.state().ending = Some(ending);
        self.ended.cancel();
        self.sink.lock().await.take();
    }

    /// Passes the program's messages on. Returns what it has done wrong, or `None` at the end of its output.
    async fn pass_on(&self, stdout: ChildStdout) -> Option<String> {
        let mut stdout = BufReader::new(stdout);
        loop {
            let mut line = Vec::new();
            let Ok(length @ 1..) = (&mut stdout).take(MAX_BYTES).read_until(b'\n', &mut line).await else {
                return None;
            };
            {
                let mut state = self.state();
                state.bytes += length as u64;
                state.lines += 1;
                if state.bytes >= MAX_BYTES || state.lines > MAX_LINES {
                    return Some("it flooded its output".to_owned());
                }
            }
            // A line of a JSON log would draw an error reply, and that another line.
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii_start();
            if !text.starts_with(b"{") || !text.windows(9).any(|word| word == b"\"jsonrpc\"") {
                self.log(&line);
            } else if let Err(error) = serde_json::from_slice::<serde_json::Value>(text) {
                // rmcp would pass over it, and wait for the reply that it was.
                return Some(format!("it sent a message that is not JSON ({error})"));
            } else if let Some(sink) = &mut *self.sink.lock().await {
                // Between two handshakes nobody listens.
                let _ = sink.write_all(text).await;
            }
        }
    }

    async fn keep_log(self, mut stderr: ChildStderr) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
            self.log(&buffer[..length]);
            // An endless log then waits for us, and takes no processor from the turn.
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}
