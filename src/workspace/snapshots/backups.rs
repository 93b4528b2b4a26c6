//! Keeps what a restoration removes or overwrites, and brings it back.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};

use super::Snapshots;
use super::database::SnapshotDb;
use super::git::{BlockingRepository, GitPlan, Key};
use super::plan::within;
use super::restore::Restoration;
use super::review::{Transitions, caveat, diffs, listed};
use super::state::State;
use crate::protocol::SessionId;
use crate::workspace::{Workspace, WorkspacePath};

const STAGED_FILE_MODE: u16 = 0o600;
/// The most bytes that are kept of a recovered file's name. This leaves room for a suffix within the 255 bytes that a
/// name may have.
const MAX_STEM_BYTES: usize = 230;
const MAX_RECOVERED_COPIES: usize = 1000;

/// What one restoration has removed or overwritten, or what changed while a background task ran.
pub struct Backup {
    pub number: i64,
    pub action: String,
    /// When it was made, in seconds since the epoch.
    pub made: i64,
    /// Its files, branches, tags and stash entries, in words.
    pub contents: String,
}

impl Snapshots {
    /// Returns the backups of all of the workspace's sessions, newest first.
    pub fn backups(&self) -> Result<Vec<Backup>> {
        let Some(database) = self.existing_database()? else { return Ok(Vec::new()) };
        let all = "SELECT id, action, made / 1000000000 FROM backups ORDER BY id DESC";
        let mut backups = Vec::new();
        for (number, action, made) in database.rows::<(i64, String, i64), Vec<_>>(all, [])? {
            let files = kept_files(&database, number)?;
            let refs = kept_refs(&database, number)?;
            let mut names: Vec<_> = refs.values().flatten().map(|(key, _)| key.label()).collect();
            let has_files = files.iter().any(|file| !file.state.is_folder());
            for file in files.iter().filter(|file| !(has_files && file.state.is_folder())) {
                names.push(format!("{}{}", file.path, if file.is_staged { " (staged)" } else { "" }));
            }
            // A background task has its backup from the start.
            if !names.is_empty() {
                backups.push(Backup { number, action, made, contents: listed(&names) });
            }
        }
        Ok(backups)
    }

    /// Plans to bring a backup back, or the part of it at `only`. It removes nothing, and overwrites only what the
    /// backup knows to have taken a file's place.
    pub fn plan_recovery(&self, number: i64, only: Option<&str>) -> Result<Restoration> {
        let missing = || format!("There is no backup {number}; /recover lists them");
        let database = self.existing_database()?.with_context(missing)?;
        let mut owners: Vec<(String,)> = database.rows("SELECT session FROM backups WHERE id = ?", [number])?;
        let (owner,) = owners.pop().with_context(missing)?;
        let mut files = kept_files(&database, number)?;
        let mut plan = Restoration { owner: Some(SessionId(owner)), ..Restoration::default() };
        if let Some(only) = only {
            let wanted = Path::new(only).strip_prefix(self.workspace.root()).unwrap_or(Path::new(only));
            let wanted: std::path::PathBuf = wanted.components().filter(|name| *name != Component::CurDir).collect();
            files.retain(|file| file.path.as_path().starts_with(&wanted));
            ensure!(!files.is_empty(), "Backup {number} does not hold {only}");
        } else {
            self.plan_git_recovery(&database, number, &mut plan)?;
        }
        let mut placer = Placer { workspace: &self.workspace, moves: Transitions::new(), folders: HashMap::new() };
        let mut beside = Vec::new();
        for file in &files {
            let place = placer.add(file)?;
            if place != file.path && !file.state.is_folder() {
                beside.push(place);
            }
        }
        plan.notes.extend(caveat("Their own places are taken, so these come back under other names", &beside));
        plan.changes.files = diffs(&database, &placer.moves)?;
        plan.moves = placer.moves;
        Ok(plan)
    }

    fn plan_git_recovery(&self, database: &SnapshotDb, number: i64, plan: &mut Restoration) -> Result<()> {
        for (place, kept) in kept_refs(database, number)? {
            let repository =
                BlockingRepository::at(&self.workspace, &place, self.limits.max_time).context("it is not there");
            match repository.and_then(|repository| GitPlan::bring_back(repository, place.clone(), &kept)) {
                Ok(git) => plan.add_repository(git),
                Err(error) => plan.changes.caveats.push(format!(
                    "The commits of the repository{} stay in the backup, because {error:#}.",
                    within(&place)
                )),
            }
        }
        Ok(())
    }

    /// Saves all that `plan` replaces, and returns the backup's number if there is anything.
    pub(super) fn back_up(&self, database: &SnapshotDb, plan: &Restoration, action: &str) -> Result<Option<i64>> {
        let owner = plan.owner.as_ref().unwrap_or(&self.session);
        let number = database.add_backup(&owner.0, action)?;
        let add_file = "INSERT OR REPLACE INTO backup_files (backup, path, staged, state, replacement)
                        VALUES (?, ?, ?, ?, ?)";
        let mut kept = 0;
        for (path, &(from, to)) in &plan.moves {
            let is_unchanged = database.capture(&self.workspace, path)? == from;
            ensure!(is_unchanged, "{path} changed after its diff was made, so nothing was written");
            if from != State::Absent && !(from.is_folder() && to.is_folder()) {
                kept += database.run(add_file, (number, path, false, from, to))?;
            }
        }
        for git in &plan.repositories {
            supply_objects(database, git)?;
            let dropped = git.dropped(&self.workspace)?;
            for (path, bytes) in &dropped.staged {
                let state = State::File { mode: STAGED_FILE_MODE, content: database.add_blob(bytes)? };
                kept += database.run(add_file, (number, path, true, state, State::Absent))?;
            }
            for (key, value) in &dropped.refs {
                kept += database
                    .run("INSERT INTO backup_refs VALUES (?, ?, ?, ?)", (number, &git.destination, key, value))?;
            }
            if let Some(pack) = &dropped.pack {
                database.run("INSERT INTO backup_packs VALUES (?, ?, ?)", (number, &git.destination, pack))?;
            }
        }
        if kept == 0 {
            database.run("DELETE FROM backups WHERE id = ?", [number])?;
        }
        Ok((kept > 0).then_some(number))
    }
}

/// Gives Git back what it has deleted since a backup, the newest pack first, as one may build on another.
fn supply_objects(database: &SnapshotDb, git: &GitPlan) -> Result<()> {
    let packs = "SELECT rowid FROM backup_packs WHERE place = ? ORDER BY backup DESC";
    let mut packs = database.rows::<(i64,), Vec<_>>(packs, [&git.place])?.into_iter();
    while !git.has_objects() {
        let Some(row) = packs.next() else {
            bail!(
                "Git has deleted objects that it needs, so nothing was written. /recover NUMBER . brings back files alone"
            )
        };
        for (pack,) in database.rows::<(Vec<u8>,), Vec<_>>("SELECT pack FROM backup_packs WHERE rowid = ?", row)? {
            git.unpack(&pack)?;
        }
    }
    Ok(())
}

struct KeptFile {
    path: WorkspacePath,
    is_staged: bool,
    state: State,
    replacement: State,
}

/// Returns a backup's files. Folders come before what is in them.
fn kept_files(database: &SnapshotDb, number: i64) -> Result<Vec<KeptFile>> {
    let query = "SELECT path, staged, state, replacement FROM backup_files
                 WHERE backup = ? AND state NOT IN (?, ?) ORDER BY staged, path";
    let rows: Vec<(WorkspacePath, bool, State, State)> =
        database.rows(query, (number, State::Absent, State::Unknown))?;
    let file = |(path, is_staged, state, replacement)| KeptFile { path, is_staged, state, replacement };
    Ok(rows.into_iter().map(file).collect())
}

fn kept_refs(database: &SnapshotDb, number: i64) -> Result<BTreeMap<WorkspacePath, Vec<(Key, String)>>> {
    let query = "SELECT place, key, value FROM backup_refs WHERE backup = ?";
    let mut refs = BTreeMap::<_, Vec<_>>::new();
    for (place, key, value) in database.rows::<(WorkspacePath, Key, String), Vec<_>>(query, [number])? {
        refs.entry(place).or_default().push((key, value));
    }
    Ok(refs)
}

/// Finds each recovered file a place where it is in nobody's way.
struct Placer<'a> {
    workspace: &'a Workspace,
    moves: Transitions,
    /// Where each folder of the backup is recovered.
    folders: HashMap<WorkspacePath, WorkspacePath>,
}

impl Placer<'_> {
    /// Returns where the file comes back.
    fn add(&mut self, file: &KeptFile) -> Result<WorkspacePath> {
        if file.state.is_folder() {
            let place = self.folder(&file.path)?;
            if !self.workspace.has(&place) {
                self.moves.insert(place.clone(), (State::Absent, file.state));
            }
            return Ok(place);
        }
        let workspace = self.workspace;
        for (attempt, place) in self.candidates(&file.path)?.enumerate().skip(file.is_staged.into()) {
            if self.moves.contains_key(&place) || self.folders.values().any(|folder| *folder == place) {
                continue;
            }
            let current = workspace.state_of(&place);
            if current == file.state {
                return Ok(place);
            }
            let is_hard_linked =
                || workspace.read_file(&place).ok().flatten().is_some_and(|file| file.is_hard_linked());
            let is_replacement = attempt == 0 && current == file.replacement && current.blob().is_some();
            if current == State::Absent || (is_replacement && !is_hard_linked()) {
                self.moves.insert(place.clone(), (current, file.state));
                return Ok(place);
            }
        }
        bail!("there is no free name for {}", file.path)
    }

    fn folder(&mut self, path: &WorkspacePath) -> Result<WorkspacePath> {
        if path.is_root() {
            return Ok(path.clone());
        } else if let Some(place) = self.folders.get(path) {
            return Ok(place.clone());
        }
        let place = self.candidates(path)?.find(|place| {
            let state = self.moves.get(place).map_or_else(|| self.workspace.state_of(place), |(_, to)| *to);
            state == State::Absent || state.is_folder()
        });
        let place = place.with_context(|| format!("there is no free name for {path}"))?;
        self.folders.insert(path.clone(), place.clone());
        Ok(place)
    }

    /// Returns the path's own name, then `NAME.recovered`, `NAME.recovered-2` and so on.
    fn candidates(&mut self, path: &WorkspacePath) -> Result<impl Iterator<Item = WorkspacePath> + use<>> {
        let folder = self.folder(&path.parent())?;
        let name = path.as_path().file_name().context("a backup holds an empty path")?.to_owned();
        Ok((0..=MAX_RECOVERED_COPIES).map(move |attempt| {
            let suffix = match attempt {
                0 => return folder.child(&name),
                1 => ".recovered".to_owned(),
                _ => format!(".recovered-{attempt}"),
            };
            let stem = &name.as_bytes()[..name.len().min(MAX_STEM_BYTES)];
            folder.child(OsStr::from_bytes(&[stem, suffix.as_bytes()].concat()))
        }))
    }
}
