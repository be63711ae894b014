"""The leaves of a view: a dataset's columns, or a user's own source."""
