"""Requests to an API server, and the choice of cluster."""
