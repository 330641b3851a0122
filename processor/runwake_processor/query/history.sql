-- name: entries
-- A run's changes up to a time.
SELECT replace(id::text, '-', '') AS id, sequence, time, run_attempt, subject, task_id, task_name,
       pod, trigger, previous, state, reason, message, final, backfill, event_id,
       CASE WHEN blocked_cause IS NOT NULL THEN json_build_object(
           'cause', blocked_cause, 'detail', blocked_detail, 'message', message, 'since', NULL
       ) END AS blocked
FROM $schema.history
WHERE run_uid = :uid AND cluster = :cluster AND (:at::timestamptz IS NULL OR time <= :at)

-- name: list
-- Oldest first.
$include(entries)
AND (:task_id::text IS NULL OR task_id = :task_id)
AND (:after_sequence::bigint IS NULL OR sequence > :after_sequence)
ORDER BY sequence LIMIT :limit

-- name: of_run
-- The few changes of the run itself.
$include(entries) AND subject = 'run' ORDER BY sequence
