"""A handle's way from an assignment to a commit."""
