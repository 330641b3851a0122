-- name: standing
-- A run's tasks as they stand now, or as their last change up to a time left them. What history
-- does not hold is taken from the present only if nothing has happened since.
SELECT id, name, group_path AS "group", state, reason, phase, message, provisional, disagreement,
       repeats, cached, made_claims, blocked_cause, blocked_detail, blocked_message,
       blocked_since, started_at, finished_at
FROM $schema.tasks
WHERE :at::timestamptz IS NULL AND run_uid = :uid AND cluster = :cluster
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
       CASE WHEN past.is_outcome THEN least(tasks.finished_at, past.entered_at) END
FROM (
    SELECT DISTINCT ON (task_id) *,
           state IN ('succeeded', 'failed', 'skipped', 'terminated') AS is_outcome,
           sequence = max(sequence) OVER task AS is_last,
           max(time) FILTER (WHERE time <= :at AND trigger = 'state') OVER task AS entered_at,
           max(time) FILTER (WHERE time <= :at AND trigger IN ('state', 'blocked')) OVER task
               AS blocked_since,
           bool_or(time <= :at AND trigger = 'repeat') OVER task AS repeated
    FROM $schema.history
    WHERE run_uid = :uid AND cluster = :cluster AND subject = 'task'
    WINDOW task AS (PARTITION BY task_id)
    ORDER BY task_id, time <= :at DESC, sequence DESC
) past
LEFT JOIN $schema.tasks
       ON tasks.run_uid = :uid AND tasks.cluster = :cluster AND tasks.id = past.task_id
WHERE :at IS NOT NULL AND past.time <= :at

-- name: tasks
-- The same, in the shape of the view.
SELECT id, name, "group", state, reason, phase, message, provisional, disagreement, repeats,
       cached, coalesce(made_claims, '[]') AS made_claims, started_at, finished_at,
       CASE WHEN blocked_cause IS NOT NULL THEN json_build_object(
           'cause', blocked_cause, 'detail', blocked_detail, 'message', blocked_message,
           'since', blocked_since
       ) END AS blocked
FROM ($include(standing)) standing

-- name: list
-- By id, which never changes, so paging through a live run misses no task that it had.
$include(tasks)
WHERE (:states::text[] IS NULL OR state = ANY(:states))
  AND (:name::text IS NULL OR name = :name)
  AND (:after_id::text IS NULL OR id > :after_id)
ORDER BY id LIMIT :limit

-- name: counts
-- How many tasks are in each state.
SELECT state, count(*) FROM ($include(standing)) standing GROUP BY state

-- name: troubled
-- The tasks that may explain a run's state, the most telling first.
$include(tasks)
WHERE state = 'failed' OR blocked_cause IS NOT NULL OR repeats > 0 OR disagreement IS NOT NULL
   OR (state = 'terminated' AND reason NOT IN ('run_ended', 'cancelled', 'stopped'))
ORDER BY CASE WHEN :ended THEN state = 'failed' ELSE blocked_cause IS NOT NULL END DESC,
         state = 'terminated' DESC, coalesce(finished_at, blocked_since), id
LIMIT 1

-- name: pod_rows
-- A run's pods that existed by a time. Version 1 of the fold also stored other namespaces' pods.
SELECT {columns}, coalesce(claims, '[]') AS claims,
       CASE WHEN deleted_at IS NULL AND untracked IS NULL THEN deletion_due_at END
           AS terminating_since,
       CASE WHEN blocked_cause IS NOT NULL THEN json_build_object(
           'cause', blocked_cause, 'detail', blocked_detail, 'message', message,
           'since', blocked_since
       ) END AS blocked
FROM $schema.pods
WHERE run_uid = :uid AND cluster = :cluster AND namespace = :namespace
  AND (:at::timestamptz IS NULL OR created_at <= :at)

-- name: attempts
-- The pods of some tasks.
$include(pod_rows) AND task_id = ANY(:task_ids) ORDER BY task_id, attempt

-- name: unclaimed
-- The pods that belong to no task, those in trouble first.
$include(pod_rows) AND task_id IS NULL
ORDER BY state = 'failed' OR blocked_cause IS NOT NULL DESC, created_at, uid LIMIT :limit
