-- name: owners
-- What became of each run's schedule or parent. A schedule's `successor` is the run that it started
-- within seconds of that run's end. IS TRUE keeps the search to the index of owners.
SELECT run.uid, run.cluster, to_json(owner)
FROM unnest(:uids::text[], :clusters::text[]) AS wanted (uid, cluster)
JOIN $schema.runs AS run USING (uid, cluster)
CROSS JOIN LATERAL (
    SELECT 'schedule' AS role, coalesce(deletion_requested_at, deleted_at) AS went_at,
        NULL::timestamptz AS failed_at,
        (
            SELECT name FROM $schema.runs
            WHERE replaces AND owner_uid = run.owner_uid AND uid <> run.uid
                AND (cluster = run.cluster AND namespace = run.namespace) IS TRUE
                AND created_at >= greatest(run.created_at, run.finished_at - interval '1 minute')
                AND created_at <= run.finished_at + interval '5 s'
            ORDER BY created_at LIMIT 1
        ) AS successor
    FROM $schema.schedules
    WHERE (uid, cluster, namespace) = (run.owner_uid, run.cluster, run.namespace)
        AND $visible(schedules)
    UNION ALL
    SELECT 'parent run', coalesce(deletion_requested_at, deleted_at),
        CASE WHEN state = 'failed' THEN finished_at END, NULL
    FROM $schema.runs AS parent
    WHERE (uid, cluster, namespace) = (run.owner_uid, run.cluster, run.namespace)
        AND $visible(parent)
) AS owner
