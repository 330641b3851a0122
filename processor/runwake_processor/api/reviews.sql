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
