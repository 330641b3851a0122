"""What the feeds say beyond the fold: why a run ended, and which findings came and went."""
