//! The one gate that turns a path from outside into a place inside the workspace.

use std::ffi::OsStr;
use std::fmt;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};

use crate::protocol::quoted;
use crate::workspace::git::index::IndexCache;

const MAX_PATH_BYTES: usize = 4096;
/// The folder in our home that holds the tokens for MCP servers.
pub const MCP_LOGINS: &str = "mcp-logins";

/// The folder that the agent works in, through which every path is checked before it is used.
#[derive(Clone, Debug)]
pub struct Workspace {
    root: PathBuf,
    home: Option<PathBuf>,
    sessions: Option<PathBuf>,
    pub(crate) indexes: Arc<IndexCache>,
}

/// A path that has passed the gate: relative to the root, and free of links and `..`.
/// The default is the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkspacePath(PathBuf);

impl WorkspacePath {
    pub fn as_path(&self) -> &Path {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.as_os_str().is_empty()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.0.as_os_str().as_bytes()
    }

    /// Reads back [`bytes`](Self::bytes).
    pub(crate) fn stored(bytes: &[u8]) -> Option<Self> {
        let path = Path::new(OsStr::from_bytes(bytes));
        path.components().all(|name| matches!(name, Component::Normal(_))).then(|| Self(path.to_owned()))
    }

    /// Returns the path of an entry in this folder. `name` must come from a listing of the folder.
    pub(crate) fn child(&self, name: &OsStr) -> Self {
        // A scan does this for every file, and `join` would allocate twice.
        let mut path = PathBuf::with_capacity(self.0.as_os_str().len() + 1 + name.len());
        path.push(&self.0);
        path.push(name);
        Self(path)
    }

    /// Returns the folder that the path is in, which for the root is the root.
    pub(crate) fn parent(&self) -> Self {
        Self(self.0.parent().map(Path::to_owned).unwrap_or_default())
    }

    /// Returns the folders that the path is in, innermost first and without the root.
    pub(crate) fn folders(&self) -> impl Iterator<Item = Self> {
        self.0.ancestors().skip(1).map(|folder| Self(folder.to_owned())).filter(|folder| !folder.is_root())
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() { formatter.write_str(".") } else { self.0.display().fmt(formatter) }
    }
}

impl Workspace {
    /// Returns the workspace at `root`, which must be canonical. `home` is our own folder, and `sessions` that of our
    /// databases.
    pub fn new(root: PathBuf, home: Option<&Path>, sessions: Option<&Path>) -> Self {
        let [home, sessions] = [home, sessions].map(|folder| real_path(&std::path::absolute(folder?).ok()?).ok());
        Self { root, home, sessions, indexes: Arc::default() }
    }

    /// Returns the same gate around another folder, which must be canonical.
    pub fn at(&self, root: PathBuf) -> Self {
        Self { root, ..self.clone() }
    }

    pub(crate) fn is_ours(&self, absolute: &Path) -> bool {
        self.home.as_ref().is_some_and(|home| absolute.starts_with(home)) || self.is_store(absolute)
    }

    /// Returns our folders, and of a sessions folder that holds the workspace only our files.
    pub(crate) fn own_places(&self) -> Vec<PathBuf> {
        let sessions = self
            .sessions
            .as_ref()
            .filter(|sessions| !self.home.as_ref().is_some_and(|home| sessions.starts_with(home)));
        let stores = match sessions {
            Some(folder) if self.root.starts_with(folder) => folder
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path())
                .filter(|path| self.is_store(path))
                .collect(),
            folder => Vec::from_iter(folder.cloned()),
        };
        stores.into_iter().chain(self.home.clone()).collect()
    }

    /// Returns whether a path is in our session store. Its files are not even read: besides what they hold, closing one
    /// would drop this process's locks on it.
    pub(crate) fn is_store(&self, absolute: &Path) -> bool {
        let name = self.sessions.as_ref().and_then(|sessions| absolute.strip_prefix(sessions).ok());
        name.is_some_and(|name| name.as_os_str().as_bytes().starts_with(b"zcoder-gui."))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn absolute(&self, path: &WorkspacePath) -> PathBuf {
        self.root.join(&path.0)
    }

    pub(crate) fn ensure_present(&self) -> Result<()> {
        ensure!(self.root.is_dir(), "the workspace folder {} has been deleted or moved", self.root.display());
        Ok(())
    }

    /// Checks that a path leads into the workspace, and returns where. The path need not exist.
    pub fn resolve(&self, path: &str) -> Result<WorkspacePath> {
        ensure!(path.len() <= MAX_PATH_BYTES, "the path is longer than {MAX_PATH_BYTES} bytes");
        self.ensure_present()?;
        let real = real_path(&self.root.join(path)).map_err(|error| anyhow!("{path}: {error}"))?;
        // The model means a home folder, and not one named `~`.
        let in_home = Path::new(path).starts_with("~");
        if let Some(relative) = real.strip_prefix(&self.root).ok().filter(|_| !in_home) {
            ensure!(!self.is_store(&real), "{path} is in zcoder's session store, which tools do not open");
            let is_login = self.home.as_ref().is_some_and(|home| real.starts_with(home.join(MCP_LOGINS)));
            ensure!(!is_login, "{path} holds logins to MCP servers, which tools do not open");
            return Ok(WorkspacePath(relative.to_owned()));
        }
        // Small models make up a folder to put before the right path.
        let mut tails = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]).filter(|tail| !tail.is_empty());
        match tails.find(|tail| self.root.join(tail).canonicalize().is_ok_and(|real| real.starts_with(&self.root))) {
            Some(tail) => bail!("{path} is outside the workspace. The relative path {} exists.", quoted(tail)),
            None => bail!("{path} is outside the workspace. Use a path relative to its root."),
        }
    }

    pub fn resolve_existing(&self, path: &str) -> Result<WorkspacePath> {
        let resolved = self.resolve(path)?;
        ensure!(self.absolute(&resolved).exists(), "{path} does not exist. Find it with list_files.");
        Ok(resolved)
    }

    pub fn resolve_for_write(&self, path: &str) -> Result<WorkspacePath> {
        let resolved = self.resolve(path)?;
        ensure!(!resolved.is_root() && !path.ends_with('/'), "{} names a folder, not a file", quoted(path));
        let absolute = self.absolute(&resolved);
        // `"a\new"` in JSON is more likely a slip than a wish.
        let is_odd = path.contains(|letter: char| letter.is_control() && letter != '\t');
        ensure!(!is_odd || absolute.exists(), "{path:?} has a control character, which no new file's name may have");
        // The name matches in any case, since many file systems ignore it.
        let is_git = |path: &Path| path.iter().any(|name| name.eq_ignore_ascii_case(".git"));
        ensure!(!is_git(&absolute) && !is_git(Path::new(path)), "{path} is under .git, which is never written");
        ensure!(!self.is_ours(&absolute), "{path} is in zcoder's own folder, which is never written");
        Ok(resolved)
    }

    /// Resolves the path of a file to remove. A link is refused, as the removal would hit the file that it points to.
    pub fn resolve_for_removal(&self, path: &str) -> Result<WorkspacePath> {
        let resolved = self.resolve_for_write(path)?;
        ensure!(!self.root.join(path).is_symlink(), "{path} is a symbolic link; only regular files can be removed");
        Ok(resolved)
    }
}

/// Resolves a path as `canonicalize` does, but the last components may be missing.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    for existing in path.ancestors() {
        match existing.canonicalize() {
            Ok(mut real) => {
                for missing in path.components().skip(existing.components().count()) {
                    match missing {
                        Component::Normal(name) => real.push(name),
                        _ => return Err(io::Error::other("`..` follows a folder that does not exist")),
                    }
                }
                return Ok(real);
            }
            Err(error) if error.kind() == ErrorKind::NotADirectory => {
                return Err(io::Error::other("one of its folders is a file, which would have to be deleted first"));
            }
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            Err(_) if existing.components().as_path().is_symlink() => {
                return Err(io::Error::other("it goes through a dangling link"));
            }
            Err(_) => {}
        }
    }
    Err(ErrorKind::NotFound.into())
}
