"""What can be said of a view or a loader without reading any of its data."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, override

from hub.columns.snapshot import Snapshot
from hub.dataset import Dataset
from hub.notebook.plain import clip, counted, size, table
from hub.schema import Chat, Text
from hub.view import Row, View
from hub.views.node import Info, Node
from hub.views.ops.search import searches
from hub.views.sources.stored import Stored

if TYPE_CHECKING:
    from hub.training.loader import Loader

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


def of_view(view: View) -> Summary:
    summary = of_node(view._node)
    if not isinstance(view, Dataset):
        return replace(summary, kind="Row") if isinstance(view, Row) else summary
    snapshot = view._handle.snapshot
    facts = [*summary.facts, size(stored_bytes(snapshot))]
    return replace(summary, kind="Dataset", place=view.url, facts=facts, message=snapshot.entry.message)


def of_loader(loader: Loader) -> Summary:
    summary = of_node(loader._node)
    facts = [
        f"{counted(len(loader), 'step')} of {loader.batch_size:,}",
        f"shuffled with seed {loader.seed}" if loader.shuffle else "in order",
        *[f"rank {loader.rank} of {loader.world_size}"] * (loader.world_size > 1),
        f"epoch {loader.epoch} at row {loader._progress.position:,}",
        f"{loader.output} output",
    ]
    return replace(summary, kind="Loader", facts=facts + summary.facts)


def of_node(node: Node) -> Summary:
    leaves = [each for each in node.walk() if isinstance(each, Stored)]
    for leaf in leaves:
        leaf.check()
    sources: list[Any] = list({id(leaf.source): leaf.source for leaf in leaves}.values())
    places = list(dict.fromkeys(source.url for source in sources)) or [node.place.removeprefix("the view of ")]
    more = f" and {len(places) - MAX_PLACES} more" if len(places) > MAX_PLACES else ""
    facts = [counted(len(node), "row"), *[counted(len(node.columns), "column")] * node.known]
    if len(versions := {getattr(source, "snapshot", source).entry.version for source in sources}) == 1:
        facts.append(f"version {versions.pop()}")
    if any(getattr(source, "dirty", False) for source in sources):
        facts.append("uncommitted writes")
    facts += [f"matching {clip(found.pattern, 60)!r}" for found in searches(node)]
    columns = [(clip(str(name), 80), *described(info)) for name, info in list(node.columns.items())[:MAX_COLUMNS]]
    notes = [f"and {counted(len(node.columns) - MAX_COLUMNS, 'more column')}"] * (len(node.columns) > MAX_COLUMNS)
    notes += ["Its columns are known only once rows are read."] * (not node.known)
    return Summary("View", f"of {', '.join(places[:MAX_PLACES])}{more}", facts, columns, notes)


def described(info: Info) -> tuple[str, str]:
    """A column's type, and how the view reads it."""
    how = []
    if info.ids:
        assert info.tokenizer is not None
        how.append(f"ids by {clip(info.tokenizer.profile.name, 80)}")
    elif info.form == "text":
        how.append(
            "as messages" if isinstance(info.type, Chat) else "as text" if type(info.type) is Text else "by name"
        )
    if info.changed and info.type is not None and not info.padded:
        how.append("transformed")
    return "" if info.type is None else clip(repr(info.type), 120), ", ".join(how)


def stored_bytes(snapshot: Snapshot) -> int:
    """Of the pieces that this version uses."""
    return sum(piece.stored_bytes for piece in snapshot.table.pieces())
