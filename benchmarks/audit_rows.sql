-- name: runs
-- Those of which nothing is left in the cluster, or else the others.
SELECT uid FROM runs
WHERE $1 = (deleted_at IS NOT NULL
    AND NOT EXISTS (SELECT FROM pods WHERE run_uid = runs.uid AND deleted_at IS NULL))
ORDER BY uid
