"""Turns text and chats into exactly the ids that the user's own tokenizer gives, only faster."""

from hub.tokenizing.engines.limits import MAX_WORD_BYTES
from hub.tokenizing.profile import Profile, Template
from hub.tokenizing.tokenizer import Tokenizer

__all__ = ["MAX_WORD_BYTES", "Profile", "Template", "Tokenizer"]
