-- name: kept_and_removed
-- How many runs the record holds, and how many retention has removed.
SELECT (SELECT count(*) FROM runs) AS kept, (SELECT count(*) FROM pruned) AS removed
