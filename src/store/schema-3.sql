ALTER TABLE sessions ADD COLUMN read_only INTEGER NOT NULL DEFAULT 0;

-- The goal and the plan, as a turn or a command has left them. The last row that is not undone holds.
CREATE TABLE agendas (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    entry INTEGER NOT NULL,
    undone INTEGER,
    agenda TEXT NOT NULL,
    PRIMARY KEY (session, entry)
) STRICT;
