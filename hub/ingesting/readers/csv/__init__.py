"""CSV and TSV files: the reader, the dialect, the separators in numbers, and parsing values from text."""

from hub.ingesting.readers.csv.reader import read, split

__all__ = ["read", "split"]
