-- name: runs
-- Runs that changed.
INSERT INTO $schema.runs (
    uid, cluster, namespace, name, engine, kind, state, reason, phase, message, disagreement,
    attempt, engine_run_id, display_name, labels, owner_kind, owner_name, owner_uid, partial,
    unreadable, untracked, task_counts, created_at, started_at, finished_at, deletion_requested_at,
    deleted_at, updated_at, facts
)
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[],
    $9::text[], $10::text[], $11::text[], $12::integer[], $13::text[], $14::text[], $15::jsonb[],
    $16::text[], $17::text[], $18::text[], $19::boolean[], $20::text[], $21::text[], $22::jsonb[],
    $23::timestamptz[], $24::timestamptz[], $25::timestamptz[], $26::timestamptz[],
    $27::timestamptz[], $28::timestamptz[], $29::bytea[]
)
ON CONFLICT (uid, cluster) DO UPDATE SET
    engine = excluded.engine, kind = excluded.kind, state = excluded.state,
    reason = excluded.reason, phase = excluded.phase, message = excluded.message,
    disagreement = excluded.disagreement, attempt = excluded.attempt,
    engine_run_id = excluded.engine_run_id, display_name = excluded.display_name,
    labels = excluded.labels, owner_kind = excluded.owner_kind, owner_name = excluded.owner_name,
    owner_uid = excluded.owner_uid, partial = excluded.partial, unreadable = excluded.unreadable,
    untracked = excluded.untracked, task_counts = excluded.task_counts,
    created_at = excluded.created_at, started_at = excluded.started_at,
    finished_at = excluded.finished_at, deletion_requested_at = excluded.deletion_requested_at,
    deleted_at = excluded.deleted_at, updated_at = excluded.updated_at, facts = excluded.facts

-- name: tasks
-- Tasks that changed.
INSERT INTO $schema.tasks (
    run_uid, cluster, id, namespace, name, group_path, state, reason, phase, message, provisional,
    disagreement, attempts, repeats, cached, made_claims, blocked_cause, blocked_detail,
    blocked_message, blocked_since, started_at, finished_at, facts
)
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[],
    $9::text[], $10::text[], $11::boolean[], $12::text[], $13::integer[], $14::integer[],
    $15::boolean[], $16::jsonb[], $17::text[], $18::text[], $19::text[], $20::timestamptz[],
    $21::timestamptz[], $22::timestamptz[], $23::bytea[]
)
ON CONFLICT (run_uid, cluster, id) DO UPDATE SET
    namespace = excluded.namespace, name = excluded.name, group_path = excluded.group_path,
    state = excluded.state, reason = excluded.reason, phase = excluded.phase,
    message = excluded.message, provisional = excluded.provisional,
    disagreement = excluded.disagreement, attempts = excluded.attempts, repeats = excluded.repeats,
    cached = excluded.cached, made_claims = excluded.made_claims,
    blocked_cause = excluded.blocked_cause, blocked_detail = excluded.blocked_detail,
    blocked_message = excluded.blocked_message, blocked_since = excluded.blocked_since,
    started_at = excluded.started_at, finished_at = excluded.finished_at, facts = excluded.facts

-- name: removed_tasks
-- Tasks that only pods showed, whose pods have turned out to belong to others.
DELETE FROM $schema.tasks
WHERE (run_uid, cluster, id) IN (SELECT * FROM unnest($1::text[], $2::text[], $3::text[]))

-- name: expelled_pods
-- Pods that named a run of another namespace as their owner.
DELETE FROM $schema.pods
WHERE (run_uid, cluster, uid) IN (SELECT * FROM unnest($1::text[], $2::text[], $3::text[]))

-- name: pods
-- Pods that changed.
INSERT INTO $schema.pods (
    run_uid, cluster, uid, namespace, name, task_id, attempt, repeat, state, reason, phase, message,
    exit_code, restarts, node, claims, blocked_cause, blocked_detail, blocked_since, created_at,
    started_at, finished_at, deletion_due_at, deleted_at, untracked, facts
)
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::integer[],
    $8::boolean[], $9::text[], $10::text[], $11::text[], $12::text[], $13::integer[],
    $14::integer[], $15::text[], $16::jsonb[], $17::text[], $18::text[], $19::timestamptz[],
    $20::timestamptz[], $21::timestamptz[], $22::timestamptz[], $23::timestamptz[],
    $24::timestamptz[], $25::text[], $26::bytea[]
)
ON CONFLICT (run_uid, cluster, uid) DO UPDATE SET
    task_id = excluded.task_id, attempt = excluded.attempt, repeat = excluded.repeat,
    state = excluded.state, reason = excluded.reason, phase = excluded.phase,
    message = excluded.message, exit_code = excluded.exit_code, restarts = excluded.restarts,
    node = excluded.node, claims = excluded.claims, blocked_cause = excluded.blocked_cause,
    blocked_detail = excluded.blocked_detail, blocked_since = excluded.blocked_since,
    created_at = excluded.created_at, started_at = excluded.started_at,
    finished_at = excluded.finished_at, deletion_due_at = excluded.deletion_due_at,
    deleted_at = excluded.deleted_at, untracked = excluded.untracked, facts = excluded.facts

-- name: schedules
-- Schedules that changed.
INSERT INTO $schema.schedules (
    uid, cluster, namespace, name, engine, kind, enabled, schedule, message, untracked, created_at,
    deletion_requested_at, deleted_at, deletion_inferred, facts
)
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::boolean[],
    $8::text[], $9::text[], $10::text[], $11::timestamptz[], $12::timestamptz[], $13::timestamptz[],
    $14::boolean[], $15::bytea[]
)
ON CONFLICT (uid, cluster) DO UPDATE SET
    engine = excluded.engine, kind = excluded.kind, enabled = excluded.enabled,
    schedule = excluded.schedule, message = excluded.message, untracked = excluded.untracked,
    created_at = excluded.created_at, deletion_requested_at = excluded.deletion_requested_at,
    deleted_at = excluded.deleted_at, deletion_inferred = excluded.deletion_inferred,
    facts = excluded.facts

-- name: volumes
-- Volume claims that changed.
INSERT INTO $schema.volumes (
    uid, cluster, namespace, name, phase, storage_class, owner_uid, untracked, created_at,
    deletion_requested_at, deleted_at, deletion_inferred, facts
)
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[],
    $9::timestamptz[], $10::timestamptz[], $11::timestamptz[], $12::boolean[], $13::bytea[]
)
ON CONFLICT (uid, cluster) DO UPDATE SET
    phase = excluded.phase, storage_class = excluded.storage_class, owner_uid = excluded.owner_uid,
    untracked = excluded.untracked, created_at = excluded.created_at,
    deletion_requested_at = excluded.deletion_requested_at, deleted_at = excluded.deleted_at,
    deletion_inferred = excluded.deletion_inferred, facts = excluded.facts

-- name: clusters
-- Each watcher's newest report.
INSERT INTO $schema.clusters (
    name, uid, retired, reported_at, watches, pulse, facts
)
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::boolean[], $4::timestamptz[], $5::jsonb[], $6::jsonb[], $7::bytea[]
)
ON CONFLICT (name) DO UPDATE SET
    uid = excluded.uid, retired = excluded.retired, reported_at = excluded.reported_at,
    watches = excluded.watches, pulse = excluded.pulse, facts = excluded.facts

-- name: gaps
-- Times in which changes went unseen.
INSERT INTO $schema.gaps (
    event_id, cluster, resource, namespace, reason, since, until
)
SELECT * FROM unnest(
    $1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::timestamptz[], $7::timestamptz[]
)
ON CONFLICT DO NOTHING

-- name: dead_letters
-- Unreadable records. A position comes again only in a recreated topic.
INSERT INTO $schema.dead_letters (
    partition, "offset", cause, size, record
)
SELECT * FROM unnest(
    $1::integer[], $2::bigint[], $3::text[], $4::integer[], $5::bytea[]
)
ON CONFLICT (partition, "offset") DO UPDATE SET
    cause = excluded.cause, size = excluded.size, record = excluded.record, recorded_at = now()

-- name: outbox
-- Changes that wait for the feed.
INSERT INTO $schema.outbox (partition, next_offset, changes)
SELECT * FROM unnest($1::integer[], $2::bigint[], $3::bytea[])
