"""Kafka to the store, and the outbox back to Kafka."""
