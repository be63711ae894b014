"""Statistics by column. What is cheap to read is exact, and each figure that comes from a sample says so."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import override

import numpy as np

from hub.arguments import whole_number
from hub.arrays.cells import Cells, Fixed, Objects
from hub.arrays.combine import concat
from hub.arrays.convert import stack
from hub.arrays.ragged import Ragged
from hub.batches.batch import Batch
from hub.batches.field import PREFERENCE, UNKNOWN, Field, Schema
from hub.errors import HubError
from hub.notebook import figures, media, mixture, report
from hub.notebook.cell_reader import CellReader, stored_columns
from hub.notebook.figures import Figures
from hub.notebook.learned import Learned, documents, loss_mask, per_token, with_role
from hub.notebook.sampling import SAMPLE_ROWS, spread
from hub.runtime import threads
from hub.schema import Bytes, Chat, ClassLabel, Json, List, Tensor
from hub.schema.base import Form
from hub.schema.class_label import IGNORED_LABEL
from hub.schema.media import Media
from hub.schema.messages import readable_messages
from hub.views import tree
from hub.views.node import Node
from hub.views.ops.take import take
from hub.views.projection import one_column, select
from hub.views.repeats import mix_below

EXACT_ROWS = 1 << 24  # for lengths and scalars, which take 8 bytes a row
EXACT_TOKENS = 1 << 28  # for chats' masks, which take a byte each
SAMPLE_BYTES = 32 << 20
MEDIA_ROWS = 256
USUAL_MAX_LENGTHS = (128, 512, 2048, 8192)
NO_SAMPLE = Batch({}, Schema({}))


class Description(dict[str, Figures]):
    """Each column's figures, as plain JSON values. "sampled" maps each estimate to the rows behind it.

    For a mix, `sources` has what each of its views gives.
    """

    sources: Sequence[Figures] = ()

    @override
    def __repr__(self) -> str:
        return report.text(self, self.sources)

    def _repr_html_(self) -> str:
        return report.html(self, self.sources)


def describe(node: Node, max_length: int | None = None) -> Description:
    limits = USUAL_MAX_LENGTHS if max_length is None else (whole_number("max_length", max_length),)
    if (below := mix_below(node)) is None:
        return _columns(node, limits)
    # Missing cells are counted one by one, and a mix may be far longer than any dataset.
    slow = len(node) > EXACT_ROWS and (tree.may_hold(node, "nulls") or tree.may_hold(node, "unwritten"))
    found = _columns_of_sample(node, limits) if slow else _columns(node, limits)
    found.sources = mixture.of_sources(*below)
    return found


def _columns_of_sample(node: Node, limits: tuple[int, ...]) -> Description:
    sample = take(node, np.sort(spread(len(node), EXACT_ROWS // 16)))
    found = _columns(sample, limits)
    for result in found.values():
        result |= {key: round(result[key] * len(node) / len(sample)) for key in ("rows", "nulls", "unwritten")}
        measured = [key for key in result if key not in ("type", "rows", "sampled", "tokenizer", "engine")]
        result["sampled"] = dict.fromkeys(measured, len(sample)) | result["sampled"]
    return found


def _columns(node: Node, limits: tuple[int, ...]) -> Description:
    known = node.known_schema
    stored = stored_columns(node, known)
    rest = [name for name in known if name not in stored]
    sample = _sample(node if known.open else select(node, rest)) if rest or known.open else NO_SAMPLE

    def column(name: str) -> Figures:
        field = sample.schema[name] if name in sample.columns else known.get(name, UNKNOWN)
        result: Figures = {"type": None if field.basis == "unknown" else repr(field.type), "rows": len(node)}
        result |= {"nulls": 0, "unwritten": 0, "sampled": {}}
        if field.ids and field.tokenizer:
            result |= {"tokenizer": field.tokenizer.profile.name, "engine": field.tokenizer.profile.engine}
        if name in stored:
            _stored(result, stored[name], name, field, limits)
        elif name in sample.columns:
            _computed(result, node, name, sample.columns[name], field, limits)
        if field.role == "ids":
            _model_inputs(result, node, name, sample, limits)
        elif field.ids and isinstance(field.type, Chat):
            _chats(result, node, name, field, limits)
        return result

    names = list(sample.columns if known.open and sample.columns else known)
    found = Description(zip(names, threads.stages.map(column, names) if tree.is_remote(node) else map(column, names)))
    if (sample.schema if known.open else known).layout == "preference":
        _preferences(found, node, sample, limits)
    return found


def _sample(node: Node) -> Batch:
    batches, nbytes = [], 0
    for batch in tree.batches(take(node, spread(len(node), SAMPLE_ROWS))):
        batches.append(batch)
        if (nbytes := nbytes + batch.nbytes) > SAMPLE_BYTES:
            break
    # A function may give some batches a column that others lack, or have only nulls to show its type by.
    fields: dict[str, Field] = {}
    for batch in batches:
        fields |= {name: each for name, each in batch.schema.items() if fields.get(name, UNKNOWN).basis == "unknown"}
    columns = {name: [each.columns.get(name) or Objects([None] * len(each)) for each in batches] for name in fields}
    return Batch({name: concat(many) for name, many in columns.items()}, Schema(fields))


def _scanned(column: Node) -> np.ndarray:
    """Every value of a column of numbers."""
    return np.concatenate([batch.array for _, batch in tree.scan(column, "describe")])


def _add(result: Figures, new: Figures, rows: int, total: int) -> None:
    """Figures that were taken from `rows` of `total`."""
    result |= new
    if rows < total:
        result["sampled"] |= dict.fromkeys(new, rows)


def _stored(result: Figures, column: Node, name: str, field: Field, limits: tuple[int, ...]) -> None:
    """Null and unwritten cells are counted, and left out of every other figure."""
    absent = None
    for flag in ("nulls", "unwritten"):
        if len(column) and tree.may_hold(column, flag):
            flags = _scanned(one_column(column, name, flag))
            result[flag], absent = int(flags.sum()), flags if absent is None else absent | flags
    column = column if absent is None else take(column, np.flatnonzero(~absent))
    total, kind = len(column), field.type
    if not total:
        return

    def exactly(form: Form, measure: Callable[[np.ndarray], Figures]) -> None:
        node = one_column(column, name, form)
        node = node if total <= EXACT_ROWS else take(node, np.sort(spread(total, EXACT_ROWS // 16)))
        _add(result, measure(_scanned(node)), len(node), total)

    if isinstance(kind, List):
        exactly("lengths", lambda lengths: {"lengths": figures.of_lengths(lengths, "items")})
    elif isinstance(kind, ClassLabel | Tensor) and not kind.shape:
        exactly("value", lambda values: _measure(Fixed(values), field.in_form("value"), limits))
    elif isinstance(kind, Media):
        rows = np.sort(spread(total, MEDIA_ROWS)).tolist()

        def measure(row: int) -> tuple[tuple[int, ...] | None, int]:
            return media.measure(CellReader.of(column, row), kind)

        measured = threads.requests.map(measure, rows) if tree.is_remote(column) else map(measure, rows)
        _add(result, figures.of_media(list(measured)), len(rows), total)
    elif isinstance(kind, Bytes):
        exactly("lengths", lambda lengths: {"lengths": figures.of_lengths(lengths, "bytes")})
    elif not isinstance(kind, Json) or isinstance(kind, Chat):
        if field.ids:
            exactly("lengths", lambda lengths: figures.of_token_lengths(lengths, field, limits))
        if not field.ids or figures.unknown_id(field.tokenizer) is not None:
            sample = _sample(column).only
            new = _measure(sample, field, limits)
            _add(result, {key: new[key] for key in new if key not in result}, len(sample), total)


def _computed(result: Figures, node: Node, name: str, sample: Cells, field: Field, limits: tuple[int, ...]) -> None:
    """A column that a function made. To count its nulls exactly, the function would have to run on every row."""
    source = one_column(node, name)
    alone = all(len(leaf.outputs) == 1 for leaf in tree.leaves(source))
    unwritten = (rows for column, rows, _ in tree.unwritten_cells(source) if alone or column.name == name)
    result["unwritten"] = sum(len(np.unique(rows)) for rows in unwritten)
    nulls, count = sample.null_flags(), len(sample)
    _add(result, {"nulls": round(int(nulls.sum()) * len(node) / count)}, count, len(node))
    if not nulls.all():
        present = sample.take(np.flatnonzero(~nulls)) if nulls.any() else sample
        _add(result, _measure(present, field, limits), count, len(node))


def _add_learned(result: Figures, new: Figures, rows: int, total: int) -> None:
    for limit, more in new.pop("cut").items():
        result["cut"][limit] |= more
    _add(result, new, rows, total)


def _with_columns(node: Node, sample: Batch, names: Sequence[str]) -> Batch:
    """Stored columns are not in the sample that the others share."""
    return sample if all(name in sample.columns for name in names) else _sample(select(node, names))


def _chats(result: Figures, node: Node, name: str, field: Field, limits: tuple[int, ...]) -> None:
    if "cut" not in result or field.tokenizer is None:
        return
    masks = one_column(node, name, "mask")
    if not tree.is_stored(masks) or "lengths" in result["sampled"] or result["lengths"]["total"] > EXACT_TOKENS:
        masks = take(masks, np.sort(spread(len(node), SAMPLE_ROWS)))
    found = []
    with suppress(HubError):  # A function changed the ids, so nothing is known of them.
        for _, batch in tree.scan(tree.unwritten_as_null(masks), "describe"):
            if (mask := per_token(batch.only.take(np.flatnonzero(~batch.only.null_flags())))) is not None:
                found.append(Learned.of(mask))
        if found and len((rows := Learned.concat(found)).lengths):
            new = figures.of_learned(rows, field.tokenizer.profile.truncation_side, limits)
            _add_learned(result, new, len(masks), len(node))


def _model_inputs(result: Figures, node: Node, name: str, sample: Batch, limits: tuple[int, ...]) -> None:
    """What the labels and positions say of the ids."""
    schema = sample.schema if node.known_schema.open else node.known_schema
    others = [other for role in ("labels", "position") if (other := with_role(schema, role))]
    if not others or not len(node):
        return
    sample = _with_columns(node, sample, [name, *others])
    if (ids := per_token(sample.columns[name])) is None:
        return
    tokenizer = sample.schema[name].tokenizer or tree.tokenizer_of(node)
    padding = 0
    if bounds := documents(sample, ids, tokenizer.profile.pad_id if tokenizer else None):
        padding = len(ids.values) - sum(int(each[-1]) for each in bounds)
        _add(result, {"padding": padding / max(len(ids.values), 1)}, len(ids), len(node))
    if (mask := loss_mask(sample, ids)) is not None:
        side = tokenizer.profile.truncation_side if tokenizer else "right"
        new = figures.of_learned(Learned.of(mask), side, limits if "cut" in result else (), padding)
        _add_learned(result, new, len(ids), len(node))


def _preferences(found: Description, node: Node, sample: Batch, limits: tuple[int, ...]) -> None:
    """A model gets each answer after its prompt, so that is what is cut and padded."""
    if not len(node):
        return
    sample = _with_columns(node, sample, PREFERENCE)
    columns = [per_token(sample.columns[name]) for name in PREFERENCE]
    if len(lengths := [each.lengths for each in columns if each is not None]) < len(PREFERENCE):
        return
    prompt, *answers = lengths
    for key in ("cut", "batch_padding"):
        found[PREFERENCE[0]].pop(key, None)
        found[PREFERENCE[0]]["sampled"].pop(key, None)
    for name, answer in zip(PREFERENCE[1:], answers):
        whole = prompt + answer
        cut = figures.of_token_lengths(whole, sample.schema[name], limits)["cut"]
        _add(
            found[name], {"cut": cut} | figures.of_padding(whole, prompt + np.maximum(*answers)), len(whole), len(node)
        )
        new = figures.of_learned(Learned(whole, answer, prompt, np.zeros_like(whole)), "right", limits)
        _add_learned(found[name], new, len(whole), len(node))


def _measure(cells: Cells, field: Field, limits: tuple[int, ...]) -> Figures:
    """The figures of cells that were read, none of them null. A function's results may differ from row to row."""
    cells = stack(cells.values) if isinstance(cells, Objects) else cells
    if isinstance(cells, Fixed) and (values := cells.values).ndim == 1:
        if values.dtype.kind == "b" or (field.classes and values.dtype.kind in "iu"):
            return {"classes": figures.of_classes(values, getattr(field.type, "names", None))}
        return figures.of_numbers(values)
    rows = cells.to_list()
    if field.classes and field.shape and all(isinstance(each, np.ndarray) for each in rows):
        numbers = np.concatenate([each.reshape(-1) for each in rows]).astype(np.int64)
        return {
            "classes": figures.of_classes(numbers[numbers != IGNORED_LABEL], field.class_names),
            "lengths": figures.of_lengths(np.array([each.size for each in rows]), "classes"),
        }
    if isinstance(field.type, Chat) and not field.ids:
        rows = list(map(readable_messages, rows))
    if field.ids and all(isinstance(each, list) and all(type(id) is int for id in each) for each in rows):
        rows = list(map(np.array, rows))
    if all(isinstance(each, str) for each in rows):
        result: Figures = {"lengths": figures.of_lengths(np.array([len(each) for each in rows]), "characters")}
        counts = Counter(rows)
        few = len(counts) <= min(figures.FEW_CLASSES, len(rows) // 2) and max(map(len, counts)) <= 100
        return result | ({"classes": dict(counts.most_common())} if few else {})
    if all(isinstance(each, np.ndarray) and each.ndim for each in rows):
        if field.ids and all(each.ndim == 1 and (each.dtype.kind in "iu" or not len(each)) for each in rows):
            ids = cells if type(cells) is Ragged else Ragged.from_rows(rows)
            return figures.of_token_lengths(ids.lengths, field, limits) | figures.of_unknown(ids, field)
        return figures.of_arrays(rows)
    if all(isinstance(each, list | bytes) for each in rows):
        unit = "bytes" if isinstance(rows[0], bytes) else "messages" if isinstance(field.type, Chat) else "values"
        return {"lengths": figures.of_lengths(np.array([len(each) for each in rows]), unit)}
    return {}
