//! Changes to files: planned in memory, shown as diffs, then made all together or not at all.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use super::files::LARGEST_FILE;
use super::{Inside, Snapshot, Workspace, file_diff};
use crate::protocol::FileDiff;

/// `None` stands for no file.
struct Change {
    before: Option<Snapshot>,
    after: Option<Snapshot>,
}

pub struct ChangeSet {
    workspace: Workspace,
    files: BTreeMap<Inside, Change>,
}

impl ChangeSet {
    pub fn new(workspace: &Workspace) -> Self {
        Self { workspace: workspace.clone(), files: BTreeMap::new() }
    }

    /// The file as the plan so far leaves it.
    pub fn current(&mut self, path: &Inside) -> Result<Option<Snapshot>> {
        Ok(self.change(path)?.after.clone())
    }

    pub fn set(&mut self, path: &Inside, content: Option<Snapshot>) -> Result<()> {
        let change = self.change(path)?;
        if let Some(content) = &content {
            ensure!(
                content.bytes.len() as u64 <= LARGEST_FILE,
                "{path} would be larger than {} MiB, the limit for changes",
                LARGEST_FILE >> 20
            );
            ensure!(!content.hard_linked, "{path} has other hard links, which an atomic write would cut off");
        }
        let read_only = change.before.as_ref().and_then(|before| before.mode).is_some_and(|mode| mode & 0o222 == 0);
        ensure!(!read_only, "{path} is read-only");
        change.after = content;
        Ok(())
    }

    pub fn diffs(&self) -> Vec<FileDiff> {
        self.changes()
            .map(|(path, change)| file_diff(path.to_string(), change.before.as_ref(), change.after.as_ref()))
            .collect()
    }

    /// Each changed file as it was.
    pub fn originals(&self) -> impl Iterator<Item = (&Inside, Option<&Snapshot>)> {
        self.changes().map(|(path, change)| (path, change.before.as_ref()))
    }

    /// Writes nothing unless every file is still as it was when the plan was made.
    pub fn apply(&self) -> Result<()> {
        for (path, change) in self.changes() {
            let unchanged = self.workspace.snapshot(path)? == change.before;
            ensure!(unchanged, "{path} changed after this edit was planned, so nothing was written. Read it again.");
        }
        for (done, (path, change)) in self.changes().enumerate() {
            let Err(error) = self.workspace.put(path, change.after.as_ref()) else { continue };
            let stuck = self
                .changes()
                .take(done)
                .filter(|(path, change)| self.workspace.put(path, change.before.as_ref()).is_err());
            match stuck.map(|(path, _)| path.to_string()).collect::<Vec<_>>().join(", ").as_str() {
                "" => bail!("cannot write {path}: {error}. No file was changed."),
                stuck => bail!("cannot write {path}: {error}. These were changed and could not be restored: {stuck}"),
            }
        }
        Ok(())
    }

    fn changes(&self) -> impl Iterator<Item = (&Inside, &Change)> {
        self.files.iter().filter(|(_, change)| change.before != change.after)
    }

    fn change(&mut self, path: &Inside) -> Result<&mut Change> {
        use std::collections::btree_map::Entry;
        Ok(match self.files.entry(path.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let before = self.workspace.snapshot(path)?;
                place.insert(Change { after: before.clone(), before })
            }
        })
    }
}
