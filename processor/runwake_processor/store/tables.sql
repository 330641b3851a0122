-- name: key
-- The columns of a table's primary key.
SELECT attname FROM pg_attribute JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
WHERE attrelid = '$schema.{table}'::regclass AND attnum = ANY (conkey)

-- name: given
-- The rows, as one array of the table's own type. asyncpg is slow to encode an array for each column.
SELECT {given} FROM unnest($1::$schema.{table}[])

-- name: insert
-- A key that exists is an error.
INSERT INTO $schema.{table} ({given}) $include(given)

-- name: upsert
-- Each row replaces the given columns of the one with its key.
$include(insert) ON CONFLICT ({key}) DO UPDATE SET {replacements}

-- name: delete
-- Rows by their keys.
DELETE FROM $schema.{table} WHERE ({given}) IN ($include(given))
