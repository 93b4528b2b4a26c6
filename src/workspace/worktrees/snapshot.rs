//! Snapshots: the files of a folder as one Git tree, byte for byte, with those of nested repositories in their places.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempDir};

use super::files::{self, Content};
use super::git::{self, Git};
use super::ignored;
use crate::util::unix_time;
use crate::workspace::git::blocking::records;
use crate::workspace::git::folder;

const LINK_MODE: &str = "120000";
const EXECUTABLE_MODE: &str = "100755";
const FILE_MODE: &str = "100644";
/// A file that has changed this recently could change again without its times moving, so its hash is not cached.
const SETTLING_SECONDS: i64 = 2;

/// The files of a folder that Git does not ignore.
#[derive(Default)]
pub struct Listing {
    /// The paths, some of which may have been deleted.
    pub files: BTreeSet<PathBuf>,
    /// The top repository, whose path is empty, and those nested in it, outer before inner.
    pub repositories: Vec<(PathBuf, Git)>,
}

impl Listing {
    pub fn of(top: &Path) -> Result<Self> {
        let mut listing = Self::default();
        listing.add_repository(top, Path::new(""))?;
        Ok(listing)
    }

    fn add_repository(&mut self, top: &Path, place: &Path) -> Result<()> {
        let git = Git::open(&top.join(place))?;
        let (submodules, tracked) = index_paths(&git)?;
        let untracked = git.list(&["--others", "--exclude-standard"])?;
        let (nested, untracked): (Vec<_>, Vec<_>) =
            untracked.into_iter().partition(|path| path.as_os_str().as_bytes().ends_with(b"/"));
        self.repositories.push((place.to_owned(), git));
        self.files.extend(tracked.iter().chain(&untracked).map(|path| place.join(path)));
        for inner in submodules.iter().chain(&nested) {
            let inner: PathBuf = place.join(inner).components().collect();
            if !files::metadata(top, &inner)?.is_some_and(|metadata| metadata.is_dir()) {
                self.files.insert(inner);
            } else if folder(&top.join(&inner)).is_some() {
                self.add_repository(top, &inner)?;
            } else {
                // Git does not look into the folder of a submodule that is not initialised, but files can be put there.
                let admit = |path: &Path| !path.ends_with(".git") && !ignored::is_generated(top, path);
                self.files.extend(files::walk(top, &inner, admit)?.into_iter().map(|(path, _)| path));
            }
        }
        Ok(())
    }
}

/// Returns the submodules in a repository's index, and then its files.
pub fn index_paths(git: &Git) -> Result<(BTreeSet<PathBuf>, Vec<PathBuf>)> {
    let mut submodules = BTreeSet::new();
    let mut tracked = Vec::new();
    for (fields, path) in records(&git.run(&["ls-files", "-z", "--stage"], b"")?).filter_map(git::fields_and_path) {
        if fields.starts_with("160000 ") {
            submodules.insert(path);
        } else {
            tracked.push(path);
        }
    }
    Ok((submodules, tracked))
}

/// One file or link of a snapshot.
#[derive(PartialEq)]
pub struct Entry {
    mode: String,
    pub blob: String,
}

impl Entry {
    pub fn content(&self, bytes: Vec<u8>) -> Content {
        match self.mode.as_str() {
            LINK_MODE => Content::Link(bytes),
            mode => Content::File { bytes, is_executable: mode == EXECUTABLE_MODE },
        }
    }
}

/// The id of a Git tree, with the files in it.
#[derive(Default)]
pub struct Snapshot {
    pub tree: String,
    pub entries: BTreeMap<PathBuf, Entry>,
}

impl Snapshot {
    pub fn load(git: &Git, tree: &str) -> Result<Self> {
        let listing = git.run(&["ls-tree", "-r", "-z", "--full-tree", tree], b"")?;
        let entries = records(&listing).filter_map(git::fields_and_path).filter_map(|(fields, path)| {
            let (mode, blob) = fields.split_once(" blob ")?;
            Some((path, Entry { mode: mode.to_owned(), blob: blob.to_owned() }))
        });
        Ok(Self { tree: tree.to_owned(), entries: entries.collect() })
    }

    /// Stores the files under `top` in `git`'s repository. `cache` is a private file that spares reading those that
    /// have not changed. The files of `base` count even if Git now ignores them, or they would pass for deleted.
    pub fn take(git: &Git, top: &Path, listing: &Listing, base: &Self, cache: &Path) -> Result<Self> {
        let private_folder = cache.parent().context("the cache is in no folder")?;
        let scratch = TempDir::new_in(private_folder)?;
        let settled = i64::try_from(unix_time().as_secs())? - SETTLING_SECONDS;
        let unlisted = base.entries.keys().filter(|path| !listing.files.contains(*path));
        let mut present = Vec::new();
        for path in listing.files.iter().chain(unlisted) {
            if let Some(metadata) = files::metadata(top, path)?.filter(files::has_content) {
                present.push((path, stamp(&metadata), metadata));
            }
        }

        let mut blobs = read_cache(git, cache)?;
        let unknown: Vec<_> = present.iter().filter(|(_, stamp, _)| !blobs.contains_key(stamp)).collect();
        let mut sources = Vec::new();
        for (path, _, metadata) in &unknown {
            let mut source = top.join(path);
            if metadata.is_symlink() {
                // Git would hash the file that the link leads to.
                let target = fs::read_link(&source)?;
                source = scratch.path().join(sources.len().to_string());
                fs::write(&source, target.as_os_str().as_bytes())?;
            }
            sources.push(source);
        }
        blobs.extend(unknown.iter().map(|(_, stamp, _)| stamp.clone()).zip(store_blobs(git, &sources)?));

        let mut index_info = Vec::new();
        let mut next_cache = Vec::new();
        for (path, stamp, metadata) in &present {
            let blob = blobs.get(stamp).context("a file was not hashed")?;
            write!(index_info, "{} {blob}\t", mode(metadata))?;
            index_info.extend(git::path_list([*path]));
            if metadata.ctime() < settled {
                writeln!(next_cache, "{blob} {stamp}")?;
            }
        }
        let staging = git.with_index(scratch.path().join("index"));
        staging.run(&["update-index", "-z", "--index-info"], &index_info)?;
        let tree = staging.text(&["write-tree"])?;
        let mut new_cache = NamedTempFile::new_in(private_folder)?;
        new_cache.write_all(&next_cache)?;
        new_cache.persist(cache)?;
        // Git leaves out the few names that it forbids, so only the tree can say what has been stored.
        Self::load(git, &tree)
    }

    /// Returns the paths at which two snapshots differ.
    pub fn changes<'a>(&'a self, base: &'a Self) -> Vec<&'a PathBuf> {
        let deleted = base.entries.keys().filter(|path| !self.entries.contains_key(*path));
        let written = self.entries.iter().filter(|(path, entry)| base.entries.get(*path) != Some(entry));
        deleted.chain(written.map(|(path, _)| path)).collect()
    }

    /// Returns the tree of this snapshot with `paths` as `other` has them. `scratch` is an empty folder.
    pub fn tree_taking_from(&self, other: &Self, paths: &[PathBuf], git: &Git, scratch: &Path) -> Result<String> {
        let mut index_info = Vec::new();
        for path in paths {
            match other.entries.get(path) {
                Some(Entry { mode, blob }) => write!(index_info, "{mode} {blob}\t")?,
                None => write!(index_info, "0 {}\t", "0".repeat(self.tree.len()))?,
            }
            index_info.extend(git::path_list([path]));
        }
        let staging = git.with_index(scratch.join("index"));
        staging.run(&["read-tree", &self.tree], b"")?;
        staging.run(&["update-index", "-z", "--index-info"], &index_info)?;
        staging.text(&["write-tree"])
    }

    /// Writes all files under `top`, which has none of them.
    pub fn write_to(&self, git: &Git, top: &Path) -> Result<()> {
        let blobs: Vec<_> = self.entries.values().map(|entry| entry.blob.as_str()).collect();
        let mut entries = self.entries.iter();
        git.read_blobs(&blobs, |bytes| {
            let (path, entry) = entries.next().context("git gave too many objects")?;
            files::create(top, path, &entry.content(bytes))
        })
    }

    /// Reads what the snapshot has at each of the paths.
    pub fn contents(&self, git: &Git, paths: &[&PathBuf]) -> Result<Vec<Option<Content>>> {
        let entries: Vec<_> = paths.iter().map(|path| self.entries.get(*path)).collect();
        let ids: Vec<_> = entries.iter().flatten().map(|entry| entry.blob.as_str()).collect();
        let mut blobs = Vec::new();
        git.read_blobs(&ids, |bytes| {
            blobs.push(bytes);
            Ok(())
        })?;
        let mut blobs = blobs.into_iter();
        Ok(entries.into_iter().map(|entry| Some(entry?.content(blobs.next()?))).collect())
    }
}

fn mode(metadata: &Metadata) -> &'static str {
    if metadata.is_symlink() {
        LINK_MODE
    } else if files::is_executable(metadata) {
        EXECUTABLE_MODE
    } else {
        FILE_MODE
    }
}

/// Returns a text that changes whenever the file does.
fn stamp(file: &Metadata) -> String {
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    format!("{} {} {} {times:?}", file.dev(), file.ino(), file.len())
}

/// Returns the cached blob of each stamp, without those that `git gc` has since pruned.
fn read_cache(git: &Git, cache: &Path) -> Result<HashMap<String, String>> {
    let text = fs::read_to_string(cache).unwrap_or_default();
    let pairs: Vec<_> = text.lines().filter_map(|line| line.split_once(' ')).collect();
    if pairs.is_empty() {
        return Ok(HashMap::new());
    }
    let request: String = pairs.iter().flat_map(|(blob, _)| [blob, "\n"]).collect();
    let answer = git.run(&["cat-file", "--buffer", "--batch-check=%(objectname)"], request.as_bytes())?;
    let stored: HashSet<_> = answer.split(|byte| *byte == b'\n').collect();
    let usable = pairs.into_iter().filter(|(blob, _)| stored.contains(blob.as_bytes()));
    Ok(usable.map(|(blob, stamp)| (stamp.to_owned(), blob.to_owned())).collect())
}

fn store_blobs(git: &Git, sources: &[PathBuf]) -> Result<Vec<String>> {
    // Git reads a path from each line, so they are quoted as in C.
    let mut lines = Vec::new();
    for source in sources {
        lines.push(b'"');
        for &byte in source.as_os_str().as_bytes() {
            match byte {
                b'"' | b'\\' | ..b' ' => write!(lines, "\\{byte:03o}")?,
                _ => lines.push(byte),
            }
        }
        lines.extend(b"\"\n");
    }
    let output = git.run(&["hash-object", "-w", "--no-filters", "--stdin-paths"], &lines)?;
    let blobs: Vec<_> = String::from_utf8_lossy(&output).lines().map(str::to_owned).collect();
    ensure!(blobs.len() == sources.len(), "git hash-object left out a file");
    Ok(blobs)
}
