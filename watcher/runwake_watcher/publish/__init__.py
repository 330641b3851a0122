"""Step 4: sends to Kafka what differs from the inventory, and commits the two together."""
