-- name: note_seen
-- The objects of which a twin holds rows.
INSERT INTO pg_temp.seen
SELECT '{kind}', uid, cluster, :all::boolean OR known.uid IS NOT NULL
FROM ({owners}) AS owner (uid, cluster)
LEFT JOIN unnest(:uids::text[], :clusters::text[]) AS known (uid, cluster) USING (uid, cluster)

-- name: owners
-- A part of the above.
SELECT DISTINCT {owner} FROM pg_temp.{table}

-- name: analyze
-- Nothing else gathers statistics on a temporary table.
ANALYZE pg_temp.{table} ({key})

-- name: columns
-- Those to compare.
SELECT attname FROM pg_attribute
WHERE attrelid = 'pg_temp.{table}'::regclass AND attnum > 0 AND attname::text <> ALL (:not_folded)
ORDER BY attnum

-- name: side
-- The rows of the objects that were seen.
SELECT side.*, whole FROM {place}.{table} AS side
JOIN pg_temp.seen ON (seen_kind, seen_uid, seen_cluster) = ('{kind}', {owner})
WHERE whole IS NOT NULL

-- name: unequal_rows
-- Both sides of each row that differs, with null for a side that lacks it.
SELECT coalesce(live.whole, replayed.whole), to_jsonb(live)::text, to_jsonb(replayed)::text,
    replayed.born, replayed.ended
FROM ({live}) AS live FULL JOIN (
    SELECT *, {born}::timestamptz AS born, {ended}::timestamptz AS ended FROM ({replayed}) AS twin
) AS replayed USING ({key})
WHERE ROW({live_columns}) IS DISTINCT FROM ROW({replayed_columns})
    AND (live.whole OR replayed.whole IS NOT NULL)
ORDER BY {key}

-- name: run_facts
-- Of one run, on both sides.
SELECT live.facts::text, replayed.facts::text
FROM $schema.runs AS live JOIN pg_temp.runs AS replayed USING (uid, cluster)
WHERE uid = :uid AND cluster = :cluster

-- name: is_pruned
-- Whether a run is listed as removed.
SELECT EXISTS (SELECT FROM $schema.pruned WHERE run_uid = :uid AND cluster = :cluster)
