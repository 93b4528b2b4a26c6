ALTER TABLE sessions ADD COLUMN provider TEXT NOT NULL DEFAULT 'ollama';
-- Empty if not known.
ALTER TABLE sessions ADD COLUMN host TEXT NOT NULL DEFAULT '';
