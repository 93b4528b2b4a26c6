//! Works out what taking some steps back comes to.
//!
//! Each path is first judged alone. A moved folder, and a repository whose `HEAD` or stash has moved, then go back
//! whole or not at all. Leaving one of them alone can force another to stay, so that is repeated until none is added.

use std::collections::HashSet;

use anyhow::Result;

use super::Snapshots;
use super::database::SnapshotDb;
use super::git::{BlockingRepository, GitPlan, GitTrails, Refusal};
use super::history::{History, Span, ends};
use super::listing::is_tool_output;
use super::renames::{Leftovers, Rename, relocate};
use super::restore::Restoration;
use super::review::{Transitions, caveat, diffs, listed, uncopied_caveat};
use super::state::State;
use crate::workspace::{Workspace, WorkspacePath};

impl Snapshots {
    /// Plans to take back the steps of `span`. Whatever is not as a step left it has been changed by somebody else, and
    /// stays.
    pub fn plan(&self, span: Span) -> Result<Restoration> {
        let Some(database) = self.existing_database()? else { return Ok(Restoration::default()) };
        let history = History::read(&database, &self.session.0, span)?;
        let mut planner = Planner {
            snapshots: self,
            history: &history,
            repositories: Vec::new(),
            frozen: Vec::new(),
            caveats: Vec::from_iter(history.interruption()),
        };
        for (place, trails) in &history.repositories {
            planner.add_repository(&database, place, trails, span)?;
        }
        let alone = Files::judge(&self.workspace, &history)?;
        loop {
            let mut files = alone.clone();
            let frozen = planner.frozen.len();
            let leftovers = planner.join_up(&mut files);
            if planner.frozen.len() == frozen {
                let mut plan = planner.conclude(&database, files, leftovers)?;
                if let Span::Since(first) = span {
                    plan.changes.caveats.extend(self.task_caveats(&database, first, &history, &plan.moves)?);
                    let in_git = self.git_caveats(&database, first, &plan);
                    plan.changes.caveats.extend(in_git);
                }
                return Ok(plan);
            }
        }
    }
}

/// What becomes of each changed path.
#[derive(Clone, Default)]
struct Files {
    moves: Transitions,
    /// The paths for which there is no copy of one of their states.
    uncopied: Vec<WorkspacePath>,
    /// The paths that somebody else has changed since.
    foreign: Vec<WorkspacePath>,
    hard_linked: Vec<WorkspacePath>,
    last_copies: Vec<WorkspacePath>,
    /// The folders that move back.
    ways_back: Vec<Rename>,
}

impl Files {
    fn judge(workspace: &Workspace, history: &History) -> Result<Self> {
        let mut files = Self { ways_back: history.renames.ways_back(), ..Self::default() };
        // Folders come before what is in them.
        for (path, trail) in &history.trails {
            let (first, last) = ends(trail);
            if trail.iter().all(|(before, _)| *before == State::Unknown) {
                files.uncopied.push(path.clone());
                continue;
            }
            let current = workspace.state_of(path);
            if first != State::Unknown && [current, last].contains(&first) {
                continue;
            }
            let mut target = current;
            for &(before, after) in trail.iter().rev() {
                if [before, after].contains(&State::Unknown) {
                    files.uncopied.push(path.clone());
                    break;
                } else if target != after && target != before {
                    files.foreign.push(path.clone());
                    break;
                }
                target = before;
            }
            let will_hold_files = |folder: WorkspacePath| {
                let state = files.outcome(workspace, &folder);
                state.is_folder() || state == State::Absent
            };
            let is_rewritten = matches!((current, target), (State::File { .. }, State::File { .. }));
            if target == current {
                continue;
            } else if is_rewritten && workspace.read_file(path)?.is_some_and(|file| file.is_hard_linked()) {
                files.hard_linked.push(path.clone());
            } else if target != State::Absent && !path.folders().all(will_hold_files) {
                files.foreign.push(path.clone());
            } else {
                files.moves.insert(path.clone(), (current, target));
            }
        }
        let ways_back = std::mem::take(&mut files.ways_back).into_iter().filter(|way| {
            workspace.state_of(&way.source).is_folder() && files.outcome(workspace, &way.target).is_folder()
        });
        files.ways_back = ways_back.collect();
        Ok(files)
    }

    fn outcome(&self, workspace: &Workspace, path: &WorkspacePath) -> State {
        self.moves.get(path).map_or_else(|| workspace.state_of(path), |(_, to)| *to)
    }

    /// Keeps the files that may hold what is lost elsewhere: after `mv a b` if there is a new `a`, or after `gzip`
    /// of a file too large to be copied. `frozen` are the paths that are left alone.
    fn keep_last_copies(&mut self, workspace: &Workspace, history: &History, frozen: &[WorkspacePath]) {
        let unrestored = self.foreign.iter().chain(frozen);
        let lost: HashSet<_> = unrestored.filter_map(|path| ends(history.trails.get(path)?).0.blob()).collect();
        let losses =
            history.losses().filter(|path| !is_tool_output(path) && history.current_place(workspace, path).is_none());
        let last_loss = losses.filter_map(|path| history.first_commands.get(path)).max();
        let may_hold_the_lost =
            |path: &WorkspacePath| history.first_commands.get(path).is_some_and(|step| Some(step) <= last_loss);
        let restored: HashSet<_> = self.moves.values().filter_map(|(_, to)| to.blob()).collect();
        let is_last_copy = |path: &WorkspacePath, (from, to): &mut (State, State)| {
            *to == State::Absent
                && from.blob().is_some_and(|content| {
                    !restored.contains(&content) && (may_hold_the_lost(path) || lost.contains(&content))
                })
        };
        self.last_copies = self.moves.extract_if(.., is_last_copy).map(|(path, _)| path).collect();
    }

    /// Keeps the folders that would not be empty, since a folder goes only with all that is in it.
    fn keep_folders_in_use(&mut self, workspace: &Workspace, leftovers: &Leftovers) {
        let going = self.moves.iter().rev().filter(|(_, (from, to))| from.is_folder() && !to.is_folder());
        let carried: HashSet<_> = leftovers.carried.iter().map(|carried| &carried.source).collect();
        for folder in going.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let entries = workspace.absolute(&folder).read_dir().into_iter().flatten().flatten();
            let is_in_use = entries.map(|entry| folder.child(&entry.file_name())).any(|path| {
                !carried.contains(&path) && self.moves.get(&path).is_none_or(|(_, to)| *to != State::Absent)
            });
            if is_in_use && self.moves.remove(&folder).is_some_and(|(_, to)| to != State::Absent) {
                self.foreign.push(folder);
            }
        }
    }
}

/// Decides what goes back together.
struct Planner<'a> {
    snapshots: &'a Snapshots,
    history: &'a History,
    repositories: Vec<(GitPlan, &'a GitTrails)>,
    /// Nothing in these folders is touched.
    frozen: Vec<WorkspacePath>,
    caveats: Vec<String>,
}

impl<'a> Planner<'a> {
    fn add_repository(
        &mut self,
        database: &SnapshotDb,
        place: &WorkspacePath,
        trails: &'a GitTrails,
        span: Span,
    ) -> Result<()> {
        let Snapshots { workspace, limits, .. } = self.snapshots;
        // A repository that is gone is among the losses, and its files are restored without it.
        let Some(repository) = BlockingRepository::at(workspace, place, limits.max_time) else { return Ok(()) };
        let is_redo = matches!(span, Span::Restoration(_));
        let has_changed_files = is_redo || self.history.trails.keys().any(|path| self.owner(path) == Some(place));
        match GitPlan::take_back(workspace, repository, place.clone(), trails, has_changed_files) {
            // What an undo has dropped is in its backup, should Git have deleted it.
            Ok(plan) if (is_redo && database.has_packs(place)?) || plan.has_objects() => {
                self.repositories.push((plan, trails))
            }
            Ok(_) => self.refuse(place, Refusal::new("Git has deleted objects that it needs".to_owned(), trails)),
            Err(reason) => self.refuse(place, Refusal::new(format!("{reason:#}"), trails)),
        }
        Ok(())
    }

    /// Returns the innermost of the changed repositories that `path` is in.
    fn owner(&self, path: &WorkspacePath) -> Option<&'a WorkspacePath> {
        self.history.repositories.keys().rfind(|place| path.is_within(place))
    }

    fn refuse(&mut self, place: &WorkspacePath, Refusal { reason, binds_files, changes }: Refusal) {
        let within = within(place);
        let what = if binds_files { "The files and Git's state" } else { "Git's refs and index" };
        let changes = if changes.is_empty() { changes } else { format!(" These changes stay: {changes}.") };
        self.caveats.push(format!("{what}{within} are left as they are, because {reason}.{changes}"));
        if binds_files {
            self.frozen.push(place.clone());
        }
    }

    fn is_frozen(&self, path: &WorkspacePath) -> bool {
        self.frozen.iter().any(|place| path.is_within(place))
    }

    /// Fits the files to the folders and repositories that they are in. If it freezes one, the result is void.
    fn join_up(&mut self, files: &mut Files) -> Leftovers {
        let workspace = &self.snapshots.workspace;
        let frozen: Vec<_> = files.moves.extract_if(.., |path, _| self.is_frozen(path)).map(|(path, _)| path).collect();
        files.foreign.retain(|path| !self.is_frozen(path));
        files.hard_linked.retain(|path| !self.is_frozen(path));
        files.ways_back.retain(|way| !(self.is_frozen(&way.source) && self.is_frozen(&way.target)));
        files.keep_last_copies(workspace, self.history, &frozen);
        let went_along: Vec<_> =
            self.history.losses().filter_map(|path| self.history.current_place(workspace, path)).collect();
        // Nothing is taken out of a folder that has no copy itself, as that one stays where it is.
        let uncopied: HashSet<_> = files.uncopied.iter().collect();
        let is_loose = |path: &&WorkspacePath| !path.folders().any(|folder| uncopied.contains(&folder));
        let loose: Vec<_> = went_along.iter().filter(is_loose).cloned().collect();
        let leftovers = Leftovers::find(workspace, &files.ways_back, &loose, &mut files.moves);
        files.keep_folders_in_use(workspace, &leftovers);
        self.freeze_split_folders(files, &went_along, &leftovers);
        self.freeze_partial_repositories(files);
        leftovers
    }

    fn freeze_split_folders(&mut self, files: &Files, went_along: &[WorkspacePath], leftovers: &Leftovers) {
        let workspace = &self.snapshots.workspace;
        let staying = [went_along, &files.foreign, &files.hard_linked, &files.last_copies, &leftovers.stranded];
        for Rename { source, target } in &files.ways_back {
            let mut staying = staying.into_iter().flatten();
            let behind = staying.find(|path| path.is_within(source) && workspace.has(path) && !leftovers.carries(path));
            let reason = match behind {
                Some(path) => format!("{path} cannot move back with it"),
                None if self.is_frozen(source) || self.is_frozen(target) => "Git's state is left as it is".to_owned(),
                None => continue,
            };
            self.caveats.push(format!("The folder {source}, which was {target}, stays whole, because {reason}."));
            self.frozen.extend([source.clone(), target.clone()]);
        }
    }

    fn freeze_partial_repositories(&mut self, files: &Files) {
        let workspace = &self.snapshots.workspace;
        let history = self.history;
        // Frozen folders count too, unless they are repositories, whose files are not those of the one around them.
        let folders = self.frozen.iter().filter(|place| !history.repositories.contains_key(place)).cloned();
        let changed = files.foreign.iter().chain(&files.hard_linked).filter(|path| !history.ignored.contains(path));
        let changed: Vec<_> = changed.cloned().chain(folders).collect();
        for (plan, trails) in std::mem::take(&mut self.repositories) {
            if self.is_frozen(&plan.place) {
                continue;
            }
            let in_index = plan.index_paths(workspace);
            let may_be_stashed = |path: &WorkspacePath| !history.ignored.contains(path) || !workspace.has(path);
            let uncopied = files
                .uncopied
                .iter()
                .chain(&files.last_copies)
                .filter(|path| in_index.contains(*path) || (plan.moves_stash() && may_be_stashed(path)));
            let obstacles = changed.iter().chain(uncopied).filter(|path| self.owner(path) == Some(&plan.place));
            let obstacles: Vec<_> = obstacles.collect();
            if plan.binds_files() && !obstacles.is_empty() {
                let reason = format!("they go back only whole, and {} cannot be restored", listed(&obstacles));
                self.refuse(&plan.place, Refusal::new(reason, trails));
            } else {
                self.repositories.push((plan, trails));
            }
        }
    }

    fn conclude(mut self, database: &SnapshotDb, mut files: Files, leftovers: Leftovers) -> Result<Restoration> {
        let workspace = &self.snapshots.workspace;
        // In a folder that stays, only what is gone is worth naming.
        let is_worth_naming = |path: &WorkspacePath| {
            !(self.history.has_only_moved(workspace, path) || self.is_frozen(path) && workspace.has(path))
        };
        files.uncopied.retain(is_worth_naming);
        let is_new = |path: &mut WorkspacePath| {
            let was_absent = self.history.trails.get(path).is_some_and(|trail| ends(trail).0 == State::Absent);
            was_absent && workspace.has(path)
        };
        let mut new: Vec<_> = files.uncopied.extract_if(.., is_new).collect();
        let all_new: HashSet<_> = new.iter().cloned().collect();
        new.retain(|path| !path.folders().any(|folder| all_new.contains(&folder)));
        files.foreign.sort();
        let replaced = files.moves.iter().filter(|(_, (from, _))| from.blob().is_some()).map(|(path, _)| path.clone());
        let (contested, uncertain): (Vec<_>, Vec<_>) = replaced
            .filter(|path| self.history.during_commands.contains(path))
            .partition(|path| self.history.contested.contains(path));
        let caveats = [
            caveat("Changed since the agent left them, and those changes stay", &files.foreign),
            caveat("Kept, as they may be all that is left of what cannot be restored", &files.last_copies),
            caveat("Left as they are, since they have other hard links", &files.hard_linked),
            caveat("These changed while another session ran a command too, and may be its work", &contested),
            caveat("These are new and stay, since undo deletes nothing of which it has no copy", &new),
            uncopied_caveat(workspace, &files.uncopied),
        ];
        self.caveats.extend(caveats.into_iter().flatten());

        let mut plan = Restoration { turn: self.history.turn, ..Restoration::default() };
        plan.covered = self.history.covered.clone();
        for Rename { source, target } in &files.ways_back {
            plan.notes.push(format!("The folder {source} moves whole to {target}."));
        }
        let doubt =
            "These changed while a command or a hook ran, so they may hold your own or another program's changes too";
        plan.notes.extend(caveat(doubt, &uncertain));
        for (mut repository, _) in self.repositories {
            repository.destination = relocate(&files.ways_back, &repository.place);
            self.caveats.append(&mut repository.caveats);
            let pushed = repository.pushed_commits();
            plan.drops_pushed_commits |= !pushed.is_empty();
            self.caveats.extend(pushed);
            plan.add_repository(repository);
        }
        plan.changes.files = diffs(database, &files.moves)?;
        plan.changes.caveats = self.caveats;
        plan.moves = files.moves;
        plan.carried = leftovers.carried;
        plan.moved_folders = files.ways_back;
        Ok(plan)
    }
}

/// Returns the words that say which repository is meant, which the workspace's own does not need.
pub fn within(place: &WorkspacePath) -> String {
    if place.is_root() { String::new() } else { format!(" in {place}") }
}
