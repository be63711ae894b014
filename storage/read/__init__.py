"""Reads rows out of pieces."""
