-- Schema 1 knew only Ollama.
ALTER TABLE sessions ADD COLUMN provider TEXT NOT NULL DEFAULT 'ollama';
-- The provider's host, which is empty if it is not known.
ALTER TABLE sessions ADD COLUMN host TEXT NOT NULL DEFAULT '';
