-- name: hours
-- Of some runs, up to a time.
SELECT waste, resource, sum(amount * date_part('epoch', least(until, :end) - since)) / 3600
FROM $schema.attempt_usage
WHERE run_uid = ANY(:uids) AND cluster = :cluster AND since < :end GROUP BY waste, resource

-- name: wait
-- How long they waited for a node, and how many of their attempts have unknown hours.
SELECT $schema.seconds_between(:created_at, min(on_node_from)), count(*) FILTER (WHERE is_unknown)
FROM $schema.attempts WHERE run_uid = ANY(:uids) AND cluster = :cluster AND on_node_from < :end
