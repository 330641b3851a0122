-- name: make_selected
-- The runs in a selection.
CREATE TEMPORARY TABLE selected ON COMMIT DROP AS
SELECT * FROM unnest(:uids::text[], :clusters::text[]) AS selected (uid, cluster)

-- name: of_selected
-- A condition, like the next two.
({run}) IN (TABLE pg_temp.selected)

-- name: in_place
-- A gap with no namespace is in all.
(:clusters::text[] IS NULL OR cluster = ANY (:clusters))
    AND (:namespaces::text[] IS NULL OR namespace IS NULL OR namespace = ANY (:namespaces))

-- name: in_selection
-- For a schedule or a claim.
$include(in_place) AND (:since::timestamptz IS NULL OR created_at > :since::timestamptz + interval '2 minutes')

-- name: not_whole
-- The rows that were not compared in full. One is `invented` if the log should have its object and lacks it.
SELECT side.*, seen_kind IS NULL
    AND (:has_lost_nothing::boolean OR ({born}::timestamptz > :horizon::timestamptz) IS true) AS invented
FROM $schema.{table} AS side
LEFT JOIN pg_temp.seen ON (seen_kind, seen_uid, seen_cluster) = ('{kind}', {owner})
WHERE whole IS NOT true AND {condition}

-- name: count
-- Of the above.
SELECT count(*) FILTER (WHERE NOT invented), count(*) FILTER (WHERE invented)
FROM ($include(not_whole)) AS leftover

-- name: invented
-- Of the above.
SELECT to_jsonb(leftover)::text FROM ($include(not_whole)) AS leftover WHERE invented ORDER BY {key}

-- name: totals
-- The size of what was compared.
SELECT (SELECT count(*) FROM pg_temp.seen JOIN $schema.runs ON (uid, cluster) = (seen_uid, seen_cluster)
        WHERE seen_kind = 'runs' AND whole) AS runs,
    (SELECT count(*) FROM pg_temp.seen WHERE seen_kind = 'pruned') AS pruned

-- name: gaps
-- The newest times in which changes went unseen.
SELECT cluster, resource, namespace, reason, since, until, count(*) OVER () AS of FROM $schema.gaps
WHERE $include(in_place) AND (:since::timestamptz IS NULL OR until >= :since)
    AND (:until::timestamptz IS NULL OR since IS NULL OR since <= :until)
ORDER BY until DESC, event_id LIMIT :limit

-- name: unreadable
-- The first records that are no events.
SELECT partition, "offset", cause, count(*) OVER () AS of FROM $schema.dead_letters
ORDER BY partition, "offset" LIMIT :limit
