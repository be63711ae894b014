"""Loads, inspects, copies and serializes the tokenizers of Hugging Face's `tokenizers` and `transformers`.

A *backend* is a `tokenizers.Tokenizer`. A *wrapper* is a transformers tokenizer, which usually holds a backend.
"""
