//! Reading files.
//!
//! Every component is opened from its parent without following links, so a link swapped in
//! after the gate's check fails the operation instead of redirecting it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, mkdirat, openat, readlinkat, statat};
use rustix::io::Errno;
use xattr::FileExt;

use crate::workspace::{Workspace, WorkspacePath};

/// The largest file that is read whole or changed.
pub const MAX_FILE_BYTES: u64 = 16 << 20;

pub(crate) const NO_LINKS: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
/// The flags for opening a file to read. Should a file have become a pipe or device since it was looked at, opening it
/// must still not wait.
const READ_FLAGS: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(NO_LINKS);

/// A file's content and the properties that a rewrite has to keep.
#[derive(Clone, Debug, PartialEq)]
pub struct FileContents {
    pub bytes: Vec<u8>,
    /// The permission bits, or `None` for a new file, which gets the user's default.
    pub mode: Option<u32>,
    /// The owner and attributes on disk, or `None` for a new file.
    pub(crate) origin: Option<Origin>,
}

/// The owner, extended attributes and hard links of a file that exists.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Origin {
    pub owner: (u32, u32),
    pub attributes: BTreeMap<OsString, Vec<u8>>,
    pub hard_linked: bool,
}

impl FileContents {
    pub fn new_file(bytes: Vec<u8>) -> Self {
        Self { bytes, mode: None, origin: None }
    }

    pub fn with_bytes(&self, bytes: Vec<u8>) -> Self {
        Self { bytes, mode: self.mode, origin: self.origin.clone() }
    }

    pub(crate) fn is_hard_linked(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.hard_linked)
    }
}

/// What is found at a path, without following links.
pub(crate) enum Kind {
    Absent,
    File { mode: u16, size: u64 },
    Link { target: Vec<u8> },
    Folder { mode: u16 },
    Special,
}

impl Workspace {
    /// Returns what is at `path`. A path that leads through a link counts as absent.
    pub(crate) fn kind(&self, path: &WorkspacePath) -> io::Result<Kind> {
        let look = || -> io::Result<_> {
            let (folder, name) = self.open_parent(path, false)?;
            let metadata = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
            let mode = (metadata.st_mode & 0o7777) as u16;
            Ok(match FileType::from_raw_mode(metadata.st_mode) {
                FileType::RegularFile => Kind::File { mode, size: metadata.st_size.cast_unsigned() },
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

    /// Opens a regular file to read, or returns `None` if nothing is there.
    pub fn open(&self, path: &WorkspacePath) -> Result<Option<File>> {
        ensure!(!path.is_root(), "{path} is a folder. Use list_files for folders.");
        if let Ok(Kind::Special) = self.kind(path) {
            bail!("{path} is a pipe, socket or device, not a regular file");
        }
        let opened = self
            .open_parent(path, false)
            .and_then(|(folder, name)| Ok(openat(folder, name, READ_FLAGS, Mode::empty())?));
        let file = match opened {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => File::from(opened.with_context(|| format!("cannot open {path}"))?),
        };
        let kind = file.metadata()?.file_type();
        ensure!(!kind.is_dir(), "{path} is a folder. Use list_files for folders.");
        ensure!(kind.is_file(), "{path} is not a regular file");
        Ok(Some(file))
    }

    /// Reads a file with its mode and attributes, or returns `None` if nothing is there.
    pub fn read_file(&self, path: &WorkspacePath) -> Result<Option<FileContents>> {
        let Some(file) = self.open(path)? else { return Ok(None) };
        let metadata = file.metadata()?;
        let check = |size| {
            ensure!(
                size <= MAX_FILE_BYTES,
                "{path} is larger than {} MiB, the limit for changes",
                MAX_FILE_BYTES >> 20
            );
            Ok(())
        };
        check(metadata.len())?;
        let mut bytes = Vec::new();
        // The file may be growing, so its size is checked again.
        check(
            (&file).take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {path}"))?
                as u64,
        )?;
        let attributes = attributes(&file).with_context(|| format!("cannot read the attributes of {path}"))?;
        let origin = Origin { owner: (metadata.uid(), metadata.gid()), attributes, hard_linked: metadata.nlink() > 1 };
        Ok(Some(FileContents { bytes, mode: Some(metadata.mode() & 0o7777), origin: Some(origin) }))
    }

    /// Opens the folder that a path is in, and returns it with the path's name. `create` makes missing folders.
    pub(crate) fn open_parent<'a>(&self, path: &'a WorkspacePath, create: bool) -> io::Result<(OwnedFd, &'a OsStr)> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | NO_LINKS;
        let mut names = path.as_path().iter();
        let last = names.next_back().ok_or(ErrorKind::IsADirectory)?;
        let mut folder = rustix::fs::open(self.root(), flags, Mode::empty())?;
        for name in names {
            folder = match openat(&folder, name, flags, Mode::empty()) {
                Err(Errno::NOENT) if create => {
                    match mkdirat(&folder, name, Mode::from_raw_mode(0o777)) {
                        // Another thread may have made it just now.
                        Ok(()) | Err(Errno::EXIST) => openat(&folder, name, flags, Mode::empty())?,
                        Err(error) => return Err(error.into()),
                    }
                }
                opened => opened?,
            };
        }
        Ok((folder, last))
    }
}

/// Opens the files of a listing, and keeps the folder of the last one open.
#[derive(Default)]
pub(crate) struct SiblingOpener(Option<(PathBuf, OwnedFd)>);

impl SiblingOpener {
    /// Opens a file and returns it with its size, or `None` for all but a regular file that can be read.
    pub fn open(&mut self, workspace: &Workspace, path: &WorkspacePath) -> Option<(File, u64)> {
        let folder = path.as_path().parent()?;
        let name = path.as_path().file_name()?;
        if self.0.as_ref().is_none_or(|(known, _)| known.as_os_str() != folder.as_os_str()) {
            self.0 = Some((folder.to_owned(), workspace.open_parent(path, false).ok()?.0));
        }
        let file = File::from(openat(&self.0.as_ref()?.1, name, READ_FLAGS, Mode::empty()).ok()?);
        let size = file.metadata().ok().filter(|metadata| metadata.is_file())?.len();
        Some((file, size))
    }
}

/// Returns a file's extended attributes, which include access lists and security labels.
pub(crate) fn attributes(file: &File) -> io::Result<BTreeMap<OsString, Vec<u8>>> {
    let names = match file.list_xattr() {
        Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(BTreeMap::new()),
        names => names?,
    };
    let mut attributes = BTreeMap::new();
    for name in names {
        match file.get_xattr(&name) {
            Ok(value) => _ = attributes.insert(name, value.unwrap_or_default()),
            Err(_) if is_kept_by_macos(&name) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(attributes)
}

/// Returns whether an attribute is a note that macOS keeps on a file, such as where it came from. The system refuses to
/// have some of them read or copied, which is no reason to refuse an edit. A resource fork is content.
pub(super) fn is_kept_by_macos(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"com.apple.") && name != "com.apple.ResourceFork"
}
