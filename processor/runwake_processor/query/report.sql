-- name: scope
-- The top runs that were active in the period, and pass any further filter on the run itself.
SELECT * FROM $schema.run_summaries AS summary
WHERE $visible(summary) AND active_from < :end
    AND (active_until >= :start OR active_until IS NULL)
    AND (:cluster::text IS NULL OR cluster = :cluster)
    AND (:namespace::text IS NULL OR namespace = :namespace)
    AND (:pipeline::text IS NULL OR pipeline = :pipeline)
    {further}

-- name: is_inside
-- Whether a summary's hours all lie in the period.
(active_from >= :start AND active_until <= :end)

-- name: hours
-- Those of a row of attempt_usage that lie in the period.
sum(amount * date_part('epoch', least(until, :end) - greatest(since, :start))) / 3600

-- name: in_period
-- For such a row.
until > :start AND since < :end

-- name: of_family
-- The runs of a row `summary`: itself and its descendants.
cluster = summary.cluster AND run_uid = ANY(summary.uid || ARRAY(
    SELECT uid FROM $schema.runs WHERE top_uid = summary.uid AND cluster = summary.cluster
))

-- name: runs
-- Runs in groups that ended alike.
SELECT {key} AS key, state, cause_reason AS cause, count(*) AS runs, 0 AS attempts,
    sum(retries) AS retries, sum(unknown_attempts) AS unknown,
    array_agg(duration_seconds) FILTER (WHERE duration_seconds IS NOT NULL) AS durations,
    array_agg(queue_seconds) FILTER (WHERE queue_seconds IS NOT NULL) AS waits,
    sum(cpu_hours) FILTER (WHERE :hours AND $include(is_inside)) AS cpu,
    sum(memory_hours) FILTER (WHERE :hours AND $include(is_inside)) AS memory
FROM ($include(scope)) AS summary GROUP BY 1, 2, 3 LIMIT :groups

-- name: run_hours
-- Their other hours.
SELECT {key} AS key, waste, resource, sum(hours) AS hours
FROM ($include(scope)) AS summary,
    LATERAL (
        SELECT unnest(other_wastes) AS waste, unnest(other_resources) AS resource,
            unnest(other_hours) AS hours
    ) AS other
WHERE other_hours IS NOT NULL AND $include(is_inside) GROUP BY 1, 2, 3

-- name: edge_hours
-- All hours of the runs that cross an edge of the period, from their attempts.
SELECT {key} AS key, waste, resource, sum(hours)
FROM ($include(scope)) AS summary CROSS JOIN LATERAL (
    SELECT waste, resource, $include(hours) AS hours FROM $schema.attempt_usage
    WHERE $include(of_family) AND $include(in_period) GROUP BY waste, resource
) AS usage
WHERE active_until IS NULL OR active_until > :end OR active_from < :start GROUP BY 1, 2, 3

-- name: task_name
-- Of a row `attempt`. The items of a fan-out count as one task, and a Job's only task as its pipeline.
(
    SELECT CASE WHEN id IN ('main', attempt.uid) THEN coalesce(summary.pipeline, name)
                ELSE regexp_replace(name, '[([].*|(?<=^index)-[0-9]+$', '') END
    FROM $schema.tasks
    WHERE (run_uid, cluster, id) = (attempt.run_uid, attempt.cluster, attempt.task_id)
)

-- name: attempts
-- Attempts in groups that ended alike. A row with no state counts a key's runs.
SELECT key, state, cause,
    CASE WHEN state IS NULL THEN count(DISTINCT top_uid) ELSE 0 END AS runs,
    CASE WHEN state IS NULL THEN 0 ELSE count(*) END AS attempts,
    count(*) FILTER (WHERE is_retry) AS retries, count(*) FILTER (WHERE is_unknown) AS unknown,
    array_agg(duration) FILTER (WHERE duration IS NOT NULL) AS durations,
    array_agg(wait) FILTER (WHERE wait IS NOT NULL) AS waits, NULL AS cpu, NULL AS memory
FROM (
    SELECT {key} AS key, summary.uid AS top_uid, attempt.state, is_retry, is_unknown,
        CASE WHEN attempt.state IN ('failed', 'terminated') THEN attempt.reason END AS cause,
        $schema.seconds_between(attempt.started_at, attempt.finished_at) AS duration,
        $schema.seconds_between(attempt.created_at, on_node_from) AS wait
    FROM ($include(scope)) AS summary CROSS JOIN LATERAL (
        SELECT run_uid, cluster, uid, task_id, node, state, reason, is_retry, is_unknown,
            created_at, started_at, finished_at, on_node_from
        FROM $schema.attempts
        WHERE $include(of_family) AND least(created_at, on_node_from) < :end
            AND coalesce(on_node_until, 'infinity') >= :start
        OFFSET 0
    ) AS attempt
    OFFSET 0
) AS keyed
GROUP BY GROUPING SETS ((key, state, cause), (key)) LIMIT :groups

-- name: attempt_hours
-- All of their hours.
SELECT {key} AS key, waste, resource, $include(hours) AS hours
FROM ($include(scope)) AS summary CROSS JOIN LATERAL (
    SELECT * FROM $schema.attempt_usage WHERE $include(of_family) AND $include(in_period) OFFSET 0
) AS attempt
GROUP BY 1, 2, 3

-- name: gaps
-- The places in which the watcher missed something during the period.
SELECT DISTINCT cluster, namespace FROM $schema.gaps
WHERE until >= :start AND coalesce(since, until) < :end
    AND (:cluster::text IS NULL OR cluster = :cluster)
    AND (:namespace::text IS NULL OR namespace IS NULL OR namespace = :namespace)

-- name: queue
-- The explainer's oldest and newest unfinished work.
SELECT min(id), max(id) FROM $schema.unexplained

-- name: room
-- For this request. The planner takes a label or a day to have many values, and would sort them.
SELECT set_config('work_mem', '64MB', true), set_config('enable_sort', 'off', true)
