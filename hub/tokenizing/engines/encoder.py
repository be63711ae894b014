"""Chooses the fastest exact engine for a tokenizer, and checks samples of its output against the reference."""

import os
import warnings
from contextlib import suppress
from functools import cached_property

import numpy as np

from hub.arrays.ragged import Ragged, Strings, gather, offsets_of
from hub.errors import SchemaError
from hub.runtime import threads
from hub.tokenizing.batches import Encode, chunks, dispatch, equal
from hub.tokenizing.engines import bpe, flat_bpe
from hub.tokenizing.engines.cuts import WordSplitter
from hub.tokenizing.engines.limits import LARGEST_PART, first_cut, split_long
from hub.tokenizing.engines.memo import WordMemo
from hub.tokenizing.engines.pipeline import Pipeline
from hub.tokenizing.huggingface.components import Components
from hub.tokenizing.reference import Reference

# The reference does about this much in the time that building an engine takes.
BUILD_AFTER_BYTES = 512 << 10
# Below this, an engine's fixed costs outweigh what it saves.
SMALL_BATCH_BYTES = 32 << 10
# An engine's scratch arrays are a few times this.
BATCH_BYTES = 10 << 20
# Each batch has a sample of this many bytes checked, in prefixes of rows no longer than PREFIX_BYTES.
SAMPLE_BYTES, SAMPLE_SHARE, PREFIX_BYTES = 2048, 1 / 1024, 1024


def engine_name(components: Components | None) -> str:
    if components is None or WordSplitter.of(components) is None:
        return "reference"
    if flat_bpe.supports(components):
        return "gigatoken"
    return "fastokens" if bpe.supports(components) else "word memo"


def build_engine(reference: Reference, splitter: WordSplitter | None) -> Encode | None:
    components = reference.components
    if components is None or splitter is None:
        return None
    if flat_bpe.supports(components):
        with suppress(RuntimeError):  # it cannot read the tokenizer, or be imported as the interpreter exits
            return flat_bpe.Gigatoken(components, reference.encode).encode
    if bpe.supports(components):
        try:
            return bpe.Fastokens(components, reference.encode).encode
        except ValueError:  # it does not support something in this tokenizer
            pass
    pipeline = Pipeline.of(components, reference.encode)
    return WordMemo(splitter, pipeline.encode if pipeline else reference.encode).encode


class Encoder:
    """Starts on the reference, and builds an engine once enough text has come for that to pay."""

    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._seen = 0
        self._engine_failed = False
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._lock = threads.Lock()
        self._built = False
        self._engine: Encode | None = None
        vars(self).pop("_splitter", None)

    @cached_property
    def _splitter(self) -> WordSplitter | None:
        return None if self._reference.components is None else WordSplitter.of(self._reference.components)

    def split_long(self, texts: Strings) -> tuple[Strings, np.ndarray | None]:
        if self._process != os.getpid():  # a thread of the parent may have held any of the locks
            self._reset()
        return split_long(texts, lambda: self._splitter, check_only=self._reference.components is None)

    def encode(self, texts: Strings) -> Ragged:
        parts, first_parts = self.split_long(texts)
        # What could not be split takes much memory, so it goes one part at a time.
        ids = dispatch(parts, parts.lengths > LARGEST_PART, self._encode_singly, self._encode_batches)
        return ids if first_parts is None else Ragged(ids.values, ids.offsets[first_parts])

    def _encode_singly(self, texts: Strings) -> Ragged:
        return Ragged.concat([self._encode_batch(texts.slice(row, row + 1)) for row in range(len(texts))])

    def _encode_batches(self, texts: Strings) -> Ragged:
        return Ragged.concat([self._encode_batch(batch) for batch in chunks(texts, BATCH_BYTES)])

    def _encode_batch(self, texts: Strings) -> Ragged:
        engine = self._engine_for(len(texts.values))
        if engine is not None:
            try:
                ids = engine(texts)
                if self._spot_check(texts, ids):
                    return ids
                cause = "gave other ids than the tokenizer itself"
            except SchemaError, MemoryError:
                raise
            except Exception as error:
                cause = f"raised {error!r}"
            self._engine_failed = True
            warnings.warn(
                f"hub's fast engine {cause}. The batch is redone, and the rest will be done, by the tokenizer itself, "
                "which is slower. Please report this, naming the tokenizer.",
                RuntimeWarning,
                stacklevel=2,
            )
        return self._reference.encode(texts)

    def _engine_for(self, size: int) -> Encode | None:
        if size < SMALL_BATCH_BYTES or self._engine_failed:
            return None
        with self._lock:
            self._seen += size
            if not self._built and self._seen >= BUILD_AFTER_BYTES:
                self._engine, self._built = build_engine(self._reference, self._splitter), True
            return self._engine

    def _spot_check(self, texts: Strings, ids: Ragged) -> bool:
        """Compares the beginnings of random rows with the reference."""
        budget = SAMPLE_BYTES + SAMPLE_SHARE * len(texts.values)
        rows = np.random.default_rng(self._seen).integers(len(texts), size=256)
        rows = rows[: np.searchsorted(np.cumsum(np.minimum(texts.lengths[rows], PREFIX_BYTES)), budget) + 1]
        starts, sizes = texts.offsets[rows], texts.offsets[rows + 1] - texts.offsets[rows]
        complete = sizes <= PREFIX_BYTES
        for index in np.flatnonzero(~complete).tolist():
            row = texts.values[starts[index] : starts[index] + sizes[index]]
            sizes[index] = first_cut(self._splitter, row[: 4 * PREFIX_BYTES], PREFIX_BYTES // 2) or 0
        expected = self._reference.encode(Strings(gather(texts.values, starts, sizes), offsets_of(sizes)))
        lengths = ids.offsets[rows + 1] - ids.offsets[rows]
        lengths = np.where(complete, lengths, np.minimum(lengths, expected.lengths))
        return equal(expected, Ragged(gather(ids.values, ids.offsets[rows], lengths), offsets_of(lengths)))
