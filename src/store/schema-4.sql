-- When an entry was first written. An older one has the time of its session.
ALTER TABLE entries ADD COLUMN added INTEGER;

DROP INDEX sessions_by_scope;
CREATE INDEX sessions_by_scope ON sessions (workspace, profile, updated, id, title, model);
