//! Works out what a repository goes back to, or why it has to stay as it is.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::state::{
    GitState, GitTransitions, Head, IndexEntry, Key, SHORT_ID_LENGTH, operation_name, stash_difference, stash_entry,
    value,
};
use crate::workspace::git::blocking::BlockingRepository;
use crate::workspace::snapshots::review::listed;
use crate::workspace::{Workspace, WorkspacePath};

/// Each changed key's values before and after, step by step.
pub type GitTrails = BTreeMap<Key, Vec<(String, String)>>;

/// The changes that a restoration makes to one repository.
pub struct GitPlan {
    /// Where the work tree is now.
    pub place: WorkspacePath,
    /// Where the work tree is once the files are restored, which differs if its folder moves.
    pub destination: WorkspacePath,
    pub moves: GitTransitions,
    /// The value of [`Key::Head`] when the plan was made.
    pub head: String,
    pub caveats: Vec<String>,
    pub(super) repository: BlockingRepository,
}

/// Why a repository cannot be taken back.
pub struct Refusal {
    pub reason: String,
    /// The files of its work tree then have to stay too.
    pub binds_files: bool,
    /// What has changed in the repository, and stays so.
    pub changes: String,
}

impl Refusal {
    pub fn new(reason: String, trails: &GitTrails) -> Self {
        let net = net_changes(trails);
        let binds_files = net.keys().any(Key::binds_files) || changes_submodules(&net);
        Self { reason, binds_files, changes: describe(&net) }
    }
}

impl GitPlan {
    fn empty(repository: BlockingRepository, place: WorkspacePath, current: &GitState) -> Self {
        let head = value(current, &Key::Head).to_owned();
        Self { destination: place.clone(), place, moves: GitTransitions::new(), head, caveats: Vec::new(), repository }
    }

    /// Plans to take `trails` back. The error is the reason why that cannot be done whole.
    pub fn take_back(
        workspace: &Workspace,
        repository: BlockingRepository,
        place: WorkspacePath,
        trails: &GitTrails,
        has_changed_files: bool,
    ) -> Result<Self> {
        let current = repository.read()?;
        let mut plan = Self::empty(repository, place, &current);
        plan.rewind(trails, &current)?;
        if let Some(operation) = current.get(&Key::Operation) {
            ensure!(!plan.binds_files(), "a {} is under way", operation_name(operation));
        }
        ensure!(!changes_submodules(&plan.moves), "a submodule was added, moved or removed");
        plan.respect_other_work_trees(has_changed_files)?;
        plan.check_branch(&current)?;
        plan.check_reach(workspace)?;
        plan.leave_what_was_committed(trails)?;
        Ok(plan)
    }

    /// Plans to bring back what a backup holds, beside all that the repository has now.
    pub fn bring_back(repository: BlockingRepository, place: WorkspacePath, kept: &[(Key, String)]) -> Result<Self> {
        let current = repository.read()?;
        let mut plan = Self::empty(repository, place, &current);
        for (key, kept) in kept {
            if let Key::Ref(name) = key {
                plan.add_ref(name, kept, &current);
            } else {
                let stash = value(&current, &Key::Stash);
                let missing = stash_difference(kept, stash);
                if !missing.is_empty() {
                    plan.moves.insert(Key::Stash, (stash.to_owned(), format!("{}\n{stash}", missing.join("\n"))));
                }
            }
        }
        Ok(plan)
    }

    /// Gives `object` the name that it had, or `NAME.recovered` if that is taken.
    fn add_ref(&mut self, name: &str, object: &str, current: &GitState) {
        // Git allows no `a/b` beside an `a`, so the other names have no folders.
        let short = short_name(name);
        let recovered = format!("{}{}.recovered", &name[..name.len() - short.len()], short.replace('/', "-"));
        let numbered = (2..).map(|number| format!("{recovered}-{number}"));
        for name in [name.to_owned(), recovered.clone()].into_iter().chain(numbered) {
            let clashes = |key: &Key| match key {
                Key::Ref(other) => Path::new(other).starts_with(&name) || Path::new(&name).starts_with(other),
                _ => false,
            };
            if value(current, &Key::Ref(name.clone())) == object {
                return;
            } else if !current.keys().chain(self.moves.keys()).any(clashes) {
                self.moves.insert(Key::Ref(name), (String::new(), object.to_owned()));
                return;
            }
        }
    }

    /// Returns whether `HEAD` or the stash moves, so that the files have to go back whole as well.
    pub fn binds_files(&self) -> bool {
        self.moves.keys().any(Key::binds_files)
    }

    pub fn moves_stash(&self) -> bool {
        self.moves.contains_key(&Key::Stash)
    }

    /// Returns the paths of the workspace whose entries in the index change.
    pub fn index_paths(&self, workspace: &Workspace) -> HashSet<WorkspacePath> {
        index_names(&self.moves).filter_map(|name| self.repository.locate(workspace, name)).collect()
    }

    /// Returns a warning for each branch that would lose commits which have been pushed.
    pub fn pushed_commits(&self) -> Vec<String> {
        let warning = |(key, (from, to)): (&Key, &(String, String))| {
            let Key::Ref(name) = key else { return None };
            // A branch that goes altogether is not left behind its remote.
            if from.is_empty() || to.is_empty() || !name.starts_with("refs/heads/") {
                return None;
            }
            let dropped = self.repository.text(&["rev-list", "--topo-order", from, &format!("^{to}"), "--"]).ok()?;
            let oldest = dropped.lines().next_back()?;
            let list = ["for-each-ref", "--format=%(refname:short)", "--contains", oldest, "refs/remotes"];
            let remotes = self.repository.text(&list).ok()?;
            Some(format!(
                "Commit {} is on {}, and stays there. Only your branch {} loses it.",
                short_id(oldest),
                remotes.lines().next_back()?,
                short_name(name)
            ))
        };
        self.moves.iter().filter_map(warning).collect()
    }

    /// Returns the commit that `HEAD` is at once the plan is carried out, which is empty if there is none.
    pub fn final_commit(&self) -> &str {
        Head::parse(self.moves.get(&Key::Head).map_or(&self.head, |(_, to)| to)).commit
    }

    /// Names the commits that the current branch loses, if it loses any.
    pub fn dropped_commits(&self) -> Option<String> {
        let (from, to) = self.moves.get(&Key::Head)?;
        let [from, to] = [from, to].map(|value| Head::parse(value));
        if from.branch != to.branch || from.commit.is_empty() {
            return None;
        }
        let kept = format!("^{}", to.commit);
        let range: &[&str] = if to.commit.is_empty() { &[from.commit, "--"] } else { &[from.commit, &kept, "--"] };
        self.repository.list_commits(range, b"")
    }

    pub fn description(&self) -> String {
        describe(&self.moves)
    }

    /// Works out the value that each key goes back to. Whatever is not as a step left it has been changed by somebody
    /// else.
    fn rewind(&mut self, trails: &GitTrails, current: &GitState) -> Result<()> {
        let mut foreign = Vec::new();
        for (key, (first, _)) in net_changes(trails) {
            let now = value(current, &key);
            let mut steps = trails.get(&key).into_iter().flatten().filter(|(before, after)| before != after).rev();
            let target = steps.try_fold(now, |target, (before, after)| {
                (target == after || target == before).then_some(before.as_str())
            });
            match (&key, target) {
                (Key::Unreadable, _) => bail!("Git could not read the repository"),
                _ if now == first => {}
                (Key::Identity, _) => bail!("the repository is new, and undo never deletes one"),
                (Key::Operation, _) if now.is_empty() => {
                    bail!("a {} was ended, and cannot be begun again", operation_name(&first))
                }
                (Key::Operation, _) => bail!("a {} is under way, which Git itself can abort", operation_name(now)),
                (_, Some(target)) => _ = self.moves.insert(key, (now.to_owned(), target.to_owned())),
                (Key::Head, None) => bail!("HEAD has moved again since"),
                (Key::Stash, None) => bail!("the stash has changed again since"),
                (Key::Ref(name), None) => foreign.push(short_name(name).to_owned()),
                (Key::Index(name), None) => foreign.push(format!("the staged {}", String::from_utf8_lossy(name))),
            }
        }
        if !foreign.is_empty() {
            self.caveats.push(format!("Changed in Git since, and those changes stay: {}", listed(&foreign)));
        }
        Ok(())
    }

    /// Keeps the plan off what other work trees use. Work trees share their branches and their stash, but we know the
    /// files of this one only.
    fn respect_other_work_trees(&mut self, has_changed_files: bool) -> Result<()> {
        if self.moves.keys().all(|key| matches!(key, Key::Index(_))) {
            return Ok(());
        }
        let list = self.repository.run(&["worktree", "list", "--porcelain"], b"")?;
        let list = String::from_utf8_lossy(&list);
        if list.lines().filter(|line| line.starts_with("worktree ")).count() == 1 {
            return Ok(());
        }
        if let Some((from, to)) = self.moves.get(&Key::Stash) {
            let drops_entries = !stash_difference(from, to).is_empty();
            ensure!(has_changed_files || !drops_entries, "the stash may have been made in another work tree");
        }
        let own = Head::parse(&self.head).branch;
        for branch in list.lines().filter_map(|line| line.strip_prefix("branch ")).filter(|branch| *branch != own) {
            let name = short_name(branch);
            let is_wanted = self.moves.get(&Key::Head).is_some_and(|(_, to)| Head::parse(to).branch == branch);
            ensure!(!is_wanted, "{name} is checked out in another work tree");
            if self.moves.remove(&Key::Ref(branch.to_owned())).is_some() {
                self.caveats.push(format!("The branch {name} is left to the work tree that has it checked out."));
            }
        }
        Ok(())
    }

    /// Fails unless the branch that `HEAD` ends up on is at `HEAD`'s commit, since the files that come back fit that
    /// commit only.
    fn check_branch(&self, current: &GitState) -> Result<()> {
        let head = Head::parse(self.moves.get(&Key::Head).map_or(&self.head, |(_, to)| to));
        let branch = Key::Ref(head.branch.to_owned());
        let commit = self.moves.get(&branch).map_or(value(current, &branch), |(_, to)| to);
        ensure!(head.branch.is_empty() || commit == head.commit, "{} has moved since", short_name(head.branch));
        Ok(())
    }

    /// Fails if Git may have changed files outside the workspace, which can be only a part of the work tree.
    fn check_reach(&self, workspace: &Workspace) -> Result<()> {
        if self.binds_files() && !self.repository.tree.starts_with(workspace.root()) {
            let is_inside = index_names(&self.moves).all(|name| self.repository.locate(workspace, name).is_some());
            ensure!(is_inside && !self.moves_stash(), "Git may have changed files outside the workspace too");
        }
        Ok(())
    }

    /// Drops from the plan the index entries that the user has committed since. To put one back would stage the reverse
    /// of that commit.
    fn leave_what_was_committed(&mut self, trails: &GitTrails) -> Result<()> {
        let heads = trails.get(&Key::Head).map_or(&[][..], Vec::as_slice);
        let staged_on = heads.iter().filter(|(before, after)| before == after).chain(heads.last());
        let commit = Head::parse(&self.head).commit;
        let has_moved = staged_on.map(|(_, after)| Head::parse(after).commit).any(|then| then != commit);
        if has_moved && !self.moves.contains_key(&Key::Head) {
            let staged = self.repository.staged_names(commit)?;
            self.moves.retain(|key, _| !matches!(key, Key::Index(name) if !staged.contains(name)));
        }
        Ok(())
    }
}

/// Returns each key's first and last value, where those differ.
fn net_changes(trails: &GitTrails) -> GitTransitions {
    let ends = trails.iter().filter_map(|(key, trail)| {
        let mut steps = trail.iter().filter(|(before, after)| before != after);
        let first = steps.next()?;
        let last = steps.next_back().unwrap_or(first);
        Some((key.clone(), (first.0.clone(), last.1.clone())))
    });
    ends.filter(|(_, (first, last))| first != last).collect()
}

/// Returns whether a submodule is added, moved or removed. Git also records a submodule in its configuration and its
/// own folder, of which there is no snapshot.
fn changes_submodules(moves: &GitTransitions) -> bool {
    let is_submodule = |value: &str| IndexEntry::parse_all(value).any(|entry| entry.is_submodule());
    moves.contains_key(&Key::Index(b".gitmodules".to_vec()))
        && moves.iter().any(|(key, (from, to))| matches!(key, Key::Index(_)) && is_submodule(from) != is_submodule(to))
}

fn index_names(moves: &GitTransitions) -> impl Iterator<Item = &[u8]> {
    moves.keys().filter_map(|key| if let Key::Index(name) = key { Some(&name[..]) } else { None })
}

impl Key {
    /// Returns what a user calls a branch, a tag or the stash.
    pub fn label(&self) -> String {
        match self {
            Self::Ref(name) if name.starts_with("refs/tags/") => format!("tag {}", short_name(name)),
            Self::Ref(name) => format!("branch {}", short_name(name)),
            _ => "the stash".to_owned(),
        }
    }
}

fn short_name(name: &str) -> &str {
    name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/tags/")).unwrap_or(name)
}

fn short_id(object: &str) -> &str {
    if object.is_empty() { "nothing" } else { object.get(..SHORT_ID_LENGTH).unwrap_or(object) }
}

fn describe(moves: &GitTransitions) -> String {
    let mut parts = Vec::new();
    for (key, (from, to)) in moves {
        match key {
            Key::Head => {
                let [from, to] = [from, to].map(|value| match Head::parse(value) {
                    Head { commit, branch: "" } => short_id(commit),
                    Head { branch, .. } => short_name(branch),
                });
                // On one branch, the branch's own move says it.
                if from != to {
                    parts.push(format!("HEAD from {from} to {to}"));
                }
            }
            Key::Stash => {
                for (verb, entries) in [("dropped", stash_difference(from, to)), ("added", stash_difference(to, from))]
                {
                    parts.extend(entries.iter().map(|line| format!("stash {} {verb}", short_id(stash_entry(line).0))));
                }
            }
            Key::Ref(_) => parts.push(format!("{} from {} to {}", key.label(), short_id(from), short_id(to))),
            Key::Identity | Key::Unreadable | Key::Operation | Key::Index(_) => {}
        }
    }
    let names: Vec<_> = index_names(moves).map(String::from_utf8_lossy).collect();
    let index = (!names.is_empty()).then(|| format!("the index for {}", listed(&names)));
    let refs = (!parts.is_empty()).then(|| listed(&parts));
    refs.into_iter().chain(index).collect::<Vec<_>>().join("; ")
}
