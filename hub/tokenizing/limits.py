"""How large a text may be."""

MAX_TEXT_BYTES = 64 << 20
# The tokenizers library takes over 100 bytes of memory for each byte of a text that cannot be cut.
MAX_WORD_BYTES = 5 << 20
