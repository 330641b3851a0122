-- name: visible
-- The claims that the caller may see.
SELECT uid, cluster, namespace, name, storage_class, owner_uid, untracked, created_at,
       deletion_requested_at, deleted_at, deletion_inferred,
       CASE WHEN deleted_at IS NOT NULL THEN 'deleted'
            WHEN deletion_requested_at IS NOT NULL THEN 'terminating'
            WHEN untracked IS NOT NULL THEN 'untracked'
            WHEN phase IN ('Bound', 'Lost') THEN lower(phase)
            ELSE 'pending' END AS state
FROM $schema.volumes WHERE $visible(volumes)
AND (:cluster::text IS NULL OR cluster = :cluster)

-- name: list
-- Newest first.
$include(visible)
AND (:namespace::text IS NULL OR namespace = :namespace)
AND (:name::text IS NULL OR name = :name)
AND (:deleted::boolean IS NULL OR (deleted_at IS NOT NULL) = :deleted)
AND (:after_uid::text IS NULL
     OR (created_at, uid, cluster) < (:after_created_at, :after_uid, :after_cluster))
ORDER BY created_at DESC, uid DESC, cluster DESC LIMIT :limit

-- name: by_uid
-- A cluster restored under another name repeats its uids.
$include(visible) AND uid = :uid ORDER BY cluster LIMIT 2

-- name: newest_named
-- The claim that has the name now, or had it last. Creation times are whole seconds.
$include(visible) AND namespace = :namespace AND name = :name
ORDER BY created_at DESC, deleted_at DESC LIMIT 1

-- name: mounts
-- The newest pods that named the claim and started in its lifetime, which ends at the latest when
-- another takes its name. A pod may have waited up to a day for the claim to be created.
WITH lifetime AS (
    SELECT least(:deleted_at::timestamptz, min(created_at), 'infinity') AS ended_at
    FROM $schema.volumes
    WHERE (name, namespace, cluster) = (:name, :namespace, :cluster) AND created_at > :created_at
)
SELECT pod.run_uid, run.name AS run_name, pod.task_id, task.name AS task_name, pod.name AS pod,
       pod.state, pod.started_at, pod.finished_at
FROM (
    SELECT * FROM $schema.pods
    WHERE cluster = :cluster AND namespace = :namespace AND claims IS NOT NULL AND claims ? :name
      AND created_at >= :created_at::timestamptz - interval '1 day'
      AND created_at <= (TABLE lifetime) AND started_at < (TABLE lifetime)
      AND greatest(created_at, started_at) >= :created_at
    ORDER BY created_at DESC LIMIT :limit
) AS pod
JOIN $schema.runs AS run
    ON (run.uid, run.cluster, run.namespace) = (pod.run_uid, pod.cluster, pod.namespace)
    AND $visible(run)
LEFT JOIN $schema.tasks AS task
    ON (task.run_uid, task.cluster, task.id) = (pod.run_uid, pod.cluster, pod.task_id)
ORDER BY pod.created_at DESC, pod.name
