//! A repository's state as keys and values, which can then be followed one by one as files are.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::util::{first_chars, first_few};
use crate::workspace::git::blocking::{BlockingRepository, records};
use crate::workspace::snapshots::state::Stamp;

pub const SHORT_ID_LENGTH: usize = 8;
const MAX_NAMED_COMMITS: usize = 3;
const MAX_SUBJECT_CHARS: usize = 72;

/// Git keeps one of these in its folder for as long as the named operation waits for the user.
pub const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase or am"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick or revert"),
    ("BISECT_LOG", "bisect"),
];
/// The ids of the empty blob, under SHA-1 and SHA-256.
const EMPTY_BLOBS: [&str; 2] =
    ["e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813"];
/// Our own tag for an entry made by `git add --intent-to-add`, beside those of `git ls-files -v`.
pub const INTENT_TO_ADD: &str = "N";

/// One thing in a repository that can change. Each variant's comment says what its value is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// The inode and birth of the Git folder, which tell a moved repository from a new one.
    Identity,
    /// A hash of the fingerprint. It is the only key of a repository that Git will not read.
    Unreadable,
    /// The name of an unfinished operation, and on a second line what tells it from another of that name.
    Operation,
    /// See [`Head`].
    Head,
    /// A line for each entry, newest first, with its commit and its message.
    Stash,
    /// The object that a branch or tag points to.
    Ref(String),
    /// A line for each stage; see [`IndexEntry`].
    Index(Vec<u8>),
}

/// The value of every key of a repository. A key without a value is left out.
pub type GitState = BTreeMap<Key, String>;

/// The change of each key, from the first value to the second. An empty value stands for none.
pub type GitTransitions = BTreeMap<Key, (String, String)>;

pub fn value<'a>(state: &'a GitState, key: &Key) -> &'a str {
    state.get(key).map_or("", String::as_str)
}

impl Key {
    /// Returns whether the files of the work tree belong with its value, so that neither goes back without the other.
    pub fn binds_files(&self) -> bool {
        !matches!(self, Self::Ref(_) | Self::Index(_))
    }
}

impl ToSql for Key {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let bytes = match self {
            Self::Identity => b"identity".to_vec(),
            Self::Unreadable => b"unreadable".to_vec(),
            Self::Operation => b"operation".to_vec(),
            Self::Head => b"HEAD".to_vec(),
            Self::Stash => b"stash".to_vec(),
            Self::Ref(name) => name.clone().into_bytes(),
            Self::Index(name) => [b":", &name[..]].concat(),
        };
        Ok(bytes.into())
    }
}

impl FromSql for Key {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(match value.as_blob()? {
            b"identity" => Self::Identity,
            b"unreadable" => Self::Unreadable,
            b"operation" => Self::Operation,
            b"HEAD" => Self::Head,
            b"stash" => Self::Stash,
            [b':', name @ ..] => Self::Index(name.to_vec()),
            name => Self::Ref(String::from_utf8(name.to_vec()).or(Err(FromSqlError::InvalidType))?),
        })
    }
}

/// The value of [`Key::Head`]: a commit and a branch, with a space between them.
pub struct Head<'a> {
    /// The commit's id, which is empty on a branch without commits.
    pub commit: &'a str,
    /// The branch's whole ref, which is empty if `HEAD` is detached.
    pub branch: &'a str,
}

impl<'a> Head<'a> {
    pub fn parse(value: &'a str) -> Self {
        let (commit, branch) = value.split_once(' ').unwrap_or_default();
        Self { commit, branch }
    }
}

/// One line of the value of [`Key::Index`], as `git ls-files --stage -v` prints it.
pub struct IndexEntry<'a> {
    pub tag: &'a str,
    pub mode: &'a str,
    pub object: &'a str,
    pub stage: &'a str,
}

impl<'a> IndexEntry<'a> {
    pub fn parse_all(value: &'a str) -> impl Iterator<Item = Self> {
        value.lines().filter_map(|line| {
            let mut words = line.split(' ');
            Some(Self { tag: words.next()?, mode: words.next()?, object: words.next()?, stage: words.next()? })
        })
    }

    /// Returns whether the entry is a submodule, whose commit is in the submodule's own repository.
    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }
}

/// Returns the name in a value of [`Key::Operation`].
pub fn operation_name(value: &str) -> &str {
    value.lines().next().unwrap_or_default()
}

/// Returns what a file keeps when it is moved, and a new file in its place does not have.
fn identity(path: &Path) -> String {
    let stamp = path.metadata().ok().as_ref().map(Stamp::of);
    stamp.map(|stamp| format!("{} {}", stamp.inode(), stamp.born)).unwrap_or_default()
}

/// Splits a line of [`Key::Stash`] into its commit and its message.
pub fn stash_entry(line: &str) -> (&str, &str) {
    line.split_once(' ').unwrap_or((line, ""))
}

/// Returns the entries of the `first` stash that the `second` lacks.
pub fn stash_difference<'a>(first: &'a str, second: &str) -> Vec<&'a str> {
    let others: HashSet<_> = second.lines().map(|line| stash_entry(line).0).collect();
    first.lines().filter(|line| !others.contains(stash_entry(line).0)).collect()
}

impl BlockingRepository {
    pub(super) fn read(&self) -> Result<GitState> {
        let mut state = GitState::from([(Key::Identity, identity(&self.git_dir))]);
        if let Some((marker, operation)) = OPERATIONS.iter().find(|(marker, _)| self.git_dir.join(marker).exists()) {
            state.insert(Key::Operation, format!("{operation}\n{}", identity(&self.git_dir.join(marker))));
        }
        self.read_refs(&mut state)?;
        self.read_index(&mut state)?;
        Ok(state)
    }

    fn read_refs(&self, state: &mut GitState) -> Result<()> {
        let format = "--format=%(objectname) %(refname) %(symref)";
        for line in self.text(&["for-each-ref", format, "refs/heads", "refs/tags", "refs/stash"])?.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                [_, "refs/stash", _] => {
                    let log = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "refs/stash", "--"];
                    let entries = self.run(&log, b"")?;
                    state.insert(Key::Stash, String::from_utf8_lossy(&entries).into_owned());
                }
                [object, name, ""] => _ = state.insert(Key::Ref(name.to_owned()), object.to_owned()),
                // A symbolic ref follows the one that it names.
                _ => {}
            }
        }
        let head = match self.text(&["symbolic-ref", "--quiet", "HEAD"]) {
            Ok(branch) => format!("{} {branch}", value(state, &Key::Ref(branch.clone()))),
            Err(_) => format!("{} ", self.text(&["rev-parse", "--verify", "HEAD"])?),
        };
        state.insert(Key::Head, head);
        Ok(())
    }

    fn read_index(&self, state: &mut GitState) -> Result<()> {
        let mut empty_files = Vec::new();
        let listing = self.run(&["ls-files", "--stage", "-v", "-z"], b"")?;
        for record in records(&listing) {
            let tab = record.iter().position(|byte| *byte == b'\t').context("git ls-files gave no path")?;
            let entry = String::from_utf8_lossy(&record[..tab]);
            let name = &record[tab + 1..];
            if IndexEntry::parse_all(&entry).any(|entry| entry.stage == "0" && EMPTY_BLOBS.contains(&entry.object)) {
                empty_files.push(name);
            }
            let stages = state.entry(Key::Index(name.to_vec())).or_default();
            stages.push_str(&entry);
            stages.push('\n');
        }
        if empty_files.is_empty() {
            return Ok(());
        }
        // An intent to add is listed like an empty file, but is no part of a comparison with an empty tree.
        let added = self.staged_names("")?;
        for name in empty_files.into_iter().filter(|name| !added.contains(*name)) {
            if let Some(entry) = state.get_mut(&Key::Index(name.to_vec())) {
                entry.replace_range(..entry.find(' ').unwrap_or(0), INTENT_TO_ADD);
            }
        }
        Ok(())
    }

    /// Names the first few commits that `git rev-list` selects, each by its short id and subject, if it selects any.
    pub(crate) fn list_commits(&self, selection: &[&str], input: &[u8]) -> Option<String> {
        let options = ["rev-list", "--oneline", &format!("--abbrev={SHORT_ID_LENGTH}"), "--encoding=UTF-8"];
        let listing = self.run(&[&options, selection].concat(), input).ok()?;
        let listing = String::from_utf8_lossy(&listing);
        let commits = listing.lines().filter_map(|line| line.split_once(' '));
        let commits: Vec<_> =
            commits.map(|(id, subject)| format!("{id} “{}”", first_chars(subject, MAX_SUBJECT_CHARS))).collect();
        (!commits.is_empty()).then(|| first_few(commits.iter(), MAX_NAMED_COMMITS))
    }

    /// Returns the paths at which the index differs from `commit`, or from an empty tree if that is empty.
    pub(crate) fn staged_names(&self, commit: &str) -> Result<HashSet<Vec<u8>>> {
        let base = match commit {
            "" => self.text(&["hash-object", "-t", "tree", "--stdin"])?,
            commit => commit.to_owned(),
        };
        let options = ["--cached", "--ita-invisible-in-index", "--ignore-submodules=none", "--name-only", "-z"];
        let names = self.run(&[&["diff-index"], &options[..], &[&base, "--"]].concat(), b"")?;
        Ok(records(&names).map(<[u8]>::to_vec).collect())
    }
}
