//! How the work tree and the index differ from the last commit.

use std::collections::{BTreeMap, HashMap};
use std::panic::resume_unwind;
use std::thread::ScopedJoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Comparison, FileChange, MAX_REVIEW_BYTES};
use crate::protocol::{ChangeKind, FileDiff};
use crate::workspace::files::read::Kind;
use crate::workspace::git::blocking::{BlockingRepository, records};
use crate::workspace::git::{Filters, with_executable_bit};
use crate::workspace::{FileContents, MAX_FILE_BYTES, Workspace, WorkspacePath};

const GIT_TIMEOUT: Duration = Duration::from_secs(30);
/// The committed files are read this many at a time, so that a comparison that is full reads no further ones.
const FILES_PER_READ: usize = 256;
/// Each thread starts Git twice, which fewer files would not repay.
const MIN_FILES_PER_THREAD: usize = 32;

/// A file as a commit or the index has it.
#[derive(Clone, PartialEq)]
pub(super) struct Blob {
    pub mode: u32,
    pub id: String,
}

impl Blob {
    pub fn is_regular(&self) -> bool {
        self.mode >> 12 == 0o10
    }
}

/// A path that is not the same in the last commit, the index and the work tree.
#[derive(Default)]
pub(super) struct Entry {
    /// The path from the top of the work tree.
    pub name: Vec<u8>,
    pub committed: Option<Blob>,
    pub indexed: Option<Blob>,
    /// The index differs from the last commit.
    pub is_staged: bool,
    /// The work tree differs from the index.
    pub is_unstaged: bool,
    /// The mode that Git sees in the work tree, if it tracks the file.
    pub mode: Option<u32>,
    /// Why the file's content is neither compared nor staged, if it is not.
    pub obstacle: Option<&'static str>,
}

/// What `git status` says of a workspace's repository. Every method may block.
pub struct GitStatus {
    pub(super) workspace: Workspace,
    pub(super) repository: BlockingRepository,
    pub(super) entries: BTreeMap<WorkspacePath, Entry>,
    /// The staged files outside the workspace, which a commit holds too.
    staged_outside: Vec<String>,
}

impl GitStatus {
    /// Returns `None` outside a repository.
    pub fn read(workspace: &Workspace) -> Result<Option<Self>> {
        let Some(repository) = BlockingRepository::at(workspace, &WorkspacePath::default(), GIT_TIMEOUT) else {
            return Ok(None);
        };
        let arguments =
            ["status", "--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty"];
        let listing = repository.run_unfiltered(&arguments, b"")?;
        let mut status =
            Self { workspace: workspace.clone(), repository, entries: BTreeMap::new(), staged_outside: Vec::new() };
        for entry in records(&listing).filter_map(parse_entry) {
            match status.repository.locate(workspace, &entry.name) {
                Some(path) if workspace.is_ours(&workspace.absolute(&path)) => {}
                // After `git rm --cached`, a file is listed as deleted and as untracked.
                Some(path) => {
                    status.entries.entry(path).and_modify(|known| known.is_unstaged = true).or_insert(entry);
                }
                None if entry.is_staged => status.staged_outside.push(String::from_utf8_lossy(&entry.name).into()),
                None => {}
            }
        }
        status.mark_filtered()?;
        Ok(Some(status))
    }

    /// Notes the files that Git passes through a program, such as those of Git LFS. We never run one.
    fn mark_filtered(&mut self) -> Result<()> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = self.entries.values().flat_map(|entry| entry.name.iter().copied().chain([0])).collect();
        let attributes = self.repository.run(&Filters::ATTRIBUTE_ARGUMENTS, &names)?;
        let values = attributes.split(|byte| *byte == 0).skip(2).step_by(3);
        for (entry, value) in self.entries.values_mut().zip(values) {
            if !matches!(value, b"unspecified" | b"unset") {
                entry.obstacle.get_or_insert("has a Git filter");
            }
        }
        Ok(())
    }

    pub fn staged_names(&self) -> Vec<String> {
        let inside = self.entries.iter().filter(|(_, entry)| entry.is_staged).map(|(path, _)| path.to_string());
        inside.chain(self.staged_outside.iter().map(|name| format!("{name} (outside the workspace)"))).collect()
    }

    /// Compares the last commit with the files as they are.
    pub fn uncommitted(&self) -> Result<Comparison> {
        let mut comparison = Comparison::new(MAX_REVIEW_BYTES);
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        for chunk in Vec::from_iter(&self.entries).chunks(FILES_PER_READ) {
            let shares = chunk.chunks(chunk.len().div_ceil(threads).max(MIN_FILES_PER_THREAD));
            let compared = std::thread::scope(|scope| {
                let comparison = &comparison;
                let workers: Vec<_> =
                    shares.map(|share| scope.spawn(move || self.compare(share, comparison))).collect();
                let finish = |worker: ScopedJoinHandle<_>| worker.join().unwrap_or_else(|panic| resume_unwind(panic));
                workers.into_iter().map(finish).collect::<Result<Vec<Vec<_>>>>()
            })?;
            for file in compared.into_iter().flatten() {
                comparison.add(file);
            }
        }
        Ok(comparison)
    }

    /// Compares some paths with the last commit, for as long as `comparison` has room.
    fn compare(&self, entries: &[(&WorkspacePath, &Entry)], comparison: &Comparison) -> Result<Vec<FileChange>> {
        let wanted = entries.iter().filter(|(_, entry)| entry.obstacle.is_none() && comparison.has_room());
        let blobs = self.read_blobs(wanted.filter_map(|(_, entry)| entry.committed.as_ref()))?;
        let mut files = Vec::new();
        for &(path, entry) in entries {
            let on_disk = self.workspace.kind(path)?;
            let exists = !matches!(on_disk, Kind::Absent);
            if entry.committed.is_none() && !exists {
                if entry.is_staged {
                    files.push(FileChange::unread(path.clone(), ChangeKind::Create, "staged, but no longer on disk"));
                }
                continue;
            }
            let kind = ChangeKind::of(entry.committed.is_some(), exists);
            if let (None, Kind::Link { target }) = (entry.obstacle, &on_disk) {
                let remark = Some(format!("symbolic link to {}", String::from_utf8_lossy(target)));
                let diff = FileDiff { remark, ..FileDiff::new(path.to_string(), kind) };
                files.push(FileChange::other(path.clone(), diff, "symbolic link"));
                continue;
            }
            let committed = entry.committed.as_ref().map(|blob| (blob, blobs.get(&blob.id)));
            let obstacle = entry.obstacle.or(match on_disk {
                Kind::Folder { .. } | Kind::Special => Some("not a regular file"),
                _ if committed.is_some_and(|(blob, _)| !blob.is_regular()) => Some("was not a regular file"),
                _ if !comparison.has_room() || matches!(committed, Some((_, None))) => Some("too much to show"),
                Kind::File { size, .. } if size > MAX_FILE_BYTES => Some("too much to show"),
                _ => None,
            });
            files.push(match obstacle.map_or_else(|| self.workspace.read_file(path).or(Err("unreadable")), Err) {
                Err(obstacle) => FileChange::unread(path.clone(), kind, obstacle),
                Ok(after) => {
                    let before = committed.and_then(|(blob, bytes)| Some((blob, bytes?)));
                    let before = before.map(|(blob, bytes)| self.as_file(entry, blob, bytes, after.as_ref()));
                    FileChange::regular(path.clone(), [before.transpose()?, after])
                }
            });
        }
        Ok(files)
    }

    /// Compares the last commit with the index.
    pub fn staged(&self) -> Result<Comparison> {
        let mut comparison = Comparison::new(MAX_REVIEW_BYTES);
        let staged: Vec<_> = self.entries.iter().filter(|(_, entry)| entry.is_staged).collect();
        for chunk in staged.chunks(FILES_PER_READ) {
            let wanted = chunk.iter().filter(|_| comparison.has_room());
            let blobs = self.read_blobs(wanted.flat_map(|(_, entry)| entry.committed.iter().chain(&entry.indexed)))?;
            for &(path, entry) in chunk {
                let sides = [&entry.committed, &entry.indexed].map(|side| {
                    let Some(blob) = side else { return Some(None) };
                    blobs.get(&blob.id).map(|bytes| Some(FileContents::new_file(bytes.clone())))
                });
                comparison.add(match sides {
                    [Some(before), Some(after)] => FileChange::regular(path.clone(), [before, after]),
                    _ => FileChange::unread(path.clone(), ChangeKind::Modify, "not shown"),
                });
            }
        }
        Ok(comparison)
    }

    /// Returns a committed file as a checkout would write it. `current` is the file in the work tree.
    fn as_file(
        &self,
        entry: &Entry,
        blob: &Blob,
        bytes: &[u8],
        current: Option<&FileContents>,
    ) -> Result<FileContents> {
        // Git keeps text with plain line ends and in UTF-8, and its attributes may ask for something else on disk.
        let may_be_converted = current.is_none_or(|file| file.bytes.contains(&b'\r') || file.bytes.contains(&0));
        let is_text = !bytes.contains(&0);
        let bytes = if may_be_converted && is_text { self.checked_out(entry, blob)? } else { bytes.to_vec() };
        let was_executable = blob.mode & 0o111 != 0;
        let mode = match current.and_then(|file| file.mode) {
            Some(mode) if entry.mode.is_none_or(|seen| seen == blob.mode) => Some(mode),
            Some(mode) => Some(with_executable_bit(mode, was_executable)),
            None => was_executable.then_some(0o755),
        };
        Ok(FileContents { mode, ..FileContents::new_file(bytes) })
    }

    /// Returns a blob with the line ends and the encoding that its file has in the work tree.
    pub(super) fn checked_out(&self, entry: &Entry, blob: &Blob) -> Result<Vec<u8>> {
        let place = format!("--path={}", String::from_utf8_lossy(&entry.name));
        self.repository.run_unfiltered(&["cat-file", "--filters", &place, &blob.id], b"")
    }

    /// Returns the content of regular files by their ids. Those that are too large are left out.
    pub(super) fn read_blobs<'a>(&self, blobs: impl Iterator<Item = &'a Blob>) -> Result<HashMap<String, Vec<u8>>> {
        let ids: String = blobs.filter(|blob| blob.is_regular()).map(|blob| format!("{}\n", blob.id)).collect();
        let mut contents = HashMap::new();
        if ids.is_empty() {
            return Ok(contents);
        }
        let sizes = self.repository.run(&["cat-file", "--batch-check"], ids.as_bytes())?;
        let mut room = 4 * MAX_REVIEW_BYTES as u64;
        let mut wanted = Vec::new();
        for line in String::from_utf8_lossy(&sizes).lines() {
            if let [id, "blob", size] = line.split(' ').collect::<Vec<_>>()[..]
                && let Some(size) = size.parse::<u64>().ok().filter(|size| *size <= MAX_FILE_BYTES.min(room))
            {
                room -= size;
                wanted.push((id.to_owned(), line.len() + 1, size as usize));
            }
        }
        let ids: String = wanted.iter().map(|(id, ..)| format!("{id}\n")).collect();
        let output = self.repository.run(&["cat-file", "--batch"], ids.as_bytes())?;
        let mut start = 0;
        for (id, header, size) in wanted {
            let bytes = output.get(start + header..start + header + size).context("git cat-file gave too little")?;
            contents.insert(id, bytes.to_vec());
            start += header + size + 1;
        }
        Ok(contents)
    }
}

/// Reads one record of `git status --porcelain=v2`.
fn parse_entry(record: &[u8]) -> Option<Entry> {
    let fields = |count: usize| {
        Some(Vec::from_iter(record.splitn(count, |byte| *byte == b' '))).filter(|all| all.len() == count)
    };
    let mode = |field: &[u8]| u32::from_str_radix(str::from_utf8(field).ok()?, 8).ok().filter(|mode| *mode != 0);
    let blob = |bits: &[u8], id: &[u8]| Some(Blob { mode: mode(bits)?, id: str::from_utf8(id).ok()?.to_owned() });
    match record.first()? {
        b'1' => {
            let fields = fields(9)?;
            Some(Entry {
                name: fields[8].to_vec(),
                committed: blob(fields[3], fields[6]),
                indexed: blob(fields[4], fields[7]),
                is_staged: !fields[1].starts_with(b"."),
                is_unstaged: !fields[1].ends_with(b"."),
                mode: mode(fields[5]),
                obstacle: (!fields[2].starts_with(b"N")).then_some("submodule"),
            })
        }
        b'u' => {
            let fields = fields(11)?;
            let obstacle = Some("has a merge conflict");
            let committed = blob(fields[4], fields[8]);
            Some(Entry { name: fields[10].to_vec(), committed, is_unstaged: true, obstacle, ..Entry::default() })
        }
        b'?' => {
            let name = fields(2)?[1];
            let repository = name.strip_suffix(b"/");
            let obstacle = repository.map(|_| "a repository of its own");
            Some(Entry { name: repository.unwrap_or(name).to_vec(), is_unstaged: true, obstacle, ..Entry::default() })
        }
        _ => None,
    }
}
