-- name: begin
-- One snapshot for the whole audit.
BEGIN ISOLATION LEVEL REPEATABLE READ

-- name: share
-- A name for the snapshot, which holds while this transaction lasts.
SELECT pg_export_snapshot()

-- name: join
-- Comes before any query.
SET TRANSACTION SNAPSHOT '{snapshot}'

-- name: end
-- It takes the twins with it.
ROLLBACK

-- name: prepare
-- Settings for this transaction alone, where the server knows them: no time limit that was meant
-- for short queries, a prompt end once the client is gone, and no plan made for an empty table.
SELECT set_config(name, wanted.value, true)
FROM (VALUES
    ('statement_timeout', '0'),
    ('transaction_timeout', '0'),
    ('idle_in_transaction_session_timeout', '10min'),
    ('client_connection_check_interval', '1s'),
    ('plan_cache_mode', 'force_custom_plan'),
    ('timezone', 'UTC'),
    ('work_mem', '32MB'),
    ('jit', 'off')
) AS wanted (name, value)
JOIN pg_settings USING (name)

-- name: rights
-- Whether temporary tables can be made here, and the names for a GRANT if not.
SELECT pg_is_in_recovery() AS standby,
    has_database_privilege(current_database(), 'TEMPORARY') AS allowed,
    quote_ident(current_database()) AS database, quote_ident(current_user) AS role

-- name: make_seen
-- The objects of which the log has events. `kind` is as in tables.py. `whole` says whether it has
-- all of their events, and is null for a run that retention is said to have removed.
CREATE TEMPORARY TABLE seen (
    seen_kind text COLLATE "C", seen_uid text COLLATE "C", seen_cluster text COLLATE "C", whole boolean
) ON COMMIT DROP

-- name: primary_keys
-- The only indexes that the writer needs.
SELECT name, pg_get_constraintdef(oid) FROM unnest(:tables::text[]) AS name
JOIN pg_constraint ON conrelid = ('$schema.' || name)::regclass AND contype = 'p'

-- name: copy_table
-- An empty twin of a live table.
CREATE TEMPORARY TABLE {table} (LIKE $schema.{table} INCLUDING DEFAULTS INCLUDING GENERATED INCLUDING IDENTITY, {key})
ON COMMIT DROP
