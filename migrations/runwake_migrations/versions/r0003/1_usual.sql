-- A usual duration is that of one namespace's runs, and many namespaces may share a pipeline's name.
CREATE INDEX runs_by_own_pipeline ON runs (pipeline, namespace, created_at)
WHERE pipeline IS NOT NULL;
