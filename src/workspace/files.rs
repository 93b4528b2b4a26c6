//! Reads and atomic writes.
//!
//! Every component is opened from its parent without following links, so a link swapped in
//! after the gate's check fails the operation instead of redirecting it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use rustix::fs::{
    AtFlags, FileType, Mode, OFlags, fchmod, mkdirat, openat, readlinkat, renameat, statat, symlinkat, unlinkat,
};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::{Inside, Workspace};

/// The largest file that is read whole or changed.
pub const LARGEST_FILE: u64 = 16 << 20;

const NO_LINKS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

/// A file's content and the properties that a rewrite has to keep.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    pub bytes: Vec<u8>,
    /// `None` for a new file, which gets the user's default.
    pub mode: Option<u32>,
    pub(super) owner: Option<(u32, u32)>,
    pub(super) hard_linked: bool,
}

impl Snapshot {
    pub fn new_file(bytes: Vec<u8>) -> Self {
        Self { bytes, mode: None, owner: None, hard_linked: false }
    }

    pub fn with_bytes(&self, bytes: Vec<u8>) -> Self {
        Self { bytes, ..*self }
    }
}

pub(super) enum Kind {
    Absent,
    File { mode: u16, size: u64 },
    Link { target: Vec<u8> },
    Folder { mode: u16 },
    Special,
}

impl Workspace {
    /// Nothing counts as being behind a link.
    pub(super) fn kind(&self, path: &Inside) -> io::Result<Kind> {
        let look = || -> io::Result<_> {
            let (folder, name) = self.parent(path, false)?;
            let facts = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
            let mode = (facts.st_mode & 0o7777) as u16;
            Ok(match FileType::from_raw_mode(facts.st_mode) {
                FileType::RegularFile => Kind::File { mode, size: facts.st_size.cast_unsigned() },
                FileType::Symlink => Kind::Link { target: readlinkat(&folder, name, Vec::new())?.into_bytes() },
                FileType::Directory => Kind::Folder { mode },
                _ => Kind::Special,
            })
        };
        look().or_else(|error| match Errno::from_io_error(&error) {
            Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(Kind::Absent),
            _ => Err(error),
        })
    }

    /// `None` if nothing is there.
    pub fn open(&self, path: &Inside) -> Result<Option<File>> {
        ensure!(!path.is_root(), "{path} is a folder. Use list_files for folders.");
        // Without NONBLOCK, opening a FIFO waits for a writer.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | NO_LINKS;
        let opened =
            self.parent(path, false).and_then(|(folder, name)| Ok(openat(folder, name, flags, Mode::empty())?));
        let file = match opened {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => File::from(opened.with_context(|| format!("cannot open {path}"))?),
        };
        let kind = file.metadata()?.file_type();
        ensure!(!kind.is_dir(), "{path} is a folder. Use list_files for folders.");
        ensure!(kind.is_file(), "{path} is not a regular file");
        Ok(Some(file))
    }

    /// `None` if nothing is there.
    pub fn snapshot(&self, path: &Inside) -> Result<Option<Snapshot>> {
        let Some(file) = self.open(path)? else { return Ok(None) };
        let metadata = file.metadata()?;
        ensure!(
            metadata.len() <= LARGEST_FILE,
            "{path} is larger than {} MiB, the limit for changes",
            LARGEST_FILE >> 20
        );
        let mut bytes = Vec::new();
        (&file).read_to_end(&mut bytes).with_context(|| format!("cannot read {path}"))?;
        let (mode, owner) = (Some(metadata.mode() & 0o7777), Some((metadata.uid(), metadata.gid())));
        Ok(Some(Snapshot { bytes, mode, owner, hard_linked: metadata.nlink() > 1 }))
    }

    /// Makes `path` hold `content`, or removes it.
    pub(super) fn put(&self, path: &Inside, content: Option<&Snapshot>) -> io::Result<()> {
        static SCRATCH_FILES: AtomicU64 = AtomicU64::new(0);
        let (folder, name) = self.parent(path, content.is_some())?;
        let Some(content) = content else { return Ok(unlinkat(&folder, name, AtFlags::empty())?) };

        let scratch = format!(".zcoder-{}-{}.tmp", std::process::id(), SCRATCH_FILES.fetch_add(1, Ordering::Relaxed));
        // Private until it has the mode of the file that it replaces.
        let mode = Mode::from_raw_mode(if content.mode.is_some() { 0o600 } else { 0o666 });
        let file = openat(&folder, &scratch, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_LINKS, mode)?;
        let written = fill(file.into(), content).and_then(|()| Ok(renameat(&folder, &scratch, &folder, name)?));
        if written.is_err() {
            // The write's own error is the one to report.
            let _ = unlinkat(&folder, &scratch, AtFlags::empty());
        }
        written
    }

    /// Removes what dead processes have left of their writes beside `path`.
    pub(super) fn remove_abandoned_scratch(&self, path: &Inside) {
        let folder = path.folders().next().unwrap_or_default();
        for entry in self.absolute(&folder).read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            let owner = name
                .to_str()
                .and_then(|name| name.strip_prefix(".zcoder-")?.strip_suffix(".tmp")?.split_once('-')?.0.parse().ok());
            if owner.and_then(Pid::from_raw).is_some_and(|owner| test_kill_process(owner) == Err(Errno::SRCH)) {
                // One that stays does no harm.
                let _ = self.put(&folder.child(&name), None);
            }
        }
    }

    /// Nothing may be at `path`.
    pub(super) fn put_link(&self, path: &Inside, target: &[u8]) -> io::Result<()> {
        let (folder, name) = self.parent(path, true)?;
        Ok(symlinkat(target, folder, name)?)
    }

    /// Makes the folder if need be, and sets its mode.
    pub(super) fn put_folder(&self, path: &Inside, mode: u16) -> io::Result<()> {
        let any_child = path.child("child".as_ref());
        Ok(fchmod(self.parent(&any_child, true)?.0, Mode::from_raw_mode(mode.into()))?)
    }

    pub(super) fn remove_folder(&self, path: &Inside) -> io::Result<()> {
        let (folder, name) = self.parent(path, false)?;
        Ok(unlinkat(folder, name, AtFlags::REMOVEDIR)?)
    }

    fn parent<'a>(&self, path: &'a Inside, create: bool) -> io::Result<(OwnedFd, &'a OsStr)> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | NO_LINKS;
        let mut names = path.as_path().iter();
        let last = names.next_back().ok_or(ErrorKind::IsADirectory)?;
        let mut folder = rustix::fs::open(self.root(), flags, Mode::empty())?;
        for name in names {
            folder = match openat(&folder, name, flags, Mode::empty()) {
                Err(Errno::NOENT) if create => {
                    mkdirat(&folder, name, Mode::from_raw_mode(0o777))?;
                    openat(&folder, name, flags, Mode::empty())?
                }
                opened => opened?,
            };
        }
        Ok((folder, last))
    }
}

fn fill(mut file: File, content: &Snapshot) -> io::Result<()> {
    file.write_all(&content.bytes)?;
    let metadata = file.metadata()?;
    if let Some((user, group)) = content.owner.filter(|owner| *owner != (metadata.uid(), metadata.gid())) {
        std::os::unix::fs::fchown(&file, Some(user), Some(group))
            .map_err(|error| io::Error::other(format!("its owner cannot be kept: {error}")))?;
    }
    if let Some(mode) = content.mode {
        file.set_permissions(std::fs::Permissions::from_mode(mode))?;
    }
    file.sync_data()
}
