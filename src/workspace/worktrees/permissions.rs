//! The permission bits of a worktree's files, of which Git keeps only whether a file can be run.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::snapshot::Snapshot;
use super::{files, git};
use crate::workspace::git::blocking::records;

const FILE: &str = "permissions";

/// Returns the permissions of the regular file at `path` under `top`, if there is one.
pub fn of(top: &Path, path: &Path) -> Result<Option<u32>> {
    let file = files::metadata(top, path)?.filter(|metadata| metadata.is_file());
    Ok(file.map(|metadata| metadata.permissions().mode() & 0o777))
}

/// Writes down the permissions of the snapshot's files under `top`, in a worktree's private folder.
pub fn save(top: &Path, snapshot: &Snapshot, private_folder: &Path) -> Result<()> {
    let mut list = Vec::new();
    for path in snapshot.entries.keys() {
        if let Some(mode) = of(top, path)? {
            list.extend(format!("{mode:o}\t").bytes());
            list.extend(git::path_list([path]));
        }
    }
    Ok(fs::write(private_folder.join(FILE), list)?)
}

/// Returns the permissions that were written down, if any were.
pub fn saved(private_folder: &Path) -> Result<BTreeMap<PathBuf, u32>> {
    let list = match fs::read(private_folder.join(FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        list => list?,
    };
    let entries = records(&list).filter_map(git::fields_and_path);
    entries.map(|(mode, path)| Ok((path, u32::from_str_radix(mode, 8)?))).collect()
}

/// Gives the files under `top` the permissions that were written down.
pub fn restore(top: &Path, private_folder: &Path) -> Result<()> {
    for (path, mode) in saved(private_folder)? {
        if of(top, &path)?.is_some() {
            fs::set_permissions(top.join(path), Permissions::from_mode(mode))?;
        }
    }
    Ok(())
}
