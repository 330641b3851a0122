-- name: columns
-- A table's columns, with their types and whether they are part of its primary key.
SELECT attname AS name, format_type(atttypid, NULL) AS type, attnum = ANY (conkey) AS is_key
FROM pg_attribute JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
WHERE attrelid = '$schema.{table}'::regclass AND attnum > 0 AND NOT attisdropped

-- name: upsert
-- Rows, given as one array for each column. Each replaces those columns of a row with its key.
INSERT INTO $schema.{table} ({given}) SELECT * FROM unnest({arrays})
ON CONFLICT ({key}) DO UPDATE SET {replacements}

-- name: insert
-- The same, where a key that exists is an error.
INSERT INTO $schema.{table} ({given}) SELECT * FROM unnest({arrays})

-- name: delete
-- Rows by their keys.
DELETE FROM $schema.{table} WHERE ({given}) IN (SELECT * FROM unnest({arrays}))
