"""What can be said of a view without reading any of its data."""

from dataclasses import dataclass, replace
from typing import override

from hub.batches.field import Field
from hub.columns.snapshot import Snapshot
from hub.notebook.formatting import clip, counted, size, table
from hub.schema import Chat, Text
from hub.storage.branches.registry import name_of
from hub.views.node import Node
from hub.views.ops.search import searches
from hub.views.tree import leaves
from hub.writing.handle import Handle

MAX_COLUMNS = 40
MAX_PLACES = 3


@dataclass(frozen=True)
class Summary:
    kind: str
    place: str
    facts: list[str]
    columns: list[tuple[str, str, str]]  # name, type, and how it is read
    notes: list[str]
    message: str = ""  # of the commit

    @override
    def __str__(self) -> str:
        lines = [f"{self.kind} {self.place}", ", ".join(self.facts)]
        columns = table([("", *column) for column in self.columns])
        return "\n".join(filter(None, [table([[line] for line in lines]), columns, *self.notes]))


def summarize(node: Node, kind: str = "View", *first_facts: str) -> Summary:
    schema, stored = node.known_schema, leaves(node)
    for leaf in stored:
        len(leaf)  # raises if its rows have moved
    sources = [leaf.source for leaf in stored]
    places = list(dict.fromkeys(source.url for source in sources)) or [node.place.removeprefix("the view of ")]
    more = f" and {len(places) - MAX_PLACES} more" if len(places) > MAX_PLACES else ""
    facts = [*first_facts, counted(len(node), "row"), *[counted(len(schema), "column")] * (not schema.open)]
    snapshots = [each.snapshot if isinstance(each, Handle) else each for each in sources]
    if len(versions := {each.entry.version for each in snapshots if isinstance(each, Snapshot)}) == 1:
        facts.append(f"version {versions.pop()}")
    if any(isinstance(source, Handle) and source.dirty for source in sources):
        facts.append("uncommitted writes")
    facts += [f"matching {clip(search.pattern, 60)!r}" for search in searches(node)]
    listed = list(schema.items())
    columns = [(clip(str(name), 80), *_described(field)) for name, field in listed[:MAX_COLUMNS]]
    notes = [f"and {counted(len(listed) - MAX_COLUMNS, 'more column')}"] * (len(listed) > MAX_COLUMNS)
    notes += ["Its columns are known only once rows are read."] * schema.open
    return Summary(kind, f"of {', '.join(places[:MAX_PLACES])}{more}", facts, columns, notes)


def summarize_dataset(node: Node, handle: Handle) -> Summary:
    summary, snapshot = summarize(node, "Dataset"), handle.snapshot
    facts = [*summary.facts, size(stored_bytes(snapshot))]
    if handle.reader.forks:
        name = name_of(handle.reader)
        facts.append("on a dropped branch" if name is None else f"branch {clip(name, 60)}")
    return replace(summary, place=handle.url, facts=facts, message=snapshot.entry.message)


def _described(field: Field) -> tuple[str, str]:
    """A column's type, and how the view reads it."""
    if field.basis == "unknown":
        return "", ""
    how = []
    if field.ids and field.tokenizer:
        how.append(f"ids by {clip(field.tokenizer.profile.name, 80)}")
    elif field.form == "text":
        how.append(
            "as messages" if isinstance(field.type, Chat) else "as text" if type(field.type) is Text else "by name"
        )
    if field.basis == "inherited" and not field.multiple:
        how.append("transformed")
    return clip(repr(field.type), 120), ", ".join(how)


def stored_bytes(snapshot: Snapshot) -> int:
    """Of the pieces that this version uses."""
    return sum(piece.stored_bytes for piece in snapshot.table.pieces())
