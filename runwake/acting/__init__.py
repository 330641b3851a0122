"""What the guard and the reconciler share. They alone write to a cluster or an engine."""
