"""Streams files, objects and views into a dataset: blocks are read, typed, encoded and stored, then committed once."""
