//! The private folder in which each instance has a socket and a manifest.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, geteuid, test_kill_process};
use serde::{Deserialize, Serialize};

use super::wire::{flat, is_decimal};
use crate::util::create_private_folder;

const MAX_MANIFESTS: usize = 128;
const MAX_MANIFEST_BYTES: u64 = 16384;

/// What an instance publishes about itself, so that others can find and describe it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub protocol: u32,
    pub instance_id: String,
    pub pid: u32,
    pub started_at: u64,
    pub project: String,
    pub workspace: String,
    pub session_id: String,
    pub profile: String,
    pub model: String,
    pub socket: PathBuf,
    pub state: String,
}

impl Manifest {
    pub fn is_alive(&self) -> bool {
        i32::try_from(self.pid).ok().and_then(Pid::from_raw).is_some_and(|id| test_kill_process(id).is_ok())
    }
}

/// The folder through which one user's instances find each other.
pub struct Registry {
    pub folder: PathBuf,
}

impl Registry {
    pub fn open(folder: &Path, users_home: Option<&Path>) -> Result<Self> {
        let made = create_private_folder(folder).and_then(|()| folder.canonicalize());
        let folder = made.with_context(|| format!("{folder:?} cannot be made"))?;
        let metadata = folder.metadata()?;
        ensure!(folder.parent().is_some() && Some(&*folder) != users_home, "{folder:?} is the home folder or /");
        ensure!(metadata.uid() == geteuid().as_raw(), "{folder:?} belongs to another user");
        ensure!(metadata.mode() & 0o077 == 0, "others can use {folder:?}; give it mode 700");
        Ok(Self { folder })
    }

    pub fn socket(&self, id: &str) -> PathBuf {
        self.folder.join(format!("a-{id}.sock"))
    }

    fn manifest(&self, id: &str) -> PathBuf {
        self.folder.join(format!("a-{id}.json"))
    }

    pub fn publish(&self, manifest: &Manifest) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec(manifest)?)?;
        Ok(file.persist(self.manifest(&manifest.instance_id)).map(drop)?)
    }

    /// Removes an instance's files. Errors are ignored, as what stays behind answers no ping and so does no harm.
    pub fn remove(&self, id: &str) {
        for path in [self.manifest(id), self.socket(id)] {
            _ = fs::remove_file(path);
        }
    }

    /// Reads an instance's manifest. Returns `None` unless the file's owner, size and content are all as they must be.
    pub fn read(&self, id: &str) -> Option<Manifest> {
        let (pid, _) = id.split_once('-').filter(|(pid, rest)| is_decimal(pid) && is_decimal(rest))?;
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(self.manifest(id), flags, Mode::empty()).ok()?);
        let metadata = file.metadata().ok()?;
        if !metadata.is_file() || metadata.uid() != geteuid().as_raw() || metadata.len() > MAX_MANIFEST_BYTES {
            return None;
        }
        let mut bytes = Vec::new();
        file.take(MAX_MANIFEST_BYTES).read_to_end(&mut bytes).ok()?;
        let manifest: Manifest = serde_json::from_value(flat(&bytes)?).ok()?;
        let is_named = manifest.instance_id == id
            && manifest.pid.to_string() == pid
            && manifest.socket.as_os_str() == self.socket(id);
        (manifest.protocol == 1 && is_named && !manifest.project.is_empty() && !manifest.workspace.is_empty())
            .then_some(manifest)
    }

    pub fn all(&self) -> Vec<Manifest> {
        let id =
            |file: fs::DirEntry| Some(file.file_name().to_str()?.strip_prefix("a-")?.strip_suffix(".json")?.to_owned());
        let ids = fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(id);
        ids.take(MAX_MANIFESTS).filter_map(|id| self.read(&id)).collect()
    }
}
