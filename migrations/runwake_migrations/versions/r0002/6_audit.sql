ALTER TABLE origin
    ADD COLUMN selection text,                -- the flags of a replay of part of the log
    ADD COLUMN pruned_before timestamptz; -- the latest cut-off that retention has used

-- Earlier versions did not keep it, and allowed a retention as short as an hour.
UPDATE origin SET pruned_before = now() - interval '1 hour' WHERE EXISTS (SELECT FROM pruned);
