ALTER TABLE pods ADD COLUMN stand_in boolean NOT NULL DEFAULT false; -- it ran nothing

-- Null in rows from before these columns: unknown, and not zero.
ALTER TABLE runs ADD COLUMN pipeline text COLLATE "C";
ALTER TABLE pods
    ADD COLUMN requests jsonb,         -- by resource name, in cores, bytes or units
    ADD COLUMN resizes jsonb,          -- earlier requests: [{"requests", "since", "until"}]
    ADD COLUMN images jsonb,
    ADD COLUMN priority_class text,
    ADD COLUMN admitted_at timestamptz, -- when its node took it
    ADD COLUMN stopped_at timestamptz;  -- when its last container ended, if after finished_at

CREATE INDEX runs_by_pipeline ON runs (pipeline, created_at) WHERE pipeline IS NOT NULL;
CREATE INDEX runs_begun_early ON runs (created_at) WHERE started_at < created_at;

-- Null if either is. Clocks differ, so it is never negative.
CREATE FUNCTION seconds_between(since timestamptz, until timestamptz) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT float8larger(0, float8smaller(date_part('epoch', until - since), 2e9))::integer
$$;

-- Each top run with itself and with each of its descendants.
CREATE VIEW run_families AS
SELECT uid AS top_uid, cluster, uid AS run_uid FROM runs WHERE top_uid IS NULL
UNION ALL
SELECT top_uid, cluster, uid FROM runs WHERE top_uid IS NOT NULL;

-- Each pod with its time on the node, whose end is null while it is there. `waste` says why its
-- work was lost. From `leaked_at` on, it outlived its run.
CREATE VIEW attempts AS
SELECT pod.run_uid, pod.cluster, pod.namespace, pod.uid, pod.name, pod.task_id, pod.attempt,
    pod.state, pod.reason, pod.node, pod.requests, pod.resizes, pod.images, pod.priority_class,
    pod.created_at, pod.started_at, pod.finished_at, stay.on_node_from, stay.on_node_until,
    pod.attempt > 1 AND NOT (pod.repeat OR pod.stand_in) AS is_retry,
    stay.on_node_from IS NOT NULL AND (pod.requests IS NULL OR stay.is_unseen) AS is_unknown,
    CASE
        WHEN pod.repeat THEN 'repeated'
        WHEN pod.state NOT IN ('failed', 'terminated') THEN NULL
        WHEN pod.reason = 'preempted' THEN 'preempted'
        WHEN pod.reason IN ('evicted', 'node_lost') THEN 'evicted'
        -- A Ray worker or a parameter server is stopped because the work is done.
        WHEN pod.state = 'terminated' AND run.state = 'succeeded'
            AND (pod.task_id IS NULL OR pod.finished_at >= run.finished_at) THEN NULL
        -- So is a daemon, whose task succeeds all the same.
        WHEN EXISTS (
            SELECT FROM tasks AS task
            WHERE (task.run_uid, task.cluster, task.id) = (pod.run_uid, pod.cluster, pod.task_id)
                AND task.state = 'succeeded' AND task.attempts - task.repeats = pod.attempt
            OFFSET 0
        ) THEN NULL
        WHEN pod.state = 'failed' THEN 'failed'
        ELSE 'deleted'
    END AS waste,
    CASE WHEN coalesce(stay.on_node_until, now()) > run.finished_at + interval '5 minutes'
            -- An orphan that went on to succeed did its work.
            AND NOT (pod.state = 'succeeded' AND pod.finished_at > run.finished_at)
        THEN run.finished_at
    END AS leaked_at
FROM pods AS pod
JOIN runs AS run ON (run.uid, run.cluster, run.namespace) = (pod.run_uid, pod.cluster, pod.namespace)
CROSS JOIN LATERAL (
    SELECT coalesce(pod.admitted_at, pod.started_at) AS on_node_from,
        CASE WHEN pod.phase IN ('Succeeded', 'Failed') THEN coalesce(pod.stopped_at, pod.finished_at)
             WHEN pod.untracked IS NOT NULL
                 THEN coalesce(pod.finished_at, pod.admitted_at, pod.started_at)
             ELSE pod.deleted_at END AS on_node_until,
        pod.untracked IS NOT NULL AND pod.finished_at IS NULL AS is_unseen
) AS stay;

-- What each attempt held of each resource, in stretches that end at a resize or at a leak.
CREATE VIEW attempt_usage AS
SELECT attempt.run_uid, attempt.cluster, attempt.namespace, attempt.uid, attempt.task_id,
    attempt.node, stretch.since, stretch.until, part.waste, request.key AS resource,
    round(request.value::numeric, 9)::float8 AS amount
FROM attempts AS attempt
CROSS JOIN LATERAL (
    SELECT attempt.requests, (resizes -> -1 ->> 'until')::timestamptz AS since,
        NULL::timestamptz AS until
    UNION ALL
    SELECT * FROM jsonb_to_recordset(resizes) AS (requests jsonb, since timestamptz, until timestamptz)
    WHERE resizes IS NOT NULL
) AS size
CROSS JOIN LATERAL (
    SELECT attempt.waste, NULL::timestamptz AS since, leaked_at AS until
    UNION ALL
    SELECT 'leaked', leaked_at, NULL WHERE leaked_at IS NOT NULL
) AS part
CROSS JOIN LATERAL (
    SELECT greatest(on_node_from, size.since, part.since) AS since,
        least(coalesce(on_node_until, now()), size.until, part.until) AS until
) AS stretch
CROSS JOIN LATERAL jsonb_each(size.requests) AS request
WHERE on_node_from IS NOT NULL AND stretch.since < stretch.until;

-- One row for each top run, which the explainer sums up from the views above. It has no
-- `active_until` and no hours until the run has ended and all of its pods have left their nodes.
CREATE TABLE run_summaries (
    created_at timestamptz NOT NULL,
    active_from timestamptz NOT NULL,
    active_until timestamptz,
    cpu_hours float8,                -- those that were not wasted
    memory_hours float8,
    duration_seconds integer,
    queue_seconds integer,           -- from its creation until a node took its first pod
    retries integer NOT NULL,
    unknown_attempts integer NOT NULL,
    cluster text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    cause_reason text COLLATE "C",
    pipeline text COLLATE "C",
    other_hours float8[],            -- all the rest, each with its resource and waste below
    other_resources text[] COLLATE "C",
    other_wastes text[] COLLATE "C",
    uid text COLLATE "C" NOT NULL,
    labels jsonb NOT NULL,
    PRIMARY KEY (uid, cluster)
);
CREATE INDEX run_summaries_by_time ON run_summaries (active_until, active_from);
