-- name: has_revision
-- Whether any migration has run here.
SELECT to_regclass('$schema.runwake_schema_version') IS NOT NULL

-- name: revision
-- The newest migration that has run.
SELECT version_num FROM $schema.runwake_schema_version

-- name: lock
-- Held until the transaction ends, so it is safe behind a pooler.
SELECT pg_advisory_xact_lock(hashtext('runwake migration of $schema'))

-- name: has_schema
-- Asked first, because CREATE SCHEMA IF NOT EXISTS needs a right even where it does nothing.
SELECT to_regnamespace('$schema') IS NOT NULL

-- name: create_schema
-- Only where it is missing.
CREATE SCHEMA $schema

-- name: enter_schema
-- Migrations name their tables without a schema.
SET LOCAL search_path TO $schema

-- name: has_role
-- Whether a role of this name exists.
SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = :role)

-- name: is_owner
-- Asked before granting, because GRANT only warns a role that may not pass a right on.
SELECT pg_has_role(relowner, 'USAGE')
FROM pg_class WHERE oid = '$schema.runwake_schema_version'::regclass

-- name: grants
-- The statements that let role :role use what the migrating role owns in the schema, or will own.
WITH version AS (
    SELECT oid, relowner, relnamespace
    FROM pg_class WHERE oid = '$schema.runwake_schema_version'::regclass
)
SELECT format('GRANT USAGE ON SCHEMA $schema TO %I', :role::text) AS statement
UNION ALL
SELECT format(
    'GRANT %s ON $schema.%I TO %I',
    CASE
        WHEN owned.oid = version.oid OR owned.relkind = 'v' THEN 'SELECT'
        WHEN owned.relkind = 'S' THEN 'USAGE'
        ELSE 'SELECT, INSERT, UPDATE, DELETE'
    END,
    owned.relname, :role::text
)
FROM version JOIN pg_class AS owned USING (relowner, relnamespace)
WHERE owned.relkind IN ('r', 'p', 'v', 'S')
UNION ALL
SELECT format('ALTER DEFAULT PRIVILEGES IN SCHEMA $schema GRANT %s TO %I', rights, :role::text)
FROM (VALUES ('SELECT, INSERT, UPDATE, DELETE ON TABLES'), ('USAGE ON SEQUENCES')) AS later (rights)

-- name: unwritable
-- The migrating role's tables on which this role lacks a right that the processor needs.
SELECT owned.relname AS name
FROM pg_class AS version JOIN pg_class AS owned USING (relowner, relnamespace)
WHERE version.oid = '$schema.runwake_schema_version'::regclass
    AND owned.oid <> version.oid
    AND owned.relkind IN ('r', 'p')
    AND EXISTS (
        SELECT FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS needed
        WHERE NOT has_table_privilege(owned.oid, needed)
    )
ORDER BY 1

-- name: may_migrate
-- Whether this role may make the schema, or make tables in it and alter those that are there.
SELECT CASE
    WHEN to_regnamespace('$schema') IS NULL
        THEN has_database_privilege(current_database(), 'CREATE')
    ELSE has_schema_privilege(to_regnamespace('$schema'), 'CREATE') AND NOT EXISTS (
        SELECT FROM pg_class
        WHERE oid = to_regclass('$schema.runwake_schema_version')
            AND NOT pg_has_role(relowner, 'USAGE')
    )
END
