-- Findings start from what is still in a cluster, so their cost does not grow with the record.

CREATE INDEX pods_unsettled ON pods (run_uid, cluster)
WHERE deleted_at IS NULL AND untracked IS NULL
    AND (phase IN ('Pending', 'Running', 'Unknown') OR deletion_due_at IS NOT NULL);

CREATE INDEX runs_present ON runs (finished_at) WHERE deleted_at IS NULL;

CREATE INDEX runs_terminating ON runs (deletion_requested_at)
WHERE deletion_requested_at IS NOT NULL AND deleted_at IS NULL;

CREATE INDEX tasks_notable ON tasks (run_uid, cluster) WHERE made_claims IS NOT NULL OR repeats > 0;

-- A step creates one object, so the first name is the only one.
CREATE INDEX tasks_by_claim ON tasks (cluster, namespace, (made_claims ->> 0), finished_at)
WHERE made_claims IS NOT NULL AND NOT cached;

CREATE INDEX pods_mounting ON pods (cluster, namespace, created_at) WHERE claims IS NOT NULL;

CREATE INDEX volumes_by_name ON volumes (name, namespace, cluster, created_at);
CREATE INDEX volumes_by_time ON volumes (created_at, uid, cluster);
