"""What model_inputs and pack both need of a column: its ids, its special tokens and its loss mask."""

from collections.abc import Sequence

import numpy as np

from hub.arrays.cells import Cells, Fixed
from hub.arrays.convert import as_array
from hub.arrays.ragged import Ragged
from hub.batches.collate import refuse_nulls
from hub.batches.field import Field
from hub.errors import SchemaError, UsageError, brief
from hub.schema import Chat, Json, Tensor, Text
from hub.tokenizing import Profile, Template
from hub.tokenizing.profile import FIRST
from hub.views.derived import HIDDEN
from hub.views.indexes import evenly
from hub.views.node import FIRST_EPOCH, Node, Pick
from hub.views.projection import field_of, one_column
from hub.views.text import as_ids, as_tokens
from hub.views.tree import tokenizer_of, walk

PLAIN: Template = ((FIRST, 0),)
MASK = f"{HIDDEN}mask"  # a column that marks the tokens to learn
PER_TOKEN = Tensor((None,), "int64")


def id_columns(node: Node, names: Sequence[str], call: str) -> tuple[Node, list[Field]]:
    """The view with these columns as ids, and their fields. Each has a tokenizer."""
    if tokenizer_of(node) and any(_is_text(field_of(node, name)) for name in names):
        node = as_tokens(node, None)
    node = as_ids(node, names)
    fields = [field_of(node, name) for name in names]
    for name, field in zip(names, fields):
        if not field.ids:
            raise UsageError(
                f"{node.place}: {call} needs token ids, and column {name!r} has none. Use .tokens(tokenizer) first."
            )
    return node, fields


def _is_text(field: Field) -> bool:
    """Whether it is text that came from ids, or that a function made."""
    return not field.ids if field.tokenizer else field.basis == "inferred" and isinstance(field.type, Text)


def profile_of(field: Field) -> Profile:
    assert field.tokenizer is not None
    return field.tokenizer.profile


def template_of(field: Field, pair: bool = False) -> Template:
    profile = profile_of(field)
    template = profile.pair if pair else PLAIN if field.has_special_tokens else profile.single
    if template is None:
        raise UsageError(
            f"hub cannot tell how the tokenizer {profile.name!r} adds special tokens. Add them in a map()."
        )
    return template


def as_ragged(place: str, name: str, cells: Cells) -> Ragged:
    """Refuses nulls, and whatever else is no list of integers."""
    if type(cells) is Ragged and cells.nulls is None:
        return cells
    refuse_nulls(place, name, cells)
    if isinstance(cells, Fixed) and cells.values.ndim == 2 and cells.values.dtype.kind in "biu":
        return Ragged.from_dense(cells.values)
    rows = [as_array(value) for value in cells.to_list()]
    for row in rows:
        if row.ndim != 1 or (len(row) and row.dtype.kind not in "biu"):
            raise SchemaError(f"{place}: column {name!r} holds {brief(row.tolist())}, which is no list of token ids.")
    return Ragged.from_rows([row.astype(np.int64, copy=False) for row in rows], np.int64)


def has_chat_mask(node: Node, name: str) -> bool:
    """Whether the column is a chat, whose form "mask" marks the assistant's tokens."""
    field = field_of(node, name)
    if isinstance(field.type, Chat):
        return True
    below = () if field.has_special_tokens else walk(one_column(node, name))
    if any(each.ids and isinstance(each.type, Chat) for part in below for each in part.known_schema.values()):
        raise UsageError(
            f"{node.place}: column {name!r} comes from chats, and the assistant's tokens in it are not known. Change "
            "chats by their messages, with .text().map(fn, on=...).tokens(), and pack them before adding plain text."
        )
    return False


def refuse_tools_apart(node: Node, name: str) -> None:
    """ingest and store move a row's tools into its chat. A view that still has them apart would train without them."""
    if "tools" not in node.schema or not isinstance(field_of(node, name).type, Json):
        return
    sample = node.project({"chats": Pick(name, "text"), "tools": Pick("tools")}, "dict")
    batch = sample.read(evenly(len(node), 256), FIRST_EPOCH)
    for chat, tools in zip(*(cells.to_list() for cells in batch.columns.values())):
        if isinstance(chat, list) and isinstance(tools, list | str) and tools not in ([], "", "[]"):
            raise UsageError(
                f"{node.place}: the column 'tools' is not part of the chats in {name!r}, so their prompts would lack "
                "it. Move it in with hub.ingest(view.text(), tag, tokenizer=...), or select the columns without it."
            )


def refuse_unlearned(place: str, mask: Ragged, rows: np.ndarray) -> None:
    """A row with no token to learn makes the loss of its batch, at worst, NaN."""
    if len(empty := rows[(mask.count(mask.values) == 0) & ~mask.null_flags()]):
        raise SchemaError(
            f"{place}: row {empty[0]} has nothing to learn: no completion, or no assistant's turn with a weight. Name "
            "the model's role 'assistant', or leave such rows out. For prompts, pass add_generation_prompt=True."
        )


def refuse_truncated(place: str, rows: np.ndarray, length: int) -> None:
    """`rows` are those that lose all that they had to learn."""
    if len(rows):
        raise UsageError(
            f"{place}: truncating to {length:,} tokens leaves {len(rows):,} row{'s' * (len(rows) > 1)} with nothing to "
            f"learn, first row {rows[0]}. Allow more tokens, or pass overflow='drop'."
        )


def require_one_each(place: str, labels: Ragged, ids: Ragged, rows: np.ndarray) -> None:
    if len(wrong := np.flatnonzero(labels.lengths != ids.lengths)):
        raise SchemaError(
            f"{place}: row {rows[wrong[0]]} has {labels.lengths[wrong[0]]} labels for {ids.lengths[wrong[0]]} tokens. "
            "Give one label for each token."
        )
