-- name: reports
-- Each watcher's newest report. There are few clusters. The record of one is whole if its
-- statement was folded with nothing skipped, or, with no pulse to go by, if all of the log was.
SELECT name, uid, retired, reported_at, watches, pulse IS NOT NULL AS pulsing,
    CASE WHEN pulse IS NULL
        THEN NOT EXISTS (SELECT FROM $schema.offsets WHERE unbroken_from > 0 OR base > 0)
        ELSE pulse ? 'statement' AND NOT EXISTS (
            SELECT FROM jsonb_array_elements(pulse -> 'statement') WITH ORDINALITY AS s (span, n)
            LEFT JOIN $schema.offsets ON partition = n - 1
            WHERE (unbroken_from <= (span ->> 0)::bigint AND next_offset > (span ->> 1)::bigint)
                IS NOT TRUE
        )
    END AS whole,
    CASE WHEN NOT EXISTS (
        SELECT FROM jsonb_array_elements_text(pulse -> 'written') WITH ORDINALITY AS w (last, n)
        LEFT JOIN $schema.offsets ON partition = n - 1
        WHERE (next_offset > last::bigint) IS NOT TRUE
    ) THEN pulse -> 'seen_until' END AS seen_until
FROM $schema.clusters ORDER BY name

-- name: folded
-- How far the record has come in each partition.
SELECT partition, next_offset FROM $schema.offsets
