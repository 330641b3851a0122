"""Reads the record for one caller. It knows no HTTP."""
