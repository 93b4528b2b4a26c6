//! No tool shows the model what is in a secret file without asking.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context as _, Result, ensure};

use super::Context;
use crate::protocol::Permission;
use crate::workspace::Inside;
use crate::workspace::secrets::is_secret;

/// Ends a plan. The registry asks, and on a yes plans again.
#[derive(Debug, thiserror::Error)]
#[error("{0} usually holds secrets")]
pub(super) struct Undisclosed(pub Inside);

impl Context {
    pub(super) fn may_read(&self, path: &Inside) -> Result<()> {
        self.workspace.open(path).ok().flatten().map_or(Ok(()), |file| self.check_disclosed(path, &file))
    }

    pub(super) fn open_text(&self, path: &Inside) -> Result<File> {
        let (file, mut start) =
            (self.workspace.open(path)?.with_context(|| format!("{path} does not exist"))?, [0; 8192]);
        let length = file.read_at(&mut start, 0)?;
        ensure!(!start[..length].contains(&0), "{path} is binary or UTF-16, not UTF-8 text");
        self.check_disclosed(path, &file).map(|()| file)
    }

    fn check_disclosed(&self, path: &Inside, file: &File) -> Result<()> {
        let is_open = self.ledger.policy().secrets == Permission::Allow || self.disclosed.contains(path);
        ensure!(is_open || !is_secret(path.as_path(), file), Undisclosed(path.clone()));
        Ok(())
    }
}
