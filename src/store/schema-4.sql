-- When an entry was first written. An older one has the time of its session.
ALTER TABLE entries ADD COLUMN added INTEGER;

-- The index holds all that the list of sessions shows, so that listing them reads no row of the table.
DROP INDEX sessions_by_scope;
CREATE INDEX sessions_by_scope ON sessions (workspace, profile, updated, id, title, model);
