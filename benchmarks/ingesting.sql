-- name: offsets
-- How far each partition has been folded.
SELECT partition, next_offset FROM offsets

-- name: ends
-- The outcome of the given runs, with their tasks counted row by row.
SELECT uid, state, (
    SELECT jsonb_object_agg(state, count) FROM (
        SELECT state, count(*) FROM tasks WHERE run_uid = runs.uid GROUP BY state
    ) AS counted
) AS tasks
FROM runs WHERE uid = ANY($1::text[])

-- name: stored
-- The record's size. The outbox is left out, as it is pruned.
SELECT (SELECT count(*) FROM pods) AS pods, (SELECT count(*) FROM tasks) AS tasks,
       sum(pg_total_relation_size(name))::bigint AS bytes
FROM unnest('{runs,tasks,pods,history,run_summaries}'::regclass[]) AS name

-- name: unexplained
-- Whether the explainer has work left.
SELECT FROM unexplained LIMIT 1
