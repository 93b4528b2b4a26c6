-- Times are milliseconds since the epoch. `undone` is the number of the undo that hides a row.

-- `workspace` is the bytes of a path, which need not be UTF-8. `named` is whether the user chose the title, and
-- `accounting` holds the token counts as JSON.
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    workspace BLOB NOT NULL,
    profile TEXT NOT NULL,
    title TEXT NOT NULL,
    named INTEGER NOT NULL,
    model TEXT NOT NULL,
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    accounting TEXT NOT NULL
) STRICT;
CREATE INDEX sessions_by_scope ON sessions (workspace, profile, updated, id, title);

-- Which entries the user has folded or selected, as JSON.
CREATE TABLE views (
    session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    view TEXT NOT NULL
) STRICT;

-- The transcript. The large columns come last, so that a page never reads them. `entry` is the entry as JSON,
-- `large_detail` a card's output or diff if that is too large for it, and `call` the whole call behind a card.
CREATE TABLE entries (
    key INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id INTEGER NOT NULL,
    undone INTEGER,
    entry TEXT NOT NULL,
    large_detail TEXT,
    call TEXT,
    UNIQUE (session, id)
) STRICT;

-- Trigrams find parts of identifiers, and words in scripts that have no spaces. A `rowid` is an entry's `key`.
CREATE VIRTUAL TABLE search USING fts5(text, content = '', contentless_delete = 1, tokenize = 'trigram');
CREATE TRIGGER entries_leave_search AFTER DELETE ON entries BEGIN
    DELETE FROM search WHERE rowid = old.key;
END;

-- What the model sees: the last checkpoint and the messages after it. `entry` is the newest entry at the time.
CREATE TABLE history (
    key INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    entry INTEGER NOT NULL,
    undone INTEGER,
    is_checkpoint INTEGER NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX history_by_session ON history (session, undone);

-- `entry` holds the request, and `changing_calls` counts the calls that should have a snapshot.
CREATE TABLE turns (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    entry INTEGER NOT NULL,
    undone INTEGER,
    changing_calls INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, entry)
) STRICT;

-- An undo has the number of its card. If it restored files, so does a step among the snapshots.
CREATE TABLE undos (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    entry INTEGER NOT NULL,
    restored_files INTEGER NOT NULL,
    PRIMARY KEY (session, entry)
) STRICT;

-- Messages accepted during work. Those that were consumed or discarded stay as receipts.
CREATE TABLE inputs (
    key INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id TEXT NOT NULL,
    state TEXT NOT NULL,
    input TEXT NOT NULL,
    UNIQUE (session, id)
) STRICT;

-- The context window that the user has set for a model, which holds in every session.
CREATE TABLE context_windows (model TEXT PRIMARY KEY, tokens INTEGER NOT NULL) STRICT;
