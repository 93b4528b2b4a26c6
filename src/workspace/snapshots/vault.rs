//! The database that holds one workspace's snapshots, and its pruning.

use std::fs::{self, DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, Params, Row};

use super::state::State;
use crate::config::UndoSettings;
use crate::workspace::{Inside, Workspace};

const SCHEMA: &str = include_str!("schema-1.sql");
/// `zcGS`.
const APPLICATION_ID: i32 = 0x7a63_4753;

/// One transaction, which keeps other processes out. Dropping it rolls back.
pub struct Vault(Connection);

pub fn now() -> i64 {
    nanoseconds(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

pub fn nanoseconds(time: Duration) -> i64 {
    time.as_nanos().try_into().unwrap_or(i64::MAX)
}

impl Vault {
    pub fn open(file: &Path, patience: Duration) -> Result<Self> {
        let open = || -> Result<Self> {
            if !file.exists() {
                DirBuilder::new().recursive(true).mode(0o700).create(file.parent().context("no folder")?)?;
                OpenOptions::new().append(true).create(true).mode(0o600).open(file)?;
            }
            let connection = Connection::open(file)?;
            connection.busy_timeout(patience)?;
            let facts = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                         FROM pragma_application_id, pragma_user_version";
            let facts = || connection.query_row(facts, [], |row| <(i32, i32, i32)>::try_from(row));
            if facts()? == (0, 0, 0) {
                // Pruning gives the space back.
                connection.execute_batch("PRAGMA auto_vacuum = FULL")?;
            }
            connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE")?;
            match facts()? {
                (0, 0, 0) => connection.execute_batch(&format!(
                    "{SCHEMA} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1"
                ))?,
                (APPLICATION_ID, 1, _) => {}
                (APPLICATION_ID, version, _) => bail!("it has schema {version}, from a newer zcoder-gui"),
                _ => bail!("it is some other program's database"),
            }
            Ok(Self(connection))
        };
        open().map_err(|error| anyhow::anyhow!("{}: {error}", file.display()))
    }

    pub fn commit(self) -> Result<()> {
        Ok(self.0.execute_batch("COMMIT")?)
    }

    pub fn run(&self, statement: &str, values: impl Params) -> Result<usize> {
        Ok(self.0.prepare_cached(statement)?.execute(values)?)
    }

    pub fn rows<T, Rows>(&self, query: &str, values: impl Params) -> Result<Rows>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
        Rows: FromIterator<T>,
    {
        Ok(self.0.prepare_cached(query)?.query_map(values, |row| T::try_from(row))?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn add_step(&self, session: &str, turn: u64, card: Option<u64>, scans: bool) -> Result<i64> {
        self.run(
            "INSERT INTO steps VALUES (NULL, ?1, ?2, ?3, ?4, 'open', ?5, ?5)",
            (session, turn, card, scans, now()),
        )?;
        Ok(self.0.last_insert_rowid())
    }

    /// A path that the step has changed already keeps its first `before`.
    pub fn add_change(&self, step: i64, path: &Inside, before: State, after: State) -> Result<()> {
        let upsert = "INSERT INTO changes VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET after = ?4";
        self.run(upsert, (step, path, before, after)).map(drop)
    }

    /// Like [`add_change`](Self::add_change), unless another session's edit has made just this change since the step began.
    pub fn credit(&self, step: i64, path: &Inside, before: State, after: State) -> Result<()> {
        let edits =
            "SELECT id FROM steps JOIN changes ON step = id WHERE id > ? AND NOT scans AND path = ? AND after = ?";
        match self.rows::<(i64,), Vec<_>>(edits, (step, path, after))?.is_empty() {
            true => self.add_change(step, path, before, after),
            false => Ok(()),
        }
    }

    /// Keeps a copy of what is at `path` now.
    pub fn capture(&self, workspace: &Workspace, path: &Inside) -> Result<State> {
        let (state, bytes) = workspace.look(path);
        if let Some(hash) = state.blob() {
            self.run("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (hash.as_bytes(), bytes))?;
        }
        Ok(state)
    }

    pub fn bytes(&self, state: State) -> Result<Vec<u8>> {
        let Some(hash) = state.blob() else { return Ok(Vec::new()) };
        let mut found: Vec<(Vec<u8>,)> = self.rows("SELECT bytes FROM blobs WHERE hash = ?", [hash.as_bytes()])?;
        found.pop().map(|(bytes,)| bytes).filter(|bytes| blake3::hash(bytes) == hash).context("its snapshot is damaged")
    }

    /// Drops old steps, and then the oldest while there is more than twice a full snapshot.
    pub fn prune(&self, limits: &UndoSettings) -> Result<()> {
        let is_crowded = || -> Result<bool> {
            let size = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
            Ok(self.0.query_row(size, [], |row| row.get::<_, u64>(0))? > 2 * limits.most_bytes)
        };
        if self.run("DELETE FROM steps WHERE alive < ?", [now() - nanoseconds(limits.kept_for)])? > 0 || is_crowded()? {
            self.sweep()?;
        }
        let oldest = "DELETE FROM steps WHERE id IN (
            SELECT id FROM steps WHERE state != 'open' ORDER BY id LIMIT (SELECT count(*) / 4 + 1 FROM steps))";
        while is_crowded()? && self.run(oldest, [])? > 0 {
            self.sweep()?;
        }
        Ok(())
    }

    /// Drops the blobs that nothing refers to.
    pub fn sweep(&self) -> Result<()> {
        let unused = "DELETE FROM blobs WHERE hash IN (
            SELECT hash FROM blobs EXCEPT SELECT substr(state, 4) FROM baseline
            EXCEPT SELECT substr(before, 4) FROM changes EXCEPT SELECT substr(after, 4) FROM changes)";
        self.run(unused, []).map(drop)
    }
}

/// Nobody opens the vault of an abandoned workspace, so its neighbours remove it.
pub fn remove_stale_neighbours(file: &Path, kept_for: Duration) {
    let neighbours = file.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    for neighbour in neighbours.filter(|neighbour| neighbour.path() != file) {
        let age = neighbour.metadata().and_then(|facts| facts.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > kept_for) {
            // One that stays is tried again with the next snapshot.
            let _ = fs::remove_file(neighbour.path());
        }
    }
}
