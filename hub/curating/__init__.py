"""Choosing the rows to train on, by scans that can run in worker processes or on Ray."""
