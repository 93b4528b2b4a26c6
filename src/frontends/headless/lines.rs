//! Lines from stdin, read on demand, and kept apart from what was typed before a question.

use std::io::{self, BufRead};
use std::sync::mpsc;
use std::time::Duration;

use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, timeout_at};

use super::{MAX_INPUT_BYTES, decode_input};

/// Typing has paused when no key has come for this long.
const TYPING_PAUSE: Duration = Duration::from_millis(500);

/// What has happened on stdin.
pub enum Read {
    Line(String),
    /// The wait that [`Lines::skip_type_ahead`] began is over.
    Paused {
        skipped_any: bool,
    },
    /// A line has ended that was begun before the pause.
    RestOfLine,
    End,
    Failed(String),
}

/// Makes the terminal hand over each key at once, with any unfinished line, for as long as it lives.
struct KeyMode(Termios);

impl KeyMode {
    fn enter() -> Option<Self> {
        let usual = termios::tcgetattr(io::stdin()).ok()?;
        let mut changed = usual.clone();
        changed.local_modes.remove(LocalModes::ICANON);
        changed.special_codes[SpecialCodeIndex::VMIN] = 1;
        changed.special_codes[SpecialCodeIndex::VTIME] = 0;
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &changed).ok()?;
        Some(Self(usual))
    }
}

impl Drop for KeyMode {
    fn drop(&mut self) {
        // This fails only on a terminal that has gone.
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

/// A wait for typing to pause.
struct Skipping {
    until: Instant,
    skipped_any: bool,
    _mode: Option<KeyMode>,
}

/// Stdin, read by a thread of its own.
pub struct Lines {
    demands: mpsc::Sender<()>,
    chunks: UnboundedReceiver<io::Result<Vec<u8>>>,
    is_reading: bool,
    line: Vec<u8>,
    skipping: Option<Skipping>,
    /// What was skipped ended in the middle of a line, whose rest could be as short as the `y` of "okay".
    is_inside_line: bool,
}

/// Returns what stdin has, up to the end of a line. It is empty at the end of the input.
fn read_chunk() -> io::Result<Vec<u8>> {
    let mut stdin = io::stdin().lock();
    let available = stdin.fill_buf()?;
    let chunk = available.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default().to_vec();
    stdin.consume(chunk.len());
    Ok(chunk)
}

fn has_unread_keys() -> bool {
    rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|count| count > 0)
}

impl Lines {
    pub fn start() -> Self {
        let (demands, demanded) = mpsc::channel();
        let (sender, chunks) = unbounded_channel();
        std::thread::spawn(move || {
            for () in demanded {
                let _ = sender.send(read_chunk());
            }
        });
        Self { demands, chunks, is_reading: false, line: Vec::new(), skipping: None, is_inside_line: false }
    }

    /// Throws away what has been typed, and what is typed from now until there is a pause.
    pub fn skip_type_ahead(&mut self) {
        self.stop_skipping();
        self.is_inside_line = !std::mem::take(&mut self.line).is_empty();
        let until = Instant::now() + TYPING_PAUSE;
        self.skipping = Some(Skipping { until, skipped_any: self.is_inside_line, _mode: KeyMode::enter() });
    }

    pub fn stop_skipping(&mut self) {
        self.skipping = None;
        self.is_inside_line = false;
    }

    /// Waits for what happens next on stdin. The future may be dropped and made again without loss.
    pub async fn next(&mut self) -> Read {
        loop {
            if !std::mem::replace(&mut self.is_reading, true) {
                let _ = self.demands.send(());
            }
            let chunk = match &self.skipping {
                Some(Skipping { until, skipped_any, .. }) => {
                    let paused = Read::Paused { skipped_any: *skipped_any };
                    match timeout_at(*until, self.chunks.recv()).await {
                        Ok(chunk) => chunk,
                        // On a busy machine, the reading thread may not have had its turn yet.
                        Err(_) if has_unread_keys() => self.chunks.recv().await,
                        Err(_) => {
                            self.skipping = None;
                            return paused;
                        }
                    }
                }
                None => self.chunks.recv().await,
            };
            self.is_reading = false;
            let read = match chunk.unwrap_or(Ok(Vec::new())) {
                Ok(chunk) => self.take(&chunk),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => None,
                Err(error) => Some(Read::Failed(error.to_string())),
            };
            if let Some(read) = read {
                return read;
            }
        }
    }

    /// Adds a chunk to the current line. Returns `None` if more has to be read.
    fn take(&mut self, chunk: &[u8]) -> Option<Read> {
        if chunk.is_empty() && self.line.is_empty() {
            return Some(Read::End);
        }
        let ends_line = chunk.is_empty() || chunk.ends_with(b"\n");
        if let Some(skipping) = &mut self.skipping {
            skipping.until = Instant::now() + TYPING_PAUSE;
            skipping.skipped_any = true;
            self.is_inside_line = !ends_line;
            return None;
        }
        self.line.extend(chunk);
        if !ends_line && self.line.len() as u64 <= MAX_INPUT_BYTES {
            return None;
        }
        Some(match decode_input(&std::mem::take(&mut self.line)) {
            _ if std::mem::take(&mut self.is_inside_line) => Read::RestOfLine,
            Ok(line) => Read::Line(line.trim_end_matches(['\n', '\r']).to_owned()),
            Err(problem) => Read::Failed(problem),
        })
    }
}
