"""Turns a view into what a model takes, and feeds it to a training loop."""
