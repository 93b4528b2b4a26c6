-- The history gets types where earlier schemas had only wording. The texts here are those that they wrote.

-- A user's message is a list of parts.
UPDATE history SET record = json_object('user', json_array(json_object('text', record -> '$.user')))
WHERE record GLOB '{"user":*' AND json_valid(record);

-- A note has a kind.
UPDATE history SET record = json_object('note', json_object(
    'kind', json(CASE
        WHEN text GLOB '[[]The session is read-only: *' THEN json_object('read_only', json('true'))
        WHEN text = '[The session is no longer read-only.]' THEN json_object('read_only', json('false'))
        WHEN text GLOB '[[]Skill * is active.*'
            THEN json_object('skill', substr(text, 8, instr(text, ' is active.') - 8))
        WHEN text GLOB '[[]This note has been saved to your memory: *]'
            THEN json_object('remembered', substr(text, 43, length(text) - 43))
        WHEN text GLOB '[[]I removed this note from your memory, so disregard it: *]'
            THEN json_object('forgotten', substr(text, 57, length(text) - 57))
        WHEN text GLOB '[[]*' AND text NOT GLOB '[[]The earlier conversation is condensed*' THEN '"fact"'
        ELSE '"instruction"'
    END),
    'text', record -> '$.note'
))
FROM (
    SELECT key, record ->> '$.note' AS text FROM history WHERE record GLOB '{"note":*' AND json_valid(record)
) AS notes
WHERE history.key = notes.key;

-- The result that activates a Skill names it.
UPDATE history SET record = json_set(record, '$.tool_result.skill', substr(text, 8, instr(text, ' is active.') - 8))
FROM (
    SELECT key, record ->> '$.tool_result.content' AS text FROM history
    WHERE record GLOB '{"tool_result":*"name":"activate_skill","content":"[[]Skill *' AND json_valid(record)
) AS results
WHERE history.key = results.key AND text GLOB '[[]Skill * is active.*';

-- A checkpoint names its Skills, and says whether the session is read-only.
UPDATE history SET record = json_set(
    record,
    '$.skills', json((
        SELECT json_group_array(json_object('name', substr(value, 8, instr(value, ' is active.') - 8), 'text', value))
        FROM json_each(record, '$.skills')
    )),
    '$.read_only', json(iif(
        EXISTS (SELECT 1 FROM json_each(record, '$.standing') WHERE value GLOB '[[]The session is read-only: *'),
        'true',
        'false'
    ))
)
WHERE is_checkpoint AND json_valid(record);

-- A quote of another harness names it.
UPDATE entries SET entry = json_set(entry, '$.body.quote.harness', CASE
    WHEN entry ->> '$.body.quote.heading' GLOB 'Claude Code *' THEN 'claude'
    WHEN entry ->> '$.body.quote.heading' GLOB 'Codex *' THEN 'codex'
    WHEN entry ->> '$.body.quote.heading' GLOB 'Antigravity *' THEN 'agy'
    WHEN entry ->> '$.body.quote.heading' GLOB 'OpenCode *' THEN 'opencode'
END)
WHERE substr(entry, 1, 80) GLOB '*"body":{"quote":*' AND json_valid(entry);
