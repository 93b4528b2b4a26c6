//! Reads, writes and walks files without following links.

use std::ffi::OsStr;
use std::fs::{self, Metadata, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::util::first_few;

/// What Git can hold of a path: a file, or the target of a link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    File { bytes: Vec<u8>, is_executable: bool },
    Link(Vec<u8>),
}

impl Content {
    /// Returns the bytes of a regular file, and whether it is executable.
    pub fn as_file(&self) -> Option<(&[u8], bool)> {
        match self {
            Self::File { bytes, is_executable } => Some((bytes, *is_executable)),
            Self::Link(_) => None,
        }
    }
}

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// Returns whether Git can hold this, which it cannot a folder, a pipe or a socket.
pub fn has_content(metadata: &Metadata) -> bool {
    metadata.is_file() || metadata.is_symlink()
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

/// Resolves the links in as much of a path as exists.
pub fn canonical(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolve = |above: &Path| {
        let mut resolved = above.canonicalize().ok()?;
        resolved.extend(path.strip_prefix(above).ok()?);
        Some(resolved)
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.clone())
}

/// Returns the outermost of the folders above `path` that is in fact a file or a link.
pub fn obstacle(top: &Path, path: &Path) -> Option<PathBuf> {
    let mut above = PathBuf::new();
    for component in path.parent()? {
        above.push(component);
        if !top.join(&above).symlink_metadata().ok()?.is_dir() {
            return Some(above);
        }
    }
    None
}

/// Returns what is at `path` under `top`. Nothing is, if the way to it leads through a link.
pub fn metadata(top: &Path, path: &Path) -> Result<Option<Metadata>> {
    if obstacle(top, path).is_some() {
        return Ok(None);
    }
    let place = top.join(path);
    match place.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        metadata => metadata.map(Some).with_context(|| format!("cannot read {}", place.display())),
    }
}

pub fn read(top: &Path, path: &Path) -> Result<Option<Content>> {
    let Some(metadata) = metadata(top, path)?.filter(has_content) else { return Ok(None) };
    let place = top.join(path);
    let content = if metadata.is_symlink() {
        fs::read_link(&place).map(|target| Content::Link(target.into_os_string().into_vec()))
    } else {
        fs::read(&place).map(|bytes| Content::File { bytes, is_executable: is_executable(&metadata) })
    };
    content.map(Some).with_context(|| format!("cannot read {}", place.display()))
}

/// Creates the folders above `path`, and returns its place under `top`.
pub fn prepare(top: &Path, path: &Path) -> Result<PathBuf> {
    let is_plain = path.components().all(|component| matches!(component, Component::Normal(_)));
    ensure!(is_plain && obstacle(top, path).is_none(), "{} leads through a file or a link", path.display());
    let place = top.join(path);
    let above = place.parent().unwrap_or(top);
    fs::create_dir_all(above).with_context(|| format!("cannot create {}", above.display()))?;
    Ok(place)
}

/// Writes a file or link that does not exist yet.
pub fn create(top: &Path, path: &Path, content: &Content) -> Result<()> {
    let place = prepare(top, path)?;
    let written = match content {
        Content::Link(target) => symlink(OsStr::from_bytes(target), &place),
        Content::File { bytes, is_executable } => {
            let mode = if *is_executable { 0o777 } else { 0o666 };
            let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(&place);
            file.and_then(|mut file| file.write_all(bytes))
        }
    };
    written.with_context(|| format!("cannot write {}", place.display()))
}

/// Copies a file with its permissions, a link as a link, or a folder without its content. What is already at the
/// destination stays.
pub fn copy(from: &Path, to: &Path, path: &Path) -> Result<()> {
    let Some(metadata) = metadata(from, path)? else { return Ok(()) };
    let source = from.join(path);
    let place = prepare(to, path)?;
    let copied = match metadata.file_type() {
        _ if exists(&place) => Ok(()),
        kind if kind.is_symlink() => fs::read_link(&source).and_then(|target| symlink(target, &place)),
        kind if kind.is_file() => fs::copy(&source, &place).map(drop),
        kind if kind.is_dir() => fs::create_dir(&place),
        _ => Ok(()),
    };
    copied.with_context(|| format!("cannot copy {}", source.display()))
}

/// Returns all that is under the folder `start` of `top`, by its path from `top`. What `admit` refuses is neither
/// returned nor entered.
pub fn walk(top: &Path, start: &Path, admit: impl Fn(&Path) -> bool) -> Result<Vec<(PathBuf, Metadata)>> {
    let mut found = Vec::new();
    let mut pending = vec![start.to_owned()];
    while let Some(folder) = pending.pop() {
        let place = top.join(&folder);
        for entry in fs::read_dir(&place).with_context(|| format!("cannot list {}", place.display()))? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            if !admit(&path) {
                continue;
            }
            let metadata = entry.metadata()?;
            if metadata.is_dir() {
                pending.push(path.clone());
            }
            found.push((path, metadata));
        }
    }
    Ok(found)
}

/// Returns the bytes on disk of as much of a folder as can be read.
pub fn size(top: &Path) -> u64 {
    let mut total = 0u64;
    let mut pending: Vec<_> = is_folder(top).then(|| top.to_owned()).into_iter().collect();
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            total = total.saturating_add(metadata.blocks().saturating_mul(512));
            if metadata.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    total
}

/// Names the first few of some paths, for a message.
pub fn name_some(paths: &[PathBuf]) -> String {
    const SHOWN: usize = 5;
    first_few(paths.iter().map(|path| path.display()), SHOWN)
}
