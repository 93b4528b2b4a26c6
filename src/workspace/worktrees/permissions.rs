//! The permission bits of a saved worktree's files, of which Git keeps only whether a file can be run.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use super::snapshot::Snapshot;
use super::{files, git};
use crate::workspace::git::blocking::records;

const FILE: &str = "permissions";

/// Writes down the permissions of the snapshot's files under `top`, in a worktree's private folder.
pub fn save(top: &Path, snapshot: &Snapshot, private_folder: &Path) -> Result<()> {
    let mut list = Vec::new();
    for path in snapshot.entries.keys() {
        if let Some(metadata) = files::metadata(top, path)?.filter(|metadata| metadata.is_file()) {
            list.extend(format!("{:o}\t", metadata.permissions().mode() & 0o777).bytes());
            list.extend(git::path_list([path]));
        }
    }
    Ok(fs::write(private_folder.join(FILE), list)?)
}

/// Gives the files under `top` the permissions that were written down, if any were.
pub fn restore(top: &Path, private_folder: &Path) -> Result<()> {
    let list = match fs::read(private_folder.join(FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        list => list?,
    };
    for (mode, path) in records(&list).filter_map(git::fields_and_path) {
        if files::metadata(top, &path)?.is_some_and(|metadata| metadata.is_file()) {
            fs::set_permissions(top.join(path), Permissions::from_mode(u32::from_str_radix(mode, 8)?))?;
        }
    }
    Ok(())
}
