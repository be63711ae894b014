"""Tokenizes chats with their chat template, and masks the tokens that a model is to learn."""
