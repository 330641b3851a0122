-- name: summed
-- The summaries of some top runs.
-- OFFSET 0 keeps a lookup by key, which the planner would give up while a table seems to be empty.
SELECT run.created_at, least(run.created_at, run.started_at, pods.first_at) AS active_from,
    settled.at AS active_until, usage.cpu_hours, usage.memory_hours,
    CASE WHEN end_timing IS NULL AND reason IS DISTINCT FROM 'vanished'
        THEN $schema.seconds_between(coalesce(started_at, created_at), finished_at)
    END AS duration_seconds,
    pods.queue_seconds, pods.retries, pods.unknown_attempts, run.cluster, run.namespace,
    run.state, run.cause_reason, run.pipeline, usage.other_hours, usage.other_resources,
    usage.other_wastes, run.uid, run.labels, run.engine, run.finished_at
FROM unnest(:uids::text[], :clusters::text[]) AS wanted (uid, cluster)
JOIN $schema.runs AS run USING (uid, cluster)
CROSS JOIN LATERAL (
    SELECT ARRAY(
        SELECT uid FROM $schema.runs WHERE top_uid = run.uid AND cluster = run.cluster
    ) || run.uid AS uids
    OFFSET 0
) AS family
CROSS JOIN LATERAL (
    SELECT min(on_node_from) AS first_at, max(on_node_until) AS last_at,
        bool_or(on_node_from IS NOT NULL AND on_node_until IS NULL) AS hold_nodes,
        $schema.seconds_between(run.created_at, min(on_node_from)) AS queue_seconds,
        count(*) FILTER (WHERE is_retry)::integer AS retries,
        count(*) FILTER (WHERE is_unknown)::integer AS unknown_attempts
    FROM $schema.attempts WHERE run_uid = ANY(family.uids) AND cluster = run.cluster
) AS pods
CROSS JOIN LATERAL (
    SELECT CASE WHEN (finished_at IS NOT NULL OR state = 'untracked') AND hold_nodes IS NOT true
        THEN greatest(coalesce(finished_at, updated_at), pods.last_at) END AS at
) AS settled
CROSS JOIN LATERAL (
    SELECT sum(hours) FILTER (WHERE is_plain AND resource = 'cpu') AS cpu_hours,
        sum(hours) FILTER (WHERE is_plain AND resource = 'memory') AS memory_hours,
        array_agg(hours) FILTER (WHERE NOT is_plain) AS other_hours,
        array_agg(resource) FILTER (WHERE NOT is_plain) AS other_resources,
        array_agg(waste) FILTER (WHERE NOT is_plain) AS other_wastes
    FROM (
        SELECT resource, waste, waste IS NULL AND resource IN ('cpu', 'memory') AS is_plain,
            sum(amount * date_part('epoch', until - since)) / 3600 AS hours
        FROM $schema.attempt_usage
        WHERE settled.at IS NOT NULL AND run_uid = ANY(family.uids) AND cluster = run.cluster
        GROUP BY resource, waste ORDER BY resource, waste
    ) AS sorts
) AS usage

-- name: store
-- Stores them. Returns those that have just ended or left their nodes, for the metrics.
WITH summed AS ($include(summed)), stored AS (
    INSERT INTO $schema.run_summaries AS summary ({columns}) SELECT {columns} FROM summed
    ON CONFLICT (uid, cluster) DO UPDATE SET ({columns}) = ROW({new_columns})
    WHERE ROW({old_columns}) IS DISTINCT FROM ROW({new_columns})
)
SELECT * FROM (
    SELECT summed.state, summed.cause_reason, summed.duration_seconds, summed.queue_seconds,
        summed.other_hours, summed.other_resources, summed.other_wastes, summed.engine,
        summed.finished_at IS NOT NULL AND before.state IS DISTINCT FROM summed.state AS has_ended,
        summed.active_until IS NOT NULL AND before.active_until IS NULL AS has_settled
    FROM summed LEFT JOIN LATERAL (
        SELECT state, active_until FROM $schema.run_summaries
        WHERE uid = summed.uid AND cluster = summed.cluster OFFSET 0
    ) AS before ON true
    -- Old runs are summed up after an upgrade or a rebuild, and are no news.
    WHERE coalesce(summed.active_until, now()) > now() - interval '1 hour'
) AS news
WHERE has_ended OR has_settled
