-- name: indexes
-- Built after the load, which is several times quicker.
SELECT indexname, indexdef FROM pg_indexes
WHERE schemaname = 'public' AND tablename IN ('runs', 'tasks', 'pods', 'history')
  AND indexname NOT LIKE '%_pkey'

-- name: unlogged
-- Spares the server gigabytes of write-ahead log. Reads are the same.
ALTER TABLE runs SET UNLOGGED;
ALTER TABLE tasks SET UNLOGGED;
ALTER TABLE pods SET UNLOGGED;
ALTER TABLE history SET UNLOGGED;
ALTER TABLE run_summaries SET UNLOGGED;
SET maintenance_work_mem = '256MB';
SET work_mem = '128MB';
SET jit = off;
SELECT setseed(0.5);

-- name: runs
-- $1 runs over 30 days, oldest first. Namespaces and pipelines follow a power law. The oldest
-- twentieth is from a cluster and a namespace that are no longer used, and the oldest five runs
-- have a rare value in every column.
INSERT INTO runs (
    uid, cluster, namespace, name, engine, kind, state, reason, phase, attempt, engine_run_id,
    labels, owner_kind, owner_name, owner_uid, partial, task_counts, created_at, started_at,
    finished_at, deleted_at, updated_at, facts, pipeline
)
SELECT md5(n::text)::uuid::text,
       CASE WHEN rare THEN 'lab' WHEN old THEN 'former' WHEN n % 5 = 0 THEN 'west' ELSE 'east' END,
       CASE WHEN rare THEN 'sandbox' WHEN old THEN 'former-team' ELSE 'team-' || team END,
       CASE WHEN rare THEN 'quokka' WHEN old THEN 'legacy-export'
            ELSE (ARRAY['train', 'etl', 'score', 'report', 'ingest'])[1 + pipeline % 5]
                 || '-model-' || pipeline END || '-' || left(md5(n::text), 6),
       CASE WHEN rare THEN 'ray' WHEN n % 10 < 6 THEN 'argo' WHEN n % 10 < 9 THEN 'kubeflow'
            ELSE 'job' END,
       'Workflow', state,
       CASE WHEN state = 'succeeded' THEN 'completed' WHEN state = 'terminated' THEN 'deleted'
            WHEN state = 'untracked' THEN 'forbidden' WHEN state = 'failed' THEN 'error' END,
       initcap(state), 1,
       CASE WHEN n % 10 BETWEEN 6 AND 8 THEN md5('engine' || n) END,
       jsonb_build_object('tier', CASE WHEN n % 4 = 0 THEN 'test' ELSE 'prod' END,
                          'pipeline', 'p' || pipeline, 'team', 't' || team % 40)
           || CASE WHEN rare THEN '{"owner": "ada"}' WHEN old THEN '{"era": "old"}'
                   ELSE '{}' END::jsonb,
       CASE WHEN scheduled THEN 'CronWorkflow' END,
       CASE WHEN scheduled THEN 'nightly-' || CASE WHEN rare THEN -1 ELSE pipeline END END,
       CASE WHEN scheduled THEN 'schedule-' || CASE WHEN rare THEN -1 ELSE pipeline END END,
       false, jsonb_build_object('succeeded', 10), time, time,
       CASE WHEN state NOT IN ('running', 'untracked') 
            THEN time + interval '5 minutes' + interval '1 s' * (n * 7919::bigint % 3600) END,
       CASE WHEN n < $1 * 0.99 AND NOT rare THEN time + interval '1 day' END,
       time, decode(repeat(md5(n::text), 25), 'hex'), 'p' || pipeline
FROM (
    SELECT n, n <= 5 AS rare, n <= $1 / 20 AS old, n % 2 = 0 OR n <= 5 AS scheduled,
           floor(200 * random() ^ 4)::integer AS team,
           floor(2000 * random() ^ 3)::integer AS pipeline,
           date_trunc('second', now() - interval '30 days' * (1 - n::float / $1)) AS time,
           CASE WHEN n <= 5 THEN 'untracked' WHEN n > $1 * 0.999 AND n < $1 THEN 'running'
                WHEN n % 100 < 8 OR n = $1 THEN 'failed' WHEN n % 100 < 10 THEN 'terminated'
                ELSE 'succeeded' END AS state
    FROM generate_series(1, $1::integer) n
) drawn

-- name: tasks
-- $1 tasks a run on average, most runs with few; the run $2 has $3. A failed run's last failed.
INSERT INTO tasks (
    run_uid, cluster, id, namespace, name, state, reason, phase, provisional, attempts, repeats,
    cached, started_at, finished_at
)
SELECT uid, cluster, 'node-' || lpad(n::text, 5, '0'), namespace, 'step-' || n,
       CASE WHEN state = 'failed' AND n = size THEN 'failed' ELSE 'succeeded' END,
       CASE WHEN state <> 'failed' OR n < size THEN 'completed'
            WHEN hashtext(uid) % 4 = 0 THEN 'out_of_memory' ELSE 'error' END,
       'Succeeded', false, 1, 0, false, started_at, finished_at
FROM (
    SELECT uid, cluster, namespace, state, started_at, finished_at,
           CASE WHEN uid = $2 THEN $3::integer
                ELSE 1 + round(3 * ($1::float - 1) * random() ^ 2)::integer END AS size
    FROM runs ORDER BY uid
) sized, generate_series(1, size) n

-- name: nesting
-- Every twentieth run is made the child of the one before it.
UPDATE runs SET owner_kind = parent.kind, owner_name = parent.name, owner_uid = parent.uid,
    cluster = parent.cluster, namespace = parent.namespace
FROM generate_series(30, $1::integer - 10, 20) AS n, runs AS parent
WHERE runs.uid = md5(n::text)::uuid::text AND parent.uid = md5((n - 1)::text)::uuid::text

-- name: pods
-- One for each task, on 500 nodes. A tenth of the runs use GPUs.
INSERT INTO pods (
    run_uid, cluster, uid, namespace, name, task_id, attempt, repeat, state, reason, phase,
    exit_code, restarts, node, created_at, admitted_at, started_at, finished_at, requests, images,
    facts
)
SELECT run_uid, cluster, id, namespace, id || '-pod', id, 1, false, state, reason,
    initcap(state), (state = 'failed')::integer, 0, 'node-' || abs(hashtext(run_uid || id)) % 500,
    started_at, started_at + interval '1 s' * (abs(hashtext(run_uid)) % 90), started_at,
    coalesce(finished_at, now()),
    CASE WHEN hashtext(run_uid) % 10 = 0
         THEN '{"cpu": 4, "memory": 17179869184, "nvidia.com/gpu": 1}'::jsonb
         ELSE '{"cpu": 0.5, "memory": 1073741824}' END,
    '["example.invalid/tool:1"]', ''
FROM tasks

-- name: queue
-- As the migration queues them for the explainer.
INSERT INTO unexplained (keys)
SELECT jsonb_agg(jsonb_build_array(uid, cluster)) FROM (
    SELECT uid, cluster, row_number() OVER (ORDER BY uid) / 500 AS page FROM runs
) AS numbered GROUP BY page ORDER BY page

-- name: details
-- Three changes for each task, of the newest day's runs only.
CREATE TEMP TABLE recent AS
SELECT tasks.*, row_number() OVER (PARTITION BY run_uid ORDER BY id) AS n
FROM tasks WHERE run_uid = ANY(ARRAY(
    SELECT uid FROM runs WHERE created_at > now() - interval '1 day'
));
INSERT INTO history (
    run_uid, cluster, sequence, id, time, run_attempt, subject, task_id, task_name, trigger,
    state, final, backfill, event_id
)
SELECT run_uid, cluster, 3 * n + step, md5(run_uid || id || step)::uuid, started_at, 1, 'task', id,
       name, 'state', (ARRAY['pending', 'running', state])[step], step = 3, false, md5(id)
FROM recent, generate_series(1, 3) step
UNION ALL
SELECT uid, cluster, 1, uid::uuid, created_at, 1, 'run', NULL, NULL, 'state', state, true, false, uid
FROM runs WHERE created_at > now() - interval '1 day'

-- name: surroundings
-- Reports are dated ahead, since a silent cluster has no findings to work out. Every twentieth
-- schedule has stopped firing, and every fifth run owns a volume claim.
INSERT INTO clusters
SELECT DISTINCT cluster, cluster, false, now() + interval '1 day', '[
    {"resource": "pods", "status": "watching"},
    {"resource": "persistentvolumeclaims", "status": "watching"}
]'::jsonb, ''::bytea FROM runs;
INSERT INTO schedules (
    uid, cluster, namespace, name, engine, kind, enabled, schedule, timing, created_at, armed_at,
    deletion_inferred, facts
)
SELECT DISTINCT ON (owner_uid, cluster) owner_uid, cluster, namespace, owner_name, 'argo',
    owner_kind, true, '0 * * * *',
    jsonb_build_object('crons', ARRAY['0 * * * *'], 'zone', 'UTC', 'fired_at',
        CASE WHEN hashtext(owner_uid) % 20 <> 0 THEN now() + interval '1 day' END),
    now() - interval '30 days', now() - interval '30 days', false, ''
FROM runs WHERE owner_kind = 'CronWorkflow' ORDER BY owner_uid, cluster, created_at DESC;
INSERT INTO volumes (
    uid, cluster, namespace, name, phase, owner_uid, created_at, deleted_at, deletion_inferred, facts
)
SELECT 'claim-' || uid, cluster, namespace, name || '-scratch', 'Bound', uid, created_at,
    deleted_at, false, ''
FROM runs WHERE hashtext(uid) % 5 = 0

-- name: nth_run
-- The run at a depth of the list.
SELECT created_at, uid, cluster, name FROM runs
ORDER BY created_at DESC, uid DESC, cluster DESC OFFSET $1 LIMIT 1
