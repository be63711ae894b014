"""A user's function, run as rows are read: on each batch, or on each row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from hub import cells
from hub.batches.batch import BARE_NAME, Bare, Batch, cells_from_user, from_rows, from_user, stack, to_rows, to_user
from hub.batches.collate import Padding
from hub.errors import HubError, TransformError, UsageError, brief
from hub.schema.base import Form, to_values
from hub.views.node import Epoch, Info, Node, RowWise
from hub.views.permutation import key_of


@contextmanager
def blaming(fn: Callable[..., Any], node: Node, rows: Callable[[], np.ndarray]) -> Iterator[None]:
    """An error inside gains the function's name and the rows, and keeps its cause."""
    try:
        yield
    except Exception as error:
        shown = rows()
        which = f"row{'s' * (len(shown) != 1)} {brief(shown.tolist())[1:-1]}"
        try:
            if not np.array_equal(origin := node.origin(shown), shown):
                which += f" of the view ({brief(origin.tolist())[1:-1]} in the dataset)"
        except HubError:
            which += " of the view"
        name = getattr(fn, "__qualname__", None) or getattr(getattr(fn, "func", None), "__name__", type(fn).__name__)
        problem = str(error) if isinstance(error, HubError) else f"{type(error).__name__}: {error}"
        raise TransformError.caused_by(error, f"{node.place}: {name} failed on {which}: {problem}") from error


@dataclass(eq=False)
class Transform(RowWise):
    fn: Callable[..., Any]
    on: str | None
    kwargs: Mapping[str, Any]

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise UsageError(f"expected a function, got {brief(self.fn)}. Name a column with on=.")
        if self.on is not None:
            self.child.info(self.on)

    @cached_property
    @override
    def columns(self) -> Mapping[str, Info]:
        return {
            name: replace(info, changed=True) if self.on in (None, name) else info
            for name, info in self.child.columns.items()
        }

    @property
    @override
    def known(self) -> bool:
        return self.on is not None and self.child.known

    mergeable = False

    @cached_property
    def _padding(self) -> Padding:
        return Padding(self.child)

    @cached_property
    def _source(self) -> Node:
        """A function with a `hub_form` gets its stored columns in that form, where they have it."""
        node = self.child
        form: Any = getattr(getattr(self.fn, "func", self.fn), "hub_form", None)
        for name, info in self.child.columns.items() if form else ():
            if self.on in (None, name) and info.form == "value" and info.type and info.type.needs(form):
                recast = node.recast(name, form)
                node = node if recast is None else recast
        return node

    @override
    def read(self, rows: np.ndarray, epoch: Epoch) -> Batch:
        batch = (self._source if len(rows) else self.child).read(rows, epoch)
        if not len(rows):
            return batch
        if self.on is None:
            return self._apply(batch, rows, epoch, next(iter(batch)) if type(batch) is Bare else BARE_NAME)
        if self.on not in batch:
            return self.child.select([self.on]).read(rows, epoch)  # raises, with the columns that there are
        batch[self.on] = self._apply(Bare({self.on: batch[self.on]}), rows, epoch, self.on)[self.on]
        return batch

    def _apply(self, batch: Batch, rows: np.ndarray, epoch: Epoch, name: str) -> Batch:
        given = self._padding.present(batch) if type(batch) is dict else to_user(batch)
        with blaming(self.fn, self.child, lambda: rows):
            result = self.fn(given, **self.kwargs)
            found = Bare({name: cells_from_user(result)}) if self.on else from_user(result, name)
            for each in found.values():
                if cells.count(each) != len(rows):
                    raise TransformError(
                        f"it changed the row count from {len(rows)} to {len(each)}. To drop rows, use filter()."
                    )
        return found

    @override
    def select(self, names: Sequence[str], bare: bool = False) -> Node:
        if self.on is None:
            return super().select(names, bare)
        child = self.child.select(names, bare)
        return replace(self, child=child) if self.on in names else child

    @override
    def recast(self, name: str, form: Form) -> Node | None:
        child = None if self.on in (None, name) else self.child.recast(name, form)
        return None if child is None else replace(self, child=child)


@dataclass(eq=False)
class Map(Transform):
    seed: int | None

    @override
    def __post_init__(self) -> None:
        super().__post_init__()
        self._key = None if self.seed is None else key_of(self.seed)

    @override
    def _apply(self, batch: Batch, rows: np.ndarray, epoch: Epoch, name: str) -> Batch:
        results: list[Any] = []
        given = to_values(batch[name]) if self.on else to_rows(batch)
        with blaming(self.fn, self.child, lambda: rows[len(results) :][:1] if len(results) < len(rows) else rows):
            for value, row in zip(given, rows.tolist()):
                if self._key is None:
                    results.append(self.fn(value))
                else:
                    results.append(self.fn(value, np.random.default_rng([self._key, *epoch, row])))
            return Bare({name: stack(results)}) if self.on else from_rows(results, name)
