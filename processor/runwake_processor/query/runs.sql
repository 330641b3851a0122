-- name: visible
-- The runs that the caller may see. Every query of runs starts here.
SELECT uid, cluster, namespace, name, display_name, engine, kind, engine_run_id, state, reason,
       phase, message, disagreement, attempt, labels, partial, unreadable, untracked, task_counts,
       created_at, started_at, finished_at, deletion_requested_at, deleted_at, updated_at,
       CASE WHEN owner_uid IS NOT NULL
            THEN json_build_object('kind', owner_kind, 'name', owner_name, 'uid', owner_uid)
       END AS owner
FROM $schema.runs WHERE $visible(runs)

-- name: filters
-- Only a plain equality lets an index give the rows in order, hence the case for one state.
AND (:cluster::text IS NULL OR cluster = :cluster)
AND (:namespace::text IS NULL OR namespace = :namespace)
AND (:uid::text IS NULL OR uid = :uid)
AND (:name::text IS NULL OR name = :name)
AND (:search::text IS NULL OR name || ' ' || coalesce(display_name, '') || ' ' ILIKE :search)
-- Changes no result. It lets the trigram index serve a search for only two letters.
AND (:pair::text IS NULL OR display_name ~ '[^ -~]'
     OR name || ' ' || coalesce(display_name, '') || ' ' ~* (:pair || '[ -~]'))
AND (:engine::text IS NULL OR engine = :engine)
AND CASE WHEN :states::text[] IS NULL THEN true
         WHEN cardinality(:states) = 1 THEN state = (:states)[1]
         ELSE state = ANY(:states) END
AND (:reason::text IS NULL OR reason = :reason)
AND (:labels::jsonpath IS NULL OR labels @@ :labels)
AND (:label_keys::text[] IS NULL OR labels ?& :label_keys)
AND (:engine_run_id::text IS NULL OR engine_run_id = :engine_run_id)
AND (:schedule::text IS NULL OR owner_name = :schedule)
-- Anybody can write another namespace's uid into an owner reference.
AND (:owner::text IS NULL OR owner_uid = :owner AND NOT EXISTS (
    SELECT FROM (
        SELECT cluster, namespace, created_at FROM $schema.runs WHERE uid = :owner
        UNION ALL
        SELECT cluster, namespace, created_at FROM $schema.schedules WHERE uid = :owner
    ) AS owner
    WHERE owner.cluster = runs.cluster AND owner.namespace <> runs.namespace AND $visible(owner)
))
AND (:since::timestamptz IS NULL OR created_at >= :since)
AND (:until::timestamptz IS NULL OR created_at < :until)
AND CASE WHEN :deleted::boolean IS NULL THEN true
         WHEN :deleted THEN deleted_at IS NOT NULL
         ELSE deleted_at IS NULL END

-- name: list
-- Newest first. Where many rows must be sorted, only their keys are.
$include(visible) AND ctid = ANY(ARRAY(
    SELECT ctid FROM $schema.runs WHERE $visible(runs) $include(filters)
    AND (:after_uid::text IS NULL
         OR (created_at, uid, cluster) < (:after_created_at, :after_uid, :after_cluster))
    ORDER BY created_at DESC, uid DESC, cluster DESC LIMIT :limit
))
ORDER BY created_at DESC, uid DESC, cluster DESC

-- name: horizon
-- The creation time of the 5,000th run from here. A search first tries only the runs up to it.
SELECT created_at FROM $schema.runs WHERE $visible(runs) $include(filters)
AND (:after::timestamptz IS NULL OR created_at <= :after)
ORDER BY created_at DESC OFFSET 5000 LIMIT 1

-- name: gather_then_sort
-- For the rest of the request, collect matches by bitmap and do not walk the runs in order.
SET LOCAL enable_indexscan = off

-- name: counts
-- How many runs of that list are in each state.
SELECT state, count(*) FROM $schema.runs WHERE $visible(runs) $include(filters) GROUP BY state

-- name: by_uid
-- More than one only where a cluster was cloned or recorded under two names.
$include(visible) AND uid = :uid AND (:cluster::text IS NULL OR cluster = :cluster)
ORDER BY cluster

-- name: parent
-- The run that started one. An owner reference holds only within its namespace.
$include(visible) AND uid = :uid AND cluster = :cluster AND namespace = :namespace

-- name: children
-- The newest runs that this one started.
$include(visible) AND owner_uid = :uid AND cluster = :cluster AND namespace = :namespace
ORDER BY created_at DESC LIMIT :limit

-- name: same_engine_run
-- The other objects that the engine counts as this run, such as its retries.
$include(visible)
AND engine_run_id = :engine_run_id AND engine = :engine AND uid <> :uid
AND cluster = :cluster AND namespace = :namespace
ORDER BY created_at DESC LIMIT :limit
