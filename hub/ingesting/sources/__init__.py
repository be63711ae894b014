"""Sources that are Python objects, and files that are read in place."""
