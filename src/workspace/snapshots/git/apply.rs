//! Carries out a plan in its repository, having first saved what that drops.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::plan::GitPlan;
use super::state::{
    GitState, GitTransitions, Head, INTENT_TO_ADD, IndexEntry, Key, stash_difference, stash_entry, value,
};
use crate::workspace::git::blocking::{BlockingRepository, records};
use crate::workspace::snapshots::state::State;
use crate::workspace::{Workspace, WorkspacePath};

const MAX_UNPUSHED_BYTES: u64 = 16 << 20;
const REFLOG_MESSAGE: &str = "zcoder-gui: restore";
/// A commit that only a detached `HEAD` led to is recovered on this branch.
const DETACHED_BRANCH: &str = "refs/heads/detached";

/// What a plan takes out of its repository.
#[derive(Default)]
pub struct Dropped {
    /// Refs with their objects, and under [`Key::Stash`] the entries that go.
    pub refs: GitState,
    /// The versions of files that only the index holds.
    pub staged: Vec<(WorkspacePath, Vec<u8>)>,
    /// The objects that Git is then free to delete.
    pub pack: Option<Vec<u8>>,
}

impl GitPlan {
    /// Returns whether Git still has every object that the plan needs.
    pub fn has_objects(&self) -> bool {
        let wanted: String =
            self.moves.iter().flat_map(|(key, (_, to))| objects(key, to)).map(|object| format!("{object}\n")).collect();
        let walk = ["rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"];
        wanted.is_empty() || self.repository.run(&walk, wanted.as_bytes()).is_ok()
    }

    pub fn unpack(&self, pack: &[u8]) -> Result<()> {
        self.repository.run(&["unpack-objects", "-q"], pack).map(drop)
    }

    /// Returns what the plan takes out of its repository. It has to be called before any file is restored.
    pub fn dropped(&self, workspace: &Workspace) -> Result<Dropped> {
        let current = self.verify(&self.repository)?;
        let mut dropped = Dropped::default();
        for (key, (from, to)) in self.moves.iter().filter(|(_, (from, _))| !from.is_empty()) {
            let (key, lost) = match key {
                Key::Ref(_) => (key.clone(), from.clone()),
                Key::Stash => (Key::Stash, stash_difference(from, to).join("\n")),
                Key::Head if Head::parse(from).branch.is_empty() => {
                    (Key::Ref(DETACHED_BRANCH.to_owned()), Head::parse(from).commit.to_owned())
                }
                _ => continue,
            };
            if !lost.is_empty() {
                dropped.refs.insert(key, lost);
            }
        }
        let blobs = self.save_staged(workspace, &mut dropped)?;
        let mut wanted: Vec<_> = dropped.refs.iter().flat_map(|(key, value)| objects(key, value)).collect();
        wanted.extend(blobs);
        if !wanted.is_empty() {
            dropped.pack = Some(self.pack(&wanted, &current)?);
        }
        Ok(dropped)
    }

    /// Returns the staged blobs that a redo will need. A large one is left to its file, which stays.
    fn save_staged(&self, workspace: &Workspace, dropped: &mut Dropped) -> Result<Vec<&str>> {
        if !self.moves.keys().any(|key| matches!(key, Key::Index(_))) {
            return Ok(Vec::new());
        }
        let staged = self.repository.staged_names(Head::parse(&self.head).commit)?;
        let compare = ["diff-files", "--ignore-submodules=all", "--name-only", "-z"];
        let modified = self.repository.run_unfiltered(&compare, b"")?;
        let modified: HashSet<_> = records(&modified).collect();
        let mut blobs = Vec::new();
        for (key, (from, _)) in &self.moves {
            let Key::Index(name) = key else { continue };
            let entry = IndexEntry::parse_all(from).find(|entry| entry.stage == "0" && !entry.is_submodule());
            let Some(entry) = entry.filter(|_| staged.contains(name)) else { continue };
            let path = self.repository.locate(workspace, name);
            let file = path.as_ref().map_or(State::Unknown, |path| workspace.state_of(path));
            let is_modified = modified.contains(&name[..]);
            if is_modified || file != State::Unknown {
                blobs.push(entry.object);
            }
            if is_modified {
                let bytes = self.repository.run(&["cat-file", "blob", entry.object], b"")?;
                // What was staged above the workspace is recovered inside it, under its path in the repository.
                if let Some(path) =
                    path.or(WorkspacePath::stored(name)).filter(|_| file.blob() != Some(blake3::hash(&bytes)))
                {
                    dropped.staged.push((path, bytes));
                }
            }
        }
        Ok(blobs)
    }

    /// Packs `wanted` with the history that has not been pushed, since the user may yet rewrite that. If it is much,
    /// all that the remaining refs lead to is left out.
    fn pack(&self, wanted: &[&str], current: &GitState) -> Result<Vec<u8>> {
        let mut revisions: String = wanted.iter().map(|object| format!("{object}\n")).collect();
        revisions += &self.repository.text(&["for-each-ref", "--format=^%(objectname)", "refs/remotes"])?;
        let mut revisions = revisions.trim_end().to_owned() + "\n";
        let usage = self.repository.run(&["rev-list", "--objects", "--disk-usage", "--stdin"], revisions.as_bytes());
        let usage = usage.ok().and_then(|bytes| String::from_utf8_lossy(&bytes).trim().parse::<u64>().ok());
        if usage.is_none_or(|bytes| bytes > MAX_UNPUSHED_BYTES) {
            let unmoved = current.iter().filter(|(key, _)| !self.moves.contains_key(key));
            let after = unmoved.chain(self.moves.iter().map(|(key, (_, to))| (key, to)));
            let refs = after.filter(|(key, _)| matches!(key, Key::Ref(_) | Key::Head));
            revisions.extend(refs.flat_map(|(key, value)| objects(key, value)).map(|object| format!("^{object}\n")));
        }
        self.repository.run(&["pack-objects", "--revs", "--stdout", "--quiet"], revisions.as_bytes())
    }

    /// Returns the current state, unless somebody has changed a key of the plan.
    pub fn verify(&self, repository: &BlockingRepository) -> Result<GitState> {
        let current = repository.read()?;
        // Another work tree of the same repository may have had its turn already.
        let is_as_planned = self.moves.iter().all(|(key, (from, to))| [&**from, to].contains(&value(&current, key)));
        ensure!(is_as_planned, "Git's state changed after the question was asked");
        Ok(current)
    }

    /// Makes the plan's changes. `current` is what [`verify`](Self::verify) has returned.
    pub fn apply(&self, repository: &BlockingRepository, current: &GitState) -> Result<()> {
        repository.set(current, self.moves.iter().map(|(key, (_, to))| (key, to)))
    }

    /// Reverses as much of [`apply`](Self::apply) as was done.
    pub fn roll_back(&self, repository: &BlockingRepository) -> Result<()> {
        repository.set(&repository.read()?, self.moves.iter().map(|(key, (from, _))| (key, from)))
    }
}

/// Returns the objects of this repository that a value names.
fn objects<'a>(key: &Key, value: &'a str) -> Vec<&'a str> {
    let all = match key {
        Key::Head => vec![Head::parse(value).commit],
        Key::Stash => value.lines().map(|line| stash_entry(line).0).collect(),
        Key::Ref(_) => vec![value],
        Key::Index(_) => {
            let blobs =
                IndexEntry::parse_all(value).filter(|entry| !entry.is_submodule() && entry.tag != INTENT_TO_ADD);
            blobs.map(|entry| entry.object).collect()
        }
        Key::Identity | Key::Unreadable | Key::Operation => Vec::new(),
    };
    all.into_iter().filter(|object| !object.is_empty()).collect()
}

impl BlockingRepository {
    fn set<'a>(&self, current: &GitState, wanted: impl Iterator<Item = (&'a Key, &'a String)>) -> Result<()> {
        let moves = wanted.map(|(key, to)| (key.clone(), (value(current, key).to_owned(), to.clone())));
        let moves: GitTransitions = moves.filter(|(_, (from, to))| from != to).collect();
        // The index comes first, as its lock is the likeliest to be taken.
        self.set_index(&moves)?;
        self.set_refs(&moves)?;
        if let Some((from, to)) = moves.get(&Key::Head) {
            self.set_head(&Head::parse(from), &Head::parse(to))?;
        }
        if let Some((from, to)) = moves.get(&Key::Stash) {
            self.set_stash(from, to)?;
        }
        Ok(())
    }

    fn set_index(&self, moves: &GitTransitions) -> Result<()> {
        let [mut removals, mut entries, mut intents, mut skipped, mut assumed] = [const { Vec::new() }; 5];
        for (key, (from, to)) in moves {
            let Key::Index(name) = key else { continue };
            let name = [&name[..], b"\0"].concat();
            // A mode of zero removes every stage of the path.
            if let Some(old) = IndexEntry::parse_all(from).next() {
                removals.extend([format!("0 {} 0\t", old.object).as_bytes(), &name].concat());
            }
            for IndexEntry { tag, mode, object, stage } in IndexEntry::parse_all(to) {
                if tag == INTENT_TO_ADD {
                    intents.extend(&name);
                    continue;
                }
                entries.extend([format!("{mode} {object} {stage}\t").as_bytes(), &name].concat());
                if tag.eq_ignore_ascii_case("S") {
                    skipped.extend(&name);
                }
                if ["h", "s"].contains(&tag) {
                    assumed.extend(&name);
                }
            }
        }
        // Git takes no intent to add a file that is not there.
        let exists =
            |name: &&[u8]| WorkspacePath::stored(name).is_some_and(|name| self.tree.join(name.as_path()).exists());
        let intents = records(&intents).filter(exists).flat_map(|name| [name, b"\0"].concat()).collect();
        let commands: [(&[&str], Vec<u8>); 4] = [
            (&["update-index", "-z", "--index-info"], [removals, entries].concat()),
            (&["update-index", "--skip-worktree", "-z", "--stdin"], skipped),
            (&["update-index", "--assume-unchanged", "-z", "--stdin"], assumed),
            (&["add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul"], intents),
        ];
        for (arguments, input) in commands.iter().filter(|(_, input)| !input.is_empty()) {
            self.run_unfiltered(arguments, input)?;
        }
        Ok(())
    }

    fn set_refs(&self, moves: &GitTransitions) -> Result<()> {
        let mut deletions = String::new();
        let mut updates = String::new();
        for (key, (from, to)) in moves {
            match key {
                Key::Ref(name) if to.is_empty() => deletions += &format!("delete {name} {from}\n"),
                Key::Ref(name) if from.is_empty() => updates += &format!("create {name} {to}\n"),
                Key::Ref(name) => updates += &format!("update {name} {to} {from}\n"),
                _ => {}
            }
        }
        // One transaction cannot both delete `a/b` and create `a`.
        for transaction in [deletions, updates].iter().filter(|transaction| !transaction.is_empty()) {
            self.run(&["update-ref", "-m", REFLOG_MESSAGE, "--no-deref", "--stdin"], transaction.as_bytes())?;
        }
        Ok(())
    }

    fn set_head(&self, from: &Head, to: &Head) -> Result<()> {
        if to.branch.is_empty() {
            self.run(&["update-ref", "-m", REFLOG_MESSAGE, "--no-deref", "HEAD", to.commit], b"")?;
        } else if to.branch != from.branch {
            self.run(&["symbolic-ref", "-m", REFLOG_MESSAGE, "HEAD", to.branch], b"")?;
        }
        Ok(())
    }

    /// Rewrites the stash. Git adds only at the top. The new entries go there first, so that a crash loses none of the
    /// old ones.
    fn set_stash(&self, from: &str, to: &str) -> Result<()> {
        let old: Vec<_> = from.lines().rev().map(stash_entry).collect();
        let new: Vec<_> = to.lines().rev().map(stash_entry).collect();
        let shared = old.iter().zip(&new).take_while(|(old, new)| old.0 == new.0).count();
        let mut stale = old.len() - shared;
        // Git ignores an entry that is the same as the top one. It is the first to be added again.
        if stale > 0 && new.get(shared).map(|entry| entry.0) == old.last().map(|entry| entry.0) {
            self.run(&["stash", "drop", "--quiet"], b"")?;
            stale -= 1;
        }
        for (commit, message) in &new[shared..] {
            self.run(&["stash", "store", "--quiet", &format!("--message={message}"), commit], b"")?;
        }
        for _ in 0..stale {
            self.run(&["stash", "drop", "--quiet", &format!("stash@{{{}}}", new.len() - shared)], b"")?;
        }
        Ok(())
    }
}
