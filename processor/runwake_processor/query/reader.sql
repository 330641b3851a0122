-- name: begin
-- One snapshot per request. Settings last for the transaction only, so a pooler may share the
-- connection. Planning with the values in hand removes the filters that were not given, and
-- tells a rare value from a common one.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL plan_cache_mode = force_custom_plan;
SET LOCAL jit = off;
SET LOCAL timezone = 'UTC';
SET LOCAL statement_timeout = '10s';
