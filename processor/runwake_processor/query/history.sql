-- name: entries
-- A run's changes up to a time.
SELECT replace(id::text, '-', '') AS id, sequence, time, run_attempt, subject, task_id, task_name,
       pod, trigger, previous, state, reason, message, final, backfill, event_id,
       CASE WHEN blocked_cause IS NOT NULL THEN json_build_object(
           'cause', blocked_cause, 'detail', blocked_detail, 'message', message, 'since', NULL
       ) END AS blocked,
       trigger = 'unblocked' AND EXISTS (
           SELECT FROM $schema.pods
           WHERE (run_uid, cluster, name) = (history.run_uid, history.cluster, history.pod)
             AND last_block IS NOT NULL
       ) AND NOT EXISTS (
           SELECT FROM $schema.history AS later
           WHERE (run_uid, cluster, pod) = (history.run_uid, history.cluster, history.pod)
             AND sequence > history.sequence AND blocked_cause IS NOT NULL
           OFFSET 0
       ) AS pod_stopped
FROM $schema.history
WHERE run_uid = :uid AND cluster = :cluster AND (:at::timestamptz IS NULL OR time <= :at)

-- name: list
-- Oldest first.
$include(entries)
AND (:task_id::text IS NULL OR task_id = :task_id)
AND (:after_sequence::bigint IS NULL OR sequence > :after_sequence)
ORDER BY sequence LIMIT :limit

-- name: list_backwards
-- Newest first.
$include(entries)
AND (:task_id::text IS NULL OR task_id = :task_id)
AND (:after_sequence::bigint IS NULL OR sequence < :after_sequence)
ORDER BY sequence DESC LIMIT :limit

-- name: of_run
-- The few changes of the run itself.
$include(entries) AND subject = 'run' ORDER BY sequence
