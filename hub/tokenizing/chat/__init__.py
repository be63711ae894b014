"""Tokenizes chats with their chat template, and masks the tokens that the assistant wrote."""
