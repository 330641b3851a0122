"""Holds the record against the log, one partition at a time, while the services run."""
