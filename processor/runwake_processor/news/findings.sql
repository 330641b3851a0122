-- name: owners
-- What routes go by, for each key in turn.
SELECT pipeline, coalesce(labels, '{}')
FROM unnest(:uids::text[], :clusters::text[]) WITH ORDINALITY AS wanted (uid, cluster, place)
LEFT JOIN $schema.runs USING (uid, cluster)
ORDER BY place
