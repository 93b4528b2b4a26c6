//! Waits for changes in a folder, without polling.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use tokio::io::unix::AsyncFd;

/// Learns when a file in one folder is written, moved, removed, or closed by its writer, as it is when that process dies.
pub struct FolderWatch(AsyncFd<OwnedFd>);

impl FolderWatch {
    #[cfg(target_os = "linux")]
    pub fn new(folder: &Path) -> io::Result<Self> {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

        let watch = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(
            &watch,
            folder,
            WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::DELETE | WatchFlags::MOVE,
        )?;
        // SAFETY: the descriptor is owned, and so stays open and the same for as long as it is registered.
        Ok(Self(unsafe { AsyncFd::register(watch) }?))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new(_: &Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Waits for a change to the file of this name, or to the folder itself.
    #[cfg(target_os = "linux")]
    pub async fn file_changed(&self, name: &OsStr) -> io::Result<()> {
        let read = |watch: &OwnedFd| {
            let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
            let mut events = rustix::fs::inotify::Reader::new(watch, &mut buffer);
            while events.next()?.file_name().is_some_and(|other| other.to_bytes() != name.as_encoded_bytes()) {}
            Ok(())
        };
        self.0.async_io(tokio::io::Interest::READABLE, read).await
    }

    #[cfg(not(target_os = "linux"))]
    pub async fn file_changed(&self, _: &OsStr) -> io::Result<()> {
        self.changed().await
    }

    /// Waits for the next changes. The future may be dropped and made again.
    pub async fn changed(&self) -> io::Result<()> {
        let mut events = [0; 4096];
        let read = |watch: &OwnedFd| Ok(rustix::io::read(watch, &mut events)?);
        self.0.async_io(tokio::io::Interest::READABLE, read).await.map(drop)
    }
}
