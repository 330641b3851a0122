-- name: all
-- How far each partition has been folded.
SELECT partition, topic, next_offset, last_offset, last_digest, base, unbroken_from
FROM $schema.offsets

-- name: identity
-- The same through any address or pooler, and different in any copy of the tables.
SELECT concat_ws(
    '-', extract(epoch FROM pg_postmaster_start_time()), oid, '$schema.offsets'::regclass::oid
)
FROM pg_database WHERE datname = current_database()

-- name: begin
-- The first position in a partition, unless another replica was quicker.
INSERT INTO $schema.offsets (partition, topic, next_offset, unbroken_from)
VALUES (:partition, :topic, :offset, :offset)
ON CONFLICT DO NOTHING

-- name: end_frozen_writers
-- Sessions of ours that hold a position while their client has long been silent. No timeout of
-- the server's covers a client that stops in the middle of a statement.
SELECT pg_terminate_backend(pid)
FROM (
    SELECT DISTINCT pid
    FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE datname = current_database() AND usename = current_user AND application_name = 'runwake'
        AND relation = '$schema.offsets'::regclass AND mode LIKE '%ExclusiveLock' AND granted
        AND wait_event_type = 'Client' AND state_change < now() - interval '4 seconds'
    OFFSET 0
) AS frozen

-- name: advance
-- Compare and set. It also locks the rows, so one writer per partition gets on at a time.
UPDATE $schema.offsets AS stored
SET next_offset = moved.next_offset, last_offset = moved.last_offset,
    last_digest = moved.last_digest, base = moved.base, unbroken_from = moved.unbroken_from
FROM unnest(
    :partition::integer[], :expected::bigint[], :next_offset::bigint[], :last_offset::bigint[],
    :last_digest::text[], :base::bigint[], :unbroken_from::bigint[]
) AS moved (partition, expected, next_offset, last_offset, last_digest, base, unbroken_from)
WHERE stored.partition = moved.partition AND stored.base + stored.next_offset = moved.expected
RETURNING stored.partition
