//! Looks for the secret files that a command could get at.

use std::collections::{HashMap, VecDeque};
use std::fs::{File, Metadata};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::names::is_secret_folder;
use super::{has_secret_name, holds_secrets, is_secret_variable, read_start};
use crate::workspace::files::encoding::text_of;
use crate::workspace::files::read::MAX_FILE_BYTES;
use crate::workspace::files::scope::{Exclusion, GENERATED_FOLDERS};
use crate::workspace::files::walk::Walk;
use crate::workspace::{Workspace, WorkspacePath, git};

/// The most bytes that are read of an ignored file. An ignored folder can hold a great deal of data, while a key file
/// is small.
const MAX_IGNORED_BYTES: u64 = 64 << 10;
/// How many levels are looked through outside the workspace, which reaches files such as `~/work/client/shop/api/.env`.
const OUTSIDE_DEPTH: usize = 5;
/// How deep a hidden folder is looked into. Further down, such folders hold caches and toolchains.
const HIDDEN_DEPTH: usize = 3;
const MAX_OUTSIDE_ENTRIES: usize = 30_000;
/// A file system's clock can be this far behind.
const CLOCK_TICK: Duration = Duration::from_millis(12);
const SYSTEM_PLACES: [&str; 6] =
    ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private", "/run/secrets"];

/// A secret file that a survey has found.
pub struct Finding {
    /// The absolute path at which the walk came by the file. It may be a link.
    pub path: PathBuf,
    pub is_ignored: bool,
}

/// The secret files and the repositories below one folder.
#[derive(Default)]
pub struct Findings {
    pub secrets: Vec<Finding>,
    /// Each `.git` that has been passed, and the folder that it stands for.
    pub repositories: Vec<PathBuf>,
}

/// The inode of a file, and when it was last changed.
type Version = (u64, i64, i64);

/// Finds secret files, and remembers its verdicts. It runs before each confined command, so it reads a file again only
/// if that has changed.
#[derive(Debug, Default)]
pub struct Survey(Mutex<HashMap<PathBuf, (Version, bool)>>);

impl Survey {
    /// Looks for secret files and repositories below `start`. It goes into ignored folders too, but not into generated
    /// ones.
    pub fn below(&self, workspace: &Workspace, start: &WorkspacePath, wants_secrets: bool) -> Findings {
        let mut findings = Findings::default();
        let mut trees = Vec::from_iter(git::work_tree(workspace).map(Path::to_owned).filter(|_| start.is_root()));
        let mut walk = Walk::new(workspace, start);
        while let Some(entry) = walk.next() {
            let path = workspace.absolute(&entry.path);
            let is_ignored = entry.exclusion.is_some();
            match entry.exclusion {
                Some(Exclusion::Git) => trees.extend(path.parent().map(Path::to_owned)),
                Some(Exclusion::Ours | Exclusion::Generated) => {}
                Some(Exclusion::Ignored) if entry.kind.is_dir() => walk.enter(&entry),
                _ if entry.kind.is_dir() || !wants_secrets => {}
                _ => {
                    let max_bytes = if is_ignored { MAX_IGNORED_BYTES } else { MAX_FILE_BYTES };
                    if self.is_secret(entry.path.as_path(), &path, max_bytes) {
                        findings.secrets.push(Finding { path, is_ignored });
                    }
                }
            }
        }
        trees.dedup();
        for tree in trees {
            let folders = git::folders(&tree);
            let settings = folders.iter().flat_map(|folder| [folder.join("config"), folder.join("config.worktree")]);
            let secret = settings.filter(|path| wants_secrets && self.is_secret_file(path));
            findings.secrets.extend(secret.map(|path| Finding { path, is_ignored: true }));
            findings.repositories.extend(tree.join(".git").canonicalize().into_iter().chain(folders));
        }
        findings.repositories.sort();
        findings.repositories.dedup();
        findings
    }

    /// Returns the secret files and folders near the top of the user's home, and around the workspace.
    pub fn outside(&self, workspace: &Workspace, home: Option<&Path>) -> Vec<PathBuf> {
        let mut found: Vec<_> = SYSTEM_PLACES.iter().map(PathBuf::from).collect();
        let above = workspace.root().parent().filter(|parent| parent.parent().is_some());
        let starts = [(home, 1), (git::work_tree(workspace), 1), (above, OUTSIDE_DEPTH - 2)];
        let mut folders: VecDeque<_> =
            starts.into_iter().filter_map(|(start, depth)| Some((start?.to_owned(), depth))).collect();
        let mut room = MAX_OUTSIDE_ENTRIES;
        while let Some((folder, depth)) = folders.pop_front() {
            let listing = (folder != workspace.root()).then(|| folder.read_dir().ok()).flatten();
            for entry in listing.into_iter().flatten().flatten().take(room) {
                room -= 1;
                let path = entry.path();
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                // A shell's or Git's settings at the top of a home often hold a token or a password.
                let is_suspect = || depth == 1 || has_secret_name(&path) || path.ends_with("git/config");
                let sets_password = || depth == 1 && is_shell_profile(&path) && !secret_variables_in(&path).is_empty();
                if is_secret_folder(&path)
                    || (!is_folder && is_suspect() && (self.is_secret_file(&path) || sets_password()))
                {
                    found.push(path);
                } else if is_folder && depth < OUTSIDE_DEPTH && !workspace.is_ours(&path) {
                    let name = entry.file_name();
                    let is_hidden = name.as_encoded_bytes().starts_with(b".");
                    let depth = if is_hidden { depth.max(OUTSIDE_DEPTH - HIDDEN_DEPTH + 1) } else { depth };
                    if name != ".git" && !GENERATED_FOLDERS.iter().any(|generated| name == *generated) {
                        folders.push_back((path, depth + 1));
                    }
                }
            }
        }
        found
    }

    /// Notes that a file holds no secret, if it was written `since` the start of a command that could see none.
    /// An older one has come there with its folder.
    pub fn trust(&self, path: &Path, since: SystemTime) {
        let Ok(metadata) = path.symlink_metadata() else { return };
        let changed = Duration::new(metadata.ctime().unsigned_abs(), metadata.ctime_nsec() as u32);
        if SystemTime::UNIX_EPOCH + changed + CLOCK_TICK >= since {
            self.0.lock().insert(path.to_owned(), (version(&metadata), false));
        }
    }

    /// Returns whether a file is secret. It follows a link, and judges its target by both names.
    pub fn is_secret_file(&self, path: &Path) -> bool {
        let real = path.canonicalize().unwrap_or_default();
        self.is_secret(path, path, MAX_FILE_BYTES) || (real != path && self.is_secret(&real, &real, MAX_FILE_BYTES))
    }

    fn is_secret(&self, name: &Path, path: &Path, max_bytes: u64) -> bool {
        let Some(metadata) = path.metadata().ok().filter(|metadata| metadata.is_file()) else { return false };
        let version = version(&metadata);
        let mut verdicts = self.0.lock();
        if let Some((_, verdict)) = verdicts.get(path).filter(|(known, _)| *known == version) {
            return *verdict;
        }
        // Closing one of our own databases would drop this process's locks on it.
        let is_store = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"zcoder-gui.db"));
        let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
        let file = (!is_store).then(|| File::options().read(true).custom_flags(flags).open(path).ok()).flatten();
        let verdict = file.is_some_and(|file| holds_secrets(name, &read_start(&file, max_bytes)));
        verdicts.insert(path.to_owned(), (version, verdict));
        verdict
    }
}

fn version(metadata: &Metadata) -> Version {
    (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

pub(super) fn is_shell_profile(path: &Path) -> bool {
    [".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile"].iter().any(|name| path.ends_with(name))
}

/// Returns the values that a shell's profile gives to secret variables.
pub(super) fn secret_variables_in(profile: &Path) -> Vec<String> {
    let text = text_of(&profile.is_file().then(|| std::fs::read(profile).ok()).flatten().unwrap_or_default());
    let assignments = text.lines().filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
    let secret = assignments.filter(|(name, value)| !value.contains('$') && is_secret_variable(name, value));
    let first_word = |value: &str| shlex::Shlex::new(value).next().unwrap_or_else(|| value.to_owned());
    secret.map(|(_, value)| first_word(value)).collect()
}
