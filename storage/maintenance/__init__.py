"""Copies, checks and deletes a dataset's objects."""
