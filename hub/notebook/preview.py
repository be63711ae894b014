"""Reads enough of some rows to look at them, however large their cells are."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hub.arrays.ragged import Ragged
from hub.batches.batch import Batch
from hub.batches.field import PREFERENCE, UNKNOWN, Field, Schema
from hub.errors import HubError
from hub.notebook import media
from hub.notebook.cell import Cell
from hub.notebook.cell_reader import CellReader, stored_columns
from hub.notebook.formatting import clip, counted, size
from hub.notebook.learned import documents, loss_mask, per_token, with_role
from hub.runtime import threads
from hub.schema import Bytes, Chat, ClassLabel, Json, List, Tensor
from hub.schema.lists import innermost
from hub.schema.media import Media
from hub.schema.messages import Message, readable_messages, said
from hub.views.node import FIRST_EPOCH, Epoch, Node
from hub.views.ops.search import searches
from hub.views.projection import one_column, select
from hub.views.sources.stored import Stored
from hub.views.tree import is_remote, stored_rows, tokenizer_of

MAX_COLUMNS = 12
TEXT_BYTES = 1 << 15
MAX_IDS = 1 << 13
MAX_NUMBERS = 8
MAX_MESSAGES = 32


@dataclass(frozen=True)
class Preview:
    numbers: list[int]  # of the rows, in the view
    columns: dict[str, list[Cell]]
    hidden: int  # columns that were left out


def preview(node: Node, rows: np.ndarray, media_bytes: int, epoch: Epoch = FIRST_EPOCH) -> Preview:
    """`media_bytes` is how much may be read of pictures, sound and video together."""
    known = node.known_schema
    batch = node.read(rows, epoch) if known.open else Batch({}, Schema({}))
    every = list(batch.columns if known.open else known)
    searched = [name for search in searches(node) for name in search.names or () if name in every]
    shown = set(list(dict.fromkeys(searched[: MAX_COLUMNS // 2] + every))[:MAX_COLUMNS])
    names = [name for name in every if name in shown]
    # Ids are shown with their labels and positions, so those are read together.
    together = [name for role in ("labels", "position") if (name := with_role(known, role))]
    inputs = [name for name in names if known[name].role == "ids"] if together and not known.open else []
    stored = stored_columns(node, (name for name in names if not inputs or name not in inputs + together))
    rest = list(dict.fromkeys([name for name in names if name not in stored] + together * bool(inputs)))
    if rest and not known.open:
        batch = select(node, rest).read(rows, epoch)
    budget = media_bytes // max(1, sum(isinstance(innermost(known[name].type), Media) for name in stored))

    def column(name: str) -> list[Cell]:
        if name in stored:
            return _stored_cells(stored[name], name, rows, epoch, media.Budget(budget))
        field, given = batch.schema[name], known.get(name, UNKNOWN)
        if field.role == "ids" and not field.tokenizer:
            field = replace(field, tokenizer=tokenizer_of(node))
        # A picture that a function has normalized is no longer an Image, but is still best shown as one.
        shown_as = given if isinstance(given.type, Media) else field
        cells = [_computed_cell(value, shown_as) for value in batch.columns[name].to_list(field.dtype)]
        if field.role == "ids":
            return [_model_row(cell, batch.slice(row, row + 1), name) for row, cell in enumerate(cells)]
        if field.ids and isinstance(field.type, Chat):
            return list(map(_with_mask, cells, _chat_masks(node, name, rows, epoch), strict=True))
        return cells

    cells = threads.stages.map(column, names) if is_remote(node) else map(column, names)
    columns = dict(zip(map(str, names), cells))
    if (batch.schema if known.open else known).layout == "preference":
        for name in columns.keys() & PREFERENCE:
            learned = name != PREFERENCE[0]
            columns[name] = [
                replace(cell, trained=np.full(min(cell.tokens, MAX_IDS), learned)) for cell in columns[name]
            ]
    return Preview(rows.tolist(), columns, len(every) - len(names))


def _stored_cells(column: Node, name: str, rows: np.ndarray, epoch: Epoch, budget: media.Budget) -> list[Cell]:
    cells = {}
    for leaf, inner, places in stored_rows(column, rows, epoch):
        field = leaf.known_schema.only
        nulls, unwritten = (one_column(leaf, name, flag).read(inner, epoch).array for flag in ("nulls", "unwritten"))
        for place, row, null, blank in zip(places.tolist(), inner.tolist(), nulls, unwritten):
            if null or blank:
                cells[place] = Cell("missing", "null" if null else "unwritten")
            elif isinstance(field.type, ClassLabel) or (isinstance(field.type, Tensor) and not field.type.shape):
                cells[place] = _computed_cell(one_column(leaf, name, "value").row(row), field)
            elif isinstance(field.type, List):
                cells[place] = _stored_list(leaf, name, row, budget)
            elif isinstance(field.type, Media):
                cells[place] = media.stored_cell(CellReader(leaf, row), field.type, budget)
            else:
                cells[place] = _stored_cell(CellReader(leaf, row), field)
    return [cells[place] for place in range(len(rows))]


def _stored_list(leaf: Stored, name: str, row: int, budget: media.Budget) -> Cell:
    reader = CellReader(leaf, row)
    field, nbytes = reader.field, sum(map(reader.nbytes, innermost(reader.field.type).parts))
    if budget.take(nbytes) if isinstance(innermost(field.type), Media) else nbytes <= TEXT_BYTES:
        return _computed_cell(one_column(leaf, name, "value").row(row), field)
    return Cell("value", counted(reader.count(field.type.step_part), "item"), size(nbytes))


def _list_cell(items: list[object], field: Field) -> Cell:
    """Pictures and recordings are shown by the first."""
    note = counted(len(items), "item")
    if items and isinstance(innermost(field.type), Media):
        first = _computed_cell(items[0], field)
        return replace(first, text=note, note=f"{note}: {first.note}" + ", …" * (len(items) > 1))
    shown = [as_text(_computed_cell(item, field)) for item in items[:MAX_MESSAGES]]
    return Cell("value", f"[{', '.join(shown + ['…'] * (len(items) > MAX_MESSAGES))}]", note)


def _stored_cell(reader: CellReader, field: Field) -> Cell:
    kind = field.type
    if isinstance(kind, Tensor):
        return _array_cell(reader.head("values", MAX_NUMBERS).view(kind.dtype), reader.shape(kind))
    if isinstance(kind, Bytes):
        return _bytes_cell(reader.head("values", 64).tobytes(), reader.nbytes("values"))
    if isinstance(kind, Chat) and field.ids:
        ids = reader.head("values", MAX_IDS)
        cell = replace(_ids_cell(ids, reader.count("values"), field), chat=True)
        return _with_mask(cell, reader.head("mask", len(ids)))
    nbytes = reader.nbytes("text")
    text = reader.head("text", TEXT_BYTES).tobytes().decode(errors="ignore")
    cell = Cell("text", text, size(nbytes) if nbytes > TEXT_BYTES else "", complete=nbytes <= TEXT_BYTES)
    if isinstance(kind, Json):
        return _computed_cell(json.loads(text), field) if cell.complete else replace(cell, kind="value")
    if field.tokenizer and (field.ids or not text):
        tokens = _ids_cell(reader.head("values", MAX_IDS), reader.count("values"), field)
        if field.ids:
            return replace(tokens, text=text, complete=cell.complete)
        return Cell("text", as_text(tokens), complete=tokens.ids is not None and len(tokens.ids) == tokens.tokens)
    return cell


def _computed_cell(value: object, field: Field) -> Cell:
    if value is None:
        return Cell("missing", "null")
    if isinstance(field.type, List) and isinstance(value, list):
        return _list_cell(value, replace(field, type=field.type.type))
    if isinstance(field.type, ClassLabel) and isinstance(value, np.ndarray | list) and np.ndim(value):
        return _list_cell(list(value), field)
    if isinstance(field.type, ClassLabel) and isinstance(value, int | np.integer):
        names = field.type.names or []
        return Cell("label", names[value], str(value)) if 0 <= value < len(names) else Cell("value", str(value))
    if isinstance(value, str):
        complete = len(value) <= TEXT_BYTES
        return Cell("text", value[:TEXT_BYTES], "" if complete else counted(len(value), "character"), complete)
    if isinstance(value, bytes):
        return _bytes_cell(value[:64], len(value))
    if field.ids and isinstance(value, list) and all(type(each) is int for each in value):
        value = np.array(value) if value else np.zeros(0, np.int64)
    if cell := media.computed_cell(value, field):
        return cell
    if isinstance(value, np.ndarray) and value.ndim:
        if field.ids and value.ndim == 1 and value.dtype.kind in "iu" and _are_ids(value, field):
            return replace(_ids_cell(value[:MAX_IDS], len(value), field), chat=isinstance(field.type, Chat))
        return _array_cell(value.flat[:MAX_NUMBERS], value.shape)
    if isinstance(field.type, Chat) and (messages := readable_messages(value)):
        return _messages_cell(messages, value if isinstance(value, dict) else {})
    return Cell("value", _json(value) if isinstance(value, dict | list) else clip(str(value), 1000))


def _messages_cell(messages: list[Message], chat: Mapping[str, object]) -> Cell:
    lines = [
        (f"{each.get('role')}{' (weight 0)' * (each.get('weight') == 0)}", " ".join(said(each))[:TEXT_BYTES])
        for each in messages[:MAX_MESSAGES]
    ]
    text = " ".join(f"{role}: {content}" for role, content in lines)
    notes = [counted(len(messages), "message")]
    if isinstance(tools := chat.get("tools"), list):
        notes.append(counted(len(tools), "tool"))
    if options := chat.get("chat_template_kwargs"):
        notes.append(clip(_json(options), 80))
    return Cell("messages", text, ", ".join(notes), messages=lines, complete=len(messages) <= MAX_MESSAGES)


def _json(value: object) -> str:
    """Encodes no more of it than can be shown."""
    text = ""
    try:
        for chunk in json.JSONEncoder(ensure_ascii=False, default=str, skipkeys=True).iterencode(value):
            if len(text := text + chunk[:TEXT_BYTES]) > TEXT_BYTES:
                break
    except ValueError, RecursionError:
        return text + "…"
    return text


def _are_ids(values: np.ndarray, field: Field) -> bool:
    assert field.tokenizer is not None
    return not len(values) or bool(values.min() >= 0 and values.max() < (field.tokenizer.profile.vocab_size or 2**32))


def _ids_cell(ids: np.ndarray, count: int, field: Field) -> Cell:
    return Cell("tokens", "", counted(count, "token"), ids=ids, tokens=count, tokenizer=field.tokenizer)


def _bytes_cell(head: bytes, nbytes: int) -> Cell:
    return Cell("value", repr(head[:40]) + "…" * (nbytes > 40), size(nbytes))


def _array_cell(head: np.ndarray, shape: tuple[int, ...]) -> Cell:
    style = ".4g" if head.dtype.kind in "fc" else ""
    shown = ["null" if each is np.ma.masked else clip(format(each, style), 40) for each in head]
    shown += ["…"] * bool(np.prod(shape) > len(head))
    return Cell("value", f"[{', '.join(shown)}]", f"{head.dtype}{list(shape)}")


def _model_row(cell: Cell, batch: Batch, name: str) -> Cell:
    """The ids of a batch of one row, with what its labels and positions say of each."""
    if cell.ids is None or cell.tokenizer is None or (ids := per_token(batch.columns[name])) is None:
        return cell
    mask, bounds = loss_mask(batch, ids), documents(batch, ids, cell.tokenizer.profile.pad_id)
    if bounds is not None:
        starts, end = bounds[0][:-1], int(bounds[0][-1])
        note = f"{cell.note}, {counted(len(starts), 'document')}"
        note += f", {cell.tokens - end:,} padding" * (end < cell.tokens)
        cell = replace(cell, ids=cell.ids[:end], tokens=end, starts=starts, note=note)
    return cell if mask is None else _with_mask(cell, mask.values)


def _with_mask(cell: Cell, mask: np.ndarray | None) -> Cell:
    """`mask` is that of the whole row, or of just its shown ids."""
    if cell.ids is None or mask is None:
        return cell
    learned = f", {np.count_nonzero(mask):,} learned" * (len(mask) >= cell.tokens)
    return replace(cell, trained=mask[: len(cell.ids)].astype(bool), note=cell.note + learned)


def _chat_masks(node: Node, name: str, rows: np.ndarray, epoch: Epoch) -> list[np.ndarray | None]:
    try:
        return one_column(node, name, "mask").read(rows, epoch).only.to_list()
    except HubError:  # A function changed the ids.
        return [None] * len(rows)


def as_text(cell: Cell, ids: bool = False) -> str:
    """A cell in a terminal. Tokens show as their text where it can be had."""
    if cell.ids is None or cell.tokenizer is None:
        return cell.text or (cell.note if cell.kind != "text" else "")
    if not ids and (cell.text or not len(cell.ids)):
        return cell.text
    try:
        if not ids:
            return cell.tokenizer.get().decode(Ragged.from_rows([cell.ids]))[0]
    except HubError:  # The tokenizer is a plain function.
        pass
    return str(cell.ids[:200].tolist())
