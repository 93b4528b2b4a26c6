//! Small helpers that every layer may use.

use std::any::Any;
use std::fs::{DirBuilder, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::runtime::{Handle, RuntimeFlavor};

/// A callback with which another thread has the window draw again.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// Returns a count with its noun, as in `1 file`, `2 files` and `3 entries`.
pub fn counted(count: usize, noun: &str) -> String {
    match noun {
        _ if count == 1 => format!("1 {noun}"),
        "entry" => format!("{count} entries"),
        "match" => format!("{count} matches"),
        _ => format!("{count} {noun}s"),
    }
}

/// Lists at most `limit` names, and counts the rest, as in `a, b and 3 more`.
pub fn first_few(names: impl ExactSizeIterator<Item = impl ToString>, limit: usize) -> String {
    let more = names.len().saturating_sub(limit);
    let list = names.take(limit).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    if more == 0 { list } else { format!("{list} and {more} more") }
}

/// Returns the words of a text with one space between them.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns the first `max_chars` characters of a text, and an ellipsis if there are more.
pub fn first_chars(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Returns the time since 1970, which is zero on a clock that is set before then.
pub fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Creates a folder, and any that are missing above it, so that only their owner can enter them.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Replaces a file in one step, so that readers need no lock. Only its owner can read the new file.
pub fn replace_private_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut new = tempfile::NamedTempFile::new_in(path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
    new.write_all(bytes)?;
    new.as_file().sync_data()?;
    new.persist(path)?;
    Ok(())
}

/// An exclusive lock on a file or a folder, which ends when it is dropped or with its process.
pub struct FileLock(File);

impl FileLock {
    /// Waits until nobody else has the file locked.
    pub fn wait_for(file: File) -> io::Result<Self> {
        file.lock()?;
        Ok(Self(file))
    }

    /// Returns `None` if somebody else has the file locked.
    pub fn try_take(file: File) -> io::Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that has yet to exec shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// Makes a private folder if need be, and waits until nobody else has it locked.
pub fn lock_folder(folder: &Path) -> io::Result<FileLock> {
    create_private_folder(folder)?;
    FileLock::wait_for(File::open(folder)?)
}

/// Returns what a user is told of a panic.
pub fn crash_text(panic: &(dyn Any + Send)) -> String {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    format!("zcoder-gui has a bug: {}", message.unwrap_or("it has panicked"))
}

/// Runs `work` on a thread that may block. A panic there becomes the error.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => Err(anyhow::Error::msg(crash_text(&*panic))),
            Err(shutdown) => Err(shutdown.into()),
        },
    }
}

/// Takes `amount` from `room` if there is that much left, and returns whether there was.
pub fn take_room(room: &mut usize, amount: usize) -> bool {
    let fits = amount <= *room;
    if fits {
        *room -= amount;
    }
    fits
}

/// Runs `work`, which may wait for the disk or a lock, on this thread. The runtime's other tasks go to another thread
/// meanwhile.
pub fn block_in_place<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current() {
        Ok(runtime) if runtime.runtime_flavor() == RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// Returns a hash for comparing values within one run. It is not stable between releases, and so is never stored.
pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
