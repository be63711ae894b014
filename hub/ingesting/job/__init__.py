"""Runs an ingest: plans the columns, runs the tasks and commits their pieces."""
