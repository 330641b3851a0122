-- What the guard and the reconciler did. Each row is one event, and no state is derived from it.
CREATE TABLE acts (
    run_uid text COLLATE "C" NOT NULL, -- or the uid of a deleted schedule or namespace
    cluster text COLLATE "C" NOT NULL,
    uid text COLLATE "C" NOT NULL,     -- a pod's, or else the same as run_uid
    id text COLLATE "C" NOT NULL,
    time timestamptz NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    resource text NOT NULL,
    name text NOT NULL,
    actor text NOT NULL,
    kind text NOT NULL,
    message text NOT NULL,
    dry_run boolean NOT NULL,
    "user" text,                       -- who asked for a deletion
    owner_uid text COLLATE "C",        -- what owned the object then
    PRIMARY KEY (run_uid, cluster, uid, id)
);

CREATE INDEX acts_on_namespaces ON acts (cluster, namespace, time) WHERE resource = 'namespaces';
