//! Goes through the project's files, shallowest first. No link is followed.

use std::collections::VecDeque;
use std::fs::FileType;

use super::scope::{Exclusion, Scope};
use super::skips::{Reason, Skips};
use crate::workspace::{Workspace, WorkspacePath};

/// A file, folder or link that a walk has come to.
pub struct Entry {
    pub path: WorkspacePath,
    pub kind: FileType,
    /// How deep the entry is, where 1 is directly in the walk's start.
    pub depth: usize,
    /// Why the entry is no part of the project, if it is not. What is in an excluded folder is not walked.
    pub exclusion: Option<Exclusion>,
}

impl Entry {
    /// Returns the path from the root. That of a folder ends in `/`.
    pub fn shown(&self) -> String {
        format!("{}{}", self.path, if self.kind.is_dir() { "/" } else { "" })
    }
}

/// An iterator over all that is below a folder. It yields what is excluded too, so that the caller can say so. Each
/// folder's entries come in the order of their names.
pub struct Walk<'a> {
    workspace: &'a Workspace,
    scope: Scope,
    folders: VecDeque<(WorkspacePath, usize)>,
    entries: std::vec::IntoIter<(WorkspacePath, FileType, usize)>,
    pub skips: Skips,
}

impl<'a> Walk<'a> {
    pub fn new(workspace: &'a Workspace, start: &WorkspacePath) -> Self {
        let mut walk = Self {
            workspace,
            scope: Scope::below(workspace, start),
            folders: VecDeque::new(),
            entries: Vec::new().into_iter(),
            skips: Skips::default(),
        };
        match workspace.absolute(start).metadata() {
            Ok(file) if !file.is_dir() => walk.entries = vec![(start.clone(), file.file_type(), 0)].into_iter(),
            _ => walk.folders.push_back((start.clone(), 0)),
        }
        walk
    }

    /// Leaves out what is excluded.
    pub fn included(&mut self) -> impl Iterator<Item = Entry> {
        self.filter(|entry| entry.exclusion.is_none())
    }

    /// Has the walk go into an excluded folder after all.
    pub fn enter(&mut self, folder: &Entry) {
        self.folders.push_back((folder.path.clone(), folder.depth));
    }

    fn read(&mut self, folder: &WorkspacePath, depth: usize) {
        let Ok(listing) = self.workspace.absolute(folder).read_dir() else {
            return self.skips.add(format!("{folder}/"), Reason::Unreadable);
        };
        let named = listing.flatten().filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?)));
        let mut named: Vec<_> = named.collect();
        named.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        let entries: Vec<_> = named.into_iter().map(|(name, kind)| (folder.child(&name), kind, depth + 1)).collect();
        self.entries = entries.into_iter();
    }
}

impl Iterator for Walk<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            if let Some((path, kind, depth)) = self.entries.next() {
                let exclusion = self.scope.exclusion(&path, kind.is_dir());
                let entry = Entry { path, kind, depth, exclusion };
                match exclusion {
                    Some(exclusion) => self.skips.add_excluded(entry.shown(), exclusion),
                    None if kind.is_dir() => self.enter(&entry),
                    None if kind.is_symlink() => self.skips.add_link(self.workspace, &entry.path, true),
                    None => {}
                }
                return Some(entry);
            }
            let (folder, depth) = self.folders.pop_front()?;
            self.read(&folder, depth);
        }
    }
}
