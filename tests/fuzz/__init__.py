"""Damages real objects, and follows each from its bytes to the rows that it would make."""
