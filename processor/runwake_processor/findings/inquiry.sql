-- name: suspects
-- What a rule's query finds in the clusters that are in sight. IS TRUE keeps the planner from
-- reading the index of a whole cluster.
SELECT * FROM ({query}) AS suspects WHERE (cluster = ANY(:in_sight::text[])) IS TRUE LIMIT :limit

-- name: run
-- The runs that were asked about and are in sight.
(
    SELECT uid AS run_uid, cluster, namespace, name AS run_name, engine, state AS run_state,
        created_at AS run_created_at, finished_at AS run_finished_at,
        deletion_requested_at AS run_deletion_requested_at, deleted_at AS run_deleted_at,
        coalesce(top_uid, uid) AS top_run_uid, reason AS run_reason, message AS run_message,
        updated_at AS run_updated_at, refusal, queued, partial, task_counts, pipeline,
        started_at AS run_started_at
    FROM $schema.runs
    WHERE untracked IS NULL AND $visible(runs)
        AND (:cluster::text IS NULL OR cluster = :cluster)
        AND (:namespace::text IS NULL OR namespace = :namespace)
        AND (:run_uids::text[] IS NULL OR uid = ANY(:run_uids))
) AS run

-- name: its_run
-- Joins a row called `source` to its run. The limit keeps this a lookup by key: the planner can't
-- know how few pods are unsettled, and would read every run. A pod that names a run of another
-- namespace has none.
CROSS JOIN LATERAL (
    SELECT run_name, top_run_uid, engine, run_state, run_created_at, run_finished_at
    FROM $include(run)
    WHERE (run.run_uid, run.cluster, run.namespace)
        = (source.run_uid, source.cluster, source.namespace)
    LIMIT 1
) AS run

-- name: pod
-- Those of the pods in the index pods_unsettled that were asked about.
(
    SELECT run_uid, cluster, namespace, uid AS pod_uid, name AS pod, task_id, phase, node, message,
        blocked_cause, blocked_detail, blocked_since, created_at, deletion_due_at, delay
    FROM $schema.pods
    WHERE deleted_at IS NULL AND untracked IS NULL
        AND (phase IN ('Pending', 'Running', 'Unknown') OR deletion_due_at IS NOT NULL)
        AND (:namespace::text IS NULL OR namespace = :namespace)
        AND (:run_uids::text[] IS NULL OR run_uid = ANY(:run_uids))
)

-- name: blocked
-- For each open run and cause, the pod that has waited longest.
(
    SELECT DISTINCT ON (run_uid, cluster, blocked_cause, blocked_detail)
        *, count(*) OVER (PARTITION BY run_uid, cluster, blocked_cause, blocked_detail) AS pods
    FROM $include(pod) AS source $include(its_run)
    WHERE blocked_cause IS NOT NULL AND deletion_due_at IS NULL AND run_finished_at IS NULL
    ORDER BY run_uid, cluster, blocked_cause, blocked_detail, blocked_since, pod
) AS blocked

-- name: task_name
-- A column, given a row called `found`.
(
    SELECT name FROM $schema.tasks
    WHERE (run_uid, cluster, id) = (found.run_uid, found.cluster, found.task_id)
) AS task_name

-- name: blocked_pods
-- Pods that have been blocked since before :time, by anything but a queue or a claim that is gone.
SELECT *, $include(task_name) FROM (SELECT * FROM $include(blocked)) AS found
WHERE blocked_cause NOT IN ('missing_claim', 'terminating_claim')
    AND blocked_cause <> ALL(:queueing::text[]) AND blocked_since < :time

-- name: delayed_pods
-- For each open run and sort of delay that began before :time, the pod that has waited longest.
SELECT *, $include(task_name) FROM (
    SELECT DISTINCT ON (run_uid, cluster, delay ->> 'cause')
        *, count(*) OVER (PARTITION BY run_uid, cluster, delay ->> 'cause') AS pods
    FROM $include(pod) AS source $include(its_run)
    WHERE (delay ->> 'since')::timestamptz < :time AND run_finished_at IS NULL
    ORDER BY run_uid, cluster, delay ->> 'cause', (delay ->> 'since')::timestamptz, pod
) AS found

-- name: refused_runs
-- Open runs whose pod has been refused since before :time, by a warning or in the engine's words.
SELECT DISTINCT ON (run_uid, cluster, cause) *, task_counts ? 'running' AS has_running_task
FROM $include(run) CROSS JOIN LATERAL (
    SELECT refusal ->> 'cause' AS cause, refusal ->> 'message' AS message,
        (refusal ->> 'first_at')::timestamptz AS since, NULL AS task_id, NULL AS task_name
    WHERE refusal IS NOT NULL
    UNION ALL
    SELECT run_reason, run_message, run_updated_at, NULL, NULL WHERE run_reason = ANY(:refusals)
    UNION ALL
    SELECT reason, message, (
        SELECT max(time) FROM $schema.history
        WHERE (run_uid, cluster, task_id) = (task.run_uid, task.cluster, task.id)
    ), id, name
    FROM (
        SELECT * FROM $schema.tasks
        WHERE (run_uid, cluster) = (run.run_uid, run.cluster) AND task_counts ? 'pending'
            AND state = 'pending'
            AND reason IN ('quota_exceeded', 'pod_security', 'creation_refused')
        LIMIT 1
    ) AS task
) AS refused
WHERE run_finished_at IS NULL AND run_deleted_at IS NULL AND run_state <> 'suspended'
    AND since < :time
ORDER BY run_uid, cluster, cause, since

-- name: podless_runs
-- Open runs that wait for nothing that can be seen, and in which nothing has happened since :time.
SELECT *, EXISTS (
    SELECT FROM $schema.pods WHERE (run_uid, cluster) = (found.run_uid, found.cluster)
) AS had_pods
FROM (
    SELECT *, greatest(
        CASE WHEN run_state = 'pending' THEN run_created_at ELSE run_updated_at END,
        (SELECT max(time) FROM $schema.history
         WHERE (run_uid, cluster) = (run.run_uid, run.cluster) AND NOT backfill),
        (SELECT max(CASE WHEN deleted_at IS NULL AND phase IN ('Pending', 'Running', 'Unknown')
                         THEN 'infinity' ELSE coalesce(finished_at, 'infinity') END)
         FROM $schema.pods WHERE (run_uid, cluster) = (run.run_uid, run.cluster)),
        (SELECT max(coalesce(finished_at, 'infinity')) FROM $schema.runs AS child
         WHERE child.owner_uid = run.run_uid AND (child.cluster = run.cluster) IS TRUE)
    ) AS since
    FROM $include(run)
    WHERE run_finished_at IS NULL AND run_deleted_at IS NULL AND run_created_at < :time
        AND run_state IN ('pending', 'running') AND NOT queued AND NOT partial AND refusal IS NULL
        AND (run_reason IS NULL OR run_reason = 'submission_failed')
        AND NOT task_counts ?| ARRAY['pending', 'running']
    OFFSET 0
) AS found
WHERE since < :time

-- name: lingering_pods
-- Pods that should have been gone before :time.
SELECT *, $include(task_name) FROM (
    SELECT * FROM $include(pod) AS source $include(its_run) WHERE deletion_due_at < :time
) AS found

-- name: lingering_runs
-- Runs whose deletion was asked for before :time, unless it is a pod that they wait for.
SELECT * FROM $include(run)
WHERE run_deletion_requested_at < :time AND run_deleted_at IS NULL
    AND NOT EXISTS (
        SELECT FROM $include(pod) AS pod
        WHERE (pod.run_uid, pod.cluster, pod.namespace) = (run.run_uid, run.cluster, run.namespace)
            AND deletion_due_at IS NOT NULL
    )

-- name: leaked_pods
-- Pods that nobody is deleting, of runs that ended before :time. In a run that did not succeed,
-- only a pod that was orphaned on purpose keeps its task open.
SELECT *, $include(task_name) FROM (
    SELECT * FROM $include(pod) AS source $include(its_run)
    WHERE deletion_due_at IS NULL AND run_finished_at < :time AND created_at < :time
) AS found
WHERE run_state = 'succeeded' OR NOT EXISTS (
    SELECT FROM $schema.tasks
    WHERE (run_uid, cluster, id) = (found.run_uid, found.cluster, found.task_id)
        AND state IN ('pending', 'running')
)

-- name: repeats
-- Tasks with repeats, in runs that still exist and are open or ended after :time.
SELECT run.*, task.id AS task_id, task.name AS task_name, task.finished_at AS succeeded_at, again.*
FROM $include(run) JOIN $schema.tasks AS task USING (run_uid, cluster)
CROSS JOIN LATERAL (
    SELECT array_agg(name ORDER BY attempt) AS names, array_agg(state ORDER BY attempt) AS states,
        array_agg(started_at ORDER BY attempt) AS starts,
        array_agg(finished_at ORDER BY attempt) AS ends, min(created_at) AS since
    FROM $schema.pods
    WHERE (run_uid, cluster, task_id) = (task.run_uid, task.cluster, task.id) AND repeat
        AND namespace = run.namespace
) AS again
WHERE task.repeats > 0 AND again.since IS NOT NULL
    AND run_deleted_at IS NULL AND (run_finished_at IS NULL OR run_finished_at > :time)

-- name: absent_claims
-- One row for each run and claim, where a step's result names the claim or a pod waits for it,
-- and no such claim is known to be usable. Runs are open, or failed after :time.
WITH named AS (
    SELECT DISTINCT ON (run_uid, cluster, claim)
        run_uid, cluster, run.namespace, made_claims ->> 0 AS claim, task.id AS step_id,
        task.name AS step, cached AS step_cached, attempts AS step_attempts,
        task.started_at AS step_started_at, task.finished_at AS step_finished_at
    FROM $include(run) JOIN $schema.tasks AS task USING (run_uid, cluster)
    WHERE made_claims IS NOT NULL AND task.state = 'succeeded' AND run_deleted_at IS NULL
        AND (run_finished_at IS NULL OR (run_finished_at > :time AND run_state = 'failed'))
    ORDER BY run_uid, cluster, claim, task.finished_at DESC
), awaited AS (
    SELECT run_uid, cluster, namespace, blocked_detail AS claim, pod, pods, task_id, blocked_cause,
        blocked_since, message, created_at AS pod_created_at
    FROM $include(blocked) WHERE blocked_cause IN ('missing_claim', 'terminating_claim')
)
SELECT found.*, volume.*, $include(task_name),
    (
        SELECT max(time) FROM $schema.history
        WHERE (run_uid, cluster, task_id) = (found.run_uid, found.cluster, found.step_id)
    ) AS step_seen_at,
    ARRAY(
        SELECT ARRAY[id, name, attempts::text] FROM $schema.tasks
        WHERE found.step IS NULL AND (run_uid, cluster) = (found.run_uid, found.cluster)
            AND cached AND made_claims IS NULL
            AND finished_at <= found.pod_created_at + interval '2 s'
        ORDER BY finished_at DESC, name LIMIT 20
    ) AS cached_steps,
    own.*
FROM (
    SELECT * FROM (
        SELECT * FROM named FULL JOIN awaited USING (run_uid, cluster, namespace, claim)
    ) AS source
    $include(its_run)
) AS found
LEFT JOIN LATERAL (
    SELECT uid AS claim_uid, created_at AS claim_created_at, owner_uid AS claim_owner_uid,
        untracked AS claim_untracked, deleted_at AS claim_deleted_at,
        deletion_inferred AS claim_deletion_inferred,
        coalesce(deletion_requested_at, deleted_at) AS went_at
    FROM $schema.volumes
    WHERE (name, namespace, cluster) = (found.claim, found.namespace, found.cluster)
        AND $visible(volumes)
    ORDER BY created_at DESC, deleted_at DESC LIMIT 1
) AS volume ON true
CROSS JOIN LATERAL (
    -- Clocks differ, and Kubernetes gives whole seconds.
    SELECT bool_or(started_at IS NOT NULL AND claims ? found.claim) AS mounted,
        bool_or(
            task_id IS DISTINCT FROM found.step_id AND started_at <= went_at + interval '2 s'
            AND coalesce(finished_at, 'infinity') >= went_at - interval '2 s'
        ) AS busy_when_it_went,
        bool_or(name LIKE ANY (:helper_pods::text[])) AS has_helper_pods
    FROM $schema.pods
    WHERE (run_uid, cluster, namespace) = (found.run_uid, found.cluster, found.namespace)
) AS own
WHERE claim_uid IS NULL OR went_at IS NOT NULL OR claim_untracked IS NOT NULL

-- name: armed_schedules
-- Those that should fire. A run that one owns is a firing too, whatever its status says.
SELECT uid, cluster, namespace, name, engine, kind, message, timing,
    greatest(armed_at, (SELECT max(created_at) {its_runs})) AS quiet_since
FROM $schema.schedules
WHERE armed_at < :time AND num_nonnulls(deleted_at, deletion_requested_at, untracked) = 0
    AND $visible(schedules) AND (:cluster::text IS NULL OR cluster = :cluster)
    AND (:namespace::text IS NULL OR namespace = :namespace)

-- name: schedule_runs
-- A schedule's newest runs.
SELECT run.* FROM $schema.schedules CROSS JOIN LATERAL (
    SELECT uid, name, finished_at {its_runs} ORDER BY created_at DESC LIMIT 100
) AS run
WHERE (schedules.uid, schedules.cluster) = (:uid, :cluster)

-- name: long_runs
-- Top runs that have been running since before :time, with what their pipeline's successes took.
WITH running AS (
    SELECT * FROM $include(run)
    WHERE run_state = 'running' AND run_started_at < :time AND top_run_uid = run_uid
        AND run_deleted_at IS NULL AND run_deletion_requested_at IS NULL
), past AS MATERIALIZED (
    -- Once for each pipeline. A planner that expects one running run would do it for each.
    SELECT * FROM (
        SELECT DISTINCT cluster, namespace, pipeline, 'infinity'::timestamptz AS before FROM running
    ) AS wanted
    CROSS JOIN LATERAL ({usual} OFFSET 0) AS usual WHERE successes >= :fewest
)
SELECT running.*, successes, usual_seconds, longest_seconds
FROM past JOIN running USING (cluster, namespace, pipeline)

-- name: node_outcomes
-- How the tasks of the newest runs fared on each node from :time to :until. A task that fails again and
-- again on one node counts once. Without a node that failed :fewest, there are no rows.
WITH outcome AS (
    SELECT run.cluster, node, run.namespace || '/' || coalesce(pipeline, '') AS pipeline,
        count(*) AS tasks, count(failed_at) AS failed,
        min(failed_at) AS first_at, max(failed_at) AS last_at
    FROM (
        SELECT uid, cluster, namespace, pipeline FROM $schema.runs
        WHERE $visible(runs) AND (:cluster::text IS NULL OR cluster = :cluster)
            AND created_at > :time::timestamptz - interval '1 day'
        ORDER BY created_at DESC LIMIT :runs
    ) AS run
    CROSS JOIN LATERAL (
        SELECT node, max(finished_at) FILTER (WHERE state = 'failed') AS failed_at FROM (
            SELECT node, task_id, state, finished_at FROM $schema.pods
            WHERE (run_uid, cluster) = (run.uid, run.cluster) LIMIT :pods
        ) AS pod
        WHERE state IN ('succeeded', 'failed') AND node IS NOT NULL
            AND finished_at BETWEEN :time AND :until
        GROUP BY node, task_id
    ) AS task
    GROUP BY 1, 2, 3
), suspect AS (
    SELECT cluster, node FROM outcome GROUP BY 1, 2
    HAVING sum(failed) >= :fewest AND sum(failed) >= :share::float * sum(tasks)
)
SELECT * FROM (
    SELECT *, (sum(tasks) OVER alike - tasks)::integer AS peer_tasks,
        (sum(failed) OVER alike - failed)::integer AS peer_failed
    FROM outcome WHERE EXISTS (SELECT FROM suspect)
    WINDOW alike AS (PARTITION BY cluster, pipeline)
) AS compared
JOIN suspect USING (cluster, node)
ORDER BY cluster, node

-- name: is_large
-- Whether the record holds more than :rows runs or pods.
SELECT EXISTS (SELECT FROM $schema.runs OFFSET :rows) OR EXISTS (SELECT FROM $schema.pods OFFSET :rows)
