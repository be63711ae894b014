"""Branches: making and dropping them, and what lies between two versions, for diff and merge."""
