//! The database that holds one workspace's snapshots, and its pruning.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use blake3::Hash;
use rusqlite::{Connection, Params, Row};

use super::git::Key;
use super::state::State;
use crate::config::UndoSettings;
use crate::util::{create_private_folder, unix_time};
use crate::workspace::{Workspace, WorkspacePath};

/// Each script leads from the schema of its index to the next. A released one never changes.
const MIGRATIONS: [&str; 3] =
    [include_str!("schema-1.sql"), include_str!("schema-2.sql"), include_str!("schema-3.sql")];
/// The number that marks a database as one of our snapshots: `zcGS` in ASCII.
const APPLICATION_ID: i32 = 0x7a63_4753;
/// One in this many steps is dropped at a time to make room.
const PRUNED_SHARE: i64 = 4;

/// One transaction on the database of snapshots, which keeps other processes out. Dropping it rolls back.
pub struct SnapshotDb(Connection);

/// Returns the time in nanoseconds since the epoch, as the database keeps it.
pub fn now() -> i64 {
    nanoseconds(unix_time())
}

pub fn nanoseconds(time: Duration) -> i64 {
    time.as_nanos().try_into().unwrap_or(i64::MAX)
}

impl SnapshotDb {
    pub fn open(file: &Path, busy_timeout: Duration) -> Result<Self> {
        let open = || -> Result<Self> {
            if !file.exists() {
                create_private_folder(file.parent().context("no folder")?)?;
                OpenOptions::new().append(true).create(true).mode(0o600).open(file)?;
            }
            let connection = Connection::open(file)?;
            connection.busy_timeout(busy_timeout)?;
            let facts = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                         FROM pragma_application_id, pragma_user_version";
            let facts = || connection.query_row(facts, [], |row| <(i32, i32, i32)>::try_from(row));
            if facts()? == (0, 0, 0) {
                // Pruning gives the space back.
                connection.execute_batch("PRAGMA auto_vacuum = FULL")?;
            }
            // A deleted row must not linger in its page, where forgetting a session would not reach it.
            connection.execute_batch("PRAGMA secure_delete = FAST")?;
            connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE")?;
            let version = match facts()? {
                (0, 0, 0) => 0,
                (APPLICATION_ID, version, _) => version,
                _ => bail!("it is some other program's database"),
            };
            let Some(pending) = usize::try_from(version).ok().and_then(|version| MIGRATIONS.get(version..)) else {
                bail!("it has schema {version}, from a newer zcoder-gui");
            };
            if !pending.is_empty() {
                connection.execute_batch(&pending.concat())?;
                connection.pragma_update(None, "application_id", APPLICATION_ID)?;
                connection.pragma_update(None, "user_version", MIGRATIONS.len())?;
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

    /// Adds an empty backup, and returns its number. `action` is what the list of backups calls it.
    pub fn add_backup(&self, session: &str, action: &str) -> Result<i64> {
        self.run("INSERT INTO backups VALUES (NULL, ?, ?, ?)", (session, action, now()))?;
        Ok(self.0.last_insert_rowid())
    }

    /// Records a path's change in a step. A path that the step has changed already keeps its first `before`.
    pub fn add_change(&self, step: i64, path: &WorkspacePath, before: State, after: State) -> Result<()> {
        let upsert = "INSERT INTO changes VALUES (?1, ?2, ?3, ?4, 0) ON CONFLICT DO UPDATE SET after = ?4";
        self.run(upsert, (step, path, before, after)).map(drop)
    }

    /// Adds a change to a command, unless another session's edit has made just this change since the command began.
    pub fn credit(
        &self,
        step: i64,
        path: &WorkspacePath,
        (before, after): (State, State),
        is_ignored: bool,
    ) -> Result<()> {
        let upsert = "INSERT INTO changes SELECT ?1, ?2, ?3, ?4, ?5 WHERE NOT EXISTS (
                          SELECT 1 FROM steps CROSS JOIN changes ON step = id
                          WHERE id > ?1 AND NOT scans AND path = ?2 AND after = ?4)
                      ON CONFLICT DO UPDATE SET after = ?4";
        self.run(upsert, (step, path, before, after, is_ignored)).map(drop)
    }

    pub fn add_rename(&self, step: i64, source: &WorkspacePath, target: &WorkspacePath) -> Result<()> {
        self.run("INSERT OR REPLACE INTO renames VALUES (?, ?, ?)", (step, source, target)).map(drop)
    }

    /// Records a change to Git's state in a step. A key that the step has changed already keeps its first `before`.
    pub fn add_git_change(&self, step: i64, place: &WorkspacePath, key: &Key, before: &str, after: &str) -> Result<()> {
        let upsert = "INSERT INTO git_changes VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET after = ?5";
        self.run(upsert, (step, place, key, before, after)).map(drop)
    }

    pub fn has_packs(&self, place: &WorkspacePath) -> Result<bool> {
        Ok(self.0.prepare_cached("SELECT 1 FROM backup_packs WHERE place = ?")?.exists([place])?)
    }

    /// Keeps a copy of what is at `path` now.
    pub fn capture(&self, workspace: &Workspace, path: &WorkspacePath) -> Result<State> {
        let (state, bytes) = workspace.read_state(path);
        if let Some(hash) = state.blob() {
            self.put_blob(hash, &bytes)?;
        }
        Ok(state)
    }

    pub fn add_blob(&self, bytes: &[u8]) -> Result<Hash> {
        let hash = blake3::hash(bytes);
        self.put_blob(hash, bytes).map(|()| hash)
    }

    fn put_blob(&self, hash: Hash, bytes: &[u8]) -> Result<()> {
        self.run("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (hash.as_bytes(), bytes)).map(drop)
    }

    pub fn bytes(&self, state: State) -> Result<Vec<u8>> {
        let Some(hash) = state.blob() else { return Ok(Vec::new()) };
        let mut found: Vec<(Vec<u8>,)> = self.rows("SELECT bytes FROM blobs WHERE hash = ?", [hash.as_bytes()])?;
        found.pop().map(|(bytes,)| bytes).filter(|bytes| blake3::hash(bytes) == hash).context("its snapshot is damaged")
    }

    /// Drops old steps and backups, and then the oldest steps while there is more than twice a full snapshot.
    pub fn prune(&self, limits: &UndoSettings) -> Result<()> {
        let oldest_kept = now().saturating_sub(nanoseconds(limits.kept_for));
        let expired = self.run("DELETE FROM backups WHERE made < ?", [oldest_kept])?
            + self.drop_steps("alive < ?1", oldest_kept)?;
        if expired > 0 || self.is_too_large(limits)? {
            self.sweep()?;
        }
        let oldest = "id IN (SELECT id FROM steps WHERE state != 'open' ORDER BY id
                             LIMIT (SELECT count(*) / ?1 + 1 FROM steps))";
        while self.is_too_large(limits)? && self.drop_steps(oldest, PRUNED_SHARE)? > 0 {
            self.sweep()?;
        }
        Ok(())
    }

    /// Drops the steps that meet `condition`, and their restorations too, since to take back only the undo of a call
    /// would do the call's work again.
    fn drop_steps(&self, condition: &str, value: i64) -> Result<usize> {
        let delete = format!(
            "WITH pruned AS MATERIALIZED (SELECT * FROM steps WHERE {condition})
             DELETE FROM steps WHERE id IN (SELECT id FROM pruned) OR card IS NOT NULL AND EXISTS (
                 SELECT 1 FROM pruned WHERE pruned.session = steps.session AND pruned.turn >= steps.turn
                     AND pruned.id < steps.id)"
        );
        self.run(&delete, [value])
    }

    /// Returns whether the database is larger than twice a full snapshot. Backups do not count: they are never dropped
    /// to make room, and must not cost the steps theirs.
    fn is_too_large(&self, limits: &UndoSettings) -> Result<bool> {
        let size = |query: &str| self.0.query_row(query, [], |row| row.get::<_, u64>(0));
        let all = "SELECT (page_count - freelist_count) * page_size
                   FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let backups =
            "SELECT (SELECT coalesce(sum(length(pack)), 0) FROM backup_packs) + coalesce(sum(length(bytes)), 0)
                       FROM blobs WHERE hash IN (SELECT substr(state, 4) FROM backup_files)";
        let excess = size(all)?.saturating_sub(2 * limits.max_bytes);
        Ok(excess > 0 && excess > size(backups)?)
    }

    /// Drops all that is kept of a session, and overwrites the space that it took.
    pub fn forget(&self, session: &str) -> Result<()> {
        self.0.execute_batch("PRAGMA secure_delete = ON")?;
        // The baseline may be all that still holds a file that the session wrote. A running command or task needs
        // its rows, since it would otherwise seem to have made those files.
        let written = "path IN (SELECT path FROM steps JOIN changes ON step = id WHERE session = ?1
                                UNION SELECT path FROM backups JOIN backup_files ON backup = id WHERE session = ?1)";
        let is_idle = "NOT EXISTS (SELECT 1 FROM steps WHERE state = 'open' AND scans AND session != ?1)
                       AND NOT EXISTS (SELECT 1 FROM backups JOIN tasks ON backup = id
                                       WHERE process IS NOT NULL AND session != ?1)";
        self.run(&format!("UPDATE baseline SET state = ?2 WHERE {written}"), (session, State::Unknown))?;
        self.run(&format!("DELETE FROM baseline WHERE {is_idle}"), [session])?;
        self.run(&format!("DELETE FROM repositories WHERE {is_idle}"), [session])?;
        self.run("DELETE FROM steps WHERE session = ?", [session])?;
        self.run("DELETE FROM backups WHERE session = ?", [session])?;
        self.sweep()
    }

    /// Drops the blobs that nothing refers to.
    fn sweep(&self) -> Result<()> {
        let unused = "DELETE FROM blobs WHERE hash IN (
            SELECT hash FROM blobs EXCEPT SELECT substr(state, 4) FROM baseline
            EXCEPT SELECT substr(before, 4) FROM changes EXCEPT SELECT substr(after, 4) FROM changes
            EXCEPT SELECT substr(state, 4) FROM backup_files)";
        self.run(unused, []).map(drop)
    }
}

/// Removes the databases beside `file` that have not been written within `kept_for`, since nobody opens that of an
/// abandoned workspace.
pub fn remove_stale_neighbours(file: &Path, kept_for: Duration) {
    let neighbours = file.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    for neighbour in neighbours.filter(|neighbour| neighbour.path() != file) {
        let age = neighbour.metadata().and_then(|facts| facts.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > kept_for) {
            // A file that stays is tried again with the next snapshot.
            let _ = fs::remove_file(neighbour.path());
        }
    }
}
