"""Tokenizes short texts that come one at a time, as when each row is read back after it is written."""

import os
from contextlib import suppress

from hub.tokenizing.engines import bpe
from hub.tokenizing.engines.cuts import WordSplitter
from hub.tokenizing.reference import Reference

BUILD_AFTER_TEXTS = 2048  # The reference does about this many in the time that building an engine takes.
CHECK_EVERY = 128
LONGEST = 4096  # characters


class Singles:
    """Starts on the reference, and goes back to it for good if a sample of the engine's ids differs."""

    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._seen = 0
        self._engine: bpe.Fastokens | None = None
        self._process = 0  # that built the engine, which does not survive a fork

    def ids(self, text: str) -> list[int]:
        self._seen = seen = self._seen + 1
        if seen == BUILD_AFTER_TEXTS:
            self._build()
        engine = self._engine
        if not engine or len(text) > LONGEST or self._process != os.getpid():
            return self._reference.ids(text)
        ids = engine.encode_one(text)
        if ids is not None and seen % CHECK_EVERY:
            return ids
        expected = self._reference.ids(text)
        if ids not in (None, expected):
            self._engine = None
        return expected

    def _build(self) -> None:
        components = self._reference.components
        if components and not components.may_fail and bpe.supports(components) and WordSplitter.of(components):
            with suppress(ValueError):  # fastokens does not support something in this tokenizer
                self._engine, self._process = bpe.Fastokens(components, self._reference.encode), os.getpid()
