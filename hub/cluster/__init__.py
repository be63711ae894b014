"""Runs ingests and stores on Ray, and reads datasets as Ray data. It needs the extra "ray"."""
