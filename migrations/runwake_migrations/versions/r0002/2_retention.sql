-- Dead letters from before this column count from the time of the migration.
ALTER TABLE dead_letters ADD COLUMN recorded_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX dead_letters_by_time ON dead_letters (recorded_at);

CREATE INDEX volumes_gone ON volumes (deleted_at) WHERE deleted_at IS NOT NULL;
