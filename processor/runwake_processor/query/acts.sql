-- name: acts
-- The newest, oldest first. A clean-up may delete thousands of pods, so those give way to all else.
SELECT * FROM (
    SELECT time, actor, kind, message, dry_run, "user" FROM $schema.acts
    WHERE run_uid = :uid AND cluster = :cluster AND namespace = :namespace
      AND (:at::timestamptz IS NULL OR time <= :at)
    ORDER BY "user" IS NOT NULL AND uid <> run_uid, time DESC, id LIMIT :limit
) AS newest
ORDER BY time, message
