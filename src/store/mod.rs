//! All that outlasts a run: sessions in SQLite, and the window's drafts, preferences and prompt history.

mod attachments;
mod changes;
mod database;
pub mod drafts;
pub mod lists;
pub mod preferences;
mod presence;
mod private;
pub mod prompts;
mod recording;
mod search;
mod session_store;
mod sessions;
mod transcript;

pub use changes::Change;
pub use database::{Database, FILE, Location};
pub use presence::Presence;

pub use recording::Recording;
use rusqlite::ErrorCode;
pub use session_store::{SharedStore, Store};
pub use sessions::{Contents, Header, SavedTurn, SavedUndo, Scope, no_such_session};
pub use transcript::Direction;

/// The result of reading or writing a session database.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a session database could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Database(rusqlite::Error),
    #[error("it is damaged ({0})")]
    Damaged(rusqlite::Error),
    #[error(transparent)]
    File(#[from] std::io::Error),
    #[error("it has schema {0}, from a newer zcoder-gui")]
    Newer(usize),
    #[error("it is some other program's database")]
    Foreign,
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error),
            _ => Self::Database(error),
        }
    }
}

impl Error {
    /// Returns whether the database must be left alone. Unlike a full disk, this does not pass, and writing on could
    /// destroy something.
    fn forbids_writing(&self) -> bool {
        matches!(self, Self::Damaged(_) | Self::Newer(_) | Self::Foreign)
    }
}
