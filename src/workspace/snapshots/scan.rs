//! Compares the workspace with the baseline, and credits what has changed to the commands that ran.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use tokio_util::sync::CancellationToken;

use super::state::{Stamp, State};
use super::vault::{Vault, now};
use crate::config::UndoSettings;
use crate::workspace::files::LARGEST_FILE;
use crate::workspace::{Inside, Workspace, walk};

/// Left out even where nothing ignores them. Folders such as `build` or `vendor` may well be source.
const NEVER_SOURCE: [&str; 4] = [".git", "node_modules", ".venv", "__pycache__"];

/// A command's step, and the time after which a change cannot be its work.
pub type Suspect = (i64, i64);

struct Found {
    path: Inside,
    stamp: Stamp,
    left_out: bool,
    is_folder: bool,
}

pub struct Scan<'a> {
    pub workspace: &'a Workspace,
    pub limits: &'a UndoSettings,
    pub cancel: &'a CancellationToken,
    pub began: Instant,
}

impl Scan<'_> {
    /// If it fails, the baseline is right but not complete.
    pub fn run(&self, vault: &Vault, suspects: &[Suspect]) -> Result<()> {
        let (time, found) = (now(), self.walk()?);
        let known: Vec<(Inside, State, Stamp)> = vault.rows("SELECT path, state, stamp FROM baseline", [])?;
        let baseline: HashMap<_, _> =
            known.iter().map(|(path, state, stamp)| (path.bytes(), (*state, *stamp))).collect();
        let present: HashMap<_, _> = found.iter().map(|found| (found.path.bytes(), found.left_out)).collect();
        let credit = |path: &Inside, before: State, after: State| {
            let mut suspects = suspects.iter().filter(|(_, until)| self.workspace.changed_at(path) <= *until);
            suspects.try_for_each(|(step, _)| vault.add_change(*step, path, before, after))
        };

        // What is moved out of the dark was not made by the command, and undo must not delete it.
        let mut moved = HashSet::new();
        for (path, state, stamp) in known.iter().filter(|(path, ..)| !present.contains_key(path.bytes())) {
            let is_hidden = path.folders().any(|folder| present.get(folder.bytes()) == Some(&true));
            credit(path, *state, if is_hidden { State::Unknown } else { State::Absent })?;
            vault.run("DELETE FROM baseline WHERE path = ?", [path])?;
            moved.extend((*state == State::Unknown).then_some(stamp.identity));
        }

        // Folders come before what is in them.
        let mut were_dark = HashSet::new();
        for Found { path, stamp, left_out, is_folder } in &found {
            let known = baseline.get(path.bytes()).copied();
            if known.is_some_and(|(state, old)| old == *stamp && (state == State::Unknown) == *left_out) {
                continue;
            }
            self.check()?;
            let before = match known {
                Some((state, _)) => state,
                None if moved.contains(&stamp.identity) => State::Unknown,
                None if path.folders().any(|folder| were_dark.contains(&folder)) => State::Unknown,
                None => State::Absent,
            };
            if before == State::Unknown && *is_folder {
                were_dark.insert(path.clone());
            }
            let after = if *left_out { State::Unknown } else { vault.capture(self.workspace, path)? };
            let has_changed = match known {
                Some((_, old)) if [before, after].contains(&State::Unknown) => {
                    !is_folder && old.identity != stamp.identity
                }
                _ => before != after,
            };
            if has_changed {
                credit(path, before, after)?;
            }
            vault.run("INSERT OR REPLACE INTO baseline VALUES (?, ?, ?)", (path, after, stamp.trusted_at(time)))?;
        }
        Ok(())
    }

    /// What is left out is listed too: should it come to light, it must not pass for new.
    fn walk(&self) -> Result<Vec<Found>> {
        let UndoSettings { most_files, most_bytes, .. } = *self.limits;
        let mut ignores = walk::walker(self.workspace, &Inside::default()).ignore(false).build_matchers();
        let (mut found, mut bytes) = (Vec::<Found>::new(), 0);
        let mut folders = vec![(Inside::default(), self.workspace.root().read_dir()?)];
        while let Some((folder, entries)) = folders.last_mut() {
            let Some(entry) = entries.next().transpose()? else {
                folders.pop();
                continue;
            };
            // It may have gone since it was listed.
            let Ok(metadata) = entry.metadata() else { continue };
            let (name, is_folder) = (entry.file_name(), metadata.is_dir());
            let (path, absolute) = (folder.child(&name), entry.path());
            if self.workspace.is_ours(&absolute) {
                continue;
            }
            let mut left_out = NEVER_SOURCE.iter().any(|never| name.eq_ignore_ascii_case(never))
                || ignores.iter_mut().any(|rules| rules.matched(path.as_path(), is_folder).is_ignore())
                || if is_folder { absolute.join("CACHEDIR.TAG").exists() } else { metadata.len() > LARGEST_FILE };
            if is_folder && !left_out {
                self.check()?;
                match absolute.read_dir() {
                    Ok(entries) => folders.push((path.clone(), entries)),
                    Err(_) => left_out = true,
                }
            } else if !left_out {
                bytes += metadata.len();
            }
            found.push(Found { path, stamp: Stamp::of(&metadata), left_out, is_folder });
            ensure!(found.len() <= most_files, "the workspace has over {most_files} files (ZCODER_UNDO_MAX_FILES)");
            ensure!(bytes <= most_bytes, "the workspace holds over {} MiB (ZCODER_UNDO_MAX_MIB)", most_bytes >> 20);
        }
        Ok(found)
    }

    fn check(&self) -> Result<()> {
        let seconds = self.limits.most_time.as_secs();
        ensure!(!self.cancel.is_cancelled(), "the snapshot was stopped");
        ensure!(
            self.began.elapsed() < self.limits.most_time,
            "the snapshot took over {seconds} s (ZCODER_UNDO_MAX_SECONDS)"
        );
        Ok(())
    }
}
