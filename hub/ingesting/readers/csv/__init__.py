"""CSV and TSV files: the reader, the dialect, the separators in numbers, and parsing values from text."""
