-- name: selected
-- The runs in a selection: those that existed, unfinished or still changing, at some time of its period.
SELECT uid, cluster, name, created_at, deleted_at FROM $schema.runs
WHERE (:clusters::text[] IS NULL OR cluster = ANY (:clusters))
    AND (:namespaces::text[] IS NULL OR namespace = ANY (:namespaces))
    AND (:runs::text[] IS NULL OR uid = ANY (:runs) OR name = ANY (:runs))
    AND (:until::timestamptz IS NULL OR created_at <= :until)
    AND (:since::timestamptz IS NULL OR finished_at IS NULL
        OR greatest(finished_at, updated_at, deleted_at) >= :since)

-- name: lives
-- When each of them can have had its first and its last event. The last is null while the run or
-- one of its pods exists.
SELECT run.uid, run.cluster, run.name, least(run.created_at, parts.first),
    nullif(greatest(coalesce(run.deleted_at, 'infinity'), parts.last), 'infinity')
FROM ($include(selected)) AS run CROSS JOIN LATERAL (
    SELECT min(since) AS first, max(until) AS last FROM (
        SELECT created_at, coalesce(deleted_at, 'infinity') FROM $schema.pods
        WHERE run_uid = run.uid AND cluster = run.cluster
        UNION ALL
        SELECT time, time FROM $schema.history WHERE run_uid = run.uid AND cluster = run.cluster
        UNION ALL
        SELECT time, time FROM $schema.acts WHERE run_uid = run.uid AND cluster = run.cluster
    ) AS part (since, until)
) AS parts

-- name: clusters
-- Each one's last report says over how many partitions its runs are spread.
SELECT facts FROM $schema.clusters

-- name: any_pruned
-- Whether retention has removed a run.
SELECT EXISTS (SELECT FROM $schema.pruned)
