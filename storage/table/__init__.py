"""The table of one version: which piece holds which rows of each column."""
