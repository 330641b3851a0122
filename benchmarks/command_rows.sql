-- name: change_ids
-- Every change in the history, by its id on the feed.
SELECT replace(id::text, '-', '') AS id FROM history

-- name: stored
-- The record's size. The outbox is left out, as it is pruned.
SELECT (SELECT count(*) FROM pods) AS pods, (SELECT count(*) FROM tasks) AS tasks,
       sum(pg_total_relation_size(name))::bigint AS bytes
FROM unnest('{runs,tasks,pods,history}'::regclass[]) AS name
