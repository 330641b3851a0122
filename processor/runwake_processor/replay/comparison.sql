-- name: uncompared
-- Equal facts may be packed in different ways, and the explainer's columns follow from the others.
ARRAY['facts', 'cause', 'cause_reason', 'top_uid', 'family_task_counts']

-- name: columns
-- The columns to compare.
SELECT string_agg('side.' || quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
WHERE attrelid = 'pg_temp.{table}'::regclass AND attnum > 0 
    AND attname::text <> ALL ($include(uncompared))

-- name: analyze
-- Nothing else gathers statistics on a temporary table.
ANALYZE pg_temp.{table} ({key})

-- name: unequal_rows
-- Both sides of each row that differs, with null for a side that lacks it.
SELECT (to_jsonb(live) - $include(uncompared))::text,
    (to_jsonb(replayed) - $include(uncompared))::text
FROM $schema.{table} AS live FULL JOIN pg_temp.{table} AS replayed USING ({key})
WHERE ROW({live_columns}) IS DISTINCT FROM ROW({replayed_columns})
    AND NOT EXISTS (
        SELECT FROM $schema.pruned
        WHERE pruned.run_uid = coalesce(live.{uid}, replayed.{uid})
            AND pruned.cluster = coalesce(live.cluster, replayed.cluster)
    )
ORDER BY {key}

-- name: facts
-- Of one run, on both sides.
SELECT live.facts, replayed.facts
FROM $schema.runs AS live JOIN pg_temp.runs AS replayed USING (uid, cluster)
WHERE uid = :uid AND cluster = :cluster

-- name: counts
-- The size of what was compared, and of what the log itself lacks.
SELECT (SELECT count(*) FROM $schema.runs) AS runs,
    (SELECT count(*) FROM $schema.pruned) AS pruned,
    (SELECT count(*) FROM pg_temp.gaps) AS gap_count,
    (SELECT count(*) FROM pg_temp.dead_letters) AS unreadable_count

-- name: gaps
-- The newest times in which changes went unseen.
SELECT cluster, resource, namespace, reason, since, until FROM pg_temp.gaps
ORDER BY until DESC, event_id LIMIT :limit

-- name: unreadable
-- The first records that are no events.
SELECT partition, "offset", cause FROM pg_temp.dead_letters ORDER BY partition, "offset" LIMIT :limit
