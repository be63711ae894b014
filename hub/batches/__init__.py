"""Batches of typed columns, and their ways in from users' values and out to them."""
