"""Columns in memory: flat arrays with their offsets and nulls. It knows no column types."""
