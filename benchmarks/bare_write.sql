-- name: create
-- The least that a consumer could keep: the newest state, a history, and how far it has read.
CREATE TABLE states (key text PRIMARY KEY, revision bigint NOT NULL, phase text);
CREATE TABLE history (key text NOT NULL, revision bigint NOT NULL, phase text);
CREATE TABLE offsets (partition integer PRIMARY KEY, next_offset bigint NOT NULL);
INSERT INTO offsets SELECT generate_series(0, 5), 0

-- name: upsert
-- One event's state.
INSERT INTO states VALUES ($1, $2, $3)
ON CONFLICT (key) DO UPDATE SET revision = excluded.revision, phase = excluded.phase

-- name: remember
-- One event's history row.
INSERT INTO history VALUES ($1, $2, $3)

-- name: upsert_many
-- The newest state of each key in a batch.
INSERT INTO states SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[])
ON CONFLICT (key) DO UPDATE SET revision = excluded.revision, phase = excluded.phase

-- name: advance
-- A partition's offset.
UPDATE offsets SET next_offset = $2 WHERE partition = $1
