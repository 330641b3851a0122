-- name: origins
-- For each claim, the step that was running when it was created and whose result names it; else
-- the run that owns it. With :guess there are two more: the last step that named it before it
-- went, and the first task that mounted it. The branches are tried in order. A run of another
-- namespace is nobody's origin, and neither is one that the caller may not see.
SELECT claim.number, origin.basis, run.uid AS run_uid, run.name AS run_name, task.id AS task_id,
    task.name AS task_name
FROM unnest(
    :cluster::text[], :namespace::text[], :name::text[], :created_at::timestamptz[],
    :ended_at::timestamptz[], :owner_uid::text[]
) WITH ORDINALITY AS claim (cluster, namespace, name, created_at, ended_at, owner_uid, number)
CROSS JOIN LATERAL (
    (
        SELECT 'output' AS basis, run_uid, id FROM (
            SELECT * FROM $schema.tasks
            WHERE (cluster, namespace, made_claims ->> 0)
                    = (claim.cluster, claim.namespace, claim.name)
                AND made_claims IS NOT NULL AND NOT cached
                AND finished_at >= claim.created_at - interval '5 s'
            ORDER BY finished_at LIMIT 10
        ) AS next
        WHERE coalesce(started_at, finished_at) <= claim.created_at + interval '5 s'
            -- Those seconds allow for clocks that differ, not for a claim that replaced the step's.
            AND (finished_at >= claim.created_at OR NOT EXISTS (
                SELECT FROM $schema.volumes AS earlier
                WHERE (earlier.name, earlier.namespace, earlier.cluster)
                        = (claim.name, claim.namespace, claim.cluster)
                    AND earlier.created_at < claim.created_at
                    AND earlier.created_at >= coalesce(started_at, finished_at) - interval '5 s'
            ))
        ORDER BY finished_at < claim.created_at, finished_at LIMIT 1
    ) UNION ALL (
        SELECT 'owner', uid, NULL FROM $schema.runs
        WHERE (uid, cluster, namespace) = (claim.owner_uid, claim.cluster, claim.namespace)
            AND $visible(runs)
    ) UNION ALL (
        SELECT 'name', run_uid, id FROM $schema.tasks
        WHERE :guess AND (cluster, namespace, made_claims ->> 0)
                = (claim.cluster, claim.namespace, claim.name)
            AND made_claims IS NOT NULL AND NOT cached AND finished_at < claim.ended_at
        ORDER BY finished_at DESC LIMIT 1
    ) UNION ALL (
        SELECT 'first_mount', run_uid, task_id FROM $schema.pods
        WHERE :guess AND (cluster, namespace) = (claim.cluster, claim.namespace)
            AND claims IS NOT NULL AND claims ? claim.name AND started_at IS NOT NULL
            AND created_at BETWEEN claim.created_at
                AND least(claim.ended_at, claim.created_at + interval '1 day')
        ORDER BY created_at LIMIT 1
    )
    LIMIT 1
) AS origin
JOIN $schema.runs AS run
    ON (run.uid, run.cluster, run.namespace) = (origin.run_uid, claim.cluster, claim.namespace)
    AND $visible(run)
LEFT JOIN $schema.tasks AS task
    ON (task.run_uid, task.cluster, task.id) = (run.uid, run.cluster, origin.id)
