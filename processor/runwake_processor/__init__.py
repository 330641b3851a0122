"""Kafka to PostgreSQL, and the API over it."""
