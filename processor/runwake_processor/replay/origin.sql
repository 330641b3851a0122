-- name: read
-- Who writes this database.
SELECT writer, file_digest, until, selection, finished, pruned_before FROM $schema.origin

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
INSERT INTO $schema.origin (writer, file_digest, until, selection)
VALUES (:writer, :file_digest, :until, :selection) ON CONFLICT DO NOTHING

-- name: mark
-- No row comes back once a processor has taken over.
UPDATE $schema.origin SET until = :until, finished = :finished WHERE writer <> 'processor'
RETURNING true

-- name: hold
-- Keeps a processor from taking over until this batch commits, and lets other partitions' batches in.
-- Only the replay's last mark waits for the disk, as a batch lost in a crash is replayed again.
LOCK TABLE $schema.origin IN SHARE MODE;
SET LOCAL synchronous_commit = off

-- name: is_replay
-- Whether no processor has taken over.
SELECT writer <> 'processor' FROM $schema.origin

-- name: take_over
-- From now on no replay writes here, and the position in a file means nothing.
WITH taken AS (UPDATE $schema.origin SET writer = 'processor', until = NULL)
DELETE FROM $schema.offsets WHERE partition = :partition
