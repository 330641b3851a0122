-- name: reports
-- Each watcher's newest report. There are few clusters.
SELECT name, uid, retired, reported_at, watches FROM $schema.clusters ORDER BY name
