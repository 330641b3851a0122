-- name: standing
-- The tasks of `run` as they stand now, or as their last change up to a time left them. What history
-- does not hold is taken from the present only if nothing has happened since.
SELECT id, name, group_path AS "group", state, reason, phase, message, provisional, disagreement,
       repeats, cached, made_claims, blocked_cause, blocked_detail, blocked_message,
       blocked_since, started_at, finished_at, compiled_name, role
FROM $schema.tasks
WHERE :at::timestamptz IS NULL AND run_uid = run.uid AND cluster = run.cluster
UNION ALL
SELECT past.task_id, coalesce(tasks.name, past.task_name), tasks.group_path, past.state,
       past.reason,
       CASE WHEN past.is_last THEN tasks.phase END,
       past.message,
       CASE WHEN past.is_last THEN coalesce(tasks.provisional, false)
            ELSE past.is_outcome AND NOT past.final END,
       CASE WHEN past.is_last OR past.trigger = 'disagreement' THEN tasks.disagreement END,
       CASE WHEN past.is_last THEN coalesce(tasks.repeats, 0) ELSE past.repeated::integer END,
       past.reason IS NOT DISTINCT FROM 'cached',
       CASE WHEN past.state = 'succeeded' THEN tasks.made_claims END,
       past.blocked_cause, past.blocked_detail, past.message, past.blocked_since,
       CASE WHEN past.state <> 'pending' AND tasks.started_at <= :at THEN tasks.started_at END,
       CASE WHEN past.is_outcome THEN least(tasks.finished_at, past.entered_at) END,
       tasks.compiled_name, tasks.role
FROM (
    SELECT DISTINCT ON (task_id) *,
           state IN ('succeeded', 'failed', 'skipped', 'terminated') AS is_outcome,
           sequence = max(sequence) OVER task AS is_last,
           max(time) FILTER (WHERE time <= :at AND trigger = 'state') OVER task AS entered_at,
           max(time) FILTER (WHERE time <= :at AND trigger IN ('state', 'blocked')) OVER task
               AS blocked_since,
           bool_or(time <= :at AND trigger = 'repeat') OVER task AS repeated
    FROM $schema.history
    WHERE run_uid = run.uid AND cluster = run.cluster AND subject = 'task'
    WINDOW task AS (PARTITION BY task_id)
    ORDER BY task_id, time <= :at DESC, sequence DESC
) past
LEFT JOIN $schema.tasks
       ON tasks.run_uid = run.uid AND tasks.cluster = run.cluster AND tasks.id = past.task_id
WHERE :at IS NOT NULL AND past.time <= :at

-- name: one_run
-- The run that was asked for.
(SELECT :uid::text AS uid, :cluster::text AS cluster, :namespace::text AS namespace) AS run

-- name: many_runs
-- The runs that were asked for.
unnest(:uids::text[], :clusters::text[], :namespaces::text[]) AS run (uid, cluster, namespace)

-- name: task_view
-- The columns of a row of `standing`, in the shape of the view.
id, name, "group", state, reason, phase, message, provisional, disagreement, repeats, cached,
coalesce(made_claims, '[]') AS made_claims, started_at, finished_at, compiled_name, role,
CASE WHEN blocked_cause IS NOT NULL THEN json_build_object(
    'cause', blocked_cause, 'detail', blocked_detail, 'message', blocked_message,
    'since', blocked_since
) END AS blocked

-- name: list
-- By id, which never changes, so paging through a live run misses no task that it had.
SELECT $include(task_view) FROM $include(one_run), LATERAL ($include(standing)) AS standing
WHERE (:states::text[] IS NULL OR state = ANY(:states))
  AND (:name::text IS NULL OR :name IN (name, compiled_name))
  AND (:after_id::text IS NULL OR id > :after_id)
ORDER BY id LIMIT :limit

-- name: counts
-- How many tasks are in each state.
SELECT state, count(*) FROM $include(one_run), LATERAL ($include(standing)) AS standing
GROUP BY state

-- name: telling
-- The tasks that may explain each run: of every sort, the first and the last few to end.
SELECT run.uid, run.cluster, to_json(task) FROM $include(many_runs) CROSS JOIN LATERAL (
    SELECT $include(task_view) FROM (
        SELECT *, row_number() OVER sort AS place, count(*) OVER sort AS alike FROM (
            SELECT *, id IN (
                SELECT task_id FROM $schema.pods
                WHERE run_uid = run.uid AND cluster = run.cluster AND task_id IS NOT NULL
                  AND (crash IS NOT NULL OR last_block IS NOT NULL OR delay ->> 'cause' = 'sidecar')
            ) AS has_odd_pod
            FROM ($include(standing)) AS standing
        ) AS marked
        WHERE state NOT IN ('succeeded', 'skipped') OR repeats > 0 OR disagreement IS NOT NULL
           OR has_odd_pod
        WINDOW sort AS (
            PARTITION BY state, reason, role, has_odd_pod, repeats > 0
            ORDER BY coalesce(finished_at, blocked_since, started_at), id
            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
        )
    ) AS ranked
    WHERE place <= 2 OR ((place <= 16 OR place > alike - 16) AND (state = 'failed' OR has_odd_pod))
) AS task

-- name: pod_rows
-- The pods of `run` that existed by a time. Version 1 of the fold also stored other namespaces'.
SELECT {columns}, coalesce(claims, '[]') AS claims,
       CASE WHEN deleted_at IS NULL AND untracked IS NULL THEN deletion_due_at END
           AS terminating_since,
       CASE WHEN coalesce(deletion_due_at, deleted_at) IS NOT NULL THEN (
           SELECT to_json(acts) FROM $schema.acts
           WHERE (run_uid, cluster, uid) = (pods.run_uid, pods.cluster, pods.uid)
             AND "user" IS NOT NULL AND (:at::timestamptz IS NULL OR time <= :at)
           ORDER BY time DESC, id LIMIT 1
       ) END AS deletion,
       CASE WHEN blocked_cause IS NOT NULL THEN json_build_object(
           'cause', blocked_cause, 'detail', blocked_detail, 'message', message,
           'since', blocked_since
       ) END AS blocked
FROM $schema.pods
WHERE run_uid = run.uid AND cluster = run.cluster AND namespace = run.namespace
  AND (:at::timestamptz IS NULL OR created_at <= :at)

-- name: attempts
-- The pods of some tasks.
SELECT run.uid, run.cluster, to_json(pod) FROM $include(many_runs) CROSS JOIN LATERAL (
    $include(pod_rows) AND task_id = ANY(:task_ids) ORDER BY task_id, attempt
) AS pod

-- name: unclaimed
-- The pods that belong to no task. The last to be in trouble come first.
SELECT run.uid, run.cluster, to_json(pod) FROM $include(many_runs) CROSS JOIN LATERAL (
    $include(pod_rows) AND task_id IS NULL AND (:succeeded_too OR state <> 'succeeded')
    ORDER BY CASE WHEN crash IS NOT NULL OR last_block IS NOT NULL OR blocked_cause IS NOT NULL
                       OR reason NOT IN ('completed', 'deleted')
                  THEN coalesce(finished_at, 'infinity') END DESC NULLS LAST, created_at, uid
    LIMIT 100
) AS pod

-- name: past_blocks
-- The last few blocks of some tasks that had ended by a time.
SELECT task_id, to_json(block) FROM (
    SELECT task_id, cause, detail, since, until,
           row_number() OVER (PARTITION BY task_id ORDER BY sequence DESC) AS age
    FROM (
        SELECT task_id, sequence, blocked_cause AS cause, blocked_detail AS detail, time AS since,
               lead(time) OVER (PARTITION BY task_id ORDER BY sequence) AS until
        FROM $schema.history
        WHERE run_uid = :uid AND cluster = :cluster AND task_id = ANY(:task_ids)
          AND (:at::timestamptz IS NULL OR time <= :at)
    ) AS stretch
    WHERE cause IS NOT NULL AND until IS NOT NULL
) AS block
WHERE age <= 20 ORDER BY age DESC
