-- name: read
-- Who writes this database.
SELECT writer, file_digest, until, finished FROM $schema.origin

-- name: has_tables
-- Whether the schema holds any table or view that is not an extension's.
SELECT EXISTS (
    SELECT FROM pg_class
    WHERE relnamespace = to_regnamespace('$schema') AND relkind IN ('r', 'p', 'v', 'm', 'f')
        AND NOT EXISTS (
            SELECT FROM pg_depend
            WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e'
        )
)

-- name: has_origin
-- Whether the tables are runwake's.
SELECT to_regclass('$schema.origin') IS NOT NULL

-- name: has_state
-- Whether anything has been folded or put here.
SELECT EXISTS (SELECT FROM $schema.offsets) OR EXISTS (SELECT FROM $schema.runs)
    OR EXISTS (SELECT FROM $schema.tasks) OR EXISTS (SELECT FROM $schema.pods)
    OR EXISTS (SELECT FROM $schema.history)

-- name: register
-- The first to come is the writer.
INSERT INTO $schema.origin (writer, file_digest, until) VALUES (:writer, :file_digest, :until) ON CONFLICT DO NOTHING

-- name: hold
-- Locks the row until a replay's batch commits; no row comes back once a processor has taken over.
-- Only the last commit waits for the disk, as a batch lost in a crash is replayed again.
UPDATE $schema.origin SET until = :until, finished = :finished WHERE writer <> 'processor'
RETURNING CASE WHEN finished THEN 'last' ELSE set_config('synchronous_commit', 'off', true) END

-- name: take_over
-- From now on no replay writes here, and the position in a file means nothing.
WITH taken AS (UPDATE $schema.origin SET writer = 'processor', until = NULL)
DELETE FROM $schema.offsets WHERE partition = :partition
