"""Step 2: bytes from the API server to slim, typed objects."""
