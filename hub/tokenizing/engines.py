"""Gives each batch to the fastest engine that is exact for the tokenizer, and checks on it."""

import os
import warnings
from functools import cached_property

import numpy as np

from hub.arrays.ragged import Strings, Tokens, gather, offsets_of
from hub.errors import SchemaError
from hub.runtime import threads
from hub.tokenizing import bpe
from hub.tokenizing.batches import Encode, chunks, route, same
from hub.tokenizing.components import Components
from hub.tokenizing.cuts import Cutter
from hub.tokenizing.limits import LARGEST_PART, divide, first_cut
from hub.tokenizing.memo import WordMemo
from hub.tokenizing.pipeline import Pipeline
from hub.tokenizing.reference import Reference

# The reference does about this much in the time that building an engine takes.
BUILD_AFTER_BYTES = 512 << 10
# Below this, an engine's fixed costs outweigh what it saves.
SMALL_BATCH_BYTES = 32 << 10
# An engine's scratch arrays are a few times this.
BATCH_BYTES = 10 << 20
# Each batch has a sample of this many bytes checked, in stretches no longer than that.
SAMPLE_BYTES, SAMPLE_SHARE, STRETCH_BYTES = 2048, 1 / 1024, 1024


def engine_name(components: Components | None) -> str:
    if components is None or Cutter.of(components) is None:
        return "reference"
    return "fastokens" if bpe.suits(components) else "word memo"


def build_engine(reference: Reference, cutter: Cutter | None) -> Encode | None:
    components = reference.components
    if components is None or cutter is None:
        return None
    if bpe.suits(components):
        try:
            return bpe.Fastokens(components, reference.encode).encode
        except ValueError:  # it does not support something in this tokenizer
            pass
    pipeline = Pipeline.of(components, reference.encode)
    return WordMemo(cutter, pipeline.encode if pipeline else reference.encode).encode


class Encoder:
    """Starts on the reference, and builds an engine once enough text has come for that to pay."""

    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._seen = 0
        self._distrusted = False
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._lock = threads.Lock()
        self._built = False
        self._engine: Encode | None = None
        vars(self).pop("_cutter", None)

    @cached_property
    def _cutter(self) -> Cutter | None:
        return None if self._reference.components is None else Cutter.of(self._reference.components)

    def divide(self, texts: Strings) -> tuple[Strings, np.ndarray | None]:
        if self._process != os.getpid():  # a thread of the parent may have held any of the locks
            self._reset()
        return divide(texts, lambda: self._cutter, whole=self._reference.components is None)

    def encode(self, texts: Strings) -> Tokens:
        parts, firsts = self.divide(texts)
        # What could not be divided takes much memory, so it goes one part at a time.
        ids = route(parts, parts.lengths > LARGEST_PART, self._encode_singly, self._encode_batches)
        return ids if firsts is None else Tokens(ids.values, ids.offsets[firsts])

    def _encode_singly(self, texts: Strings) -> Tokens:
        return Tokens.concat([self._encode_batch(texts.slice(row, row + 1)) for row in range(len(texts))])

    def _encode_batches(self, texts: Strings) -> Tokens:
        return Tokens.concat([self._encode_batch(batch) for batch in chunks(texts, BATCH_BYTES)])

    def _encode_batch(self, texts: Strings) -> Tokens:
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
            self._distrusted = True
            warnings.warn(
                f"hub's fast engine {cause}. The batch is redone, and the rest will be done, by the tokenizer itself, "
                "which is slower. Please report this, naming the tokenizer.",
                RuntimeWarning,
                stacklevel=2,
            )
        return self._reference.encode(texts)

    def _engine_for(self, size: int) -> Encode | None:
        if size < SMALL_BATCH_BYTES or self._distrusted:
            return None
        with self._lock:
            self._seen += size
            if not self._built and self._seen >= BUILD_AFTER_BYTES:
                self._engine, self._built = build_engine(self._reference, self._cutter), True
            return self._engine

    def _spot_check(self, texts: Strings, ids: Tokens) -> bool:
        """Compares the beginnings of random rows with the reference."""
        budget = SAMPLE_BYTES + SAMPLE_SHARE * len(texts.values)
        rows = np.random.default_rng(self._seen).integers(len(texts), size=256)
        rows = rows[: np.searchsorted(np.cumsum(np.minimum(texts.lengths[rows], STRETCH_BYTES)), budget) + 1]
        starts, keep = texts.offsets[rows], texts.offsets[rows + 1] - texts.offsets[rows]
        whole = keep <= STRETCH_BYTES
        for index in np.flatnonzero(~whole).tolist():
            row = texts.values[starts[index] : starts[index] + keep[index]]
            keep[index] = first_cut(self._cutter, row[: 4 * STRETCH_BYTES], STRETCH_BYTES // 2) or 0
        expected = self._reference.encode(Strings(gather(texts.values, starts, keep), offsets_of(keep)))
        lengths = ids.offsets[rows + 1] - ids.offsets[rows]
        lengths = np.where(whole, lengths, np.minimum(lengths, expected.lengths))
        return same(expected, Tokens(gather(ids.values, ids.offsets[rows], lengths), offsets_of(lengths)))
