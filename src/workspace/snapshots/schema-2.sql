-- A stamp now ends with the time of birth. One that lacks it is still read.

-- Whether the path was no part of the project, such as a log or `.env`.
ALTER TABLE baseline ADD COLUMN ignored INTEGER NOT NULL DEFAULT 0;
ALTER TABLE changes ADD COLUMN ignored INTEGER NOT NULL DEFAULT 0;

-- The folders that a step has moved. What was in them is among its changes too.
CREATE TABLE renames (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    source BLOB NOT NULL,
    target BLOB NOT NULL,
    PRIMARY KEY (step, source)
) STRICT, WITHOUT ROWID;

-- The repositories at the last scan, by their work trees. An empty `place` is the one that the workspace is in.
-- While its fingerprint is the same, Git is not asked again.
CREATE TABLE repositories (place BLOB PRIMARY KEY, fingerprint BLOB NOT NULL) STRICT, WITHOUT ROWID;

-- A key is HEAD, the stash, a ref or a path in the index. An empty value stands for none.
CREATE TABLE git_baseline (
    place BLOB NOT NULL REFERENCES repositories ON DELETE CASCADE,
    key BLOB NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (place, key)
) STRICT, WITHOUT ROWID;

-- The value of such a key before and after a step.
CREATE TABLE git_changes (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    place BLOB NOT NULL,
    key BLOB NOT NULL,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    PRIMARY KEY (step, place, key)
) STRICT, WITHOUT ROWID;

-- What one undo, redo or recovery has removed or overwritten. Only age prunes it, and no number is used twice.
CREATE TABLE backups (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    action TEXT NOT NULL,
    made INTEGER NOT NULL
) STRICT;

-- `replacement` is the state that took its place. A `staged` version was in Git's index and nowhere else.
CREATE TABLE backup_files (
    backup INTEGER NOT NULL REFERENCES backups ON DELETE CASCADE,
    path BLOB NOT NULL,
    staged INTEGER NOT NULL,
    state BLOB NOT NULL,
    replacement BLOB NOT NULL,
    PRIMARY KEY (backup, path, staged)
) STRICT, WITHOUT ROWID;

-- The refs and stash entries that were moved or dropped, and a Git pack of the objects that they led to.
CREATE TABLE backup_refs (
    backup INTEGER NOT NULL REFERENCES backups ON DELETE CASCADE,
    place BLOB NOT NULL,
    key BLOB NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (backup, place, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE backup_packs (
    backup INTEGER NOT NULL REFERENCES backups ON DELETE CASCADE,
    place BLOB NOT NULL,
    pack BLOB NOT NULL
) STRICT;

-- The restorations of schema 1 still hold what they have replaced. The state `2d0000` is that of an absent file.
INSERT INTO backups SELECT id, session, 'Undo or redo', alive FROM steps
    WHERE card IS NOT NULL AND id IN (SELECT step FROM changes WHERE before != x'2d0000');
INSERT INTO backup_files SELECT step, path, 0, before, after FROM changes
    WHERE before != x'2d0000' AND step IN (SELECT id FROM backups);
