-- A background task, whose backup holds the first version of each path that changed while it ran. Such a `state` may
-- also be absent or unknown. `step` is the call that started it, and `seen` is when the last scan began.
-- `process` is the id of the process that runs it, zero if it has ended unscanned, and null after its last scan.
CREATE TABLE tasks (
    backup INTEGER PRIMARY KEY REFERENCES backups ON DELETE CASCADE,
    step INTEGER REFERENCES steps ON DELETE SET NULL,
    turn INTEGER NOT NULL,
    line TEXT NOT NULL,
    process INTEGER,
    seen INTEGER NOT NULL,
    git_changed INTEGER NOT NULL DEFAULT 0
) STRICT;

-- In a task's backup: whether the path was no part of the project, and how many scans have found it changed.
ALTER TABLE backup_files ADD COLUMN ignored INTEGER NOT NULL DEFAULT 0;
ALTER TABLE backup_files ADD COLUMN times INTEGER NOT NULL DEFAULT 1;
