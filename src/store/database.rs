//! Opening a session database, and bringing its schema up to date.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::types::Type;
use rusqlite::{Connection, Row, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, Result};
use crate::util::lock_folder;

pub const FILE: &str = "zcoder-gui.db";
/// The number that marks a database as ours: `zcGU` in ASCII.
const APPLICATION_ID: i32 = 0x7a63_4755;
/// The step at index N takes schema N to N + 1. A released step never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("schema-1.sql"),
    include_str!("schema-2.sql"),
    include_str!("schema-3.sql"),
    include_str!("schema-4.sql"),
    include_str!("schema-5.sql"),
    include_str!("schema-6.sql"),
];
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection to the SQLite database of sessions, on disk or in memory.
pub struct Database {
    pub(super) connection: Connection,
    location: Location,
}

/// Where a database is, which is enough to open another connection for a query that should hold nobody up.
#[derive(Clone)]
pub struct Location(PathBuf);

impl Location {
    pub fn connect(&self) -> Result<Database> {
        let connection = Connection::open(&self.0)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(64);
        // Closing must not write to a file that turns out not to be ours to write.
        connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(Database { connection, location: self.clone() })
    }
}

impl Database {
    /// Opens or creates the database in `folder`, which must be absolute. A file that is not ours, or is newer than we
    /// are, is left as it is.
    pub fn open(folder: &Path) -> Result<Self> {
        // Processes that switch a new database to WAL together fail as locked, whatever their busy timeout.
        let _lock = lock_folder(folder)?;
        let file = folder.join(FILE);
        // SQLite gives the mode of this file to those beside it. Closing any descriptor of an open
        // database would drop its locks, so one that exists is not touched.
        if !file.exists() {
            OpenOptions::new().append(true).create(true).mode(0o600).open(&file)?;
        }
        let database = Location(file).connect()?;
        let version = database.version()?;
        database.connection.pragma_update(None, "journal_mode", "WAL")?;
        database.configure_and_migrate(version, MIGRATIONS)?;
        database.connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        Ok(database)
    }

    pub fn in_memory() -> Result<Self> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        // With a leading slash, the connections of one process share it.
        let name = format!("file:/sessions-{}?vfs=memdb", OPENED.fetch_add(1, Ordering::Relaxed));
        let database = Location(name.into()).connect()?;
        database.configure_and_migrate(0, MIGRATIONS)?;
        Ok(database)
    }

    /// Reads the whole database for damage, and counts the sessions.
    pub fn check(&self) -> Result<usize> {
        let verdict: String = self.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT);
            return Err(rusqlite::Error::SqliteFailure(code, Some(verdict.replace('\n', " "))).into());
        }
        Ok(self.connection.query_row("SELECT count(*) FROM sessions", [], |row| row.get(0))?)
    }

    pub fn location(&self) -> Location {
        self.location.clone()
    }

    fn version(&self) -> Result<usize> {
        let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                     FROM pragma_application_id, pragma_user_version";
        match self.connection.prepare_cached(query)?.query_row([], |row| <(i32, usize, usize)>::try_from(row))? {
            (0, 0, 0) => Ok(0),
            (APPLICATION_ID, version, _) if version > MIGRATIONS.len() => Err(Error::Newer(version)),
            (APPLICATION_ID, version, _) => Ok(version),
            _ => Err(Error::Foreign),
        }
    }

    fn configure_and_migrate(&self, version: usize, migrations: &[&str]) -> Result<()> {
        self.connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")?;
        if version == migrations.len() {
            return Ok(());
        }
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        migrations[version..].iter().try_for_each(|step| transaction.execute_batch(step))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", migrations.len())?;
        Ok(transaction.commit()?)
    }

    /// Commits all of `work` or none. Every commit outlasts a crash; a `durable` one also a power cut.
    pub(super) fn write(&self, durable: bool, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.connection.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })?;
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        // A newer release may have migrated it since it was opened.
        self.version()?;
        work()?;
        Ok(transaction.commit()?)
    }

    pub(super) fn leave_untouched(&self) {
        // The setting is known to this SQLite, so it cannot fail.
        let _ = self.connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    }

    pub(super) fn run(&self, statement: &str, values: impl rusqlite::Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(statement)?.execute(values)?)
    }

    pub(super) fn rows<T>(
        &self,
        query: &str,
        values: impl rusqlite::Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.connection.prepare_cached(query)?.query_map(values, read)?.collect::<rusqlite::Result<_>>()?)
    }
}

pub(super) fn encode(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

/// Parses a column of JSON. SQL's null reads as JSON's.
pub(super) fn decode<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str_or_null()?.unwrap_or("null"))
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_is_made_whole_or_not_at_all() {
        let database = Database::in_memory().unwrap();
        let version = MIGRATIONS.len();
        let added = "ALTER TABLE sessions ADD COLUMN later TEXT";
        let has_column = || database.connection.prepare("SELECT later FROM sessions").is_ok();

        assert!(database.configure_and_migrate(version, &[MIGRATIONS, &[added, "not SQL"]].concat()).is_err());
        assert_eq!((database.version().unwrap(), has_column()), (version, false));

        database.configure_and_migrate(version, &[MIGRATIONS, &[added]].concat()).unwrap();
        assert!(has_column());
        assert!(matches!(database.write(false, || Ok(())), Err(Error::Newer(found)) if found == version + 1));
    }
}
