"""Kubernetes to Kafka."""
