"""Dataset: a stored, typed, versioned table, and the view of everything in it."""

from collections.abc import Iterable, Mapping, MutableMapping
from datetime import timedelta
from types import TracebackType
from typing import TYPE_CHECKING, Any, NoReturn, Self, override

import numpy as np

from hub import hints, history, locations, maintenance
from hub.columns.column import Column, shared_tokenizer
from hub.columns.snapshot import Snapshot
from hub.errors import SchemaError, UsageError
from hub.hints import with_keyword_hints
from hub.notebook.summary import Summary, summarize_dataset
from hub.schema import ColumnType
from hub.storage.commits.log import Version
from hub.storage.maintenance.vacuum import Freed
from hub.storage.maintenance.verify import Damage
from hub.view import Row, View
from hub.views import indexing
from hub.views.assign import extend
from hub.views.node import Node
from hub.views.projection import one_column
from hub.views.sources.stored import Stored
from hub.views.tree import leaves, tokenizer_of
from hub.writing import assign, lifecycle, opening, reshape
from hub.writing.attrs import Attrs
from hub.writing.handle import Handle


class _Hinting(type):
    """Gives hints for other libraries' constructors, such as Dataset.from_dict."""

    if not TYPE_CHECKING:

        def __getattr__(cls, name: str) -> NoReturn:
            raise hints.no_attribute(f"type object {cls.__name__!r}", name, hints.DATASET_CLASS)


class Dataset(View, metaclass=_Hinting):
    """Opens or creates the dataset at `tag`: a name, a folder or an s3:// URL.

    Mode "r" reads. "a" opens, or creates when given a schema. "x" creates, and refuses what exists. "w" replaces
    the contents at its first commit. `shape` is a new dataset's row count, and `tokenizer` applies to every Text
    and Chat column. With `version`, a number or a name, the handle only reads.
    """

    @with_keyword_hints
    def __init__(
        self,
        tag: locations.Tag,
        mode: str = "a",
        shape: int | tuple[int] | None = None,
        schema: Mapping[str, Any] | None = None,
        tokenizer: Any = None,
        *,
        version: int | str | None = None,
        storage_options: locations.Options = None,
    ) -> None:
        self._attach(opening.open_handle(tag, mode, shape, schema, tokenizer, version, storage_options))

    def _attach(self, handle: Handle) -> None:
        self._handle = handle
        self._made_from: Any = None
        self._all_columns = Stored.of(handle, {})
        self._bare: dict[str, Node] = {}

    @property
    @override
    def _node(self) -> Node:  # type: ignore[override]
        handle = self._handle
        if self._made_from is not (columns := handle.columns) or self._all_columns.generation != handle.generation:
            vars(self).update(_made_from=columns, _all_columns=Stored.of(handle, columns), _bare={})
        return self._all_columns

    @override
    def _summary(self) -> Summary:
        return summarize_dataset(self._node, self._handle)

    @override
    def __getitem__(self, key: Any) -> View:
        # ds["column", row] is asked for in loops, so it skips the general rules.
        if type(key) is tuple and len(key) == 2 and type(key[0]) is str and type(key[1]) in _ROW_TYPES:
            name, row = key
            table = self._node
            if name in self._made_from and 0 <= row < self._handle.rows:
                node = self._bare.get(name)
                if node is None:
                    node = self._bare[name] = one_column(table, name)
                return Row(node, int(row))
        return super().__getitem__(key)

    @override
    def __setitem__(self, key: Any, value: Any) -> None:
        handle = self._handle
        if type(key) is tuple and len(key) == 2 and type(key[0]) is str and type(key[1]) in _ROW_TYPES:
            column, row = handle.columns.get(key[0]), key[1]
            if column is not None and 0 <= row < handle.rows and not isinstance(value, View):
                return handle.set(column, int(row), value)
        return super().__setitem__(key, value)

    @override
    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and name in self._handle.columns:
            raise AttributeError(f"That would not change the column. Use ds[{name!r}] = values.")
        super().__setattr__(name, value)

    def __delitem__(self, rows: Any) -> None:
        """Deletes rows, given as any row index. Later rows move up, and older views raise."""
        if isinstance(rows, str):
            raise UsageError(f"del removes rows. For a column, use drop_column({rows!r}).")
        chosen = self._own_rows(rows) if isinstance(rows, View) else indexing.rows(self._node, rows)
        reshape.delete_rows(self._handle, range(chosen, chosen + 1) if isinstance(chosen, int) else chosen)

    def _own_rows(self, view: View) -> np.ndarray:
        node = view._node
        if node.known_schema.bare or {leaf.source for leaf in leaves(node)} != {self._handle}:
            raise UsageError(
                f"{self.url}: del takes a view of this handle's whole rows. "
                "For any other, say what you mean: its indices(), or its values with compute()."
            )
        return view.indices()

    def __enter__(self) -> Self:
        self._handle.within = True
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is not None and self._handle.replacing:
            self.discard()
        self._handle.within = False
        self.close()

    def __del__(self) -> None:
        if (handle := self.__dict__.get("_handle")) and handle.dirty and not handle.refusal:
            lifecycle.dropped(handle)

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._handle.pinned(), self._tokenized())

    def _tokenized(self) -> list[Column]:
        return [column for column in self._handle.columns.values() if column.tokenizer]

    @property
    def url(self) -> str:
        """The folder or s3:// URL that it is stored at."""
        return self._handle.url

    @property
    @override
    def shape(self) -> tuple[int]:
        return (self._handle.rows,)

    @property
    @override
    def schema(self) -> dict[str, ColumnType]:
        """Each column's type. It can be passed to a new dataset."""
        return {name: column.declared() for name, column in self._handle.columns.items()}

    @property
    @override
    def tokenizer(self) -> Any:
        """The stored tokenizer, as the kind of object that was passed, or None."""
        tokenizer = shared_tokenizer(self._handle.columns) or self._handle.tokenizer or tokenizer_of(self._node)
        return tokenizer and tokenizer.original()

    @property
    def attrs(self) -> MutableMapping[str, Any]:
        """JSON notes, committed and versioned with the data."""
        return Attrs(self._handle)

    @property
    def version(self) -> int:
        """The version that this handle stands on. 0 before a new dataset's first commit."""
        return self._handle.snapshot.entry.version

    def append(self, row: Mapping[str, Any]) -> None:
        """Adds one row. A column that it lacks is left unwritten."""
        row = row._for(self._handle.columns) if isinstance(row, View) else row
        assign.write_row(self._handle, self._handle.columns, row, None)

    def extend(self, rows: Iterable[Any]) -> None:
        """Adds rows, a dict of columns, an Arrow table, a DataFrame or a view: all of it, or none."""
        extend(self._handle, rows._node if isinstance(rows, View) else rows)

    def resize(self, n: int) -> None:
        """Adds unwritten rows, or deletes the last ones."""
        reshape.resize(self._handle, opening.row_count(n))

    def add_column(self, name: str, type: Any, values: Any = None) -> None:
        """Adds a column, unwritten or with a value for each row."""
        if isinstance(type, list | np.ndarray | View):
            raise SchemaError(f"column {name!r} needs a type before its values: add_column(name, type, values).")
        reshape.add_column(self._handle, name, type, values._for if isinstance(values, View) else lambda _: values)

    def rename_column(self, old: str, new: str) -> None:
        reshape.rename_column(self._handle, old, new)

    def drop_column(self, name: str) -> None:
        reshape.drop_column(self._handle, name)

    def commit(self, message: str = "") -> int:
        """Makes the writes durable and visible to others, and returns the version. With none, it makes no version."""
        return history.commit(self._handle, message)

    def flush(self) -> int:
        """commit() without a message."""
        return self.commit()

    def discard(self) -> None:
        """Drops what is uncommitted."""
        self._handle.discard()

    def close(self) -> None:
        """Commits. After it, the handle only reads."""
        lifecycle.close(self._handle)

    def refresh(self) -> None:
        """Moves to the latest version, keeping uncommitted writes."""
        self._handle.refresh()

    def log(self, limit: int | None = None) -> list[history.Commit]:
        """The commits up to this handle's version, newest first."""
        return history.history(self._handle, limit)

    def name_version(self, name: str) -> int:
        """Commits, names that version so that vacuum() keeps it, and returns its number."""
        return history.name_version(self._handle, name)

    def restore(self, version: int | str) -> int:
        """Commits a new version with the contents of an earlier one, and returns its number."""
        return history.restore(self._handle, version)

    def verify(self) -> list[Damage]:
        """Commits, reads every object of that version from the store, and returns the damaged ones with their rows."""
        return maintenance.verify(self._handle)

    def compact(self) -> int:
        """Rewrites small and partly overwritten pieces as whole ones. vacuum() then frees the old."""
        return maintenance.compact(self._handle)

    def vacuum(self, older_than: timedelta = timedelta(days=7), *, dry_run: bool = False) -> Freed:
        """Deletes the versions that were replaced longer ago than that, named ones aside. Returns what it freed."""
        return maintenance.vacuum(self._handle, older_than, dry_run)

    def copy(self, tag: locations.Tag, storage_options: locations.Options = None) -> Dataset:
        """Copies it, with its history and without decoding, and returns the copy. Called again, it resumes."""
        maintenance.copy(self._handle, locations.resolve(tag, storage_options))
        copied = Dataset(tag, storage_options=storage_options)
        copied._handle.adopt(each for each in self._tokenized() if each.tokenizer and not each.tokenizer.profile.stored)
        return copied

    def delete(self) -> None:
        """Deletes the dataset and all its versions, and nothing else that is stored beside it."""
        maintenance.delete(self._handle)


_ROW_TYPES = frozenset((int, np.int64, np.int32))


def dataset_of(handle: Handle) -> Dataset:
    dataset = Dataset.__new__(Dataset)
    dataset._attach(handle)
    return dataset


View._dataset_of = dataset_of


def _reopen(snapshot: Snapshot, tokenized: list[Column]) -> Dataset:
    refusal = "this handle came from a pickle, so it only reads. Open the dataset to write."
    handle = Handle(snapshot.reader, Version(snapshot.entry, snapshot.table), refusal)
    handle.adopt(tokenized)
    return dataset_of(handle)


@with_keyword_hints
def load_dataset(
    tag: locations.Tag, version: int | str | None = None, storage_options: locations.Options = None
) -> Dataset:
    """Opens a dataset to read."""
    return Dataset(tag, "r", version=version, storage_options=storage_options)
