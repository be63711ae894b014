"""Reads the commit log, and commits a writer's edits to it."""
