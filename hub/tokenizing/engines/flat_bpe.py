"""The engine for BPE tokenizers with GPT-2's split pattern, built on gigatoken, which takes and gives flat buffers."""

import importlib.util
import re
from functools import cache

import msgspec
import numpy as np

from hub.arrays.ragged import Ragged, Strings
from hub.runtime import threads
from hub.tokenizing.batches import Encode, dispatch, narrow, rows_of
from hub.tokenizing.engines.bpe import byte_tokens
from hub.tokenizing.engines.characters import CharacterTable, wide_code_points
from hub.tokenizing.huggingface.components import Components, types_of

# gigatoken keeps every word that it meets. It is started afresh once the process has grown by this much,
GROWTH_BYTES = 384 << 20
# but only after this many ids, since the growth may be another's.
RESTART_IDS = 16 << 20

_MODEL_OPTIONS = ("dropout", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback", "ignore_merges")
# Two such tokens cannot overlap, so the order in which they are looked for does not matter.
_BRACKETED = re.compile(r"<[^<>\s]+>")


def supports(components: Components) -> bool:
    """Whether gigatoken is exact for this tokenizer."""
    steps, model = components.pre_tokenizers, components.model
    return (
        model["type"] == "BPE"
        and not any(map(model.get, _MODEL_OPTIONS))
        and not components.normalizers
        and types_of(steps) == ["ByteLevel"]
        and steps[0]["use_regex"]
        and not steps[0]["add_prefix_space"]
        and not components.split_special_tokens
        and all(_BRACKETED.fullmatch(each["content"]) and not each["single_word"] for each in components.added_tokens)
        and importlib.util.find_spec("gigatoken") is not None
        and _has_plain_vocab(components)
    )


def _has_plain_vocab(components: Components) -> bool:
    """gigatoken needs a token for every byte, reads tokens as bytes, and may rank a merge by the id of its result."""
    vocab, alphabet = components.vocab(), set(byte_tokens().values())
    if not alphabet <= vocab.keys() or set("".join(vocab)) != alphabet or len(set(vocab.values())) < len(vocab):
        return False
    merges = msgspec.json.decode(components.model["merges"], type=list[tuple[str, str]])
    return len(set(map("".join, merges))) == len(merges)


class Gigatoken:
    """Encodes with gigatoken, and leaves texts that hold an unassigned code point to the reference tokenizer."""

    def __init__(self, components: Components, reference: Encode) -> None:
        self._config = components.to_json(pre_tokenizer=components.pre_tokenizers[0], normalizer=None, decoder=None)
        self._reference = reference
        self._lock = threads.Lock()
        self._start()
        self._most_memory = _process_memory() + GROWTH_BYTES

    def _start(self) -> None:
        import awkward  # noqa: F401  (so that a failure to import it comes before any text)
        import gigatoken

        self._ids = 0
        self._native = gigatoken.Tokenizer.from_json(self._config)

    def encode(self, texts: Strings) -> Ragged:
        positions, codes = wide_code_points(texts.values)
        doubtful = rows_of(texts, positions[_unassigned()[codes] != 0])
        return dispatch(texts, doubtful, self._reference, self._encode_native)

    def _encode_native(self, texts: Strings) -> Ragged:
        import awkward as ak

        data = ak.contents.NumpyArray(np.ascontiguousarray(texts.values))
        rows = ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(texts.offsets), data))
        with self._lock:
            if self._ids > RESTART_IDS and _process_memory() > self._most_memory:
                self._start()
            # Its own threads would each keep their words, and would be lost in a fork.
            ids = self._native.encode_batch(rows, parallel=False).layout
            self._ids += len(ids.content)
        return Ragged(narrow(ids.content.data), ids.offsets.data)


@cache
def _unassigned() -> CharacterTable:
    """By the reference's own Unicode tables. gigatoken's are newer, and take some of these for letters or digits."""
    import tokenizers

    split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(r"\p{Cn}"), "removed")
    return CharacterTable(lambda char: not split.pre_tokenize_str(char))


def _process_memory() -> int:
    import psutil

    return psutil.Process().memory_info().rss
