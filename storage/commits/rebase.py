"""What a commit touched, and how one writer's edits are replayed after another's. All pure."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from hub.errors import ConflictError
from hub.storage.format.layout import Count, Name
from hub.storage.table.rows import Matching, Rows
from hub.storage.table.table import Delete, DropAttr, DropColumn, Edit, Put, SetAttr, SetColumn, Spans, Table

SHORT_BYTES = 100

type Erased = Literal["attrs", "columns", "filled", "rows"]


class Footprint(msgspec.Struct, omit_defaults=True):
    """The part of its parent's table that a commit changed. Rows that it appended are in nobody's way."""

    rows: Count = 0  # in the table that it started from
    written: dict[Name, Spans] = {}
    filled: list[Name] = []  # every column that got values, in new rows too
    deleted_from: Count | None = None
    deleted: Spans | None = None  # 0.1.0 noted only the first
    dropped: list[Name] = []
    named: dict[Name, str] = {}
    attrs: list[str] = []
    replaces: bool = False  # mode "w", restore and delete
    changes: bool = False  # anything but upkeep
    erased: list[Erased] = []  # It changed some of these, and vacuum() has removed which.


def footprint(start: Table, edits: Sequence[Edit], replaces: bool = False) -> Footprint:
    touched = Footprint(rows=start.rows, replaces=replaces, changes=replaces)
    written: dict[str, list[np.ndarray]] = {}
    origin: Matching | None = None  # after a deletion: from the rows' numbers now to those that they started with
    for edit, old_rows in _with_old_rows(start.rows, edits):
        if isinstance(edit, Put) and edit.rewrite:
            continue
        touched.changes = True
        match edit:
            case Put() if edit.rows.starts[0] < old_rows:
                rows = edit.rows.rows() & Rows.first(old_rows)
                written.setdefault(edit.column, []).append((origin.follow(rows) if origin else rows).edges)
            case Delete() if edit.rows.starts[0] < old_rows:
                back = Matching.packed(Rows.first(old_rows) - edit.rows.rows()).inverse()
                origin = back.then(origin) if origin else back
            case SetColumn():
                touched.named[edit.column] = edit.name
            case DropColumn():
                touched.dropped.append(edit.column)
            case SetAttr() | DropAttr():
                touched.attrs.append(edit.key)
    if origin:
        touched.deleted = Spans.of_rows(Rows.first(start.rows) - origin.news)
        # Row numbers below the first deleted row never change, and all others are claimed from here on.
        touched.deleted_from = touched.deleted.starts[0]
    touched.filled = sorted({edit.column for edit in edits if isinstance(edit, Put) and not edit.rewrite})
    for column, some in written.items():
        starts, stops = np.concatenate(some).reshape(-1, 2).T
        touched.written[column] = Spans.of_rows(Rows.of(starts, stops - starts))
    return touched


def erased(touched: Footprint, keep_rows: bool) -> Footprint:
    """Without users' names. Without `keep_rows`, also without whatever is long."""
    kinds: set[Erased] = {*touched.erased}
    kinds |= {"columns"} if touched.named or touched.dropped else set()
    kinds |= {"attrs"} if touched.attrs else set()
    touched = replace(touched, named={}, dropped=[], attrs=[])
    if not keep_rows and len(msgspec.json.encode([touched.written, touched.filled, touched.deleted])) > SHORT_BYTES:
        kinds |= {"rows", "filled"} if touched.written else {"filled"}
        touched = replace(touched, written={}, filled=[], deleted=None)
    return replace(touched, erased=sorted(kinds))


def rebase(
    start: Table, edits: Sequence[Edit], mine: Footprint, rivals: Sequence[Footprint], head: Table
) -> list[Edit]:
    """Edits made on `start`, as edits on `head`, to which the rivals' commits led. Raises ConflictError."""
    for rival in rivals:
        if reason := _overlap(start, mine, rival):
            raise ConflictError(reason)
    if not {*mine.filled} <= {*head.columns, *mine.named} and not mine.replaces:
        raise ConflictError("another writer dropped a column that this one changed")
    moved = head.rows - start.rows
    replayed = []
    for edit, old_rows in _with_old_rows(start.rows, edits):
        if isinstance(edit, Put) and edit.rewrite and _outdated(edit, old_rows, rivals):
            continue
        if isinstance(edit, Put | Delete) and moved:
            edit = replace(edit, rows=_moved(edit.rows, old_rows, moved))
        replayed.append(edit)
    return replayed


def _with_old_rows(old_rows: int, edits: Sequence[Edit]) -> Iterator[tuple[Edit, int]]:
    """Pairs each edit with the number of rows, at that point, that the writer did not append itself."""
    for edit in edits:
        yield edit, old_rows
        if isinstance(edit, Delete):
            starts, lengths = edit.rows.arrays()
            old_rows -= int(np.clip(old_rows - starts, 0, lengths).sum())


def _overlap(start: Table, mine: Footprint, rival: Footprint) -> str | None:
    def name(column: str) -> str:
        return repr(start.columns[column].name if column in start.columns else mine.named.get(column))

    if rival.replaces and mine.changes:
        return "another writer replaced, restored or deleted the dataset"
    if mine.replaces and rival.changes:
        return "another writer changed the contents that this would replace (commit before workers write to it)"
    at_stake = {
        "attrs": mine.attrs,
        "columns": mine.named or mine.dropped,
        "filled": mine.dropped,
        "rows": mine.written or mine.deleted,
    }
    if any(at_stake[kind] for kind in rival.erased):
        return "another writer made changes of the same kind, and vacuum() has erased which"
    for one, other in ((mine, rival), (rival, mine)):
        if one.deleted_from is not None and (
            other.deleted_from is not None
            or any(rows.starts[-1] + rows.lengths[-1] > one.deleted_from for rows in other.written.values())
        ):
            return f"one writer deleted row {one.deleted_from}, and another changed a row from there on"
        for column in one.dropped:
            if column in other.filled or column in other.named or column in other.dropped:
                return f"one writer dropped column {name(column)}, and another changed it"
    for column in mine.written.keys() & rival.written.keys():
        if (row := _first_shared(mine.written[column], rival.written[column])) is not None:
            return f"another writer also wrote column {name(column)}, row {row}"
    for column, new_name in mine.named.items():
        # A column a/b rules out a column a too.
        taken = any(
            f"{a}/".startswith(f"{b}/") for theirs in rival.named.values() for a, b in permutations([new_name, theirs])
        )
        if column in rival.named or taken:
            return f"another writer also added or renamed column {new_name!r}"
    if shared := set(mine.attrs) & set(rival.attrs):
        return f"another writer also changed attrs[{min(shared)!r}]"
    return None


def _outdated(rewrite: Put, old_rows: int, rivals: Sequence[Footprint]) -> bool:
    """A rewrite only copies values, so it gives way to any rival edit of its rows."""
    stop = min(rewrite.rows.starts[-1] + rewrite.rows.lengths[-1], old_rows)
    for rival in rivals:
        if rival.replaces or rewrite.column in rival.dropped or {"rows", "columns"} & {*rival.erased}:
            return True
        if rival.deleted_from is not None and rival.deleted_from < stop:
            return True
        written = rival.written.get(rewrite.column)
        if written and _first_shared(written, rewrite.rows) is not None:
            return True
    return False


def _moved(rows: Spans, old_rows: int, by: int) -> Spans:
    """Moves the rows that the writer appended, splitting a range that has rows of both kinds."""
    starts, lengths = rows.arrays()
    kept = np.clip(old_rows - starts, 0, lengths)
    starts, lengths = np.append(starts, starts + kept + by), np.append(kept, lengths - kept)
    return Spans.of(starts[lengths > 0], lengths[lengths > 0])


def _first_shared(one: Spans, other: Spans) -> int | None:
    return next(iter((one.rows() & other.rows()).head(1)), None)
