"""View.overlapping: the rows that share a run of words with a benchmark's."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from hub import arguments
from hub.arrays.cells import Cells, Objects
from hub.arrays.ragged import Strings
from hub.batches.batch import Batch
from hub.curating.runs import LEAST_WORDS, WordRuns
from hub.curating.scanning import scanned
from hub.errors import UsageError, brief
from hub.ingesting.job.engine import Engine
from hub.schema import Chat, Json, Text
from hub.schema.messages import readable_messages, resembles_chat, said
from hub.views.node import Node
from hub.views.ops.mix import frozen
from hub.views.ops.take import take
from hub.views.projection import select
from hub.views.subsets import flagged
from hub.views.text import as_text, no_text, text_fields
from hub.views.tree import scan

SMALL_BYTES = 192 << 20  # Up to here, one process is as quick as several.


def overlapping(node: Node, other: object, on: str | None, words: int, engine: Engine) -> Node:
    words = arguments.whole_number("words", words)
    texts = _text_columns(node, on)
    questions = _of_view(other) if isinstance(other, Node) else _of_strings(other)
    runs = WordRuns(questions, words)
    if runs.left_out:
        warnings.warn(
            f"overlapping left out {runs.left_out:,} of the {len(questions):,} texts in other, for having fewer than "
            f"{min(words, LEAST_WORDS)} words. To look for so short a text, use search().",
            skip_file_prefixes=(os.path.dirname(arguments.__file__) + os.sep,),
        )
    flags = scanned(texts, "overlapping", partial(_leaking, runs), engine, small_bytes=SMALL_BYTES)
    return take(frozen(node), flagged(flags if runs.by_length else (), len(node)))


def _leaking(runs: WordRuns, start: int, batch: Batch) -> np.ndarray:
    flags = np.zeros(len(batch), bool)
    for cells in batch.columns.values():
        texts, rows = _texts(cells)
        flags[rows[runs.found_in(texts)]] = True
    return flags


def _text_columns(node: Node, on: str | None) -> Node:
    """The named column, or else all that may hold text, read as text."""
    fields = text_fields(node, on, Text | Chat | Json)
    if not fields and (len(node) or on is not None):
        raise no_text(node, on, "overlapping compares texts and chats.")
    tokenized = [name for name, field in fields.items() if field.ids]
    return as_text(select(node, fields), tokenized) if tokenized else select(node, fields)


def _of_view(node: Node) -> Strings:
    batches = scan(_text_columns(node, None), "overlapping: other")
    parts = [_texts(cells)[0] for _, batch in batches for cells in batch.columns.values()]
    return Strings.concat([Strings.empty(0), *parts])


def _of_strings(other: Any) -> Strings:
    if isinstance(other, str | bytes | Mapping) or (hasattr(other, "shape") and len(other.shape) != 1):
        raise _not_texts(brief(other))
    if not isinstance(other, Iterable):
        raise _not_texts(brief(other))
    texts = other.to_pylist() if hasattr(other, "to_pylist") else list(other)
    for number, text in enumerate(texts):
        if not isinstance(text, str | None):
            raise _not_texts(f"something whose item {number} is {brief(text)}")
    return _texts(Objects(texts))[0]


def _not_texts(what: str) -> UsageError:
    return UsageError(
        f"other is a view or a list of strings, not {what}. Put one string in a list, a table or chats in "
        "hub.View(), and open a dataset with hub.load_dataset()."
    )


def _texts(cells: Cells) -> tuple[Strings, np.ndarray]:
    """The texts in the cells, and the row of each."""
    if isinstance(cells, Strings):
        rows = np.flatnonzero(~cells.null_flags())
        return Strings(cells.values, np.append(cells.offsets[rows], cells.offsets[-1])), rows
    each = [list(_strings(value)) for value in (cells.values if isinstance(cells, Objects) else ())]
    texts = Strings.from_bytes([text.encode(errors="replace") for some in each for text in some])
    return texts, np.arange(len(each)).repeat(np.array([len(some) for some in each], np.int64))


def _strings(value: Any) -> Iterator[str]:
    """A chat's are what its messages say. Of other JSON, each string that is not a key."""
    if isinstance(value, str):
        yield value
    elif resembles_chat(value) and (messages := readable_messages(value)):
        for message in messages:
            yield from said(message | {"tool_calls": None})
            yield from _strings(message.get("tool_calls"))  # As JSON text, a newline would join the next word.
    elif isinstance(value, dict | list | tuple) or (isinstance(value, np.ndarray) and value.dtype.kind in "OUT"):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
