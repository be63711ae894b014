"""Plans the packing of a view: which documents there are, how long each is, and which rows they go into."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Literal, get_args

import numpy as np

from hub.arguments import one_of, whole_number
from hub.batches.batch import Batch
from hub.batches.field import Field
from hub.columns.tokenized import OPENED, count_ending
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import UsageError, brief
from hub.schema.class_label import IGNORED_LABEL
from hub.training.checks import refuse_unwritten
from hub.training.ids import as_ragged, has_chat_mask, id_columns, refuse_truncated, template_of
from hub.training.packing.best_fit import BestFit
from hub.training.packing.end_to_end import EndToEnd
from hub.training.packing.labelled import Documents, LabelledPack
from hub.training.packing.lengths import Lengths, MeasuredLengths, StoredLengths
from hub.training.packing.overflow import Overflow, above, fitted
from hub.training.packing.packed import Pack
from hub.training.packing.sizes import Sizes
from hub.training.packing.texts import Measured, WithoutBos
from hub.training.passes import subkey
from hub.training.special_tokens import opening_id
from hub.views.indexes import evenly
from hub.views.lengths import default_column
from hub.views.node import FIRST_EPOCH, Node
from hub.views.ops.mix import frozen
from hub.views.ops.take import take
from hub.views.projection import one_column, select
from hub.views.stages import Stages, stage_cuts
from hub.views.tree import is_stored, leaves, may_hold, pinned, walk

Strategy = Literal["concat", "best_fit"]
Separator = str | int | Sequence[int]

STRATEGIES = {"concat": EndToEnd, "best_fit": BestFit}
LOSS_MASKS = ("completion_mask", "assistant_masks", "loss_mask")  # as TRL and others call them
PROBED_ROWS = 16


def pack(
    node: Node,
    length: int,
    column: str | None,
    strategy: Strategy | None,
    separator: Separator | None,
    overflow: Overflow | None,
) -> Node:
    length = whole_number("length", length)
    one_of("strategy", "concat" if strategy is None else strategy, get_args(Strategy))
    one_of("overflow", "split" if overflow is None else overflow, get_args(Overflow))
    node = frozen(pinned(node))
    if node.schema.layout == "preference":
        raise UsageError(f"{node.place}: preference pairs cannot be packed. To save padding, use loader(max_tokens=).")
    column = default_column(node, "pack") if column is None else column
    node, [field] = id_columns(node, [column], "pack")
    tokenizer = field.tokenizer
    assert tokenizer is not None
    ids = one_column(node, column)
    if any(each.packed for below in walk(ids) for each in below.known_schema.values()):
        raise UsageError(f"{node.place}: this view is packed already, padding included. Pack its texts just once.")
    refuse_unwritten(ids)
    ending = _ending(tokenizer, separator)
    end_id = tokenizer.profile.end_id if ending == [tokenizer.profile.end_id] else None
    labelled = _labelled(node, column, field)
    strategy = strategy or ("concat" if labelled is None else "best_fit")
    if strategy == "best_fit" and len(cuts := stage_cuts(node)) > 2:  # A row must not take from two stages.
        stages = (take(node, range(start, stop)) for start, stop in pairwise(cuts))
        parts = tuple(pack(stage, length, column, strategy, separator, overflow) for stage in stages)
        return Stages(parts, list(map(len, parts)))
    if labelled is None:
        return _pack_texts(ids, field, length, strategy, overflow or "split", ending, end_id)
    overflow = overflow or ("error" if strategy == "best_fit" else "split")
    documents = Documents(*labelled, ending, end_id, None if overflow == "split" else length)
    return _pack_labelled(documents, tokenizer, length, strategy, overflow)


def _ending(tokenizer: ColumnTokenizer, separator: Separator | None) -> list[int]:
    if separator is None and (separator := tokenizer.profile.end_id) is None:
        raise UsageError(f"The tokenizer {tokenizer!r} has no EOS or SEP token to end a text with. Pass separator=.")
    ids = tokenizer.get().encode_one(separator) if isinstance(separator, str) else np.atleast_1d(separator)
    if ids.ndim != 1 or not len(ids) or ids.dtype.kind not in "iu" or ids.min() < 0:
        raise UsageError(
            f"separator is a token id, a list of them or a string that has tokens, not {brief(separator)}."
        )
    return ids.tolist()


def _labelled(node: Node, column: str, field: Field) -> tuple[Node, bool] | None:
    """The ids with their special tokens and their labels, if they have any, and whether those are a loss mask."""
    if has_chat_mask(node, column):
        return _as_inputs(node, column), False
    per_token = {name: each for name, each in node.schema.items() if len(each.shape or ()) == 1 and name != column}
    labels = [name for name, each in per_token.items() if each.role == "labels"]
    names = labels or [name for name in LOSS_MASKS if name in per_token]
    if not names or (field.role != "ids" and per_token[names[0]].ids):  # Those would be another text.
        return None
    if field.has_special_tokens or len(template_of(field)) == 1:
        return select(node, [column, names[0]]), not labels
    if not labels:
        raise UsageError(f"{node.place}: turn {names[0]!r} into labels first, since {column!r} gains special tokens.")
    return _as_inputs(node, column, names[0]), False


def _as_inputs(node: Node, column: str, labels: str | None = None) -> Node:
    from hub.training.model_inputs import model_inputs  # Plain texts need not load it.

    return select(model_inputs(node, column, labels=labels), ["input_ids", "labels"])


def _pack_labelled(
    documents: Documents, tokenizer: ColumnTokenizer, length: int, strategy: Strategy, overflow: Overflow
) -> Node:
    refuse_unwritten(documents)
    limit = length if overflow == "truncate" else None
    lengths = MeasuredLengths(documents, partial(_measure_labelled, documents.place, limit), limit)
    node, sizes = fitted(documents, Sizes(lengths, len(documents), 0), length, overflow)
    if overflow == "truncate":
        count, first, _ = above(subkey(lengths.key, "emptied"), len(node), lambda rows: lengths.of(rows, False)[2], 0)
        refuse_truncated(documents.place, np.broadcast_to(first, count), length)
        node = replace(documents, limit=length)
    return LabelledPack(node, tokenizer, length, [], documents.ending, STRATEGIES[strategy](sizes, length))


def _measure_labelled(place: str, limit: int | None, batch: Batch) -> np.ndarray:
    """A third row says whether the limit leaves a document nothing of what it had to learn."""
    labels = as_ragged(place, "labels", batch.columns["labels"])
    found = np.zeros((3, len(labels)), np.int64)
    found[0] = labels.lengths
    if limit is not None:
        before, after = (
            each.count(each.values != IGNORED_LABEL) for each in (labels, labels.cut(labels.lengths.clip(0, limit)))
        )
        found[2] = (before > 0) & (after == 0)
    return found


def _pack_texts(
    ids: Node, field: Field, length: int, strategy: Strategy, overflow: Overflow, ending: list[int], end_id: int | None
) -> Node:
    assert field.tokenizer is not None
    tokens = [token for token, _ in template_of(field)]
    opening, closing = tokens[: tokens.index(-1)], tokens[tokens.index(-1) + 1 :]
    if closing[max(0, len(closing) - len(ending)) :] != ending:
        closing += ending
    if (first := opening_id(field)) is not None and _may_start_with(ids, first):
        ids = WithoutBos(ids)
    lengths = _lengths(ids, end_id)
    if isinstance(lengths, MeasuredLengths) and not is_stored(ids):
        ids = Measured(ids, lengths)
    ids, sizes = fitted(ids, Sizes(lengths, len(ids), len(opening) + len(closing)), length, overflow)
    return Pack(ids, field.tokenizer, length, opening, closing, STRATEGIES[strategy](sizes, length))


def _may_start_with(ids: Node, first: int) -> bool:
    """Storage marks such rows. Release 0.1.0 did not, so a few are looked at too."""
    if not is_stored(ids) or may_hold(ids, OPENED):  # type: ignore[arg-type]
        return True
    rows = evenly(len(ids), PROBED_ROWS)
    [(name, cells)] = ids.read(rows, FIRST_EPOCH).columns.items()
    return bool(as_ragged(ids.place, name, cells).starts_with(first).any())


def _lengths(ids: Node, end_id: int | None) -> Lengths:
    same_end = all(
        column.tokenizer and column.tokenizer.profile.end_id == end_id
        for leaf in leaves(ids)
        for column, _ in leaf.forms
    )
    if is_stored(ids) and (same_end or end_id is None):
        return StoredLengths(ids, end_id)
    return MeasuredLengths(ids, partial(_measure_texts, ids.place, end_id), end_id)


def _measure_texts(place: str, end_id: int | None, batch: Batch) -> np.ndarray:
    [(name, cells)] = batch.columns.items()
    ids = as_ragged(place, name, cells)
    return np.stack([ids.lengths, count_ending(ids, end_id)])


def upgrade_advice(node: Node) -> str:
    """For a loader's state that does not fit this view: how release 0.1.0 packed it otherwise, if it did."""
    for each in walk(node):
        if isinstance(each, LabelledPack) and isinstance(each.plan, BestFit):
            return " If it is from release 0.1.0, give pack() the strategy='concat' of then, or else overflow='split'."
        if isinstance(each, WithoutBos):
            return " If it is from release 0.1.0, which packed a second BOS, start its epoch again with set_epoch()."
    return ""
