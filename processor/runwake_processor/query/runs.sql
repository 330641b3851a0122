-- name: deletion
-- The request that removed a run, followed back through its owners to its namespace. Of an object's
-- requests the last is the one that worked, since the guard records none after that.
WITH RECURSIVE request AS (
    (
        SELECT 0 AS height, * FROM $schema.acts
        WHERE (run_uid, cluster, uid, namespace) = (runs.uid, runs.cluster, runs.uid, runs.namespace)
          AND "user" IS NOT NULL
        ORDER BY time DESC, id LIMIT 1
    )
    UNION ALL
    SELECT height + 1, earlier.* FROM request CROSS JOIN LATERAL (
        SELECT * FROM (
            SELECT * FROM $schema.acts
            WHERE (run_uid, cluster, uid, namespace)
                = (request.owner_uid, runs.cluster, request.owner_uid, runs.namespace)
              AND "user" IS NOT NULL
              -- The collector follows within milliseconds, and two guards' clocks differ by more.
              AND (time <= request.time OR request."user" LIKE 'system%generic-garbage-collector')
            UNION ALL
            SELECT * FROM $schema.acts
            WHERE resource = 'namespaces' AND (cluster, namespace) = (runs.cluster, runs.namespace)
              AND time >= runs.created_at AND time < request.time
        ) AS causes
        ORDER BY time DESC, id LIMIT 1
    ) AS earlier
    WHERE height < 8
)
SELECT to_json(request) FROM request ORDER BY height DESC LIMIT 1

-- name: columns
-- Those of a run's view that need no other run's row.
CASE WHEN coalesce(deletion_requested_at, deleted_at) IS NOT NULL THEN ($include(deletion)) END
    AS deletion,
uid, cluster, namespace, name, display_name, engine, kind, engine_run_id, state, reason, phase,
message, disagreement, attempt, labels, partial, unreadable, untracked, created_at, started_at,
deletion_requested_at, deleted_at, updated_at, queued, role, requested_by, with_namespace, pipeline,
CASE WHEN end_timing IS DISTINCT FROM 'unknown' THEN finished_at END AS finished_at,
end_timing IS NOT NULL OR reason IS NOT DISTINCT FROM 'vanished' AS seen_late,
refusal || jsonb_build_object('since', refusal -> 'first_at') AS refusal,
CASE WHEN owner_uid IS NOT NULL
     THEN json_build_object('kind', owner_kind, 'name', owner_name, 'uid', owner_uid)
END AS owner

-- name: visible
-- The runs that the caller may see. A stored cause is left out if the run has since moved on.
SELECT $include(columns), coalesce(family_task_counts, task_counts) AS task_counts,
       CASE WHEN cause ->> 'state' = state THEN cause END AS cause,
       (
           SELECT queue_seconds FROM $schema.run_summaries AS summary
           WHERE (summary.uid, summary.cluster) = (runs.uid, runs.cluster)
       ) AS queue_seconds
FROM $schema.runs WHERE $visible(runs)

-- name: filters
-- Only a plain equality lets an index give the rows in order, hence the case for one state.
AND (:cluster::text IS NULL OR cluster = :cluster)
AND (:namespace::text IS NULL OR namespace = :namespace)
AND (:any_uid::text[] IS NULL OR uid = ANY(:any_uid))
AND (:uid_prefix::text IS NULL OR uid ^@ :uid_prefix)
AND (:name::text IS NULL OR name = :name)
AND (:display_name::text IS NULL OR display_name = :display_name)
AND (:search::text IS NULL OR name || ' ' || coalesce(display_name, '') || ' ' ILIKE :search)
-- Changes no result. It lets the trigram index serve a search for only two letters.
AND (:pair::text IS NULL OR display_name ~ '[^ -~]'
     OR name || ' ' || coalesce(display_name, '') || ' ' ~* (:pair || '[ -~]'))
AND (:engine::text IS NULL OR engine = :engine)
AND CASE WHEN :states::text[] IS NULL THEN true
         WHEN cardinality(:states) = 1 THEN state = (:states)[1]
         ELSE state = ANY(:states) END
AND (:reason::text IS NULL OR reason = :reason)
AND (:pipeline::text IS NULL OR pipeline = :pipeline)
AND (:active_since::timestamptz IS NULL OR finished_at IS NULL OR finished_at >= :active_since)
AND (:active_until::timestamptz IS NULL OR least(created_at, started_at) < :active_until
    -- Changes no result, but an index can serve it. Few runs, such as restored ones, begin earlier.
    AND created_at <= (
        SELECT greatest(:active_until, max(created_at)) FROM $schema.runs
        WHERE started_at < created_at AND started_at < :active_until
    ))
AND ((:node::text IS NULL AND :image::text IS NULL) OR EXISTS (
    SELECT FROM $schema.pods AS pod
    WHERE pod.cluster = runs.cluster AND pod.namespace = runs.namespace
        AND pod.run_uid = ANY(runs.uid || ARRAY(
            SELECT uid FROM $schema.runs AS descendant
            WHERE runs.family_task_counts IS NOT NULL AND descendant.top_uid = runs.uid
        ))
        AND (:node IS NULL OR node = :node) AND (:image IS NULL OR images::text ~ :image)
))
AND (:cause::text IS NULL OR cause_reason = :cause)
AND (:labels::jsonpath IS NULL OR labels @@ :labels)
AND (:label_keys::text[] IS NULL OR labels ?& :label_keys OR labels ? 'runwake.io/labels')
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

-- name: is_top
-- The explainer has not yet marked a run that is only moments old.
top_uid IS NULL AND (owner_uid IS NULL OR NOT EXISTS (
    SELECT FROM $schema.runs AS parent
    WHERE (parent.uid, parent.cluster, parent.namespace)
        = (runs.owner_uid, runs.cluster, runs.namespace) AND parent.uid <> runs.uid
    -- Keeps this a look-up for each run of the page.
    OFFSET 0
))

-- name: list
-- Newest first. Where many rows must be sorted, only their keys are.
$include(visible) AND ctid = ANY(ARRAY(
    SELECT ctid FROM $schema.runs WHERE $visible(runs) $include(filters)
    AND CASE WHEN :top::boolean IS NULL THEN true
             WHEN :top THEN $include(is_top) ELSE NOT ($include(is_top)) END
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
-- How many runs of that list are in each state. Both halves can be read from an index alone.
SELECT state, sum(runs)::bigint FROM (
    SELECT state, count(*) AS runs FROM $schema.runs
    WHERE :top::boolean IS NOT false AND $visible(runs) $include(filters) GROUP BY state
    UNION ALL
    SELECT state, CASE WHEN :top THEN -count(*) ELSE count(*) END FROM $schema.runs
    WHERE :top IS NOT NULL AND top_uid IS NOT NULL AND $visible(runs) $include(filters)
    GROUP BY state
) AS halves GROUP BY state

-- name: matching
-- Those of some runs that pass the filters.
SELECT uid, cluster FROM $schema.runs WHERE uid = ANY(:uids) AND $visible(runs) $include(filters)

-- name: by_uid
-- More than one only where a cluster was cloned or recorded under two names.
$include(visible) AND uid = :uid ORDER BY cluster

-- name: parent
-- The run that started one. An owner reference holds only within its namespace.
$include(visible) AND uid = :uid AND cluster = :cluster AND namespace = :namespace

-- name: children
-- The newest runs that this one started.
$include(visible) AND owner_uid = :uid AND cluster = :cluster AND namespace = :namespace
ORDER BY created_at DESC LIMIT :limit

-- name: families
-- Some runs and their descendants, each with its own task counts.
WITH RECURSIVE member AS (
    SELECT runs.uid, runs.cluster, namespace
    FROM unnest(:uids::text[], :clusters::text[]) AS wanted (uid, cluster)
    JOIN $schema.runs USING (uid, cluster)
    UNION
    SELECT child.* FROM member CROSS JOIN LATERAL (
        SELECT uid, cluster, namespace FROM $schema.runs
        -- IS TRUE keeps the planner from also reading the index of a whole namespace.
        WHERE owner_uid = member.uid
            AND (cluster = member.cluster AND namespace = member.namespace) IS TRUE
        ORDER BY created_at DESC LIMIT 5000
    ) AS child
)
SELECT run.* FROM (SELECT * FROM member LIMIT cardinality(:uids) + 20000) AS member
CROSS JOIN LATERAL (
    SELECT $include(columns), task_counts FROM $schema.runs
    WHERE uid = member.uid AND cluster = member.cluster AND $visible(runs) OFFSET 0
) AS run

-- name: usual
-- What the last successes of a pipeline took, given a row called `wanted`. The inner limit bounds
-- the search in a pipeline that never succeeds.
SELECT count(*) AS successes, max(seconds) AS longest_seconds,
    percentile_disc(0.5) WITHIN GROUP (ORDER BY seconds) AS usual_seconds
FROM (
    SELECT $schema.seconds_between(coalesce(started_at, created_at), finished_at) AS seconds
    FROM (
        SELECT created_at, started_at, finished_at, state, end_timing FROM $schema.runs
        WHERE pipeline = wanted.pipeline AND cluster = wanted.cluster
            AND namespace = wanted.namespace AND created_at < wanted.before AND $visible(runs)
        ORDER BY created_at DESC LIMIT 1000
    ) AS earlier
    WHERE state = 'succeeded' AND end_timing IS NULL
    ORDER BY created_at DESC LIMIT 50
) AS successes

-- name: usual_duration
-- Once there are three successes. A run that has ended is compared with those before it.
SELECT usual_seconds FROM (
    SELECT :cluster::text AS cluster, :namespace::text AS namespace, :pipeline::text AS pipeline,
        CASE WHEN :state::text IN ('pending', 'running', 'suspended') THEN 'infinity'
             ELSE :created_at::timestamptz END AS before
) AS wanted
CROSS JOIN LATERAL ($include(usual)) AS past
WHERE successes >= 3

-- name: same_engine_run
-- The other objects that the engine counts as this run, such as its retries.
$include(visible)
AND engine_run_id = :engine_run_id AND engine = :engine AND uid <> :uid
AND cluster = :cluster AND namespace = :namespace
ORDER BY created_at DESC LIMIT :limit
