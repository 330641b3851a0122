-- name: gaps
-- The newest gaps that overlap a run's life. One whose start is unknown counts only if it closed
-- by about the time that the run ended.
SELECT resource, namespace, reason, since, until FROM $schema.gaps
WHERE cluster = :cluster AND (namespace IS NULL OR namespace = :namespace)
  AND until >= :began AND (:ended::timestamptz IS NULL OR since IS NULL OR since <= :ended)
  AND (since IS NOT NULL OR :ended IS NULL OR until <= :ended + interval '1 minute')
ORDER BY until DESC LIMIT :limit
