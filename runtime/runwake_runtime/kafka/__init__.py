"""Kafka's clients, topics and security."""
