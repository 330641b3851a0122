-- name: its_runs
-- Of a row of `schedules`. IS TRUE keeps the planner from also reading the index of a whole
-- namespace or cluster, once for each schedule.
FROM $schema.runs
WHERE owner_uid = schedules.uid
    AND (cluster = schedules.cluster AND namespace = schedules.namespace AND $visible(runs)) IS TRUE

-- name: visible
-- The schedules that the caller may see.
SELECT uid, cluster, namespace, name, engine, kind, enabled, schedule, message, untracked,
       created_at, deletion_requested_at, deleted_at, deletion_inferred, timing,
       coalesce((timing ->> 'fired_at')::timestamptz, (SELECT max(created_at) $include(its_runs)))
           AS last_fired_at,
       (
           SELECT state $include(its_runs) AND finished_at IS NOT NULL
           ORDER BY created_at DESC LIMIT 1
       ) AS last_outcome
FROM $schema.schedules WHERE $visible(schedules)

-- name: list
-- By place and name.
$include(visible)
AND (:cluster::text IS NULL OR cluster = :cluster)
AND (:namespace::text IS NULL OR namespace = :namespace)
AND (:name::text IS NULL OR name = :name)
AND (:deleted::boolean IS NULL OR (deleted_at IS NOT NULL) = :deleted)
AND (:after_uid::text IS NULL
     OR (cluster, namespace, name, uid)
        > (:after_cluster, :after_namespace, :after_name, :after_uid))
ORDER BY cluster, namespace, name, uid LIMIT :limit

-- name: by_uid
-- One run's schedule. An owner reference holds only within its namespace.
$include(visible) AND uid = :uid AND cluster = :cluster AND namespace = :namespace
