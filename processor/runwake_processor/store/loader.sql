-- name: runs
-- The facts of the given runs (kind 0), of their tasks (1) and of their pods (2).
SELECT wanted.uid, wanted.cluster, found.kind, found.facts, found.namespace
FROM unnest(:uids::text[], :clusters::text[]) AS wanted (uid, cluster)
CROSS JOIN LATERAL (
    SELECT 0 AS kind, facts, namespace FROM $schema.runs
    WHERE uid = wanted.uid AND cluster = wanted.cluster
    UNION ALL
    SELECT 1, facts, namespace FROM $schema.tasks
    WHERE run_uid = wanted.uid AND cluster = wanted.cluster
    UNION ALL
    SELECT 2, facts, NULL FROM $schema.pods
    WHERE run_uid = wanted.uid AND cluster = wanted.cluster
    -- Keeps this one index look-up per run, even while the tables have no statistics yet.
    OFFSET 0
) AS found

-- name: by_key_only
-- Statistics taken while one run filled a table would have it read whole, for each wanted run.
SET LOCAL enable_seqscan = off

-- name: by_any_plan
-- The transaction may go on, as an audit's does.
SET LOCAL enable_seqscan = DEFAULT

-- name: existing
-- All that the record takes to exist in a cluster, as candidates for a roll call.
SELECT 'run', uid, uid, namespace, kind, engine FROM $schema.runs
WHERE cluster = :cluster AND deleted_at IS NULL
UNION ALL
SELECT 'pod', run_uid, uid, namespace, NULL, NULL FROM $schema.pods
WHERE cluster = :cluster AND deleted_at IS NULL
UNION ALL
SELECT 'schedule', uid, uid, namespace, kind, NULL FROM $schema.schedules
WHERE cluster = :cluster AND deleted_at IS NULL
UNION ALL
SELECT 'volume', uid, uid, namespace, NULL, NULL FROM $schema.volumes
WHERE cluster = :cluster AND deleted_at IS NULL

-- name: all_clusters
-- The facts of every cluster.
SELECT facts FROM $schema.clusters

-- name: schedules
-- The facts of the given schedules.
SELECT facts FROM $schema.schedules
WHERE (uid, cluster) IN (SELECT * FROM unnest(:uids::text[], :clusters::text[]))

-- name: volumes
-- The facts of the given volume claims.
SELECT facts FROM $schema.volumes
WHERE (uid, cluster) IN (SELECT * FROM unnest(:uids::text[], :clusters::text[]))

-- name: clusters
-- The facts of the given clusters.
SELECT facts FROM $schema.clusters
WHERE (name, name) IN (SELECT * FROM unnest(:uids::text[], :clusters::text[]))
