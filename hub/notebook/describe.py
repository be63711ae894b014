"""Statistics by column. What is cheap to read is exact, and each figure that comes from a sample says so."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, override

import numpy as np

from hub.arrays import untyped as cells
from hub.arrays.ragged import Ragged, Strings, expand
from hub.batches.batch import stack
from hub.notebook import figures, media, report
from hub.notebook.figures import Figures
from hub.notebook.peek import Peek, in_form, stored_columns
from hub.runtime import threads
from hub.schema import Bytes, Chat, ClassLabel, Json, Tensor
from hub.schema.base import Form, null_rows, to_values
from hub.schema.media import Media
from hub.views.node import UNKNOWN, Info, Node
from hub.views.ops.choose import scan_column, whole_number
from hub.views.ops.take import take_rows

EXACT_ROWS = 1 << 24  # for lengths and scalars, which take 8 bytes a row
SAMPLE_ROWS = 1 << 12
SAMPLE_BYTES = 32 << 20
PEEKED_ROWS = 256
SAMPLE_BLOCKS = 128
USUAL_MAX_LENGTHS = (128, 512, 2048, 8192)


class Description(dict[str, Figures]):
    """Each column's figures, as plain JSON values. "sampled" maps each estimate to the rows behind it."""

    @override
    def __repr__(self) -> str:
        return report.text(self)

    def _repr_html_(self) -> str:
        return report.html(self)


def describe(node: Node, max_length: int | None = None) -> Description:
    limits = USUAL_MAX_LENGTHS if max_length is None else (whole_number("max_length", max_length),)
    stored = stored_columns(node, node.columns)
    rest = [name for name in node.columns if name not in stored]
    batch = _sample(node.select(rest) if node.known else node) if rest or not node.known else {}

    def column(name: str) -> Figures:
        info = node.columns.get(name, UNKNOWN)
        found: Figures = {"type": None if info.type is None else repr(info.type), "rows": len(node)}
        found |= {"nulls": 0, "unwritten": 0, "sampled": {}}
        if info.ids and info.tokenizer:
            found |= {"tokenizer": info.tokenizer.profile.name, "engine": info.tokenizer.profile.engine}
        if name in stored:
            _stored(found, node.select([name], True), name, info, limits)
        elif name in batch:
            _computed(found, node, name, batch[name], info, limits)
        return found

    names = list(node.columns if node.known or not batch else batch)
    return Description(zip(names, threads.stages.map(column, names) if node.remote else map(column, names)))


def _spread(total: int, count: int) -> np.ndarray:
    """About `count` rows, in blocks from all over the view. Their order is random, so any prefix is a sample."""
    rng, blocks = np.random.default_rng(0), min(SAMPLE_BLOCKS, total)
    bounds = np.arange(blocks + 1) * total // max(blocks, 1)
    sizes = np.diff(bounds) if total <= count else np.minimum(np.diff(bounds), count // blocks)
    starts, order = bounds[:-1] + rng.integers(0, np.diff(bounds) - sizes + 1), rng.permutation(blocks)
    return expand(starts[order], sizes[order])


def _sample(node: Node) -> dict[str, Any]:
    batches, nbytes = [], 0
    for batch in take_rows(node, _spread(len(node), SAMPLE_ROWS)).batches():
        batches.append(batch)
        if (nbytes := nbytes + cells.nbytes(batch)) > SAMPLE_BYTES:
            break
    return cells.concat(batches) if batches else {}


def _count(column: Node | None, name: str, flag: Form) -> tuple[int, np.ndarray | None]:
    """How many cells have the flag, and which."""
    flags = None if column is None else column.recast(name, flag)
    if flags is None or not len(flags) or not flags.may_hold(flag):
        return 0, None
    found = np.concatenate(list(scan_column(flags, name, "describe")))
    return int(found.sum()), found


def _add(found: Figures, new: Figures, rows: int, total: int) -> None:
    """Figures that were taken from `rows` of `total`."""
    found |= new
    if rows < total:
        found["sampled"] |= dict.fromkeys(new, rows)


def _stored(found: Figures, column: Node, name: str, info: Info, limits: tuple[int, ...]) -> None:
    """Null and unwritten cells are counted, and left out of every other figure."""
    absent = None
    for flag in ("nulls", "unwritten"):
        found[flag], flags = _count(column, name, flag)
        absent = flags if absent is None else absent if flags is None else absent | flags
    column = column if absent is None else take_rows(column, np.flatnonzero(~absent))
    total, kind = len(column), info.type
    if not total:
        return

    def exactly(form: Form, measure: Callable[[Any], Figures]) -> None:
        node = in_form(column, form)
        node = node if total <= EXACT_ROWS else take_rows(node, np.sort(_spread(total, EXACT_ROWS // 16)))
        _add(found, measure(cells.concat(list(scan_column(node, name, "describe")))), len(node), total)

    if isinstance(kind, ClassLabel) or (isinstance(kind, Tensor) and not kind.shape):
        exactly("value", lambda values: _measure(values, replace(info, form="value"), limits))
    elif isinstance(kind, Media):
        parts, rows = in_form(column, "parts"), np.sort(_spread(total, PEEKED_ROWS)).tolist()
        each: Any = threads.requests.map if parts.remote else map
        measured = list(each(lambda row: media.measure(Peek.of(parts, row), kind), rows))
        _add(found, figures.of_media(measured), len(rows), total)
    elif isinstance(kind, Bytes):
        exactly("lengths", lambda lengths: {"lengths": figures.of_lengths(lengths, "bytes")})
    elif not isinstance(kind, Json) or isinstance(kind, Chat):
        if info.ids:
            exactly("lengths", lambda lengths: figures.of_token_lengths(lengths, info, limits))
        if not info.ids or figures.unknown_id(info.tokenizer) is not None:
            sample = _sample(column)[name]
            new = _measure(sample, info, limits)
            _add(found, {key: new[key] for key in new if key not in found}, len(sample), total)


def _computed(found: Figures, node: Node, name: str, sample: Any, info: Info, limits: tuple[int, ...]) -> None:
    """A column that a function made. To count its nulls exactly, the function would have to run on every row."""
    found["unwritten"], _ = _count(node.untransformed(name) if name in node.columns else None, name, "unwritten")
    nulls, rows = null_rows(sample), len(sample)
    _add(found, {"nulls": 0 if nulls is None else round(int(nulls.sum()) * len(node) / rows)}, rows, len(node))
    present = sample if nulls is None else cells.take(sample, np.flatnonzero(~nulls))
    if len(present):
        _add(found, _measure(present, info, limits), rows, len(node))


def _measure(values: Any, info: Info, limits: tuple[int, ...]) -> Figures:
    """The figures of cells that were read, none of them null."""
    values = stack(values) if isinstance(values, list) else values
    if isinstance(values, np.ndarray) and values.ndim == 1:
        values = np.ma.getdata(values)
        if values.dtype.kind == "b" or (isinstance(info.type, ClassLabel) and values.dtype.kind in "iu"):
            return {"classes": figures.of_classes(values, getattr(info.type, "names", None))}
        return figures.of_numbers(values)
    rows = to_values(values)
    if all(isinstance(each, str) for each in rows):
        found: Figures = {"lengths": figures.of_lengths(np.array([len(each) for each in rows]), "characters")}
        counts = Counter(rows)
        few = len(counts) <= min(figures.FEW_CLASSES, len(rows) // 2) and max(map(len, counts)) <= 100
        return found | ({"classes": dict(counts.most_common())} if few else {})
    if all(isinstance(each, np.ndarray) and each.ndim for each in rows):
        if info.ids and all(each.ndim == 1 and (each.dtype.kind in "iu" or not len(each)) for each in rows):
            ids = values if isinstance(values, Ragged) and not isinstance(values, Strings) else Ragged.from_rows(rows)
            return figures.of_token_lengths(ids.lengths, info, limits) | figures.of_unknown(ids, info)
        return figures.of_arrays(rows)
    if all(isinstance(each, list | bytes) for each in rows):
        unit = "bytes" if isinstance(rows[0], bytes) else "messages" if isinstance(info.type, Chat) else "values"
        return {"lengths": figures.of_lengths(np.array([len(each) for each in rows]), unit)}
    return {}
