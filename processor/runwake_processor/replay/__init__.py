"""Reads the log again, from Kafka or from what was exported, and rebuilds the record from it."""
