-- Who writes this database. It has one row, once a processor or a replay has begun.
CREATE TABLE origin (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    writer text NOT NULL,            -- processor; or kafka or file, the source of a replay
    file_digest text,                -- the export that it began with, kept after a takeover
    until timestamptz,
    finished boolean NOT NULL DEFAULT false
);

-- What retention has removed, so that an audit can tell it from a loss.
CREATE TABLE pruned (
    run_uid text COLLATE "C" NOT NULL,
    cluster text COLLATE "C" NOT NULL,
    PRIMARY KEY (run_uid, cluster)
);
