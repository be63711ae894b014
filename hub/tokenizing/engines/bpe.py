"""The engine for BPE tokenizers that can spell any byte, such as GPT-2's and Gemma's, built on fastokens."""

import importlib.util
import os
import sys

import numpy as np

from hub.arrays.ragged import Ragged, Strings
from hub.tokenizing.batches import Encode, chunks, dispatch, narrow, rows_of
from hub.tokenizing.engines.cuts import marks_spaces
from hub.tokenizing.engines.patterns import is_byte_level
from hub.tokenizing.huggingface.components import Components, types_of

CHUNK_BYTES = 2 << 20
# fastokens caches a fixed number of words, however long. After this many bytes of long ones it is started afresh.
RESTART_BYTES, LONG_WORD_BYTES = 24 << 20, 64
SAMPLE_EVERY = 16

_threads_lost = False


def _after_fork() -> None:
    global _threads_lost
    _threads_lost = "fastokens" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def supports(components: Components) -> bool:
    """Whether fastokens is exact for this tokenizer.

    False in a forked child, where fastokens would wait forever for its parent's threads.
    """
    model = components.model
    return (
        model["type"] == "BPE"
        and not any(model.get(key) for key in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"))
        and (
            (is_byte_level(components) and types_of(components.normalizers) in ([], ["NFC"]))
            or (marks_spaces(components) and model["byte_fallback"])
        )
        and not _threads_lost
        and importlib.util.find_spec("fastokens") is not None
    )


class Fastokens:
    """Encodes with fastokens, and leaves texts that hold a byte with no token to the reference tokenizer."""

    def __init__(self, components: Components, reference: Encode) -> None:
        self._components = components
        self._reference = reference
        self._start()
        # The tokenizers library drops a byte that has no token, where fastokens raises.
        tokens = {byte: f"<0x{byte:02X}>" for byte in range(0x100)} if marks_spaces(components) else byte_tokens()
        used = {byte: token for byte, token in tokens.items() if byte < 0xF5 and byte not in (0xC0, 0xC1)}
        self._missing = [byte for byte, token in used.items() if self._native.token_to_id(token) is None]

    def _start(self) -> None:
        import fastokens

        self._long_word_bytes = 0
        config = self._components.to_json(post_processor=None, decoder=None)
        self._native = fastokens.Tokenizer.from_json_str(config.decode())

    def encode(self, texts: Strings) -> Ragged:
        if self._long_word_bytes > RESTART_BYTES:
            self._start()
        self._long_word_bytes += _long_word_bytes(texts.values)
        # One chunk at a time: fastokens has its own threads, and calling it from several takes more memory.
        return Ragged.concat([self._encode_chunk(chunk) for chunk in chunks(texts, CHUNK_BYTES)])

    def encode_one(self, text: str) -> list[int] | None:
        """None for a text that is better left to the reference."""
        spaced = len(text) <= LONG_WORD_BYTES * (1 + text.count(" "))
        if not spaced or (self._missing and not set(self._missing).isdisjoint(text.encode())):
            return None
        return self._native.encode(text, False, self._components.split_special_tokens).ids

    def _encode_chunk(self, texts: Strings) -> Ragged:
        unsupported = np.zeros(len(texts), bool)
        for byte in self._missing:
            unsupported |= rows_of(texts, np.flatnonzero(texts.values == byte))
        return dispatch(texts, unsupported, self._reference, self._encode_native)

    def _encode_native(self, texts: Strings) -> Ragged:
        split = self._components.split_special_tokens
        ids, offsets = self._native.encode_batch_flat(texts.to_list(), split_special_tokens=split)
        return Ragged(narrow(np.frombuffer(ids, "<u4")), np.frombuffer(offsets, "<u8").astype(np.int64))


def _long_word_bytes(data: np.ndarray) -> int:
    """An estimate, from the share of sampled blocks that hold no blank."""
    blocks = data[: len(data) - len(data) % LONG_WORD_BYTES].reshape(-1, LONG_WORD_BYTES)[::SAMPLE_EVERY]
    return int(np.count_nonzero(blocks.min(axis=1) > ord(" "))) * LONG_WORD_BYTES * SAMPLE_EVERY


def byte_tokens() -> dict[int, str]:
    """The character that ByteLevel writes for each byte."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    moved = [byte for byte in range(0x100) if byte not in visible]
    return {byte: chr(byte) for byte in visible} | {byte: chr(0x100 + index) for index, byte in enumerate(moved)}
