"""The stored format: keys, pieces and checksums."""
