-- Lists of runs are newest first. An index that ends in created_at gives a filter's page in
-- order, however rare or old its value is. The commonest values need none.

CREATE INDEX runs_by_time ON runs (created_at, uid, cluster);
CREATE INDEX runs_by_namespace ON runs (namespace, created_at);
CREATE INDEX runs_by_cluster ON runs (cluster, created_at);
CREATE INDEX runs_by_engine ON runs (engine, created_at);
CREATE INDEX runs_by_name ON runs (name, created_at);
CREATE INDEX runs_by_state ON runs (state, created_at);
CREATE INDEX runs_by_reason ON runs (reason, created_at) WHERE reason <> 'completed';
CREATE INDEX runs_by_engine_run_id ON runs (engine_run_id) WHERE engine_run_id IS NOT NULL;
CREATE INDEX runs_by_owner ON runs (owner_uid, created_at) WHERE owner_uid IS NOT NULL;
CREATE INDEX runs_by_owner_name ON runs (owner_name, created_at) WHERE owner_name IS NOT NULL;
CREATE INDEX runs_deleted_by_time ON runs (created_at) WHERE deleted_at IS NOT NULL;
CREATE INDEX runs_named_beyond_ascii ON runs (created_at) WHERE display_name ~ '[^ -~]';
-- Every search reads a GIN index's whole list of pending entries, so that list is kept short.
CREATE INDEX runs_by_label ON runs USING gin (labels) WITH (gin_pending_list_limit = 1024);

-- pg_trgm is a trusted extension: the right to create in the database is enough. Without it,
-- searching by part of a name still works, by reading the runs newest first.
DO $$
BEGIN
    CREATE EXTENSION IF NOT EXISTS pg_trgm;
    EXECUTE format(
        $index$
        CREATE INDEX runs_by_part_of_name ON runs
        USING gin ((name || ' ' || coalesce(display_name, '') || ' ') %s.gin_trgm_ops)
        WITH (gin_pending_list_limit = 1024)
        $index$,
        (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_trgm')
    );
EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR undefined_file THEN
    RAISE WARNING 'searching runs by part of a name will be slow: %', SQLERRM;
END $$;

-- How far each partition's outbox rows have been removed, so that the live stream knows exactly
-- whether a cursor has lost anything.
CREATE TABLE outbox_pruned (
    partition integer PRIMARY KEY,
    next_offset bigint NOT NULL
);

CREATE FUNCTION note_outbox_pruned() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO outbox_pruned AS known
    SELECT partition, max(next_offset) FROM removed GROUP BY partition ORDER BY partition
    ON CONFLICT (partition) DO UPDATE
    SET next_offset = greatest(known.next_offset, excluded.next_offset);
    RETURN NULL;
END $$;

CREATE TRIGGER note_pruned AFTER DELETE ON outbox REFERENCING OLD TABLE AS removed
FOR EACH STATEMENT EXECUTE FUNCTION note_outbox_pruned();
