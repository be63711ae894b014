"""Times hub beside its peers: `python -m benchmarks --help`."""
