//! Compares the workspace with the baseline, and credits what has changed to the commands that ran.

use std::collections::HashSet;
use std::time::{Instant, SystemTime};

use anyhow::{Result, ensure};
use foldhash::HashMap;
use tokio_util::sync::CancellationToken;

use super::state::{Stamp, State};
use super::vault::{Vault, nanoseconds, now};
use crate::config::UndoSettings;
use crate::workspace::files::LARGEST_FILE;
use crate::workspace::{Inside, Workspace, git};

/// Left out, like `.git`, even where nothing ignores them. Folders such as `build` or `vendor` may well be source.
pub const REBUILT: [&str; 3] = ["node_modules", ".venv", "__pycache__"];

/// A file's birth can be dated this many nanoseconds too early.
const CLOCK_TICK: i64 = 12_000_000;

/// A command that is running, or was when its process died.
pub struct Suspect {
    pub step: i64,
    /// When its session first changed anything. What is older than that, it has not made.
    pub since: i64,
    /// What changed after this is not its work.
    pub until: i64,
}

struct Found {
    path: Inside,
    stamp: Stamp,
    born: Option<i64>,
    left_out: bool,
    /// A folder whose own changes are not worth telling of.
    is_quiet: bool,
}

type Baseline<'a> = HashMap<&'a [u8], (State, Stamp)>;

pub struct Scan<'a> {
    pub workspace: &'a Workspace,
    pub limits: &'a UndoSettings,
    pub cancel: &'a CancellationToken,
    pub began: Instant,
}

impl Scan<'_> {
    /// If it fails, the baseline is right but not complete.
    pub fn run(&self, vault: &Vault, suspects: &[Suspect]) -> Result<()> {
        let known: Vec<(Inside, State, Stamp)> = vault.rows("SELECT path, state, stamp FROM baseline", [])?;
        let baseline: Baseline = known.iter().map(|(path, state, stamp)| (path.bytes(), (*state, *stamp))).collect();
        let edited = "SELECT path FROM steps JOIN changes ON step = id WHERE NOT scans AND card IS NULL";
        let edited: HashSet<(Inside,)> = vault.rows(edited, [])?;
        let edited: HashSet<_> = edited.iter().map(|(path,)| path.bytes()).collect();
        // A command cannot hide its own work by having it ignored, and what was edited has a copy anyway.
        let is_followed = |path: &Inside| {
            let was_copied = baseline.get(path.bytes()).is_some_and(|(state, _)| *state != State::Unknown);
            edited.contains(path.bytes()) || (was_copied && !suspects.is_empty())
        };
        let (time, found) = (now(), self.walk(&is_followed)?);
        let present: HashMap<_, _> = found.iter().map(|found| (found.path.bytes(), found.left_out)).collect();
        let arrivals = arrivals(&found, &baseline);
        let copied: HashSet<_> =
            known.iter().filter(|(_, state, _)| *state != State::Unknown).map(|(.., stamp)| stamp.inode()).collect();

        // What comes out of the dark was not made by the command, and undo must not delete it.
        let mut moved = HashSet::new();
        for (path, state, stamp) in known.iter().filter(|(path, ..)| !present.contains_key(path.bytes())) {
            let is_hidden = path.folders().any(|folder| present.get(folder.bytes()) == Some(&true));
            // Both ends of a move are of one moment.
            let when = arrivals.get(&stamp.inode()).copied().unwrap_or_else(|| self.workspace.changed_at(path));
            for suspect in suspects.iter().filter(|suspect| when <= suspect.until) {
                vault.credit(suspect.step, path, *state, if is_hidden { State::Unknown } else { State::Absent })?;
            }
            vault.run("DELETE FROM baseline WHERE path = ?", [path])?;
            moved.extend((*state == State::Unknown).then_some(stamp.identity));
        }

        // Folders come before what is in them.
        let mut were_dark = HashSet::new();
        for Found { path, stamp, born, left_out, is_quiet } in &found {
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
            let after = if *left_out { State::Unknown } else { vault.capture(self.workspace, path)? };
            if before == State::Unknown && after.is_folder() {
                were_dark.insert(path.clone());
            }
            let has_changed = match known {
                Some((_, old)) if [before, after].contains(&State::Unknown) => {
                    !is_quiet && old.identity != stamp.identity
                }
                _ => before != after,
            };
            let when = arrivals.get(&stamp.inode()).copied().unwrap_or(stamp.changed);
            for suspect in suspects.iter().filter(|suspect| has_changed && when <= suspect.until) {
                let is_brought_in =
                    !copied.contains(&stamp.inode()) && born.is_some_and(|born| born + CLOCK_TICK < suspect.since);
                vault.credit(suspect.step, path, if is_brought_in { State::Unknown } else { before }, after)?;
            }
            vault.run("INSERT OR REPLACE INTO baseline VALUES (?, ?, ?)", (path, after, stamp.trusted_at(time)))?;
        }
        Ok(())
    }

    /// What is left out is listed too: should it come to light, it must not pass for new.
    fn walk(&self, is_followed: &dyn Fn(&Inside) -> bool) -> Result<Vec<Found>> {
        let UndoSettings { most_files, most_bytes, .. } = *self.limits;
        self.workspace.ensure_present()?;
        let own_rules = self.workspace.root().join(".gitignore").metadata();
        ensure!(!own_rules.is_ok_and(|rules| !rules.is_file()), ".gitignore is not a regular file");
        let mut rules = ignore::WalkBuilder::new(self.workspace.root());
        rules.hidden(false).require_git(git::work_tree(self.workspace).is_some());
        let mut ignores = rules.ignore(false).parents(self.is_part_of_a_repository()).build_matchers();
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
            let is_quiet = REBUILT.iter().chain(&[".git"]).any(|never| name.eq_ignore_ascii_case(never))
                || (is_folder && absolute.join("CACHEDIR.TAG").exists());
            let is_ignored = ignores.iter_mut().any(|rules| rules.matched(path.as_path(), is_folder).is_ignore());
            let mut left_out =
                is_quiet || (is_ignored && !is_followed(&path)) || (!is_folder && metadata.len() > LARGEST_FILE);
            if is_folder && !left_out {
                self.check()?;
                // Opening a FIFO of this name would wait for ever.
                let has_odd_rules = absolute.join(".gitignore").metadata().is_ok_and(|rules| !rules.is_file());
                match absolute.read_dir() {
                    Ok(entries) if !has_odd_rules => folders.push((path.clone(), entries)),
                    _ => left_out = true,
                }
            } else if !left_out {
                bytes += metadata.len();
            }
            let born = metadata.created().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
            found.push(Found {
                path,
                stamp: Stamp::of(&metadata),
                born: born.filter(|time| !time.is_zero()).map(nanoseconds),
                left_out,
                is_quiet,
            });
            ensure!(found.len() <= most_files, "the workspace has over {most_files} files (ZCODER_UNDO_MAX_FILES)");
            ensure!(bytes <= most_bytes, "the workspace holds over {} MiB (ZCODER_UNDO_MAX_MIB)", most_bytes >> 20);
        }
        Ok(found)
    }

    /// Ignore files above the workspace count only then. One of dotfiles may well ignore all of it.
    fn is_part_of_a_repository(&self) -> bool {
        let Some(tree) = git::work_tree(self.workspace) else { return false };
        let place = self.workspace.root().strip_prefix(tree).unwrap_or(tree);
        ignore::WalkBuilder::new(tree)
            .hidden(false)
            .ignore(false)
            .build_matchers()
            .iter_mut()
            .all(|rules| !rules.matched(place, true).is_ignore())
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

/// When each inode that is at a new path got there. Moving a folder leaves no mark on what is in it.
fn arrivals(found: &[Found], baseline: &Baseline) -> HashMap<i64, i64> {
    let (mut by_path, mut by_inode) = (HashMap::<_, i64>::default(), HashMap::default());
    for Found { path, stamp, .. } in found.iter().filter(|found| !baseline.contains_key(found.path.bytes())) {
        let when = path
            .as_path()
            .parent()
            .and_then(|folder| by_path.get(folder))
            .map_or(stamp.changed, |folder| stamp.changed.max(*folder));
        by_path.insert(path.as_path(), when);
        by_inode.insert(stamp.inode(), when);
    }
    by_inode
}
