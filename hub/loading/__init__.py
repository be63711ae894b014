"""Feeds a view to a training loop."""
