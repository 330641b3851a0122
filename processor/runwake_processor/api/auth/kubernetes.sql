-- name: namespaces
-- Every namespace in the record. The recursion takes one index step for each.
WITH RECURSIVE of_runs (namespace) AS (
    SELECT min(namespace) FROM $schema.runs
    UNION ALL
    SELECT (SELECT min(namespace) FROM $schema.runs WHERE namespace > of_runs.namespace)
    FROM of_runs WHERE of_runs.namespace IS NOT NULL
)
SELECT namespace FROM of_runs WHERE namespace IS NOT NULL
UNION SELECT namespace FROM $schema.schedules
UNION SELECT namespace FROM $schema.volumes

-- name: held_since
-- A time by which a namespace surely had its present holder. Deleting a namespace deletes all that
-- is in it, so whatever still exists is that holder's. A record that is behind can't tell.
WITH present AS MATERIALIZED (
    SELECT created_at, untracked FROM $schema.runs
    WHERE (cluster, namespace) = (:cluster, :namespace) AND deleted_at IS NULL
    UNION ALL
    SELECT created_at, untracked FROM $schema.schedules
    WHERE (cluster, namespace) = (:cluster, :namespace) AND deleted_at IS NULL
    UNION ALL
    SELECT created_at, untracked FROM $schema.volumes
    WHERE (cluster, namespace) = (:cluster, :namespace) AND deleted_at IS NULL
)
SELECT least(min(created_at), date_trunc('second', now())) FROM present
WHERE untracked IS NULL AND NOT :stale::boolean

-- name: run_created_at
-- For a change that does not say it.
SELECT created_at FROM $schema.runs WHERE (uid, cluster) = (:uid, :cluster)
