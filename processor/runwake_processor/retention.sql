-- name: runs
-- Finished runs whose object went before $1. A live pod keeps its run, and so does one that has
-- ended since $2, because more of its events may be on their way.
SELECT uid AS run_uid, cluster FROM $schema.runs AS run
WHERE deleted_at < $1 AND state IN ('succeeded', 'failed', 'terminated')
    AND NOT EXISTS (
        SELECT FROM $schema.pods AS pod
        WHERE pod.run_uid = run.uid AND pod.cluster = run.cluster
            AND (pod.state IN ('pending', 'running')
                OR greatest(pod.finished_at, pod.deleted_at) >= $2)
    )

-- name: stray_pods
-- Pods without a run, once all of them went, or were created and are out of sight, before $1.
-- One that still exists stays, because it would not be sent again if its run came into sight.
SELECT run_uid, cluster FROM $schema.pods AS pod
WHERE NOT EXISTS (SELECT FROM $schema.runs WHERE uid = pod.run_uid AND cluster = pod.cluster)
GROUP BY run_uid, cluster
HAVING bool_and(
    coalesce(deleted_at, CASE WHEN untracked IS NOT NULL THEN created_at END, 'infinity')
        < least($1::timestamptz, $2::timestamptz)
)

-- name: stray_tasks
-- Tasks that a late event brought back alone, after their run had been removed.
SELECT run_uid, cluster FROM $schema.tasks AS task JOIN $schema.pruned USING (run_uid, cluster)
WHERE NOT EXISTS (SELECT FROM $schema.runs WHERE uid = task.run_uid AND cluster = task.cluster)
    AND NOT EXISTS (SELECT FROM $schema.pods WHERE run_uid = task.run_uid AND cluster = task.cluster)
GROUP BY run_uid, cluster
HAVING coalesce(max(finished_at), '-infinity') < least($1::timestamptz, $2::timestamptz)

-- name: page
-- The next $5 keys after ($3, $4) from one of the queries above, each with a measure of its size.
SELECT run_uid, cluster, 1
    + (SELECT count(*) FROM $schema.history WHERE run_uid = due.run_uid AND cluster = due.cluster)
    + (SELECT count(*) FROM $schema.pods WHERE run_uid = due.run_uid AND cluster = due.cluster)
FROM (
    SELECT * FROM ({expired}) AS expired
    WHERE (run_uid, cluster) > ($3, $4) ORDER BY run_uid, cluster LIMIT $5
) AS due
ORDER BY run_uid, cluster

-- name: lock
-- Every writer's transaction begins by updating `offsets`, so this waits for them and keeps them
-- out. The limits keep a stalled replica from holding up the others.
SET LOCAL lock_timeout = '3s';
SET LOCAL idle_in_transaction_session_timeout = '3s';
SET LOCAL plan_cache_mode = force_custom_plan;
SET LOCAL jit = off;
LOCK TABLE $schema.offsets IN EXCLUSIVE MODE

-- name: remove
-- Removes those of the runs $3 that are still expired, and notes them for the audit.
WITH due AS MATERIALIZED (
    SELECT * FROM ({expired}) AS expired WHERE run_uid = ANY ($3::text[])
), noted AS (
    INSERT INTO $schema.pruned SELECT * FROM due ON CONFLICT DO NOTHING
), history AS (
    DELETE FROM $schema.history WHERE run_uid = ANY ($3) AND (run_uid, cluster) IN (TABLE due)
), pods AS (
    DELETE FROM $schema.pods WHERE run_uid = ANY ($3) AND (run_uid, cluster) IN (TABLE due)
), tasks AS (
    DELETE FROM $schema.tasks WHERE run_uid = ANY ($3) AND (run_uid, cluster) IN (TABLE due)
), runs AS (
    DELETE FROM $schema.runs WHERE uid = ANY ($3) AND (uid, cluster) IN (TABLE due)
)
SELECT count(*) FROM due
