"""Installations of released versions, and how they are saved and brought back."""
