"""One module for each file format, which turns an open file into blocks of rows. registry.py lists them."""
