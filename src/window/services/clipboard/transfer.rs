//! Collects the bytes that another program sends, within limits of size and time.

use std::io::{ErrorKind, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::{Error, check_size};

/// How long the sender may be silent. It may need seconds to encode a picture before the first byte.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);
const TOTAL_TIMEOUT: Duration = Duration::from_secs(15);
/// The capacity of a pipe on Linux.
const CHUNK_BYTES: usize = 64 << 10;

/// One form of a paste or a drop, while it arrives.
pub struct Transfer {
    bytes: Vec<u8>,
    /// When the transfer fails unless more has arrived.
    next_deadline: Instant,
    final_deadline: Instant,
}

impl Transfer {
    pub fn start() -> Self {
        Self::with_timeout(TOTAL_TIMEOUT)
    }

    pub fn with_timeout(timeout: Duration) -> Self {
        let now = Instant::now();
        Self { bytes: Vec::new(), next_deadline: now + SILENCE_TIMEOUT, final_deadline: now + timeout }
    }

    /// Returns the time that is left to wait for more, or fails if there is none.
    pub fn time_left(&self) -> Result<Duration, Error> {
        self.next_deadline.min(self.final_deadline).checked_duration_since(Instant::now()).ok_or(Error::TimedOut)
    }

    /// Sleeps until `source` can be read.
    pub fn wait_for(&self, source: impl AsFd) -> Result<(), Error> {
        loop {
            let timeout = Timespec::try_from(self.time_left()?).map_err(Error::system)?;
            match poll(&mut [PollFd::new(&source, PollFlags::IN)], Some(&timeout)) {
                Ok(0) | Err(Errno::INTR) => {}
                Ok(_) => return Ok(()),
                Err(error) => return Err(Error::system(error)),
            }
        }
    }

    /// Fails if so many more bytes would be too many.
    pub fn check_room(&self, bytes: usize) -> Result<(), Error> {
        check_size(self.bytes.len().saturating_add(bytes))
    }

    pub fn append(&mut self, chunk: &[u8]) -> Result<(), Error> {
        self.check_room(chunk.len())?;
        self.bytes.extend_from_slice(chunk);
        self.next_deadline = Instant::now() + SILENCE_TIMEOUT;
        Ok(())
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// Reads a pipe until the sender closes it.
    pub fn read_pipe(mut self, mut pipe: impl Read + AsFd) -> Result<Vec<u8>, Error> {
        let mut chunk = vec![0; CHUNK_BYTES];
        loop {
            self.wait_for(&pipe)?;
            match pipe.read(&mut chunk) {
                Ok(0) => return Ok(self.bytes),
                Ok(length) => self.append(&chunk[..length])?,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::system(error)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const SOON: Duration = Duration::from_millis(30);

    #[test]
    fn a_silent_sender_times_out() {
        let (reader, _writer) = std::io::pipe().unwrap();
        let transfer = Transfer { next_deadline: Instant::now() + SOON, ..Transfer::start() };
        assert_eq!(transfer.read_pipe(reader), Err(Error::TimedOut));
    }

    #[test]
    fn a_sender_that_never_ends_is_stopped_by_time_or_by_size() {
        for (chunk_bytes, timeout, error) in [(1, SOON, Error::TimedOut), (CHUNK_BYTES, TOTAL_TIMEOUT, Error::TooLarge)]
        {
            let (reader, mut writer) = std::io::pipe().unwrap();
            let chunk = vec![0; chunk_bytes];
            std::thread::spawn(move || while writer.write_all(&chunk).is_ok() {});
            assert_eq!(Transfer::with_timeout(timeout).read_pipe(reader).err(), Some(error));
        }
    }
}
