"""The rows whose text matches. A pattern means what it means to Python's re; Arrow runs it wherever the two agree."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, override

import numpy as np

from hub.arrays.cells import Cells, Objects
from hub.arrays.ragged import Strings
from hub.batches.batch import Batch
from hub.batches.field import Layout
from hub.errors import UsageError, brief
from hub.runtime import threads
from hub.runtime.threads import Future
from hub.schema import Chat, ClassLabel, Json, Text
from hub.schema.messages import readable_messages, resembles_chat, said
from hub.views.indexes import Index, listed_if_few
from hub.views.node import Node, Picks
from hub.views.ops.mix import frozen
from hub.views.ops.take import Take
from hub.views.projection import select
from hub.views.subsets import flagged
from hub.views.text import as_text, no_text, text_fields
from hub.views.tree import scan, walk

# Arrow's RE2 accepts these, and reads them otherwise.
OTHER_SYNTAX = re.compile(r"\{,|\[:|\{0\d|,0\d")
# With these, RE2 and re differ on unusual rows: those that are empty, end in a newline, or hold one of UNUSUAL.
SENSITIVE = re.compile(r"\\[wWbBdDsS]|\$|\(\?[a-zA-Z-]")
UNUSUAL = r"[\x0b\x1c-\x1f]|\n\z"


@dataclass(eq=False)
class Searched(Take):
    """The rows that match. It remembers the pattern, for a display to highlight."""

    pattern: str
    compiled: re.Pattern[str]
    names: Sequence[str]

    @override
    def over(self, child: Node, index: Index) -> Take:
        return replace(self, child=child, index=index)

    @override
    def project(self, picks: Picks, layout: Layout) -> Node:
        names = [new for new, pick in picks.items() if pick.name in self.names]
        return replace(self, child=self.child.project(picks, layout), names=names)


def searches(node: Node) -> list[Searched]:
    return [each for each in walk(node) if isinstance(each, Searched)]


def search(node: Node, pattern: str, on: str | None, regex: bool) -> Node:
    if not isinstance(pattern, str):
        raise UsageError(f"A pattern is a str, not {brief(pattern)}. For a regular expression, add regex=True.")
    try:
        compiled = re.compile(pattern if regex else re.escape(pattern))
    except re.error as error:
        raise UsageError(f"{brief(pattern)} is not a regular expression ({error}). Mend it, or drop regex=.") from None
    if not (names := list(text_fields(node, on, Text | Chat if on is None else Text | Json | ClassLabel))):
        raise no_text(node, on, "To choose rows by other values, use filter().")
    texts = select(node, names)
    readable = [name for name, field in texts.schema.items() if field.ids or field.holds_classes]
    texts = as_text(texts, readable) if readable else texts
    match = _matcher(compiled, pattern, regex)

    def matching(batch: Batch) -> np.ndarray:
        found = [_column_matches(match, cells, name == on) for name, cells in batch.columns.items()]
        return np.logical_or.reduce(found)

    def flags() -> Iterator[np.ndarray]:
        jobs: deque[Future[np.ndarray]] = deque()
        for _, batch in scan(texts, "search"):
            jobs.append(threads.compute.submit(matching, batch))
            if len(jobs) > threads.CORES:  # Reading stays only a few batches ahead.
                yield jobs.popleft().result()
        yield from (job.result() for job in jobs)

    return Searched(frozen(node), listed_if_few(flagged(flags(), len(node))), pattern, compiled, names)


def _column_matches(match: Callable[[Strings], np.ndarray], cells: Cells, named: bool) -> np.ndarray:
    if isinstance(cells, Strings):
        return match(cells) if cells.nulls is None else match(Strings(cells.values, cells.offsets)) & ~cells.nulls
    found = np.zeros(len(cells), bool)
    values = cells.values if isinstance(cells, Objects) else ()
    texts = [(row, text) for row, cell in enumerate(values) for text in _texts(cell, named)]
    if texts:
        rows, strings = zip(*texts)
        found[np.array(rows)[match(Strings.from_bytes([each.encode(errors="replace") for each in strings]))]] = True
    return found


def _texts(cell: Any, named: bool) -> list[str]:
    """A chat's are what its messages say. Other JSON is searched as written, and only in a column that was named."""
    if isinstance(cell, str):
        return [cell]
    if resembles_chat(cell) and (messages := readable_messages(cell)):
        return [text for message in messages for text in said(message)]
    return [json.dumps(cell, ensure_ascii=False, default=str)] if named and isinstance(cell, dict | list) else []


def _matcher(compiled: re.Pattern[str], pattern: str, regex: bool) -> Callable[[Strings], np.ndarray]:
    import pyarrow as pa
    import pyarrow.compute as pc

    def flags(array: Any) -> np.ndarray:
        bits = np.frombuffer(array.buffers()[1] or b"", np.uint8)  # to_numpy would import pandas
        return np.unpackbits(bits, count=len(array), bitorder="little").view(bool)

    def by_python(texts: Strings) -> np.ndarray:
        return np.array([compiled.search(text) is not None for text in texts.to_list()], bool)

    def by_arrow(texts: Strings) -> np.ndarray:
        array = texts.to_arrow()
        found = flags(pc.match_substring_regex(array, for_arrow))
        if regex and SENSITIVE.search(pattern):
            usual = flags(pc.string_is_ascii(array)) & ~flags(pc.match_substring_regex(array, UNUSUAL))
            rows = np.flatnonzero(~usual | (texts.lengths == 0))
            found[rows] = by_python(texts.take(rows))
        return found

    # RE2 skips ahead to a literal's first byte, so it beats Arrow's own substring search.
    for_arrow = pattern if regex else "".join(f"\\x{{{ord(each):x}}}" for each in pattern)
    if regex and (OTHER_SYNTAX.search(pattern) or ("(?" in pattern and (not pattern.isascii() or "\\x" in pattern))):
        return by_python
    try:
        pc.match_substring_regex(Strings.from_list(["a"]).to_arrow(), for_arrow)
    except pa.ArrowException, UnicodeError:  # RE2 has no lookaround and no backreferences.
        return by_python
    return by_arrow
