-- How far each partition's outbox rows have reached the change feed. Kafka holds the exact
-- mark; this copy, written just after it, serves pruning and stands in if Kafka forgets.
CREATE TABLE relayed (
    partition integer PRIMARY KEY,
    next_offset bigint NOT NULL,     -- changes caused by events before this have been sent
    target integer NOT NULL          -- the partition of the changes topic that they go to
);
