-- name: list
-- By position in the log, each with its first bytes.
SELECT partition, "offset", cause, size, encode(substring(record FOR 1024), 'escape') AS beginning
FROM $schema.dead_letters
WHERE :after_partition::integer IS NULL OR (partition, "offset") > (:after_partition, :after_offset)
ORDER BY partition, "offset" LIMIT :limit

-- name: clusters
-- Every cluster that an unreadable record could have come from.
SELECT name FROM $schema.clusters
