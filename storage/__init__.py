"""Stores, pieces, the row table and the commit log. It knows arrays; a column's type is opaque JSON to it."""
