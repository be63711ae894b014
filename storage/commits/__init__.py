"""The commit log, and the way of a writer's edits into it."""
