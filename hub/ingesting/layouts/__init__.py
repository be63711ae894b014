"""What the names in a folder say about its files: splits, classes, partitions, and which of them are the data."""
