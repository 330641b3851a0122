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
