"""The places that hold a dataset's objects: a folder, or a bucket."""
