-- name: begin
-- One snapshot for the whole audit.
BEGIN ISOLATION LEVEL REPEATABLE READ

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
    ('jit', 'off')
) AS wanted (name, value)
JOIN pg_settings USING (name)

-- name: rights
-- Whether temporary tables can be made here, and the names for a GRANT if not.
SELECT pg_is_in_recovery() AS standby,
    has_database_privilege(current_database(), 'TEMPORARY') AS allowed,
    quote_ident(current_database()) AS database, quote_ident(current_user) AS role

-- name: primary_key
-- The only index that the writer needs.
SELECT pg_get_constraintdef(oid) FROM pg_constraint
WHERE conrelid = '$schema.{table}'::regclass AND contype = 'p'

-- name: copy_table
-- An empty twin of a live table.
CREATE TEMPORARY TABLE {table} (LIKE $schema.{table} INCLUDING DEFAULTS INCLUDING GENERATED INCLUDING IDENTITY, {key})
ON COMMIT DROP
