//! Waits for changes in a folder, without polling.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use tokio::io::unix::AsyncFd;

/// Learns when a file in one folder is written, removed, or closed by its writer, as it is when that process dies.
pub struct FolderWatch(AsyncFd<OwnedFd>);

impl FolderWatch {
    #[cfg(target_os = "linux")]
    pub fn new(folder: &Path) -> io::Result<Self> {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

        let watch = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&watch, folder, WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::DELETE)?;
        // SAFETY: the descriptor is owned, and so stays open and the same for as long as it is registered.
        Ok(Self(unsafe { AsyncFd::register(watch) }?))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new(_: &Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Waits for the next changes. The future may be dropped and made again.
    pub async fn changed(&self) -> io::Result<()> {
        let mut events = [0; 4096];
        let read = |watch: &OwnedFd| Ok(rustix::io::read(watch, &mut events)?);
        self.0.async_io(tokio::io::Interest::READABLE, read).await.map(drop)
    }
}
