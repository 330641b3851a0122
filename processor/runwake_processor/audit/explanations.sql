-- name: queued
-- The keys that wait for the explainer.
SELECT DISTINCT key ->> 0, key ->> 1 FROM $schema.unexplained, jsonb_array_elements(keys) AS key

-- name: prepare
-- From here on rows are found by key, as the explainer finds them.
CREATE INDEX ON pg_temp.seen (seen_uid);
SET LOCAL enable_seqscan = off

-- name: page
-- The next runs that this portion has seen.
SELECT seen_uid, seen_cluster FROM pg_temp.seen
WHERE seen_kind = 'runs' AND seen_uid >= :uid AND (seen_uid, seen_cluster) > (:uid, :cluster)
ORDER BY seen_uid, seen_cluster LIMIT :limit

-- name: is_ours
-- A family may span several portions, and each reports only its own runs.
(uid, cluster) IN (SELECT seen_uid, seen_cluster FROM pg_temp.seen WHERE seen_kind = 'runs')

-- name: unequal_runs
-- Both sides of each run whose explainer's columns differ.
SELECT to_jsonb(live)::text, to_jsonb(due)::text
FROM (
    SELECT *, cause ->> 'reason' AS cause_reason FROM unnest(
        :uid::text[], :cluster::text[], :top_uid::text[], :counts::jsonb[], :cause::jsonb[]
    ) AS given (uid, cluster, top_uid, family_task_counts, cause)
) AS due
JOIN (
    SELECT uid, cluster, top_uid, family_task_counts, cause, cause_reason FROM $schema.runs
) AS live USING (uid, cluster)
WHERE (live.top_uid, live.family_task_counts, live.cause, live.cause_reason)
        IS DISTINCT FROM (due.top_uid, due.family_task_counts, due.cause, due.cause_reason)
    AND $include(is_ours)

-- name: unequal_summaries
-- The same for the summaries of some top runs.
SELECT to_jsonb(live)::text, to_jsonb(due)::text
FROM (SELECT {columns} FROM ({summed}) AS summed) AS due
LEFT JOIN $schema.run_summaries AS live USING (uid, cluster)
WHERE ROW({live_columns}) IS DISTINCT FROM ROW({due_columns})

-- name: needless_summaries
-- Only a top run has one.
SELECT to_jsonb(summary)::text, NULL
FROM pg_temp.seen JOIN $schema.run_summaries AS summary ON (uid, cluster) = (seen_uid, seen_cluster)
WHERE seen_kind = 'runs' AND NOT EXISTS (
    SELECT FROM $schema.runs
    WHERE (uid, cluster) = (summary.uid, summary.cluster) AND top_uid IS NULL
)
