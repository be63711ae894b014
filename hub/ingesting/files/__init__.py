"""Finds the input files, and opens them through their compression and archives."""
