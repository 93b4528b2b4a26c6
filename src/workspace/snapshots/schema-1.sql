-- A state is a kind, two bytes of mode and the BLAKE3 hash of a blob. Times are nanoseconds since the epoch.

-- Each content is kept once, under its hash, until no state names it.
CREATE TABLE blobs (hash BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL) STRICT;

-- The workspace at the last scan. While its stamp is the same, a file is not read again.
CREATE TABLE baseline (path BLOB PRIMARY KEY, state BLOB NOT NULL, stamp BLOB NOT NULL) STRICT, WITHOUT ROWID;

-- One call, or the restoration with this `card`. `alive` is when it was last known to run.
-- `scans` is whether its changes are found by scanning the workspace, as a command's are, and not named ahead.
CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    turn INTEGER NOT NULL,
    card INTEGER,
    scans INTEGER NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('open', 'ended', 'interrupted')),
    began INTEGER NOT NULL,
    alive INTEGER NOT NULL
) STRICT;

-- The state of a path before and after a step.
CREATE TABLE changes (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    path BLOB NOT NULL,
    before BLOB NOT NULL,
    after BLOB NOT NULL,
    PRIMARY KEY (step, path)
) STRICT, WITHOUT ROWID;
