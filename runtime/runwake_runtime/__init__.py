"""What both services need: Kafka settings, logs, metrics, health and shutdown."""
