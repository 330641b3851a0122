-- Every `facts` column is the processor's own memory (MessagePack). All other columns are
-- derived from it, and are there to be queried.

CREATE TABLE runs (
    uid text COLLATE "C" NOT NULL,
    cluster text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    engine text NOT NULL,
    kind text NOT NULL,
    state text NOT NULL,
    reason text,
    phase text,                      -- the engine's own word
    message text,
    disagreement text,               -- what the engine said against an outcome that stands
    attempt integer NOT NULL,        -- from 1; rises when a finished run reopens
    engine_run_id text COLLATE "C",
    display_name text,
    labels jsonb NOT NULL,
    owner_kind text,
    owner_name text COLLATE "C",
    owner_uid text COLLATE "C",
    partial boolean NOT NULL,        -- the engine keeps the task detail elsewhere
    unreadable text,                 -- why the object's newest version was not understood
    untracked text,                  -- why it is out of sight, even if it has an outcome
    task_counts jsonb NOT NULL,      -- {"succeeded": 2, ...}
    created_at timestamptz NOT NULL,
    started_at timestamptz,
    finished_at timestamptz,
    deletion_requested_at timestamptz,
    deleted_at timestamptz,          -- when the object was seen, or inferred, to be gone
    updated_at timestamptz NOT NULL, -- when the run's object was last seen to change
    facts bytea NOT NULL,
    PRIMARY KEY (uid, cluster)
) WITH (fillfactor = 85);

CREATE TABLE tasks (
    run_uid text COLLATE "C" NOT NULL,
    cluster text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    name text NOT NULL,
    group_path text,                 -- the enclosing steps, joined by "/"
    state text NOT NULL,
    reason text,
    phase text,
    message text,
    provisional boolean NOT NULL,    -- the engine may still retry or reject this outcome
    disagreement text,
    attempts integer NOT NULL,       -- its rows in `pods`
    repeats integer NOT NULL,        -- attempts that came after a success that stands
    cached boolean NOT NULL,
    made_claims jsonb,               -- names of the volume claims that its result names
    blocked_cause text,
    blocked_detail text,             -- the claim's name, where the cause is a claim
    blocked_message text,
    blocked_since timestamptz,
    started_at timestamptz,
    finished_at timestamptz,
    facts bytea,
    PRIMARY KEY (run_uid, cluster, id)
) WITH (fillfactor = 85);

-- A task's attempts, in the order of `attempt`. A pod may be here before its run is in `runs`.
CREATE TABLE pods (
    run_uid text COLLATE "C" NOT NULL,
    cluster text COLLATE "C" NOT NULL,
    uid text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    name text NOT NULL,
    task_id text COLLATE "C",        -- null while no task claims it
    attempt integer,
    repeat boolean NOT NULL,
    state text NOT NULL,
    reason text,
    phase text,
    message text,
    exit_code integer,
    restarts integer NOT NULL,
    node text,
    claims jsonb,                    -- names of the volume claims that it mounts
    blocked_cause text,
    blocked_detail text,
    blocked_since timestamptz,
    created_at timestamptz NOT NULL,
    started_at timestamptz,
    finished_at timestamptz,
    deletion_due_at timestamptz,     -- the request for deletion plus its grace
    deleted_at timestamptz,
    untracked text,
    facts bytea NOT NULL,
    PRIMARY KEY (run_uid, cluster, uid)
) WITH (fillfactor = 85);

CREATE TABLE history (
    run_uid text COLLATE "C" NOT NULL,
    cluster text COLLATE "C" NOT NULL,
    sequence bigint NOT NULL,        -- the order within the run, with holes
    id uuid NOT NULL,                -- the change's id on the feed, there without dashes
    time timestamptz NOT NULL,       -- when the watcher saw the cause
    run_attempt integer NOT NULL,
    subject text NOT NULL,           -- run, task or pod
    task_id text COLLATE "C",
    task_name text,
    pod text,
    trigger text NOT NULL,
    previous text,
    state text NOT NULL,
    reason text,
    message text,
    blocked_cause text,
    blocked_detail text,
    final boolean NOT NULL,
    backfill boolean NOT NULL,
    event_id text NOT NULL,
    PRIMARY KEY (run_uid, cluster, sequence)
);

CREATE TABLE schedules (
    uid text COLLATE "C" NOT NULL,
    cluster text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    engine text,
    kind text,
    enabled boolean,
    schedule text,
    message text,
    untracked text,
    created_at timestamptz NOT NULL,
    deletion_requested_at timestamptz,
    deleted_at timestamptz,
    deletion_inferred boolean NOT NULL,
    facts bytea NOT NULL,
    PRIMARY KEY (uid, cluster)
);

CREATE TABLE volumes (
    uid text COLLATE "C" NOT NULL,
    cluster text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    phase text,
    storage_class text,
    owner_uid text COLLATE "C",
    untracked text,
    created_at timestamptz NOT NULL,
    deletion_requested_at timestamptz,
    deleted_at timestamptz,
    deletion_inferred boolean NOT NULL,
    facts bytea NOT NULL,
    PRIMARY KEY (uid, cluster)
);

-- Each watcher's newest report; one comes every minute.
CREATE TABLE clusters (
    name text COLLATE "C" PRIMARY KEY,
    uid text,
    retired boolean NOT NULL,
    reported_at timestamptz NOT NULL,
    watches jsonb NOT NULL,          -- [{"resource", "status", "namespace", "observed_at"}]
    facts bytea NOT NULL
);

CREATE TABLE gaps (
    event_id text COLLATE "C" PRIMARY KEY,
    cluster text COLLATE "C" NOT NULL,
    resource text NOT NULL,
    namespace text,                  -- null for all namespaces
    reason text NOT NULL,
    since timestamptz,
    until timestamptz NOT NULL
);
CREATE INDEX gaps_by_time ON gaps (cluster, until);

CREATE TABLE dead_letters (
    partition integer NOT NULL,
    "offset" bigint NOT NULL,
    cause text NOT NULL,
    size integer NOT NULL,
    record bytea NOT NULL,           -- its first 64 KiB
    PRIMARY KEY (partition, "offset")
);

-- How far each partition of the event log has been folded.
CREATE TABLE offsets (
    partition integer PRIMARY KEY,
    topic text NOT NULL,
    next_offset bigint NOT NULL,
    last_offset bigint,              -- the last record and its digest show a recreated topic
    last_digest text,
    base bigint NOT NULL DEFAULT 0   -- offsets used up by earlier topics of this name
);

-- The changes of one batch from one partition. Batches of a partition commit in offset order.
-- Offsets here include `offsets.base`, so they never fall.
CREATE TABLE outbox (
    partition integer NOT NULL,
    next_offset bigint NOT NULL,     -- every change here was caused by an event before this
    written_at timestamptz NOT NULL DEFAULT now(),
    changes bytea NOT NULL,
    PRIMARY KEY (partition, next_offset)
);
ALTER TABLE outbox ALTER changes SET STORAGE EXTERNAL;
