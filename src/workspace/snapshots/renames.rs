//! Moves a folder back whole: what has a copy is restored, and all the rest is carried along.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::renameat;

use super::review::Transitions;
use super::state::State;
use crate::workspace::files::read::Kind;
use crate::workspace::{Workspace, WorkspacePath};

/// The move of a folder, or of something in it, to another path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rename {
    pub source: WorkspacePath,
    pub target: WorkspacePath,
}

impl Rename {
    pub fn reversed(&self) -> Self {
        Self { source: self.target.clone(), target: self.source.clone() }
    }

    /// Returns where it takes `path`, if that is the source or lies in it.
    fn apply(&self, path: &WorkspacePath) -> Option<WorkspacePath> {
        let rest = path.as_path().strip_prefix(self.source.as_path()).ok()?;
        let moved: std::path::PathBuf = self.target.as_path().iter().chain(rest).collect();
        WorkspacePath::stored(moved.as_os_str().as_bytes())
    }
}

/// Returns where `path` is after renames that happen together. The innermost one decides.
pub fn relocate(renames: &[Rename], path: &WorkspacePath) -> WorkspacePath {
    let innermost = renames.iter().filter(|rename| path.is_within(&rename.source)).max_by_key(|rename| &rename.source);
    innermost.and_then(|rename| rename.apply(path)).unwrap_or_else(|| path.clone())
}

/// The folders that each step has moved.
#[derive(Default)]
pub struct Renames(BTreeMap<i64, Vec<Rename>>);

impl Renames {
    pub fn add(&mut self, step: i64, rename: Rename) {
        self.0.entry(step).or_default().push(rename);
    }

    /// Returns whether `path` is in a folder that `step` has moved, at either end of the move.
    pub fn concerns(&self, path: &WorkspacePath, step: i64) -> bool {
        let mut renames = self.0.get(&step).into_iter().flatten();
        renames.any(|rename| path.is_within(&rename.source) || path.is_within(&rename.target))
    }

    /// Returns where what was at `path` after `step` is after the last one.
    pub fn follow(&self, path: &WorkspacePath, step: i64) -> WorkspacePath {
        let later = self.0.range(step..).filter(|(later, _)| **later != step);
        later.fold(path.clone(), |path, (_, renames)| relocate(renames, &path))
    }

    /// Returns where what was at `path` before `step` was before the first one.
    fn trace(&self, path: &WorkspacePath, step: i64) -> WorkspacePath {
        let earlier = self.0.range(..step).rev();
        earlier.fold(path.clone(), |path, (_, renames)| {
            relocate(&renames.iter().map(Rename::reversed).collect::<Vec<_>>(), &path)
        })
    }

    /// Returns the renames that take each folder from where it is now to where it was at first.
    pub fn ways_back(&self) -> Vec<Rename> {
        let all = self.0.iter().flat_map(|(step, renames)| renames.iter().map(move |rename| (*step, rename)));
        let ways = all.map(|(step, Rename { source, target })| Rename {
            source: self.follow(target, step),
            target: self.trace(source, step),
        });
        ways.filter(|way| way.source != way.target).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// What a restoration renames, because it would otherwise stay behind in a folder that moves back.
#[derive(Default)]
pub struct Leftovers {
    pub carried: Vec<Rename>,
    /// The paths that cannot be carried, as something is in their way.
    pub stranded: Vec<WorkspacePath>,
}

impl Leftovers {
    /// Finds what is left in the folders that `moves` removes, and adds `went_along`, which is known to have come with
    /// a folder. What is carried takes the place of whatever `moves` would have restored there.
    pub fn find(
        workspace: &Workspace,
        ways_back: &[Rename],
        went_along: &[WorkspacePath],
        moves: &mut Transitions,
    ) -> Self {
        let has_moved = |path: &&WorkspacePath| relocate(ways_back, path) != **path;
        let goes = |path: &WorkspacePath| moves.get(path).is_some_and(|(_, to)| *to == State::Absent);
        let mut sources: BTreeSet<_> = went_along.iter().filter(has_moved).cloned().collect();
        let folders = moves.iter().filter(|(_, (from, _))| from.is_folder()).map(|(path, _)| path);
        for folder in folders.filter(|folder| goes(folder)).filter(has_moved) {
            let entries = workspace.absolute(folder).read_dir().into_iter().flatten().flatten();
            sources.extend(entries.map(|entry| folder.child(&entry.file_name())).filter(|path| !goes(path)));
        }

        let mut leftovers = Self::default();
        // Folders come before what is in them.
        for source in sources {
            if leftovers.carries(&source) {
                continue;
            }
            let target = relocate(ways_back, &source);
            let will_be_folder = |folder: WorkspacePath| {
                matches!(workspace.kind(&folder), Ok(Kind::Absent | Kind::Folder { .. }))
                    && moves.get(&folder).is_none_or(|(_, to)| to.is_folder())
            };
            let is_taken = leftovers.carried.iter().any(|carried| carried.target == target);
            if is_taken || workspace.has(&target) || !target.folders().all(will_be_folder) {
                leftovers.stranded.push(source);
                continue;
            }
            for end in [&source, &target] {
                let inside = moves.range(end..).map(|(path, _)| path).take_while(|path| path.is_within(end));
                for path in inside.cloned().collect::<Vec<_>>() {
                    moves.remove(&path);
                }
            }
            leftovers.carried.push(Rename { source, target });
        }
        leftovers
    }

    pub fn carries(&self, path: &WorkspacePath) -> bool {
        self.carried.iter().any(|carried| path.is_within(&carried.source))
    }
}

impl WorkspacePath {
    /// Returns whether it is `place` or lies in it.
    pub(super) fn is_within(&self, place: &Self) -> bool {
        self.as_path().starts_with(place.as_path())
    }
}

impl Workspace {
    pub(super) fn has(&self, path: &WorkspacePath) -> bool {
        !matches!(self.kind(path), Ok(Kind::Absent))
    }

    /// Renames a path. It makes the target's folders too, and replaces nothing.
    pub(super) fn carry(&self, rename: &Rename) -> io::Result<()> {
        let (old_folder, old_name) = self.open_parent(&rename.source, false)?;
        let (new_folder, new_name) = self.open_parent(&rename.target, true)?;
        if self.has(&rename.target) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        Ok(renameat(old_folder, old_name, new_folder, new_name)?)
    }
}
