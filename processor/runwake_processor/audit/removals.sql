-- name: returned
-- The runs that are listed as removed and have rows all the same.
SELECT run_uid, cluster FROM $schema.pruned WHERE (run_uid, cluster) IN (
    SELECT uid, cluster FROM $schema.runs
    UNION ALL SELECT run_uid, cluster FROM $schema.tasks
    UNION ALL SELECT run_uid, cluster FROM $schema.pods
)

-- name: note_pruned
-- Copies the listings of the runs that this portion has seen, and keeps those runs from being compared.
WITH listed AS (
    INSERT INTO pg_temp.pruned
    SELECT run_uid, cluster FROM $schema.pruned WHERE (run_uid, cluster) IN (
        SELECT seen_uid, seen_cluster FROM pg_temp.seen WHERE seen_kind = 'runs'
        UNION ALL SELECT run_uid, cluster FROM pg_temp.acts
    )
    RETURNING *
), noted AS (
    INSERT INTO pg_temp.seen SELECT 'pruned', run_uid, cluster, true FROM listed
)
SELECT count(*) FROM listed

-- name: note_removable
-- Run on the twins: what retention's own queries would remove from them.
CREATE TEMPORARY TABLE removable ON COMMIT DROP AS {expired}

-- name: unexplained
-- The listed runs that retention would not remove, or that have rows which no late event can have
-- brought back. Of a run whose own events have expired, nothing can be said.
WITH listed AS (
    UPDATE pg_temp.seen SET whole = NULL FROM pg_temp.pruned, pg_temp.seen AS before
    WHERE (seen.seen_kind, seen.seen_uid, seen.seen_cluster) = ('runs', run_uid, cluster)
        AND (before.seen_kind, before.seen_uid, before.seen_cluster) = ('runs', run_uid, cluster)
    RETURNING run_uid, cluster, before.whole
)
SELECT run_uid, listed.cluster, run.name,
    CASE WHEN rows.remain THEN run.created_at ELSE run.updated_at END
FROM listed
LEFT JOIN pg_temp.runs AS run ON (run.uid, run.cluster) = (run_uid, listed.cluster)
LEFT JOIN (
    SELECT * FROM unnest(
        :uids::text[], :clusters::text[], :went_at::timestamptz[], :last_at::timestamptz[]
    )
) AS afterlife (uid, its_cluster, went_at, last_at)
    ON (afterlife.uid, its_cluster) = (run_uid, listed.cluster)
LEFT JOIN (SELECT DISTINCT * FROM pg_temp.removable) AS removable (removable_uid, removable_cluster)
    ON (removable_uid, removable_cluster) = (run_uid, listed.cluster)
CROSS JOIN LATERAL (
    SELECT EXISTS (
        SELECT FROM $schema.runs WHERE (uid, cluster) = (listed.run_uid, listed.cluster)
        UNION ALL SELECT FROM $schema.tasks WHERE (run_uid, cluster) = (listed.run_uid, listed.cluster)
        UNION ALL SELECT FROM $schema.pods WHERE (run_uid, cluster) = (listed.run_uid, listed.cluster)
        UNION ALL SELECT FROM $schema.history WHERE (run_uid, cluster) = (listed.run_uid, listed.cluster)
    ) AS remain
) AS rows
WHERE CASE
    WHEN NOT listed.whole AND (run.uid IS NULL OR (rows.remain AND run.deleted_at IS NOT NULL)) THEN false
    WHEN rows.remain THEN (
        least(went_at, run.deleted_at) < least(:cut_off::timestamptz, last_at - :shortest::interval)
    ) IS NOT true
    ELSE removable_uid IS NULL
END
ORDER BY 1, 2
