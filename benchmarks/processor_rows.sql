-- name: bare_states
-- What the bare write has stored.
SELECT key, revision, phase FROM states

-- name: bare_history
-- How many events the bare write has remembered.
SELECT count(*) AS events FROM history

-- name: columns
-- A table's columns that can be written, but for the one that names the run.
SELECT string_agg(quote_ident(column_name), ', ') AS names FROM information_schema.columns
WHERE table_schema = 'public' AND table_name = $1 AND column_name <> $2 AND is_generated = 'NEVER'

-- name: multiply
-- $1 copies of the table's rows. Their uids are spread evenly, and made in order to load quickly.
WITH original AS MATERIALIZED (SELECT {columns} FROM {table})
INSERT INTO {table} ({uid}, {columns})
SELECT lpad(to_hex(copy * (4294967295 / $1::bigint)), 8, '0') || '-0000-4000-8000-000000000000',
    original.*
FROM generate_series(1, $1::bigint) AS copy, LATERAL (SELECT * FROM original OFFSET 0) AS original

-- name: forget_log
-- Lets the database follow another topic.
TRUNCATE offsets, outbox, relayed
