-- name: all
-- How far each partition has been folded.
SELECT partition, topic, next_offset, last_offset, last_digest, base FROM $schema.offsets

-- name: begin
-- The first position in a partition, unless another replica was quicker.
INSERT INTO $schema.offsets (partition, topic, next_offset) VALUES ($1, $2, $3)
ON CONFLICT DO NOTHING

-- name: limit_patience
-- A writer that freezes or is cut off would otherwise hold its locks against its successor.
-- The second setting, which also covers a statement that is half sent, came with PostgreSQL 17.
SELECT set_config(name, limits.setting, true)
FROM (VALUES ('idle_in_transaction_session_timeout', '15s'), ('transaction_timeout', '120s'))
    AS limits (name, setting)
WHERE current_setting(name, true) IS NOT NULL

-- name: advance
-- Compare and set. It also locks the rows, so one writer per partition gets on at a time.
UPDATE $schema.offsets AS stored
SET next_offset = moved.next_offset, last_offset = moved.last_offset,
    last_digest = moved.last_digest, base = moved.base
FROM unnest($1::integer[], $2::bigint[], $3::bigint[], $4::bigint[], $5::text[], $6::bigint[])
    AS moved (partition, expected, next_offset, last_offset, last_digest, base)
WHERE stored.partition = moved.partition AND stored.base + stored.next_offset = moved.expected
RETURNING stored.partition
