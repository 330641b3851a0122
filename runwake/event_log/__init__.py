"""`runwake events`: reads the log for people and for exports."""
