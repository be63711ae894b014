"""A stored column: a schema's type joined with a tokenizer, and read from storage."""
