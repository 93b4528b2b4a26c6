//! Works out what taking some steps back comes to, and does it: to all of the files or to none.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};

use super::Snapshots;
use super::review::{Moves, caveat, diffs};
use super::scan::REBUILT;
use super::state::State;
use super::vault::Vault;
use crate::protocol::{Changes, EntryId, TurnId};
use crate::workspace::{Inside, Snapshot};

/// Some of a session's steps.
#[derive(Clone, Copy)]
pub enum Span {
    Since(TurnId),
    /// The restoration that has this card.
    Restoration(EntryId),
}

#[derive(Default)]
pub struct Restoration {
    pub changes: Changes,
    /// How many calls of each turn have their snapshots; one that is still open has none. Restorations count under `None`.
    pub covered: HashMap<Option<TurnId>, usize>,
    moves: Moves,
    by_command: Commands,
    /// The first turn concerned.
    turn: u64,
}

/// Each changed path's states before and after, step by step.
type Trails = BTreeMap<Inside, Vec<(State, State)>>;
/// For each path, the first step that changed it, if that is a command.
type Commands = HashMap<Inside, i64>;

const NO_COPY: &str =
    "There is no earlier copy of these, which were ignored, too large, unreadable or brought in from elsewhere";

impl Snapshots {
    /// What the session has changed. It is for showing, and restores nothing.
    pub fn review(&self) -> Result<Restoration> {
        let Some((vault, trails, mut review)) = self.read(Span::Since(TurnId(0)))? else {
            return Ok(Restoration::default());
        };
        let (mut moves, mut dark, mut stale) = (Moves::new(), Vec::new(), Vec::new());
        for (path, trail) in trails {
            let (from, to) = ends(&trail);
            if [from, to].contains(&State::Unknown) {
                dark.push(path);
            } else if from != to {
                if trail.windows(2).any(|pair| pair[0].1 != pair[1].0) || !self.workspace.is_now(&path, to) {
                    stale.push(path.clone());
                }
                moves.insert(path, (from, to));
            }
        }
        review.changes.files = diffs(&vault, &moves)?;
        review
            .changes
            .caveats
            .extend(caveat("Also changed outside this session", &stale).into_iter().chain(caveat(NO_COPY, &dark)));
        Ok(review)
    }

    /// Whatever is not as a step left it has been changed by somebody else, and stays.
    pub fn plan(&self, span: Span) -> Result<Restoration> {
        let Some((vault, trails, mut plan)) = self.read(span)? else { return Ok(Restoration::default()) };
        let (mut dark, mut foreign, mut linked) = (Vec::new(), Vec::new(), Vec::new());
        // Folders come before what is in them.
        for (path, trail) in &trails {
            let ((first, last), current, path) = (ends(trail), self.workspace.look(path).0, path.clone());
            if first != State::Unknown && [current, last].contains(&first) {
                continue;
            }
            let mut target = current;
            for &(before, after) in trail.iter().rev() {
                if [before, after].contains(&State::Unknown) {
                    dark.push(path.clone());
                    break;
                } else if target != after && target != before {
                    foreign.push(path.clone());
                    break;
                }
                target = before;
            }
            let will_hold_files = |folder: Inside| {
                let state = plan.moves.get(&folder).map_or_else(|| self.workspace.look(&folder).0, |(_, to)| *to);
                state.is_folder() || state == State::Absent
            };
            let is_rewritten = matches!((current, target), (State::File { .. }, State::File { .. }));
            match target {
                _ if target == current => {}
                _ if is_rewritten && self.workspace.snapshot(&path)?.is_some_and(|file| file.is_hard_linked()) => {
                    linked.push(path)
                }
                _ if target != State::Absent && !path.folders().all(will_hold_files) => foreign.push(path),
                _ => _ = plan.moves.insert(path, (current, target)),
            }
        }
        let last_copies = keep_last_copies(&mut plan.moves, &trails, &plan.by_command, &foreign);
        self.keep_folders_in_use(&mut plan.moves, &mut foreign);
        plan.changes.files = diffs(&vault, &plan.moves)?;
        let caveats = [
            caveat("Changed since the agent left them, and those changes stay", &foreign),
            caveat("Kept, as they may be all that is left of what cannot be restored", &last_copies),
            caveat("Left as they are, since they have other hard links", &linked),
            caveat(NO_COPY, &dark),
        ];
        plan.changes.caveats.extend(caveats.into_iter().flatten());
        Ok(plan)
    }

    /// A folder goes only with all that is in it.
    fn keep_folders_in_use(&self, moves: &mut Moves, foreign: &mut Vec<Inside>) {
        let going = moves.iter().rev().filter(|(_, (from, to))| from.is_folder() && !to.is_folder());
        for folder in going.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let mut entries = self.workspace.absolute(&folder).read_dir().into_iter().flatten().flatten();
            if entries
                .any(|entry| moves.get(&folder.child(&entry.file_name())).is_none_or(|(_, to)| *to != State::Absent))
                && moves.remove(&folder).is_some_and(|(_, to)| to != State::Absent)
            {
                foreign.push(folder);
            }
        }
    }

    fn read(&self, span: Span) -> Result<Option<(Vault, Trails, Restoration)>> {
        let Some(vault) = self.existing_vault()? else { return Ok(None) };
        let (condition, number) = match span {
            Span::Since(turn) => ("turn >= ?", turn.0),
            Span::Restoration(card) => ("card = ?", card.0),
        };
        let (condition, values) =
            (format!("session = ? AND {condition} AND state != 'open'"), (&self.session.0, number));

        let steps: Vec<(u64, bool, bool)> = vault
            .rows(&format!("SELECT turn, card IS NULL, state = 'interrupted' FROM steps WHERE {condition}"), values)?;
        let mut result =
            Restoration { turn: steps.iter().map(|step| step.0).min().unwrap_or(0), ..Restoration::default() };
        steps
            .iter()
            .for_each(|(turn, is_call, _)| *result.covered.entry(is_call.then_some(TurnId(*turn))).or_default() += 1);
        if steps.iter().any(|(_, is_call, interrupted)| *is_call && *interrupted) {
            result
                .changes
                .caveats
                .push("A call was interrupted. What changed after that moment is not counted as its work.".into());
        }
        let changes = format!(
            "SELECT path, before, after, iif(scans, id, NULL) FROM steps JOIN changes ON step = id WHERE {condition} ORDER BY id"
        );
        let mut trails = Trails::new();
        for (path, before, after, command) in
            vault.rows::<(Inside, State, State, Option<i64>), Vec<_>>(&changes, values)?
        {
            result.by_command.extend(command.filter(|_| !trails.contains_key(&path)).map(|step| (path.clone(), step)));
            trails.entry(path).or_default().push((before, after));
        }
        Ok(Some((vault, trails, result)))
    }

    /// The restoration becomes a step itself, which is how it is redone.
    pub fn restore(&self, plan: &Restoration, card: EntryId) -> Result<()> {
        if plan.moves.is_empty() {
            return Ok(());
        }
        let vault = self.vault()?;
        // This finishes one that a crash cut short, and a redo has to reverse both.
        let unfinished = "UPDATE steps SET card = ?2 WHERE card IS NOT NULL AND state = 'interrupted' AND session = ?1
                          AND id > (SELECT coalesce(max(id), 0) FROM steps WHERE session = ?1 AND (card IS NULL OR state = 'ended'))";
        vault.run(unfinished, (&self.session.0, card.0))?;
        let step = vault.add_step(&self.session.0, plan.turn, Some(card.0), false)?;
        for (path, &(from, to)) in &plan.moves {
            ensure!(
                self.workspace.is_now(path, from),
                "{path} changed after its diff was made, so nothing was written"
            );
            vault.add_change(step, path, from, to)?;
        }
        vault.commit()?;

        let vault = self.vault()?;
        let Err(error) = self.make(&vault, &plan.moves) else {
            // If this cannot be noted, the step is closed as after a crash.
            let _ = vault.run("UPDATE steps SET state = 'ended' WHERE id = ?", [step]).and_then(|_| vault.commit());
            return Ok(());
        };
        let back = plan.moves.iter().map(|(path, (from, _))| (path.clone(), (self.workspace.look(path).0, *from)));
        if let Err(stuck) = self.make(&vault, &back.filter(|(_, (from, to))| from != to).collect()) {
            bail!("{error:#}. Some files were changed already, and putting them back failed too: {stuck:#}");
        }
        vault.run("DELETE FROM steps WHERE id = ?", [step])?;
        vault.commit()?;
        bail!("{error:#}. No file was changed.")
    }

    fn make(&self, vault: &Vault, moves: &Moves) -> Result<()> {
        let workspace = &self.workspace;
        let failed = |path: &Inside| format!("cannot restore {path}");
        // A folder has to be writable for as long as its contents change.
        for (path, (from, _)) in moves {
            if let State::Folder { mode } = from {
                workspace.put_folder(path, mode | 0o700).with_context(|| failed(path))?;
            }
        }
        for (path, &(from, to)) in moves.iter().rev() {
            match (from, to) {
                (State::Absent, _)
                | (State::File { .. }, State::File { .. })
                | (State::Folder { .. }, State::Folder { .. }) => Ok(()),
                (State::Folder { .. }, _) => workspace.remove_folder(path),
                _ => workspace.put(path, None),
            }
            .with_context(|| failed(path))?;
        }
        for (path, &(_, to)) in moves {
            let bytes = vault.bytes(to).with_context(|| failed(path))?;
            match to {
                State::File { mode, .. } => {
                    let origin = workspace.snapshot(path)?.and_then(|current| current.origin);
                    workspace.put(path, Some(&Snapshot { bytes, mode: Some(mode.into()), origin }))
                }
                State::Link { .. } => workspace.put_link(path, &bytes),
                State::Folder { mode } => workspace.put_folder(path, mode | 0o700),
                State::Absent | State::Unknown => Ok(()),
            }
            .with_context(|| failed(path))?;
        }
        moves.iter().rev().try_for_each(|(path, (_, to))| match to {
            State::Folder { mode } => workspace.put_folder(path, *mode).with_context(|| failed(path)),
            _ => Ok(()),
        })
    }
}

/// Takes out of `moves`, and returns, the deletions of files that may hold what is lost elsewhere:
/// after `mv a b` if there is a new `a`, or after `gzip` of a file too large to be copied.
fn keep_last_copies(moves: &mut Moves, trails: &Trails, commands: &Commands, left_alone: &[Inside]) -> Vec<Inside> {
    let lost: HashSet<_> = left_alone.iter().filter_map(|path| ends(trails.get(path)?).0.blob()).collect();
    let is_made_again =
        |path: &Inside| path.as_path().file_name().is_some_and(|name| REBUILT.iter().any(|rebuilt| name == *rebuilt));
    let losses =
        trails.iter().filter(|(path, trail)| ends(trail) == (State::Unknown, State::Absent) && !is_made_again(path));
    let last_loss = losses.filter_map(|(path, _)| commands.get(path)).max();
    let may_hold_the_lost = |path: &Inside| commands.get(path).is_some_and(|step| Some(step) <= last_loss);
    let restored: HashSet<_> = moves.values().filter_map(|(_, to)| to.blob()).collect();
    let is_last_copy = |path: &Inside, (from, to): &mut (State, State)| {
        *to == State::Absent
            && from.blob().is_some_and(|content| {
                !restored.contains(&content) && (may_hold_the_lost(path) || lost.contains(&content))
            })
    };
    moves.extract_if(.., is_last_copy).map(|(path, _)| path).collect()
}

fn ends(trail: &[(State, State)]) -> (State, State) {
    trail.first().zip(trail.last()).map_or((State::Absent, State::Absent), |(first, last)| (first.0, last.1))
}
