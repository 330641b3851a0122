ALTER TABLE runs
    ADD COLUMN end_timing text,      -- 'late' or 'unknown' if finished_at is when the end was seen
    ADD COLUMN refusal jsonb,        -- why its last pod was not created
    ADD COLUMN queued boolean NOT NULL DEFAULT false,
    ADD COLUMN role text,            -- to its parent: 'tolerated' or 'cleanup'
    ADD COLUMN requested_by text,    -- who asked it to stop or suspend
    ADD COLUMN with_namespace boolean NOT NULL DEFAULT false,
    -- These four depend on other runs, so the explainer writes them, just after the fold.
    ADD COLUMN top_uid text COLLATE "C", -- its topmost ancestor; null if it has no parent
    ADD COLUMN family_task_counts jsonb, -- with its descendants' tasks; null if it has no child
    ADD COLUMN cause_reason text,        -- null while nothing is wrong
    ADD COLUMN cause jsonb;              -- {"state", "kind", "reason", "summary"}

CREATE INDEX runs_by_cause ON runs (cause_reason, created_at) WHERE cause_reason IS NOT NULL;
-- For families and for counts. Given a second index with this condition, a planner that takes both
-- to be empty would read all of the wrong one for each run.
CREATE INDEX runs_by_top ON runs (top_uid) INCLUDE (state, created_at) WHERE top_uid IS NOT NULL;
CREATE INDEX runs_by_display_name ON runs (display_name, created_at) WHERE display_name IS NOT NULL;

ALTER TABLE tasks
    ADD COLUMN compiled_name text,   -- the engine's name, where `name` is the author's
    ADD COLUMN role text;

CREATE INDEX tasks_refused ON tasks (run_uid, cluster)
WHERE state = 'pending' AND reason IN ('quota_exceeded', 'pod_security', 'creation_refused');

ALTER TABLE pods
    ADD COLUMN container text,       -- the one whose failure ended the pod
    ADD COLUMN termination_message text,
    ADD COLUMN crash jsonb,          -- a container's failure that did not end the pod
    ADD COLUMN last_block jsonb,     -- the block that it never got past
    ADD COLUMN delay jsonb;          -- {"cause": "creation", "init" or "sidecar", "since", ...}

ALTER TABLE schedules ADD COLUMN replaces boolean NOT NULL DEFAULT false;

-- The explainer's queue. Each row holds the [uid, cluster] of some runs or schedules that changed.
CREATE TABLE unexplained (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    keys jsonb NOT NULL
);

INSERT INTO unexplained (keys)
SELECT jsonb_agg(jsonb_build_array(uid, cluster)) FROM (
    SELECT uid, cluster, row_number() OVER (ORDER BY created_at) / 500 AS page FROM runs
) AS numbered
GROUP BY page ORDER BY page;
