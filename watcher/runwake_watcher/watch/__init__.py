"""Step 1: lists and watches each resource, and knows what it may have missed."""
