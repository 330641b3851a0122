-- name: runs
-- Every run.
SELECT uid, state, reason, deleted_at IS NOT NULL AS deleted FROM runs

-- name: tasks
-- Every task, with its pods.
SELECT run_uid, id, name, state, reason, attempts,
    ARRAY(SELECT uid FROM pods WHERE run_uid = tasks.run_uid AND task_id = tasks.id) AS pods
FROM tasks

-- name: gaps
-- Every gap, in seconds since 1970.
SELECT resource, coalesce(extract(epoch FROM since), 0)::float AS since,
    extract(epoch FROM until)::float AS until
FROM gaps

-- name: history
-- All history, in each run's order, with ids as the feed writes them.
SELECT replace(id::text, '-', '') AS id, run_uid, sequence, subject, task_id, pod, previous,
    state, event_id
FROM history ORDER BY run_uid, sequence

-- name: sighted
-- How many of these runs are known with their pods, and are all gone or all there.
SELECT count(*) FROM runs
WHERE uid = ANY($1) AND (deleted_at IS NOT NULL) = $2
    AND (SELECT bool_and((deleted_at IS NOT NULL) = $2) FROM pods WHERE run_uid = runs.uid)

-- name: offsets
-- How far the log has been folded.
SELECT partition, next_offset FROM offsets

-- name: dead_letters
-- Records that the processor could not read.
SELECT partition, "offset", cause FROM dead_letters

-- name: existing_objects
-- The pods and claims that the record takes to exist.
SELECT uid FROM pods WHERE deleted_at IS NULL UNION ALL SELECT uid FROM volumes WHERE deleted_at IS NULL

-- name: drop_schema
-- Lose the whole record.
DROP SCHEMA public CASCADE

-- name: set_state
-- Change a run behind runwake's back.
UPDATE runs SET state = $2 WHERE uid = $1
