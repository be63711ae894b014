"""Text with its token boundaries. Tokens that share a character share one chip."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hub.arrays.ragged import Ragged
from hub.errors import HubError
from hub.notebook.cell import Cell
from hub.notebook.figures import unknown_id
from hub.notebook.markup import Match, element, escape, find, highlighted

SHOWN_TOKENS = 96
SHOWN_CHARACTERS = 480
LEAD = 40  # characters before a match
MARGIN = 200  # A text's last tokens depend on what follows, so this much more is tokenized than is shown.
RUN_HEAD, RUN_TAIL, SHOWN_RUNS = 24, 8, 6  # A run is a packed document, or tokens that all carry loss or none.
DOCUMENT_RUNS = 4  # of a packed chat
MORE = element("em", " … ", "more")


class Chip(NamedTuple):
    first: int  # among the cell's ids
    last: int
    start: int  # in the text
    stop: int


def window(text: str, matches: Sequence[Match]) -> tuple[int, int]:
    """The stretch of a text to show: its beginning, unless the first match is further on."""
    start = matches[0][0] - LEAD if matches and matches[0][0] > 2 * LEAD else 0
    return start, min(len(text), start + SHOWN_CHARACTERS)


def text_html(text: str, complete: bool, patterns: Sequence[re.Pattern[str]]) -> str:
    matches = find(text, patterns)
    start, stop = window(text, matches)
    return MORE * (start > 0) + highlighted(text, start, stop, matches) + MORE * (stop < len(text) or not complete)


def tokens_html(cell: Cell, patterns: Sequence[re.Pattern[str]]) -> str:
    assert cell.ids is not None
    try:
        return _over_text(cell, patterns) or _decoded(cell, patterns)
    except HubError:  # The tokenizer is a plain function, or is damaged.
        ids = "".join(element("span", str(each)) + " " for each in cell.ids[: SHOWN_TOKENS // 2].tolist())
        shown = text_html(cell.text, cell.complete, patterns) + "<br>" if cell.text else ""
        return shown + ids + MORE * (cell.tokens > SHOWN_TOKENS // 2)


def _over_text(cell: Cell, patterns: Sequence[re.Pattern[str]]) -> str | None:
    """The stored ids laid over the stored text, which shows capitals and unknown characters as they were written."""
    assert cell.ids is not None and cell.tokenizer is not None
    text, matches = cell.text, find(cell.text, patterns)
    start, stop = window(text, matches)
    spans = cell.tokenizer.get().spans(text[: stop + MARGIN]) if text else None
    if spans is None:
        return None
    chips: list[Chip] = []
    for index, ((token, low, high), stored) in enumerate(zip(spans, cell.ids.tolist())):
        if token != stored:
            break
        if chips and low < chips[-1].stop:
            chips[-1] = chips[-1]._replace(last=index, stop=max(high, chips[-1].stop))
        else:
            chips.append(Chip(index, index, low, high))
    chips = [chip for chip in chips if start <= chip.start < stop][:SHOWN_TOKENS]
    if not chips:
        return text_html(text, cell.complete, patterns)
    start, end = chips[0].start if start else 0, min(chips[-1].stop, stop + MARGIN)
    html = MORE * (start > 0) + _chips_html(cell, text[:end], start, chips, matches)
    if chips[-1].last + 1 < cell.tokens:
        return html + MORE
    # The ids end here. What is left was cut by max_shape, or is dropped by the tokenizer.
    rest = highlighted(text, end, max(end, stop), matches)
    rest = element("s", rest, title="no tokens") if text[end:stop].strip() else rest
    return html + rest + MORE * (stop < len(text))


def _decoded(cell: Cell, patterns: Sequence[re.Pattern[str]]) -> str:
    """From the ids alone. Of a packed row or a chat, each run's beginning and end."""
    assert cell.ids is not None

    def stretch(first: int, stop: int) -> str:
        text, chips = "", []
        for low, high, piece in _pieces(cell, first, stop):
            chips.append(Chip(low, high, len(text), len(text := text + piece[:SHOWN_CHARACTERS])))
        return _chips_html(cell, text, 0, chips, find(text, patterns))

    count, first = len(cell.ids), _near_match(cell, patterns)
    if first or (cell.starts is None and cell.trained is None):
        stop = min(count, first + SHOWN_TOKENS)
        return MORE * (first > 0) + stretch(first, stop) + MORE * (stop < cell.tokens)
    turns = _has_turns(cell)

    def runs(low: int, high: int, most: int, room: int) -> str:
        """The beginning and end of a document's first runs."""
        marks = cell.trained[low:high] if turns and cell.trained is not None else np.zeros(0, bool)
        changes = np.flatnonzero(np.diff(marks)) + low + 1
        bounds = [low, *changes[:most].tolist(), high][: most + 1]
        head = max(RUN_TAIL if turns and cell.starts is not None else RUN_HEAD, room // (len(bounds) - 1))
        shown = (
            stretch(start, stop)
            if stop - start <= head + 2 * RUN_TAIL
            else stretch(start, start + head) + MORE + stretch(stop - RUN_TAIL, stop)
            for start, stop in pairwise(bounds)
        )
        return "".join(shown) + MORE * (bounds[-1] < high)

    if cell.starts is None:
        return runs(0, count, SHOWN_RUNS, SHOWN_TOKENS) + MORE * (count < cell.tokens)
    bounds = [*cell.starts[cell.starts < count].tolist(), count][: SHOWN_RUNS + 1]
    room = SHOWN_TOKENS // max(1, len(bounds) - 1)
    html = "".join(element("div", runs(low, high, DOCUMENT_RUNS, room), "document") for low, high in pairwise(bounds))
    return html + MORE * (bounds[-1] < cell.tokens)


def _has_turns(cell: Cell) -> bool:
    """Whether its loss is worth pointing out. In packed plain text, all but each document's first token carry loss."""
    if cell.trained is None or cell.starts is None:
        return cell.trained is not None
    return not np.isin(np.flatnonzero(~cell.trained), cell.starts).all()


def _near_match(cell: Cell, patterns: Sequence[re.Pattern[str]]) -> int:
    """The id to begin at, so that the first match is in sight."""
    ids, tokenizer = cell.ids, cell.tokenizer
    assert ids is not None and tokenizer is not None

    def text(stop: int) -> str:
        return tokenizer.get().decode(Ragged.from_rows([ids[:stop]]))[0]

    start = window("", find(text(len(ids)), patterns))[0] if patterns else 0
    return start and bisect_left(range(len(ids)), start, key=lambda stop: len(text(stop)))


def _pieces(cell: Cell, first: int, stop: int) -> Iterator[tuple[int, int, str]]:
    """The first and last id of each chip, and its text. Each is decoded after the one before, which decides spacing."""
    ids, tokenizer = cell.ids, cell.tokenizer
    assert ids is not None and tokenizer is not None
    before, low = first, first
    for high in range(first, stop):
        known, joined = tokenizer.get().decode(Ragged.from_rows([ids[before:low], ids[before : high + 1]]))
        if joined.endswith("\ufffd") and high - low < 7 and high + 1 < stop:
            continue  # The character goes on in the next token.
        if not joined.startswith(known):
            known, [joined] = "", tokenizer.get().decode(Ragged.from_rows([ids[low : high + 1]]))
        yield low, high, joined[len(known) :]
        before, low = low, high + 1


def _chips_html(cell: Cell, text: str, at: int, chips: Sequence[Chip], matches: Sequence[Match]) -> str:
    assert cell.ids is not None
    html, turns = [], _has_turns(cell)
    for chip in chips:
        ids = cell.ids[chip.first : chip.last + 1].tolist()
        kind, title = "", " ".join(map(str, ids))
        if cell.trained is not None:
            trained = cell.trained[chip.first : chip.last + 1].any()
            kind, title = ("loss" * turns, title) if trained else ("no-loss", f"{title} (no loss)")
        if unknown_id(cell.tokenizer) in ids:
            kind, title = "unknown", f"{title} (unknown)"
        inner = highlighted(text, chip.start, chip.stop, matches, cell.chat) or escape("·")
        html += [highlighted(text, at, chip.start, matches), element("span", inner, kind, title)]
        at = chip.stop
    return "".join(html)
