//! No tool shows the model what is in a secret file without asking.

use anyhow::{Result, ensure};

use super::Context;
use crate::protocol::Permission;
use crate::workspace::WorkspacePath;
use crate::workspace::secrets::{holds_secrets, is_secret};

/// The error that ends a plan which would read a secret file. The registry asks the user, and on a yes plans again.
#[derive(Debug, thiserror::Error)]
#[error("{0} usually holds secrets")]
pub(super) struct Undisclosed(pub WorkspacePath);

impl Context {
    pub(super) fn may_read(&self, path: &WorkspacePath) -> Result<()> {
        let is_secret =
            || self.workspace.open(path).ok().flatten().is_some_and(|file| is_secret(path.as_path(), &file));
        ensure!(self.is_disclosed(path) || !is_secret(), Undisclosed(path.clone()));
        Ok(())
    }

    pub(super) fn check_disclosed(&self, path: &WorkspacePath, content: &[u8]) -> Result<()> {
        ensure!(self.is_disclosed(path) || !holds_secrets(path.as_path(), content), Undisclosed(path.clone()));
        Ok(())
    }

    fn is_disclosed(&self, path: &WorkspacePath) -> bool {
        self.tool_state.policy().secrets == Permission::Allow || self.disclosed.contains(path)
    }
}
