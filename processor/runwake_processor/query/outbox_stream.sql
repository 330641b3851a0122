-- name: heads
-- Where each partition's changes end.
SELECT offsets.partition, coalesce(greatest(newest.next_offset, pruned.next_offset), 0)
FROM $schema.offsets
LEFT JOIN $schema.outbox_pruned pruned USING (partition), LATERAL (
    SELECT max(next_offset) AS next_offset FROM $schema.outbox
    WHERE outbox.partition = offsets.partition
) newest

-- name: pruned
-- Whether any change at or after an offset has been removed.
SELECT FROM $schema.outbox_pruned WHERE partition = :partition AND next_offset > :offset

-- name: batches
-- The next rows of a partition: one, and more while they are small.
SELECT next_offset, changes FROM (
    SELECT *, sum(octet_length(changes)) OVER (ORDER BY next_offset) - octet_length(changes) AS ahead
    FROM (
        SELECT next_offset, changes FROM $schema.outbox
        WHERE partition = :partition AND next_offset > :offset ORDER BY next_offset LIMIT 200
    ) oldest
) sized WHERE ahead < 100000 ORDER BY next_offset
