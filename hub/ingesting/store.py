"""View.store: a view's rows into a dataset, by the same machinery as an ingest."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np

from hub import locations
from hub.batches.batch import Batch
from hub.batches.field import Field
from hub.columns.column import Column
from hub.columns.inference import Kind
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import ConflictError, TransformError, brief
from hub.ingesting.block import Block, Blocks, numbered, rows_for
from hub.ingesting.changed import Changed
from hub.ingesting.chats import is_context
from hub.ingesting.job.choice import to_tokenize
from hub.ingesting.job.engine import Engine
from hub.ingesting.job.job import Job
from hub.ingesting.job.plan import Plan, declare
from hub.ingesting.job.sample import SampledTask
from hub.ingesting.job.task import Advance
from hub.ingesting.job.workload import Workload
from hub.schema import Chat, ColumnType, Tensor, Text
from hub.schema.columns import flatten
from hub.schema.lists import innermost
from hub.schema.media import Media
from hub.storage.branches.registry import MAIN_NAME
from hub.storage.table.table import SetAttr
from hub.views.adapt import form_for
from hub.views.node import FIRST_EPOCH, Node, Pick
from hub.views.ops.flat_map import FlatMap, Results
from hub.views.ops.map import Transform, runs_user_code
from hub.views.text import as_text
from hub.views.tree import is_stored, leaves, pinned, tokenizer_of, unwritten_as_null, value_bytes
from hub.writing.handle import Handle

PARTS_OF = "\0parts of "  # begins a name that no column can have


@dataclass(frozen=True)
class ReadView:
    node: Node
    start: int
    stop: int
    # The columns that come with the stored parts of their unchanged rows, and whether each shows token ids.
    changed: Mapping[str, bool] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.stop - self.start

    def blocks(self, advance: Advance) -> Blocks:
        start, count, names = self.start, 16, None
        while start < self.stop:
            rows = np.arange(start, min(start + count, self.stop))
            batch = self.node.read(rows, FIRST_EPOCH)
            if len(batch) or not isinstance(batch, Results):
                names = names or batch.columns.keys()
                yield self._block(batch, start, names)
            advance(len(rows))
            start, count = start + len(rows), min(16 * count, rows_for(batch.nbytes, len(rows)))

    def _block(self, batch: Batch, start: int, names: Set[str]) -> Block:
        if names != batch.columns.keys():
            raise TransformError(
                f"{self.node.place}: row {start} has the columns {brief(list(batch.columns))}, and the rows "
                f"before it {brief(list(names))}. Give every row the same, with None for no value."
            )
        columns = dict(batch.columns)
        for name, ids in self.changed.items():
            columns[name] = Changed(columns[name], columns.pop(PARTS_OF + name), ids)
        place = numbered(f"{self.node.place}: row", start)
        if isinstance(batch, Results):
            place = partial(_result_of, self.node.place, batch.parents)
        return Block(dict(columns), batch.nbytes, place)


def _result_of(place: str, parents: np.ndarray, row: int) -> str:
    return f"{place}: a result of row {parents[row]}"


def store(
    node: Node,
    tag: locations.Tag,
    mode: str,
    schema: Mapping[str, object] | None,
    tokenizer: object,
    engine: Engine,
    storage_options: locations.Options,
    tokenize: Sequence[str] | None = None,
    on_error: str = "raise",
    branch: str = MAIN_NAME,
) -> Handle:
    types = flatten(schema or {})
    given = None if tokenizer is None or tokenizer is False else ColumnTokenizer.of(tokenizer)
    node = unwritten_as_null(pinned(node) if engine.asked else node)
    job = Job("store", tag, mode, engine, storage_options, branch)
    if mode == "w":
        _carry_over(node, job)
    roles = {name: each.role for name, each in node.schema.items() if each.role}
    plan = Plan(job.store, roles=roles, on_error=on_error)
    if job.appends:
        plan = replace(plan, declared=job.existing(types, given), closed=True)
    else:
        plan = _planned(plan, node, types, given, tokenizer is False, tokenize)
    node, changed = _projected(plan, node, anew=given is not None or not is_stored(node))
    count = min(_spread(job, plan, node), max(1, len(node)))
    node = pinned(node) if engine.processes > 1 else node
    bounds = [len(node) * index // count for index in range(count + 1)]
    tasks = [ReadView(node, start, stop, changed) for start, stop in pairwise(bounds)]
    return job.finish(plan, job.run(plan, tasks, " rows", shared=True), () if job.appends else types)


def _spread(job: Job, plan: Plan, node: Node) -> int:
    """How many tasks the view is worth."""
    engine, user_code = job.engine, plan.runs_user_code or runs_user_code(node)
    engine.check_sources(node)
    if engine.keeps_here(node, user_code):
        return 1
    fields = node.known_schema
    # Stored parts are only copied.
    encoded = [each for name, each in plan.declared.items() if name not in fields or fields[name].form != "parts"]
    workload = Workload.of(len(node) * value_bytes(node), [*encoded, *plan.former.values()])
    stores = [job.store, *(leaf.source.pinned().reader.store for leaf in leaves(node))]
    return engine.spread(workload, stores, user_code)


def _carry_over(node: Node, job: Job) -> None:
    """A view that replaces its own dataset must be of the latest contents, and the dataset keeps its attrs."""
    latest = job.handle.snapshot
    for source in {leaf.source for leaf in leaves(node)}:
        snapshot = source.pinned() if source.url == latest.url else None
        if (
            snapshot
            and snapshot.reader.store.identity == job.store.identity
            and snapshot.reader.forks == latest.reader.forks
        ):
            if snapshot.entry.content != latest.entry.content:
                raise ConflictError(
                    f"{latest.url}: this view is of version {snapshot.entry.version}, and storing it here would drop "
                    f"what version {latest.entry.version} has gained since. Make the view from the latest."
                )
            job.kept = [SetAttr(key, value) for key, value in latest.table.attrs.items()]


def _planned(
    plan: Plan,
    node: Node,
    types: dict[str, ColumnType],
    given: ColumnTokenizer | None,
    untokenized: bool,
    tokenize: Sequence[str] | None,
) -> Plan:
    """Columns keep their types and tokenizers, apart from those that the call names."""
    fields = node.schema
    tokenized = [name for name, each in fields.items() if each.tokenizer]
    if given:
        stop = len(node) if isinstance(node, FlatMap) else min(16, len(node))  # Its first rows may give no result.
        first = ReadView(as_text(node, tokenized) if tokenized else node, 0, stop)
        known = {name: each.type for name, each in fields.items() if each.basis == "declared" or not len(node)}
        chosen = to_tokenize(
            plan, SampledTask(first, "raise").sample, known | types, tokenize or tokenized or None, ask=False
        )
        plan = declare(plan, types | chosen, given, chosen)
    else:
        for name, type in types.items():
            kept = None if untokenized or name not in tokenized else fields[name].tokenizer
            plan = declare(plan, {name: type}, kept, [name])
    shared = given or (None if untokenized else tokenizer_of(node))
    declared, former = dict(plan.declared), {}
    for name, each in fields.items():
        if name in declared or name in plan.classes:
            continue
        if each.basis == "declared" or not len(node):
            declared[name] = _column(name, each, shared)
        elif each.basis == "inherited" or each.tokenizer:  # Later rows may not fit.
            former[name] = _column(name, each, shared)
    return replace(plan, declared=declared, former=former)


def _column(name: str, field: Field, shared: ColumnTokenizer | None) -> Column:
    tokenizer = shared and field.tokenizer
    if not isinstance(field.type, Text | Chat):
        return Column.declare(name, field.type, None)
    if field.tokenizer and field.tokenizer.profile.wrapped and not tokenizer:  # Its ids were never one text's.
        return Column.declare(name, Tensor(field.shape or (None,), "int64"), None)
    own = shared is not None and (tokenizer is None or tokenizer.dated(False).profile != shared.dated(False).profile)
    return replace(Column.declare(name, field.type, tokenizer), own_tokenizer=own)


def _projected(plan: Plan, node: Node, anew: bool) -> tuple[Node, dict[str, bool]]:
    """The view in the form that the columns take most cheaply: stored parts, else values, and other ids as text.

    Chats that are stored `anew` take in the tools beside them, so both come as values.
    """
    chats = [name for name, each in node.schema.items() if isinstance(each.type, Chat)]
    beside = list(filter(is_context, node.schema))
    as_values = chats + beside if anew and chats and beside else []
    picks: dict[str, Pick] = {}
    changed: dict[str, bool] = {}
    for name, each in node.schema.items():
        column = (
            plan.column(name, Kind("text")) if name in plan.classes else plan.declared.get(name, plan.former.get(name))
        )
        if name in as_values:
            picks[name] = Pick(name, "text" if each.ids else None)
            continue
        form = form_for(name, each, column, copy_parts=True) if column else None
        costly = each.tokenizer or isinstance(innermost(each.type), Media)
        if column and costly and form != "parts" and column.stores_like(each.column):
            form, changed[name] = "assigned" if each.ids else None, each.ids
            picks[PARTS_OF + name] = Pick(name, "parts", if_at_hand=True)
        picks[name] = Pick(name, form)
    if any(pick.form for pick in picks.values()):
        node = _closed(node).project(picks, "dict")
    return node, changed


def _closed(node: Node) -> Node:
    """The view, refusing columns that only its later rows have. A projection would drop them without a word."""
    if not node.known_schema.open:
        return node
    if isinstance(node, Transform) and node.on is None:
        return replace(node, allowed=frozenset(node.schema))
    return node.rebuilt(_closed)
