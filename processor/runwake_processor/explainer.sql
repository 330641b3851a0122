-- name: begin
-- Row locks are held only from `store` to the commit. The limit frees them if the process freezes.
BEGIN;
SET LOCAL idle_in_transaction_session_timeout = '5s';
SET LOCAL plan_cache_mode = force_custom_plan;
SET LOCAL enable_seqscan = off;
SET LOCAL jit = off;
SET LOCAL timezone = 'UTC';
SET LOCAL synchronous_commit = off

-- name: lock_key
-- Whoever holds this advisory lock is the only one to store causes.
hashtext('runwake explainer $schema')

-- name: take
-- Some of the newest keys, unless another replica is at work. Two could otherwise store one
-- family's causes in the wrong order.
DELETE FROM $schema.unexplained
WHERE (SELECT pg_try_advisory_xact_lock($include(lock_key))) AND id IN (
    SELECT id FROM (
        SELECT id, sum(jsonb_array_length(keys)) OVER (ORDER BY id DESC)
            - jsonb_array_length(keys) AS before
        FROM (SELECT * FROM $schema.unexplained ORDER BY id DESC LIMIT 100) AS newest
    ) AS counted
    WHERE before < :keys
)
RETURNING keys

-- name: due
-- The top runs of the families that those keys concern. A schedule or removed run concerns what it
-- owned, and a schedule's new run may have replaced the one before. Most runs simply succeeded.
-- IS TRUE keeps the planner from also reading the index of a whole cluster.
WITH RECURSIVE given AS (
    SELECT wanted.*, run.namespace, run.owner_uid, run.created_at
    FROM unnest(:uids::text[], :clusters::text[]) AS wanted (uid, cluster)
    LEFT JOIN $schema.runs AS run USING (uid, cluster)
), line AS (
    SELECT *, 0 AS height FROM (
        SELECT uid, cluster, namespace, owner_uid FROM given WHERE namespace IS NOT NULL
        UNION ALL
        SELECT owned.* FROM given CROSS JOIN LATERAL (
            SELECT uid, cluster, namespace, owner_uid FROM $schema.runs
            WHERE owner_uid = given.uid AND (cluster = given.cluster) IS TRUE
                AND (state = 'terminated' OR top_uid IS NOT NULL)
            ORDER BY created_at DESC LIMIT 5000
        ) AS owned
        WHERE given.namespace IS NULL
        UNION ALL
        SELECT earlier.* FROM given
        JOIN $schema.schedules ON (schedules.uid, schedules.cluster) = (owner_uid, given.cluster)
        CROSS JOIN LATERAL (
            SELECT uid, cluster, namespace, owner_uid FROM $schema.runs
            WHERE owner_uid = given.owner_uid AND (cluster = given.cluster) IS TRUE
                AND created_at <= given.created_at
            ORDER BY created_at DESC LIMIT 3
        ) AS earlier
        WHERE replaces
    ) AS concerned
    UNION
    SELECT parent.uid, parent.cluster, parent.namespace, parent.owner_uid, height + 1
    FROM line JOIN $schema.runs AS parent
        ON (parent.uid, parent.cluster, parent.namespace)
            = (line.owner_uid, line.cluster, line.namespace)
    WHERE height < :deepest
)
SELECT DISTINCT uid, cluster,
    state <> 'succeeded' OR num_nonnulls(cause, cause_reason, top_uid, family_task_counts) > 0
        OR EXISTS (SELECT FROM $schema.runs WHERE owner_uid = run.uid OFFSET 0) AS needs_evidence
FROM line JOIN $schema.runs AS run USING (uid, cluster)
WHERE NOT EXISTS (
        SELECT FROM line AS parent
        WHERE (parent.uid, parent.cluster, parent.namespace)
            = (run.owner_uid, run.cluster, run.namespace) AND parent.uid <> run.uid
    )

-- name: store
-- Writes what differs. It never waits for a run that the fold is writing, which could deadlock, but
-- puts that run back in the queue.
WITH differing AS (
    SELECT given.* FROM unnest(
        :uid::text[], :cluster::text[], :top_uid::text[], :counts::jsonb[], :cause::jsonb[]
    ) AS given (uid, cluster, top_uid, counts, cause)
    JOIN $schema.runs USING (uid, cluster)
    WHERE (runs.top_uid, family_task_counts, runs.cause)
        IS DISTINCT FROM (given.top_uid, counts, given.cause)
), free AS (
    SELECT differing.* FROM differing JOIN $schema.runs USING (uid, cluster)
    FOR NO KEY UPDATE OF runs SKIP LOCKED
), nested AS (
    DELETE FROM $schema.run_summaries AS summary USING free
    WHERE (summary.uid, summary.cluster) = (free.uid, free.cluster) AND free.top_uid IS NOT NULL
), stored AS (
    UPDATE $schema.runs SET top_uid = free.top_uid, family_task_counts = counts,
        cause = free.cause, cause_reason = free.cause ->> 'reason'
    FROM free WHERE (runs.uid, runs.cluster) = (free.uid, free.cluster)
)
INSERT INTO $schema.unexplained (keys)
SELECT jsonb_agg(jsonb_build_array(uid, cluster))
FROM (SELECT uid, cluster FROM differing EXCEPT SELECT uid, cluster FROM free) AS busy
HAVING count(*) > 0
