-- name: begin
-- Every read is by key, however small the tables were when they were last analyzed.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL plan_cache_mode = force_custom_plan;
SET LOCAL enable_seqscan = off;
SET LOCAL jit = off;
SET LOCAL timezone = 'UTC'

-- name: given
-- The runs that were asked about.
SELECT run.uid, run.cluster
FROM unnest(:uids::text[], :clusters::text[]) AS wanted (uid, cluster) CROSS JOIN LATERAL (
    SELECT * FROM $schema.runs WHERE uid = wanted.uid AND cluster = wanted.cluster OFFSET 0
) AS run

-- name: nested
-- Those that another run owns.
$include(given)
WHERE run.owner_uid <> run.uid AND EXISTS (
    SELECT FROM $schema.runs
    WHERE uid = run.owner_uid AND cluster = run.cluster AND namespace = run.namespace OFFSET 0
)

-- name: restored
-- Copies from a backup: they ended long before they were created, or just as a namesake did.
$include(given)
WHERE run.finished_at < run.created_at - interval '10 minutes' OR (
    run.finished_at < run.created_at AND EXISTS (
        SELECT FROM $schema.runs
        WHERE name = run.name AND namespace = run.namespace AND uid <> run.uid
            AND finished_at = run.finished_at
        OFFSET 0
    )
)
