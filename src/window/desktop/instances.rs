//! Finds the user's windows on this display. Each listens on a private socket, named after its workspace.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use crate::util::create_private_folder;

const TOGGLE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_REQUEST_BYTES: u64 = 4096;

/// The private folder that holds the sockets and locks of the user's windows, as seen from one display.
#[derive(Clone)]
pub struct Instances {
    folder: PathBuf,
    display: String,
}

fn short_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..12].to_owned()
}

impl Instances {
    pub fn open() -> io::Result<Self> {
        let user = rustix::process::geteuid().as_raw();
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let base = variable("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|base| base.is_absolute() && base.is_dir());
        let folder = base.unwrap_or_else(std::env::temp_dir).join(format!("zcoder-gui-{user}"));
        create_private_folder(&folder)?;
        let metadata = folder.symlink_metadata()?;
        if !metadata.is_dir() || metadata.uid() != user || metadata.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("{} is not a folder of yours alone", folder.display())));
        }
        let display = variable("WAYLAND_DISPLAY").or(variable("DISPLAY")).unwrap_or_default();
        Ok(Self { folder, display: short_hash(display.to_string_lossy().trim_end_matches(".0").as_bytes()) })
    }

    /// Takes the lock of this name, waiting for any other process on this display. It lasts while the file is open.
    pub fn lock(&self, name: &str) -> io::Result<File> {
        let file = File::create(self.folder.join(format!("lock-{}-{name}", self.display)))?;
        file.lock().map(|()| file)
    }

    fn prefix(&self, workspace: Option<&Path>) -> String {
        format!(
            "{}-{}",
            self.display,
            workspace.map(|path| short_hash(path.as_os_str().as_encoded_bytes())).unwrap_or_default()
        )
    }

    fn socket(&self, workspace: &Path) -> PathBuf {
        self.folder.join(format!("{}-{}", self.prefix(Some(workspace)), std::process::id()))
    }

    /// Toggles the last used window, of one workspace or of any. Returns `false` if there is none.
    pub fn toggle(&self, workspace: Option<&Path>, token: &str) -> io::Result<bool> {
        let prefix = self.prefix(workspace);
        let entries = fs::read_dir(&self.folder)?
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
        let mut sockets: Vec<_> =
            entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))).collect();
        sockets.sort();
        for (_, socket) in sockets.into_iter().rev() {
            let Ok(mut stream) = UnixStream::connect(&socket) else {
                // The socket's window has crashed.
                let _ = fs::remove_file(socket);
                continue;
            };
            stream.set_read_timeout(Some(TOGGLE_TIMEOUT))?;
            match writeln!(stream, "toggle {token}").and_then(|()| stream.read_exact(&mut [0])) {
                Ok(()) => return Ok(true),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return Err(io::Error::other("the window does not answer"));
                }
                // That window is closing, so the next is tried.
                Err(_) => {}
            }
        }
        Ok(false)
    }

    pub fn register(&self, workspace: &Path) -> io::Result<Registration> {
        let socket = self.socket(workspace);
        let _ = fs::remove_file(&socket);
        Ok(Registration { listener: UnixListener::bind(&socket)?, socket, instances: self.clone() })
    }
}

/// This window's socket, through which other processes toggle it. Dropping it removes the socket.
pub struct Registration {
    pub instances: Instances,
    listener: UnixListener,
    socket: PathBuf,
}

impl Registration {
    /// Listens on a thread, and calls `toggle` for each request, with the activation token if there is one.
    pub fn listen(&self, toggle: impl Fn(Option<String>) + Send + 'static) -> io::Result<()> {
        let listener = self.listener.try_clone()?;
        let serve = move |mut stream: UnixStream| {
            let mut request = String::new();
            stream.set_read_timeout(Some(TOGGLE_TIMEOUT))?;
            BufReader::new((&stream).take(MAX_REQUEST_BYTES)).read_line(&mut request)?;
            let token = request.strip_prefix("toggle ").ok_or(ErrorKind::InvalidData)?.trim();
            toggle(Some(token.to_owned()).filter(|token| !token.is_empty() && !token.contains('\0')));
            stream.write_all(b"\n")
        };
        let accept = move || {
            for stream in listener.incoming().map_while(Result::ok) {
                // The process that has asked reports its own failure.
                let _ = serve(stream);
            }
        };
        std::thread::Builder::new().name("toggle".to_owned()).spawn(accept).map(drop)
    }

    /// Makes this the last used window.
    pub fn touch(&self) {
        let now = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
        let _ = rustix::fs::utimensat(
            CWD,
            &self.socket,
            &Timestamps { last_access: now, last_modification: now },
            AtFlags::empty(),
        );
    }

    pub fn move_to(&mut self, workspace: &Path) {
        let socket = self.instances.socket(workspace);
        if fs::rename(&self.socket, &socket).is_ok() {
            self.socket = socket;
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.socket);
    }
}
