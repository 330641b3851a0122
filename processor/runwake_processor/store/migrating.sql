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
