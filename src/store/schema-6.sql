-- The content of pictures and attached files, once for all sessions. Entries and messages hold only the id.
CREATE TABLE contents (id TEXT PRIMARY KEY, content BLOB NOT NULL) STRICT;

-- What each session has attached. `entry` is the newest entry at the time, and `chip` is how a request names it.
CREATE TABLE attachments (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    entry INTEGER NOT NULL,
    chip TEXT NOT NULL,
    id TEXT NOT NULL REFERENCES contents,
    attachment TEXT NOT NULL,
    PRIMARY KEY (session, chip, id)
) STRICT;
-- The trigger below looks attachments up by their content.
CREATE INDEX attachments_by_id ON attachments (id);

CREATE TRIGGER contents_leave_with_their_last_session AFTER DELETE ON attachments BEGIN
    DELETE FROM contents WHERE id = old.id AND NOT EXISTS (SELECT 1 FROM attachments WHERE id = old.id);
END;
