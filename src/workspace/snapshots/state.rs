//! What is at a path, and looking at it.

use std::fs::Metadata;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use blake3::Hash;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use super::database;
use crate::workspace::files::read::{Kind, MAX_FILE_BYTES};
use crate::workspace::{Workspace, WorkspacePath};

const SECOND: i64 = 1_000_000_000;

/// What is at a path at one moment, with any content named by its hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Absent,
    File {
        mode: u16,
        content: Hash,
    },
    Link {
        target: Hash,
    },
    Folder {
        mode: u16,
    },
    /// Something of which no copy is kept.
    Unknown,
}

impl State {
    pub fn blob(self) -> Option<Hash> {
        match self {
            Self::File { content: hash, .. } | Self::Link { target: hash } => Some(hash),
            _ => None,
        }
    }

    pub fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

impl ToSql for State {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let (kind, mode) = match *self {
            Self::Absent => (b'-', 0),
            Self::File { mode, .. } => (b'f', mode),
            Self::Link { .. } => (b'l', 0),
            Self::Folder { mode } => (b'd', mode),
            Self::Unknown => (b'?', 0),
        };
        let hash = self.blob().into_iter().flat_map(<[u8; 32]>::from);
        Ok([kind].into_iter().chain(mode.to_be_bytes()).chain(hash).collect::<Vec<_>>().into())
    }
}

impl FromSql for State {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let (&[kind, high, low], hash) = value.as_blob()?.split_first_chunk().ok_or(FromSqlError::InvalidType)?;
        let mode = u16::from_be_bytes([high, low]);
        let hash = Hash::from_slice(hash).or(Err(FromSqlError::InvalidType));
        Ok(match kind {
            b'-' => Self::Absent,
            b'f' => Self::File { mode, content: hash? },
            b'l' => Self::Link { target: hash? },
            b'd' => Self::Folder { mode },
            _ => Self::Unknown,
        })
    }
}

impl ToSql for WorkspacePath {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.bytes().into())
    }
}

impl FromSql for WorkspacePath {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::stored(value.as_blob()?).ok_or(FromSqlError::InvalidType)
    }
}

/// What the file system says of a path without its being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// Inode, size and time of modification, all of which a rename keeps.
    pub identity: [i64; 3],
    /// The inode's last change in nanoseconds since the epoch, which no program can set.
    pub changed: i64,
    /// The time of creation in nanoseconds since the epoch, or zero where the file system does not keep it.
    pub born: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let nanoseconds = |seconds: i64, rest: i64| seconds.saturating_mul(SECOND).saturating_add(rest);
        let modified = nanoseconds(metadata.mtime(), metadata.mtime_nsec());
        let born = metadata.created().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        Self {
            born: born.map_or(0, database::nanoseconds),
            identity: [metadata.ino().cast_signed(), metadata.len().cast_signed(), modified],
            changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    pub fn inode(&self) -> i64 {
        self.identity[0]
    }

    pub fn size(&self) -> u64 {
        self.identity[1].cast_unsigned()
    }

    pub fn to_bytes(self) -> Vec<u8> {
        self.identity.into_iter().chain([self.changed, self.born]).flat_map(i64::to_be_bytes).collect()
    }

    /// Returns whether the file was changed just before `now`. Clocks of file systems tick coarsely, so such a file can
    /// change again under the same stamp.
    pub fn is_racy_at(&self, now: i64) -> bool {
        let tick = if self.changed % SECOND == 0 { 2 * SECOND } else { SECOND / 50 };
        self.changed.saturating_add(tick) > now
    }

    /// Returns the stamp, or one that never matches if it is racy.
    pub fn trusted_at(self, now: i64) -> Self {
        if self.is_racy_at(now) { Self { changed: 0, ..self } } else { self }
    }
}

impl ToSql for Stamp {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.to_bytes().into())
    }
}

impl FromSql for Stamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let (numbers, rest) =
            value.as_blob()?.as_chunks().0.split_first_chunk::<4>().ok_or(FromSqlError::InvalidType)?;
        let [identity @ .., changed] = numbers.map(i64::from_be_bytes);
        Ok(Self { identity, changed, born: rest.first().copied().map_or(0, i64::from_be_bytes) })
    }
}

impl Workspace {
    pub(super) fn state_of(&self, path: &WorkspacePath) -> State {
        self.read_state(path).0
    }

    /// Returns the state of a path, with the bytes of its blob. Whatever cannot be read is unknown.
    pub(super) fn read_state(&self, path: &WorkspacePath) -> (State, Vec<u8>) {
        let read = || -> anyhow::Result<_> {
            Ok(match self.kind(path)? {
                Kind::Absent => (State::Absent, Vec::new()),
                Kind::Folder { mode } => (State::Folder { mode }, Vec::new()),
                Kind::Link { target } => (State::Link { target: blake3::hash(&target) }, target),
                Kind::File { mode, size } if size <= MAX_FILE_BYTES => {
                    let Some(file) = self.open(path)? else { return Ok((State::Absent, Vec::new())) };
                    let mut bytes = Vec::with_capacity(size as usize);
                    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
                    anyhow::ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it has grown");
                    (State::File { mode, content: blake3::hash(&bytes) }, bytes)
                }
                Kind::File { .. } | Kind::Special => (State::Unknown, Vec::new()),
            })
        };
        read().unwrap_or((State::Unknown, Vec::new()))
    }

    /// Returns when a path was last changed or, for one that is gone, when its nearest folder was.
    pub(super) fn changed_at(&self, path: &WorkspacePath) -> i64 {
        let absolute = self.absolute(path);
        absolute
            .ancestors()
            .find_map(|place| place.symlink_metadata().ok())
            .map_or(0, |found| Stamp::of(&found).changed)
    }
}
