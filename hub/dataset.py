"""Dataset: a stored, typed, versioned table, and the view of everything in it."""

from collections.abc import Iterable, Mapping, MutableMapping
from datetime import timedelta
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self, override

import numpy as np

from hub import branching, hints, history, locations, maintenance
from hub.columns.column import Column, shared_tokenizer
from hub.columns.snapshot import Snapshot
from hub.diff import Diff
from hub.errors import SchemaError, UsageError
from hub.hints import with_keyword_hints
from hub.schema import ColumnType
from hub.storage.branches import registry
from hub.storage.branches.registry import MAIN_NAME
from hub.storage.commits.log import Version
from hub.storage.maintenance.vacuum import Freed
from hub.storage.maintenance.verify import Damage
from hub.view import Row, View, summary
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
    """Opens or creates a stored, typed, versioned table. It is also the View of all its rows and columns.

    Writes go through ds[key] = value, append() and extend(). They are committed by commit() or close(), at the end of a
    `with` block, or when the program ends.

    Args:
        tag: A name under HUB_ROOT, a folder or a bucket's URL.
        mode: "r" reads. "a" opens, or creates when given a schema. "x" creates, and refuses what exists. "w" replaces
            the contents at its first commit.
        shape: How many unwritten rows a new dataset starts with.
        schema: Each column's type: one from hub.schema, a dtype, or a dict for a group of columns.
        tokenizer: A name, a path or a tokenizer object, for every Text and Chat column.
        version: The number or name of a version to read. The handle then cannot write.
        branch: The branch to open.
        storage_options: The endpoint and credentials for a bucket.

    Example:
        >>> with hub.Dataset("me/reviews", schema={"text": str, "stars": "int8"}) as ds:
        ...     ds.append({"text": "Superb.", "stars": 5})
        >>> hub.Dataset("me/reviews")["text", 0].compute()
        'Superb.'
    """

    @with_keyword_hints
    def __init__(
        self,
        tag: locations.Tag,
        mode: Literal["r", "a", "x", "w"] = "a",
        shape: int | tuple[int] | None = None,
        schema: Mapping[str, object] | None = None,
        tokenizer: object = None,
        *,
        version: int | str | None = None,
        branch: str = MAIN_NAME,
        storage_options: locations.Options = None,
    ) -> None:
        self._attach(opening.open_handle(tag, mode, shape, schema, tokenizer, version, storage_options, branch))

    def _attach(self, handle: Handle) -> None:
        self._handle = handle
        self._made_from: Mapping[str, Column] | None = None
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
    def _summary(self) -> summary.Summary:
        return summary.summarize_dataset(self._node, self._handle)

    @override
    def __getitem__(self, key: object) -> View:
        # ds[row] and ds["column", row] are asked for in loops, so they skip the general rules.
        handle = self._handle
        if type(key) is int and 0 <= key < handle.rows:
            return Row(self._node, key, not handle.refusal)
        if type(key) is tuple and len(key) == 2 and type(key[0]) is str and type(key[1]) in _ROW_TYPES:
            name, row = key
            table, node = self._node, self._bare.get(name)
            if node is None and name in table.known_schema:
                node = self._bare[name] = one_column(table, name)
            if node is not None and 0 <= row < handle.rows:
                return Row(node, int(row), not handle.refusal)
        return super().__getitem__(key)

    @override
    def __setitem__(self, key: object, value: object) -> None:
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

    def __delitem__(self, rows: object) -> None:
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
    def __reduce__(self) -> tuple[object, ...]:
        return _reopen, (self._handle.pinned(), self._tokenized())

    def _tokenized(self) -> list[Column]:
        return [column for column in self._handle.columns.values() if column.tokenizer]

    @property
    def url(self) -> str:
        """The folder or URL that it is stored at."""
        return self._handle.url

    @property
    @override
    def shape(self) -> tuple[int]:
        """The row count, as a tuple."""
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

    def append(self, row: Mapping[str, object] | View) -> None:
        """Adds one row.

        Args:
            row: A value for each column, or one row of a view. A column that it lacks is left unwritten.

        Example:
            >>> ds = hub.Dataset("numbers", schema={"n": int})
            >>> ds.append({"n": 7})
            >>> ds["n"].compute()
            array([7])
        """
        row = row._for(self._handle.columns) if isinstance(row, View) else row
        assign.write_row(self._handle, self._handle.columns, row, None)

    def extend(self, rows: Iterable[object]) -> None:
        """Adds many rows: all of them, or none if one does not fit.

        Args:
            rows: An iterable of rows, a dict of columns, an Arrow table, a DataFrame or a view.

        Example:
            >>> ds = hub.Dataset("numbers", schema={"n": int})
            >>> ds.extend({"n": [1, 2, 3]})
            >>> len(ds)
            3
        """
        extend(self._handle, rows._node if isinstance(rows, View) else rows)

    def resize(self, n: int) -> None:
        """Adds unwritten rows, or deletes the last ones.

        Args:
            n: The new row count.

        Example:
            >>> ds = hub.Dataset("numbers", schema={"n": int})
            >>> ds.resize(2)
            >>> ds["n"].compute()
            array([0, 0])
        """
        reshape.resize(self._handle, opening.row_count(n))

    def add_column(self, name: str, type: object, values: object = None) -> None:
        """Adds a column, in place.

        Args:
            name: Its name.
            type: One from hub.schema, or a dtype.
            values: A list, an array or a view with a value for each row. By default it is left unwritten.

        Example:
            >>> ds = hub.ingest([{"n": 1}, {"n": 2}], "numbers")
            >>> ds.add_column("half", float, ds["n"] / 2)
            >>> ds["half"].compute().tolist()
            [0.5, 1.0]
        """
        if isinstance(type, list | np.ndarray | View):
            raise SchemaError(f"column {name!r} needs a type before its values: add_column(name, type, values).")
        reshape.add_column(self._handle, name, type, values._for if isinstance(values, View) else lambda _: values)

    def rename_column(self, old: str, new: str) -> None:
        """Renames a column, in place. No data is rewritten.

        Args:
            old: Its name.
            new: The name that it gets.

        Example:
            >>> ds = hub.Dataset("numbers", schema={"n": int})
            >>> ds.rename_column("n", "count")
            >>> ds.columns
            ['count']
        """
        reshape.rename_column(self._handle, old, new)

    def drop_column(self, name: str) -> None:
        """Removes a column, in place. Earlier versions keep it.

        Args:
            name: Its name.

        Example:
            >>> ds = hub.Dataset("numbers", schema={"n": int, "m": int})
            >>> ds.drop_column("m")
            >>> ds.columns
            ['n']
        """
        reshape.drop_column(self._handle, name)

    def commit(self, message: str = "") -> int:
        """Makes the writes durable and visible to others, and returns the version. With none, it makes no version.

        Args:
            message: What log() shows for it.

        Example:
            >>> ds = hub.Dataset("numbers", schema={"n": int})
            >>> ds.append({"n": 7})
            >>> ds.commit("add a row")
            1
        """
        return history.commit(self._handle, message)

    def flush(self) -> int:
        """commit() without a message.

        Example:
            >>> hub.Dataset("numbers", schema={"n": int}).flush()
            1
        """
        return self.commit()

    def discard(self) -> None:
        """Drops the writes that are not committed.

        Example:
            >>> ds = hub.ingest([{"n": 1}], "numbers")
            >>> ds.append({"n": 2})
            >>> ds.discard()
            >>> len(ds)
            1
        """
        self._handle.discard()

    def close(self) -> None:
        """Commits. After it, the handle only reads.

        Example:
            >>> ds = hub.Dataset("numbers", schema={"n": int})
            >>> ds.close()
            >>> ds.version
            1
        """
        lifecycle.close(self._handle)

    def refresh(self) -> None:
        """Moves to the latest version, keeping the writes that are not committed.

        Example:
            >>> writer, reader = hub.ingest([{"n": 1}], "numbers"), hub.load_dataset("numbers")
            >>> writer.append({"n": 2})
            >>> writer.close()
            >>> reader.refresh()
            >>> len(reader)
            2
        """
        self._handle.refresh()

    def log(self, limit: int | None = None) -> list[history.Commit]:
        """Returns the commits up to this handle's version, newest first.

        Args:
            limit: The most to return. By default, all.

        Example:
            >>> ds = hub.ingest([{"n": 1}], "numbers")
            >>> [(commit.version, commit.rows) for commit in ds.log()]
            [(1, 1)]
        """
        return history.history(self._handle, limit)

    def name_version(self, name: str) -> int:
        """Commits, names that version so that vacuum() keeps it, and returns its number.

        Args:
            name: Any string that is not all digits.

        Example:
            >>> hub.ingest([{"n": 1}], "numbers").name_version("first")
            1
            >>> len(hub.load_dataset("numbers", version="first"))
            1
        """
        return history.name_version(self._handle, name)

    def restore(self, version: int | str) -> int:
        """Commits a new version with the contents of an earlier one, and returns its number.

        Args:
            version: The earlier one's number or name.

        Example:
            >>> ds = hub.ingest([{"n": 1}], "numbers")
            >>> ds["n", 0] = 2
            >>> ds.restore(1), int(ds["n", 0])
            (3, 1)
        """
        return history.restore(self._handle, version)

    def branch(self, name: str) -> Dataset:
        """Commits, starts a branch at that version, and returns a handle on it. No data is copied.

        Args:
            name: Any string that is not all digits.

        Example:
            >>> ds = hub.ingest({"n": [1, 2]}, "numbers")
            >>> del ds.branch("cleaned")[0]
            >>> len(ds), len(hub.load_dataset("numbers", branch="cleaned"))
            (2, 1)
        """
        return dataset_of(branching.branch(self._handle, name))

    def branches(self) -> list[str]:
        """Returns the names of the dataset's branches, "main" first.

        Example:
            >>> hub.ingest({"n": [1]}, "numbers").branch("trial").branches()
            ['main', 'trial']
        """
        return list(registry.branches(self._handle.store))

    def drop_branch(self, name: str) -> None:
        """Removes a branch, with whatever of it was not merged. vacuum() then frees its data.

        Args:
            name: Its name.

        Example:
            >>> ds = hub.ingest({"n": [1]}, "numbers")
            >>> trial = ds.branch("trial")
            >>> ds.drop_branch("trial")
        """
        branching.drop(self._handle, name)

    def merge(self, name: str, on_conflict: Literal["raise", "ours", "theirs"] = "raise") -> int:
        """Brings in another branch's changes as one commit, and returns the version. No data is copied.

        Args:
            name: The other branch.
            on_conflict: For a cell, column or attr that both sides changed, or a row that one changed and the other
                deleted: "ours" keeps what is here, and "theirs" takes what is there.

        Example:
            >>> ds = hub.ingest({"n": [1, 2, 3]}, "numbers")
            >>> cleaned = ds.branch("cleaned")
            >>> del cleaned[0], ds[2]
            >>> version = ds.merge("cleaned")
            >>> ds["n"].compute()
            array([2])
        """
        return branching.merge(self._handle, name, on_conflict)

    def diff(self, old: int | str, new: int | str | None = None) -> Diff:
        """Returns what differs between two versions. It reads no cells.

        Args:
            old: A version of this branch, by its number or name, or a branch.
            new: Another. By default this handle's own, once it has committed.

        Example:
            >>> ds = hub.ingest({"n": [1]}, "numbers")
            >>> ds.append({"n": 2})
            >>> ds.diff(1).added["n"].compute()
            array([2])
        """
        later = branching.snapshot_of(self._handle, new)
        return Diff(branching.snapshot_of(self._handle, old), later)

    def verify(self) -> list[Damage]:
        """Commits, reads all of that version and of each other branch's newest, and returns what is damaged.

        Example:
            >>> hub.ingest([{"n": 1}], "numbers").verify()
            []
        """
        return maintenance.verify(self._handle)

    def compact(self) -> int:
        """Rewrites small and partly overwritten pieces as full ones, and returns the version.

        The rows stay the same. vacuum() then frees the old pieces.

        Example:
            >>> ds = hub.ingest([{"n": 1}], "numbers")
            >>> ds.append({"n": 2})
            >>> ds.compact()
            3
        """
        return maintenance.compact(self._handle)

    def vacuum(self, older_than: timedelta = timedelta(days=7), *, dry_run: bool = False) -> Freed:
        """Erases all branches' old versions, apart from named ones, and returns the objects, bytes and versions freed.

        Args:
            older_than: How long ago a version must have been replaced. Its readers fail once it is deleted.
            dry_run: Whether only to report what would be freed.

        Example:
            >>> hub.ingest([{"n": 1}], "numbers").vacuum(dry_run=True).bytes
            0
        """
        return maintenance.vacuum(self._handle, older_than, dry_run)

    def copy(self, tag: locations.Tag, storage_options: locations.Options = None) -> Dataset:
        """Copies it, with its history and branches and without decoding, and returns the copy. Again, it resumes.

        Args:
            tag: Where the copy goes: a name, a folder or a bucket's URL.
            storage_options: The endpoint and credentials for that place.

        Example:
            >>> len(hub.ingest([{"n": 1}], "numbers").copy("backup"))
            1
        """
        maintenance.copy(self._handle, locations.resolve(tag, storage_options))
        branch = registry.name_of(self._handle.reader) or MAIN_NAME
        copied = Dataset(tag, branch=branch, storage_options=storage_options)
        if copied._handle.snapshot.entry.content != self._handle.snapshot.entry.content:
            copied = Dataset(tag, version=self.version, branch=branch, storage_options=storage_options)
        copied._handle.adopt(each for each in self._tokenized() if each.tokenizer and not each.tokenizer.profile.stored)
        return copied

    def delete(self) -> None:
        """Deletes the dataset and all its versions, and nothing else that is stored beside it.

        Example:
            >>> hub.ingest([{"n": 1}], "numbers").delete()
            >>> hub.list_datasets()
            []
        """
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
    tag: locations.Tag,
    version: int | str | None = None,
    storage_options: locations.Options = None,
    *,
    branch: str = MAIN_NAME,
) -> Dataset:
    """Opens a dataset to read. It reads no rows, and never downloads from the Hugging Face Hub.

    Args:
        tag: A name under HUB_ROOT, a folder or a bucket's URL.
        version: A version's number or name. By default, the latest.
        storage_options: The endpoint and credentials for a bucket.
        branch: The branch to open.

    Example:
        >>> hub.ingest([{"n": 1}], "numbers").close()
        >>> hub.load_dataset("numbers")["n"].compute()
        array([1])
    """
    return Dataset(tag, "r", version=version, branch=branch, storage_options=storage_options)
