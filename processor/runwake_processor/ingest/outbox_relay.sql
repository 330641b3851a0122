-- name: partitions
-- Every partition of the log, with the database's copy of its mark.
SELECT partition, offsets.base, coalesce(relayed.next_offset, 0), relayed.target
FROM $schema.offsets LEFT JOIN $schema.relayed USING (partition)

-- name: unsent
-- Each partition's oldest rows past its mark, or one row of NULLs if it has none.
SELECT offsets.partition, offsets.base, waiting.next_offset, waiting.changes
FROM $schema.offsets
LEFT JOIN unnest(:partitions::integer[], :sent::bigint[]) AS mark (partition, sent) USING (partition)
LEFT JOIN LATERAL (
    SELECT next_offset, changes FROM $schema.outbox
    WHERE outbox.partition = offsets.partition AND outbox.next_offset > mark.sent
    ORDER BY next_offset LIMIT :limit
) AS waiting ON true
ORDER BY offsets.partition, waiting.next_offset

-- name: remember
-- Copy the marks. A relay that was replaced meanwhile can't move one back.
INSERT INTO $schema.relayed AS stored (partition, next_offset, target)
SELECT * FROM unnest(:partition::integer[], :sent::bigint[], :target::integer[])
ON CONFLICT (partition) DO UPDATE SET next_offset = excluded.next_offset, target = excluded.target
WHERE stored.next_offset < excluded.next_offset

-- name: backlog
-- How many rows wait, and for how many seconds the oldest has.
SELECT coalesce(sum(waiting.batches), 0)::float,
       coalesce(extract(epoch FROM now() - min(waiting.since)), 0)::float
FROM $schema.offsets LEFT JOIN $schema.relayed USING (partition), LATERAL (
    SELECT count(*) AS batches, min(written_at) AS since FROM $schema.outbox
    WHERE outbox.partition = offsets.partition
      AND outbox.next_offset > coalesce(relayed.next_offset, 0)
) AS waiting

-- name: prune
-- Drop a partition's oldest rows if they are sent and over a day old, but never its newest:
-- the API's live stream resumes from this table.
DELETE FROM $schema.outbox
WHERE (partition, next_offset) IN (
    SELECT relayed.partition, oldest.next_offset
    FROM $schema.relayed, LATERAL (
        SELECT next_offset, written_at FROM $schema.outbox
        WHERE outbox.partition = relayed.partition AND outbox.next_offset <= relayed.next_offset
          AND outbox.next_offset < (
              SELECT max(next_offset) FROM $schema.outbox AS newest
              WHERE newest.partition = relayed.partition
          )
        ORDER BY next_offset LIMIT :limit
    ) AS oldest
    WHERE oldest.written_at < now() - interval '24 hours'
)
