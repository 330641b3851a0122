ALTER TABLE schedules
    ADD COLUMN timing jsonb,          -- as in the schedule's events
    ADD COLUMN armed_at timestamptz;  -- since when it has been seen enabled, with that timing
