"""A seeded workload under random faults, after which the record must match what really happened."""
