-- name: change_ids
-- Every change in the history, by its id on the feed.
SELECT replace(id::text, '-', '') AS id FROM history
