"""Each row is measured beside its peer, and counts only if the resulting state is right."""
