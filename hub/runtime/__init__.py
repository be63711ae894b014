"""Threads, processes and progress bars. It knows nothing of datasets or views."""
