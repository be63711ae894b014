"""A view in other libraries' types, and in files."""
