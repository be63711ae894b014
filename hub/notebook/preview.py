"""Reads enough of some rows to look at them, however large their cells are."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hub.errors import HubError
from hub.notebook import media
from hub.notebook.cell import Cell
from hub.notebook.peek import Peek, in_form, stored_columns
from hub.notebook.plain import clip, counted, size
from hub.runtime import threads
from hub.schema import Bytes, Chat, ClassLabel, Json, Tensor
from hub.schema.base import to_values
from hub.schema.casting import as_array
from hub.schema.media import Media
from hub.training.packing.labels import IGNORED_LABEL
from hub.views.node import FIRST_EPOCH, UNKNOWN, Epoch, Info, Node
from hub.views.ops.search import searches

MAX_COLUMNS = 12
TEXT_BYTES = 1 << 15
MAX_IDS = 1 << 13
MAX_NUMBERS = 8


@dataclass(frozen=True)
class Preview:
    numbers: list[int]  # of the rows, in the view
    columns: dict[str, list[Cell]]
    hidden: int  # columns that were left out


def preview(node: Node, rows: np.ndarray, media_bytes: int, epoch: Epoch = FIRST_EPOCH) -> Preview:
    """`media_bytes` is how much may be read of pictures, sound and video together."""
    batch = {} if node.known else node.read(rows, epoch)
    every = list(node.columns if node.known else batch)
    found_in = [name for search in searches(node) for name in search.names or () if name in every]
    shown = set(list(dict.fromkeys(found_in[: MAX_COLUMNS // 2] + every))[:MAX_COLUMNS])
    names = [name for name in every if name in shown]
    # A mix has other rows in a later epoch, and only a read takes the epoch.
    steady = epoch == FIRST_EPOCH or not any(each.moves for each in node.walk())
    stored = stored_columns(node, names) if steady else {}
    if node.known and (rest := [name for name in names if name not in stored]):
        batch = node.select(rest).read(rows, epoch)
    budget = media_bytes // max(1, sum(isinstance(node.info(name).type, Media) for name in stored))

    def column(name: str) -> list[Cell]:
        info = node.columns.get(name, UNKNOWN)
        if name in stored:
            return _stored_cells(stored[name], name, info, rows, media.Budget(budget))
        if name == "input_ids" and not info.tokenizer:
            info = replace(info, tokenizer=node.tokenizer)
        return [_computed_cell(value, info) for value in to_values(batch[name])]

    columns = dict(zip(names, threads.stages.map(column, names) if node.remote else map(column, names)))
    if "input_ids" in columns:
        columns["input_ids"] = [_model_row(cell, batch, row) for row, cell in enumerate(columns["input_ids"])]
    return Preview(rows.tolist(), {str(name): cells for name, cells in columns.items()}, len(every) - len(names))


def _stored_cells(column: Node, name: str, info: Info, rows: np.ndarray, budget: media.Budget) -> list[Cell]:
    nulls, unwritten = (in_form(column, form).read(rows, FIRST_EPOCH)[name] for form in ("nulls", "unwritten"))
    cells = []
    for row, null, blank in zip(rows.tolist(), nulls, unwritten):
        if null or blank:
            cells.append(Cell("missing", "null" if null else "unwritten"))
        elif isinstance(info.type, ClassLabel) or (isinstance(info.type, Tensor) and not info.type.shape):
            cells.append(_computed_cell(in_form(column, "value").row(row), info))
        elif isinstance(info.type, Media):
            cells.append(media.stored_cell(Peek.of(column, row), info.type, budget))
        else:
            cells.append(_stored_cell(Peek.of(column, row), info))
    return cells


def _stored_cell(peek: Peek, info: Info) -> Cell:
    kind = info.type
    if isinstance(kind, Tensor):
        return _array_cell(peek.head("values", MAX_NUMBERS).view(kind.dtype), peek.shape(kind))
    if isinstance(kind, Bytes):
        return _bytes_cell(peek.head("values", 64).tobytes(), peek.measure("values")[1])
    if isinstance(kind, Chat) and info.ids:
        ids = peek.head("values", MAX_IDS)
        return replace(_ids_cell(ids, peek.measure("values")[0], info), trained=peek.head("mask", len(ids)), chat=True)
    nbytes = peek.measure("text")[1]
    text = peek.head("text", TEXT_BYTES).tobytes().decode(errors="ignore")
    cell = Cell("text", text, size(nbytes) if nbytes > TEXT_BYTES else "", whole=nbytes <= TEXT_BYTES)
    if isinstance(kind, Json):
        return _computed_cell(json.loads(text), UNKNOWN) if cell.whole else replace(cell, kind="value")
    if info.tokenizer and (info.ids or not text):
        tokens = _ids_cell(peek.head("values", MAX_IDS), peek.measure("values")[0], info)
        if info.ids:
            return replace(tokens, text=text, whole=cell.whole)
        return Cell("text", as_text(tokens), whole=tokens.ids is not None and len(tokens.ids) == tokens.tokens)
    return cell


def _computed_cell(value: Any, info: Info) -> Cell:
    value = as_array(value) if hasattr(value, "detach") else value
    if value is None:
        return Cell("missing", "null")
    if isinstance(info.type, ClassLabel) and isinstance(value, int | np.integer):
        names = info.type.names or []
        return Cell("label", names[value], str(value)) if 0 <= value < len(names) else Cell("value", str(value))
    if isinstance(value, str):
        whole = len(value) <= TEXT_BYTES
        return Cell("text", value[:TEXT_BYTES], "" if whole else counted(len(value), "character"), whole)
    if isinstance(value, bytes):
        return _bytes_cell(value[:64], len(value))
    if info.ids and isinstance(value, list) and value and all(type(each) is int for each in value):
        value = np.array(value)
    if (found := media.computed_cell(value, info.type)) is not None:
        return found
    if isinstance(value, np.ndarray) and value.ndim:
        if info.ids and value.ndim == 1 and value.dtype.kind in "iu" and _are_ids(value, info):
            return replace(_ids_cell(value[:MAX_IDS], len(value), info), chat=isinstance(info.type, Chat))
        return _array_cell(value.flat[:MAX_NUMBERS], value.shape)
    if isinstance(value, list) and value and all(isinstance(each, dict) and "role" in each for each in value):
        said = [(str(each["role"]), each.get("content") or _json(each.get("tool_calls"))) for each in value[:32]]
        said = [(role, str(content)[:TEXT_BYTES]) for role, content in said]
        text = " ".join(f"{role}: {content}" for role, content in said)
        return Cell("messages", text, counted(len(value), "message"), messages=said, whole=len(value) <= 32)
    return Cell("value", _json(value) if isinstance(value, dict | list) else clip(str(value), 1000))


def _json(value: Any) -> str:
    """Encodes no more of it than can be shown."""
    text = ""
    try:
        for chunk in json.JSONEncoder(ensure_ascii=False, default=str, skipkeys=True).iterencode(value):
            if len(text := text + chunk[:TEXT_BYTES]) > TEXT_BYTES:
                break
    except ValueError, RecursionError:
        return text + "…"
    return text


def _are_ids(values: np.ndarray, info: Info) -> bool:
    assert info.tokenizer is not None
    return not len(values) or bool(values.min() >= 0 and values.max() < (info.tokenizer.profile.vocab_size or 2**32))


def _ids_cell(ids: np.ndarray, count: int, info: Info) -> Cell:
    return Cell("tokens", "", counted(count, "token"), ids=ids, tokens=count, tokenizer=info.tokenizer)


def _bytes_cell(head: bytes, nbytes: int) -> Cell:
    return Cell("value", repr(head[:40]) + "…" * (nbytes > 40), size(nbytes))


def _array_cell(head: np.ndarray, shape: tuple[int, ...]) -> Cell:
    shown = [f"{each:.4g}" if head.dtype.kind in "fc" else clip(str(each), 40) for each in head]
    shown += ["…"] * bool(np.prod(shape) > len(head))
    return Cell("value", f"[{', '.join(shown)}]", f"{head.dtype}{list(shape)}")


def _model_row(cell: Cell, batch: dict[str, Any], row: int) -> Cell:
    """The ids, with what their neighbours `labels` and `position_ids` say of each."""
    if cell.ids is None:
        return cell

    def per_token(name: str) -> np.ndarray | None:
        value = to_values(batch[name])[row] if name in batch else None
        return value if isinstance(value, np.ndarray) and value.shape == (cell.tokens,) else None

    labels, positions = per_token("labels"), per_token("position_ids")
    if labels is not None:
        cell = replace(cell, trained=labels[:MAX_IDS] != IGNORED_LABEL)
    if positions is None:
        return cell
    starts, end = np.flatnonzero(positions == 0), cell.tokens
    assert cell.ids is not None and cell.tokenizer is not None
    # pack() numbers its padding as it would one more document.
    if len(starts) > 1 and end <= MAX_IDS and (cell.ids[starts[-1] :] == cell.tokenizer.profile.pad_id).all():
        starts, end = starts[:-1], int(starts[-1])
    note = f"{cell.note}, {counted(len(starts), 'document')}" + f", {cell.tokens - end:,} padding" * (end < cell.tokens)
    return replace(cell, ids=cell.ids[:end], tokens=end, starts=starts, note=note)


def as_text(cell: Cell, ids: bool = False) -> str:
    """A cell in a terminal. Tokens show as their text where it can be had."""
    if cell.ids is None or cell.tokenizer is None:
        return cell.text or (cell.note if cell.kind != "text" else "")
    if not ids and (cell.text or not len(cell.ids)):
        return cell.text
    try:
        if not ids:
            return cell.tokenizer.get().decode(Tokens.from_rows([cell.ids]))[0]
    except HubError:  # The tokenizer is a plain function.
        pass
    return str(cell.ids[:200].tolist())
