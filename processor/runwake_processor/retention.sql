-- name: note_cut_off
-- An audit lets only what ended before this be missing.
UPDATE $schema.origin SET pruned_before = greatest(pruned_before, :cut_off)

-- name: runs
-- Finished runs whose object went before :cut_off. A live pod keeps its run, and so does one that has
-- ended since :settled, because more of its events may be on their way.
SELECT uid AS run_uid, cluster FROM $schema.runs AS run
WHERE deleted_at < :cut_off AND state IN ('succeeded', 'failed', 'terminated')
    AND NOT EXISTS (
        SELECT FROM $schema.pods AS pod
        WHERE pod.run_uid = run.uid AND pod.cluster = run.cluster
            AND (pod.state IN ('pending', 'running')
                OR greatest(pod.finished_at, pod.deleted_at) >= :settled)
    )

-- name: stray_pods
-- Pods without a run, once all of them went, or were created and are out of sight, before :cut_off.
-- One that still exists stays, because it would not be sent again if its run came into sight.
SELECT run_uid, cluster FROM $schema.pods AS pod
WHERE NOT EXISTS (SELECT FROM $schema.runs WHERE uid = pod.run_uid AND cluster = pod.cluster)
GROUP BY run_uid, cluster
HAVING bool_and(
    coalesce(deleted_at, CASE WHEN untracked IS NOT NULL THEN created_at END, 'infinity')
        < least(:cut_off::timestamptz, :settled::timestamptz)
)

-- name: stray_tasks
-- Tasks that a late event brought back alone, after their run had been removed.
SELECT run_uid, cluster FROM $schema.tasks AS task JOIN $schema.pruned USING (run_uid, cluster)
WHERE NOT EXISTS (SELECT FROM $schema.runs WHERE uid = task.run_uid AND cluster = task.cluster)
    AND NOT EXISTS (SELECT FROM $schema.pods WHERE run_uid = task.run_uid AND cluster = task.cluster)
GROUP BY run_uid, cluster
HAVING coalesce(max(finished_at), '-infinity') < least(:cut_off::timestamptz, :settled::timestamptz)

-- name: stray_acts
-- Acts on a schedule, a namespace or a run that is not recorded, all from before :cut_off.
SELECT run_uid, cluster FROM $schema.acts AS act
WHERE NOT EXISTS (SELECT FROM $schema.runs WHERE uid = act.run_uid AND cluster = act.cluster)
    AND NOT EXISTS (SELECT FROM $schema.pods WHERE run_uid = act.run_uid AND cluster = act.cluster)
GROUP BY run_uid, cluster
HAVING max(time) < least(:cut_off::timestamptz, :settled::timestamptz)

-- name: retired
-- The clusters that were retired before :cut_off.
SELECT name FROM $schema.clusters WHERE retired AND reported_at < :cut_off

-- name: mark
-- A transaction id, which is later than that of every row written so far.
SELECT pg_current_xact_id()::xid

-- name: written_since
-- Whether a row was written after the mark :last_round. Ids wrap, so a very old one's age may be negative.
age(xmin) BETWEEN 0 AND age(:last_round::xid)

-- name: retired_runs
-- All runs and stray rows of those clusters. One that was written since the mark :last_round stays: a writer
-- may have it in memory, or its cluster may be back, with the report not yet folded.
SELECT run_uid, cluster FROM (
    SELECT uid AS run_uid, cluster, xmin FROM $schema.runs
    UNION ALL SELECT run_uid, cluster, xmin FROM $schema.tasks
    UNION ALL SELECT run_uid, cluster, xmin FROM $schema.pods
) AS part
WHERE cluster = ANY (ARRAY($include(retired)))
GROUP BY run_uid, cluster
HAVING NOT bool_or($include(written_since))

-- name: page
-- The next :limit keys after (:uid, :cluster) from one of the queries above, each with a measure of its size.
SELECT run_uid, cluster, 1
    + (SELECT count(*) FROM $schema.history WHERE run_uid = due.run_uid AND cluster = due.cluster)
    + (SELECT count(*) FROM $schema.pods WHERE run_uid = due.run_uid AND cluster = due.cluster)
FROM (
    SELECT * FROM ({expired}) AS expired
    WHERE (run_uid, cluster) > (:uid, :cluster) ORDER BY run_uid, cluster LIMIT :limit
) AS due
ORDER BY run_uid, cluster

-- name: lock
-- Every writer's transaction begins by updating `offsets`, so this waits for them and keeps them
-- out, and the explainer too. The limits keep a stalled replica from holding up the others.
SET LOCAL lock_timeout = '3s';
SET LOCAL idle_in_transaction_session_timeout = '3s';
SET LOCAL plan_cache_mode = force_custom_plan;
SET LOCAL jit = off;
SELECT pg_advisory_xact_lock({explainer_lock});
LOCK TABLE $schema.offsets IN EXCLUSIVE MODE

-- name: remove
-- Removes those of the runs :uids that are still expired, and notes them for the audit and for the
-- explainer, as their children now stand alone and their owners have less.
WITH due AS MATERIALIZED (
    SELECT * FROM ({expired}) AS expired WHERE run_uid = ANY (:uids::text[])
), noted AS (
    INSERT INTO $schema.pruned SELECT * FROM due ON CONFLICT DO NOTHING
), orphaned AS (
    INSERT INTO $schema.unexplained (keys)
    SELECT jsonb_agg(jsonb_build_array(run_uid, cluster)) FROM (
        TABLE due UNION SELECT owner_uid, cluster FROM $schema.runs
        WHERE uid = ANY (:uids) AND (uid, cluster) IN (TABLE due) AND owner_uid IS NOT NULL
    ) AS concerned
    HAVING count(*) > 0
), summaries AS (
    DELETE FROM $schema.run_summaries WHERE uid = ANY (:uids) AND (uid, cluster) IN (TABLE due)
), history AS (
    DELETE FROM $schema.history WHERE run_uid = ANY (:uids) AND (run_uid, cluster) IN (TABLE due)
), acts AS (
    DELETE FROM $schema.acts WHERE run_uid = ANY (:uids) AND (run_uid, cluster) IN (TABLE due)
), pods AS (
    DELETE FROM $schema.pods WHERE run_uid = ANY (:uids) AND (run_uid, cluster) IN (TABLE due)
), tasks AS (
    DELETE FROM $schema.tasks WHERE run_uid = ANY (:uids) AND (run_uid, cluster) IN (TABLE due)
), runs AS (
    DELETE FROM $schema.runs WHERE uid = ANY (:uids) AND (uid, cluster) IN (TABLE due)
)
SELECT count(*) FROM due

-- name: gone_objects
-- A condition, like the next four: claims or schedules that went before :cut_off.
deleted_at < :cut_off

-- name: retired_objects
-- Claims or schedules of a retired cluster, unless they were written since the mark :last_round.
cluster IN ($include(retired)) AND NOT $include(written_since)

-- name: old_gaps
-- Gaps that ended before :cut_off and that no run's view shows any more.
until < :cut_off AND NOT EXISTS (
    SELECT FROM $schema.runs AS run
    WHERE run.cluster = gaps.cluster AND run.namespace = coalesce(gaps.namespace, run.namespace)
        AND run.created_at <= gaps.until
        AND coalesce(run.finished_at, 'infinity')
            >= coalesce(gaps.since, gaps.until - interval '1 minute')
)

-- name: old_dead_letters
-- Those recorded before :cut_off.
recorded_at < :cut_off

-- name: emptied_clusters
-- Retired clusters of which nothing else is left. Without its row, a cluster's rest would stay.
retired AND reported_at < :cut_off AND NOT EXISTS (
    SELECT FROM (
        SELECT cluster FROM $schema.runs
        UNION ALL SELECT cluster FROM $schema.volumes
        UNION ALL SELECT cluster FROM $schema.schedules
        UNION ALL SELECT cluster FROM $schema.gaps
        UNION ALL SELECT cluster FROM $schema.pods
        UNION ALL SELECT cluster FROM $schema.tasks
    ) AS part
    WHERE part.cluster = clusters.name
    -- Keeps this a search for one row, made only for a retired cluster.
    OFFSET 0
)

-- name: explain_runs_of_schedules
-- A step of the next query. A run's cause may have named a schedule that is removed.
, orphaned AS (
    INSERT INTO $schema.unexplained (keys)
    SELECT jsonb_agg(jsonb_build_array(uid, cluster)) FROM removed HAVING count(*) > 0
)

-- name: remove_rows
-- Removes a batch of the rows that meet one of those conditions. Writers need not wait, as they
-- keep none of these rows in memory and always write one whole.
WITH removed AS (
    DELETE FROM $schema.{table} WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM $schema.{table} WHERE {expired} LIMIT :limit FOR UPDATE SKIP LOCKED
    ))
    RETURNING *
) {then}
SELECT count(*) FROM removed
