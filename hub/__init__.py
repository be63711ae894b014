"""Stores datasets for machine learning and feeds them to training."""
