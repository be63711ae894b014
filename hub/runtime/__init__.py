"""Runs work in other processes. It knows nothing of datasets or views."""
