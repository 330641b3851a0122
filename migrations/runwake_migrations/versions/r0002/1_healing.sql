-- The partition has been folded from here on with nothing skipped.
ALTER TABLE offsets ADD COLUMN unbroken_from bigint NOT NULL DEFAULT 0;

-- The watcher's newest pulse. Null before the first, and after the processor has skipped events.
ALTER TABLE clusters ADD COLUMN pulse jsonb;

-- A roll call is checked against every pod that the record takes to exist.
CREATE INDEX pods_present ON pods (cluster) WHERE deleted_at IS NULL;
