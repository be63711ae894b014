"""View: the methods that users call. Each is thin, and hands its job to a module of its own."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, override

import numpy as np

import hub
from hub import hints
from hub.arguments import whole_number
from hub.arrays.convert import to_cells
from hub.batches.present import conformed, present, to_rows
from hub.errors import ColumnNotFoundError, HubError, SchemaError, UsageError
from hub.hints import with_keyword_hints
from hub.notebook import display
from hub.notebook.describe import Description, describe
from hub.notebook.summary import Summary, summarize
from hub.runtime.pickling import Portable
from hub.schema import ColumnType
from hub.training import model_inputs
from hub.training.packing import pack as packing
from hub.views import facts, indexing, lengths, swaps, text, tree
from hub.views.adapt import adapted
from hub.views.assign import assign, targets
from hub.views.node import FIRST_EPOCH, Node
from hub.views.operators import Operators
from hub.views.ops import choose
from hub.views.ops.batched import Batched
from hub.views.ops.concat import concatenated
from hub.views.ops.map import Map, Transform, declared_fields
from hub.views.ops.mix import mixed
from hub.views.ops.take import take
from hub.views.ops.zip import zipped
from hub.views.projection import names_of
from hub.views.sources.external import source_node
from hub.writing.handle import Handle


class View(Operators):
    """A lazy selection of rows and columns, with its transforms. Its methods return new views.

    hub.View(source) makes one of a list, a map-style dataset, or any object with __len__ and read(indices).
    """

    _node: Node
    _dataset_of: ClassVar[Callable[[Handle], Any]]  # dataset.py sets it, since it imports this module
    _before: View | None = None  # what it gives when assigned, once a swap has overwritten it

    def __init__(self, source: Any) -> None:
        self._node = source._node if isinstance(source, View) else source_node(source)

    def _over(self, change: Callable[[Node], Node]) -> View:
        """The view after a change that keeps each row where it is."""
        return view_of(change(self._node))

    def __getitem__(self, key: Any) -> View:
        node, row = indexing.index(*self._selection(), key)
        return view_of(node) if row is None else Row(node, row)

    def __setitem__(self, key: Any, value: Any) -> None:
        try:
            node, row = indexing.index(*self._selection(), key)
        except ColumnNotFoundError as error:
            raise ColumnNotFoundError(f"{error} To add one to a dataset, use add_column(name, type, values).") from None
        if isinstance(value, View):
            source, value = value, value._for(targets(node))
            swaps.keep_overwritten(node, row, source._node, self)
        assign(node, row, value)

    def _for(self, columns: Mapping[str, Any]) -> Any:
        """Reads it as these columns of a dataset must get it."""
        return (self if self._before is None else self._before)._over(lambda node: adapted(node, columns)).compute()

    def __len__(self) -> int:
        return len(self._node)

    def __iter__(self) -> Iterator[Any]:
        for batch in tree.batches(self._node):
            yield from to_rows(batch)

    def __contains__(self, value: Any) -> bool:
        """For several columns, a string asks for a column or a group of that name."""
        if isinstance(value, str) and not self._node.known_schema.bare:
            return any(f"{name}/".startswith(f"{value}/") for name in self.columns)
        return value in iter(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        value = self.compute()
        if value is None or (isinstance(value, list | np.ma.MaskedArray) and to_cells(value).null_rows() is not None):
            raise SchemaError(f"{self._node.place}: a plain array cannot hold a null. Use drop_nulls(), or compute().")
        try:
            if not isinstance(value, dict):
                return np.asarray(value, dtype)
        except ValueError:
            pass
        raise UsageError(
            "Only one column whose rows have one shape makes an array. Use compute(), to_pandas() or loader()."
        )

    def __reversed__(self) -> Iterator[Any]:
        return iter(self[::-1])

    if not TYPE_CHECKING:  # Type checkers would take it to allow any name.

        def __getattr__(self, name: str) -> NoReturn:
            columns = () if name.startswith("_") else self._selection()[0].known_schema
            raise hints.no_attribute(f"{type(self).__name__!r} object", name, hints.VIEW, columns)

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (View,), Portable(_node=tree.pinned(self._node))

    @property
    def columns(self) -> list[str]:
        """The columns' names. After a function that may add or drop some, it reads one row to know."""
        return names_of(self._node)

    @property
    def schema(self) -> dict[str, ColumnType]:
        """."""
        return facts.column_types(self._node)

    @property
    def tokenizer(self) -> Any:
        """."""
        tokenizer = tree.tokenizer_of(self._node)
        return tokenizer and tokenizer.original()

    @property
    def shape(self) -> tuple[int | None, ...]:
        """."""
        schema = self._node.schema
        return (len(self._node), *(facts.cell_shape(schema.only) if schema.bare else ()))

    @property
    def dtype(self) -> np.dtype:
        """."""
        if not (schema := self._node.schema).bare:
            raise AttributeError("dtype")  # __getattr__ then gives the hint.
        return facts.cell_dtype(schema.only)

    @with_keyword_hints
    def compute(self) -> Any:
        """Reads it: a value, a row or a batch. The result is the caller's to change."""
        node = self._node
        batch = node.read(np.arange(len(node)), FIRST_EPOCH)
        if not node.known_schema.declared:
            with suppress(HubError):  # The rows that a function fails on may be outside this view.
                batch = conformed(batch, node.schema)
        return present(batch, node.place)

    @with_keyword_hints
    def numpy(self) -> Any:
        """The same as compute()."""
        return self.compute()

    def indices(self) -> np.ndarray:
        """Its rows' numbers in the dataset."""
        return tree.origin(self._node, np.arange(len(self._node)))

    def lengths(self, column: str | None = None) -> np.ndarray:
        """Each row's tokens, characters or first axis. For ids and ragged arrays it reads no values."""
        return lengths.lengths(self._node, column)

    def text(self, *columns: str) -> View:
        """The same view, giving strings for these columns: by default, every tokenized one."""
        return self._over(lambda node: text.as_text(node, columns))

    def tokens(self, tokenizer: Any = None) -> View:
        """The same view, giving ids: the stored ones where the text is unchanged, else tokenized as it is read."""
        return self._over(lambda node: text.as_tokens(node, tokenizer))

    def transform(
        self, fn: Callable[..., Any] | None = None, on: str | None = None, *, schema: object = None, **kwargs: object
    ) -> View:
        """Calls fn(batch, **kwargs) as rows are read, or with column `on` alone. It must keep the row count."""
        return self._over(
            lambda node: node if fn is None else Transform(node, fn, on, kwargs, declared_fields(node, on, schema))
        )

    @with_keyword_hints
    def map(
        self, fn: Callable[..., Any], on: str | None = None, seed: int | None = None, *, schema: object = None
    ) -> View:
        """Calls fn(row) as rows are read. With a seed, fn(row, rng): a Generator keyed on seed, epoch and row."""
        return self._over(lambda node: Map(node, fn, on, {}, declared_fields(node, on, schema), seed))

    @with_keyword_hints
    def rename(self, names: dict[str, str]) -> View:
        """The same view with columns under new names, given as {old: new}."""
        return self._over(lambda node: indexing.renamed(node, names))

    @with_keyword_hints
    def filter(self, fn: Callable[[Any], Any], on: str | None = None) -> View:
        """The rows for which fn(row), or fn(value of column `on`), is true. Scans now."""
        return view_of(choose.filtered(self._node, fn, on))

    @with_keyword_hints
    def drop_nulls(self, *columns: str) -> View:
        """The rows that have no null in these columns: by default, in any. Scans now."""
        return view_of(choose.without_nulls(self._node, columns))

    @with_keyword_hints
    def unique(self, column: str | None = None) -> View:
        """The first row with each value. A tokenized column is compared by its text. Scans now."""
        return view_of(choose.unique(self._node, column))

    @with_keyword_hints
    def sort(self, column: str | None = None, reverse: bool = False) -> View:
        """The rows in the column's order, stable and with nulls last. Scans now."""
        return view_of(choose.ordered(self._node, column, reverse))

    @with_keyword_hints
    def shuffle(self, seed: int = 0) -> View:
        """The rows in one fixed random order. For training, loader(shuffle=True) varies by epoch and reads faster."""
        return view_of(choose.shuffled(self._node, seed))

    @with_keyword_hints
    def batch(self, n: int, drop_last: bool = False) -> View:
        """A view whose rows are batches of n rows."""
        n, rows = whole_number("n", n), len(self._node)
        return view_of(Batched(self._node, n, rows - rows % n if drop_last else rows))

    @with_keyword_hints
    def split(self, *shares: float, seed: int = 0) -> tuple[View, ...]:
        """Random, disjoint parts that cover it, each in stored order."""
        return tuple(map(view_of, choose.split(self._node, shares, seed)))

    @with_keyword_hints
    def shard(self, index: int, count: int) -> View:
        """One of `count` contiguous parts of nearly equal size."""
        return view_of(choose.shard(self._node, index, count))

    def zip(self, other: Any) -> View:
        """Its columns and those of another view of the same length."""
        return view_of(zipped(self._node, View(other)._node))

    def model_inputs(
        self,
        column: str,
        pair: str | None = None,
        labels: str | None = None,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
    ) -> View:
        """What model(**batch) takes, as the tokenizer itself would give it. Rows are unpadded, batches padded."""
        return self._over(
            lambda node: model_inputs.model_inputs(node, column, pair, labels, max_length, pad_to_multiple_of)
        )

    def pack(
        self,
        length: int,
        column: str | None = None,
        strategy: packing.Strategy = "concat",
        separator: packing.Separator | None = None,
    ) -> View:
        """Rows of `length` tokens, for model(**batch, use_cache=False). It commits, and keeps that version."""
        return view_of(packing.pack(self._node, length, column, strategy, separator))

    @with_keyword_hints
    def loader(
        self,
        batch_size: int,
        *,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        group: Any = None,
        output: str = "numpy",
        device: Any = None,
        workers: int | None = None,
    ) -> hub.Loader:
        """Padded batches for a training loop, shared out among ranks and resumable. Each pass is one epoch.

        Args:
            batch_size: The rows in each rank's batch.
            shuffle: Whether each epoch has a random order of its own.
            seed: Decides that order. It must be the same on every rank.
            drop_last: Whether to leave out the rows that do not fill a last step.
            rank: Which rank this is. By default each pass finds it, from torch.distributed, JAX or RANK.
            world_size: How many ranks there are. By default it is found likewise, or from WORLD_SIZE.
            group: In place of those two, the data-parallel process group or mesh dimension.
            output: "numpy" or "torch".
            device: Where to move torch batches.
            workers: How many processes run the view's functions. By default one thread does.

        Example:
            >>> [batch.tolist() for batch in hub.View(range(5)).loader(2)]
            [[0, 1], [2, 3], [4]]
        """
        return hub.Loader(
            self._node, batch_size, shuffle, seed, drop_last, rank, world_size, group, output, device, workers
        )

    @with_keyword_hints
    def to_pytorch(self, transform: Callable[[Any], Any] | None = None) -> Any:
        """A map-style torch dataset, whose rows a stock DataLoader pads and batches.

        Args:
            transform: Gets each row, as numpy. What it returns is padded as well.

        Example:
            >>> from torch.utils.data import DataLoader
            >>> next(iter(DataLoader(hub.View(range(5)).to_pytorch(), batch_size=2)))
            tensor([0, 1])
        """
        from hub.exports.pytorch import TorchDataset

        return TorchDataset(self._node, transform)

    def collate(self, rows: Sequence[Any]) -> Any:
        """Plain rows of this view, padded into a torch batch."""
        from hub.exports.pytorch import collate

        return collate(self._node, rows)

    @with_keyword_hints
    def to_tensorflow(
        self, batch_size: int | None = None, *, x: Any = None, y: Any = None, shuffle: bool = False, seed: int = 0
    ) -> Any:
        """A tf.data.Dataset, ordered and padded as by loader(). With x and y, it gives tuples for Keras."""
        from hub.exports.tensorflow import to_tensorflow

        return to_tensorflow(self._node, batch_size, x, y, shuffle, seed)

    def to_arrow(self) -> Any:
        """Reads it into a pyarrow Table."""
        from hub.exports.arrow import to_arrow

        return to_arrow(self._node)

    def to_pandas(self) -> Any:
        """Reads it into a DataFrame."""
        from hub.exports.pandas import to_pandas

        return to_pandas(self._node)

    def to_huggingface(self) -> Any:
        """Reads it into a datasets.Dataset."""
        from hub.exports.huggingface import to_huggingface

        return to_huggingface(self._node)

    def to_ray(self) -> Any:
        """A Ray dataset that reads this version's rows, in the view's columns alone."""
        from hub.cluster.datasource import to_ray

        return to_ray(self._node)

    def export(self, path: str | PathLike[str], format: str | None = None, *, overwrite: bool = False) -> None:
        """Streams it into a .parquet, .jsonl, .csv, .zarr or .bin file, or into format="megatron"."""
        from hub.exports.files import export

        export(self._node, path, format, overwrite)

    @with_keyword_hints
    def store(
        self,
        tag: str | PathLike[str],
        *,
        mode: str = "x",
        schema: Mapping[str, Any] | None = None,
        tokenizer: Any = None,
        engine: str = "local",
        storage_options: Mapping[str, Any] | None = None,
    ) -> Any:
        """Streams its rows into a Dataset, which it returns. Nothing is committed unless all of it succeeds."""
        from hub.ingesting.store import store

        return View._dataset_of(store(self._node, tag, mode, schema, tokenizer, engine, storage_options))

    def search(self, pattern: str, on: str | None = None, regex: bool = False) -> View:
        """The rows whose text matches, in column `on` or in any. Scans now."""
        from hub.views.ops.search import search

        return view_of(search(self._node, pattern, on, regex))

    def describe(self, max_length: int | None = None) -> Description:
        """Statistics by column, and what `max_length` would cut: a mapping, which a notebook shows with plots."""
        return describe(self._node, max_length)

    def show(self, n: int = 20, start: int = 0) -> display.Page:
        """A page of rows to look at."""
        return display.page(self._node, n, start)

    @override
    def __repr__(self) -> str:
        return display.repr_text("View", self._summary)

    def _repr_html_(self) -> str:
        return display.repr_html(self._summary, lambda: display.first_rows_html(self._node))

    def _summary(self) -> Summary:
        return summarize(self._node)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self._node.known_schema)


def view_of(node: Node) -> View:
    view = View.__new__(View)
    view._node = node
    swaps.made(view)
    return view


class Row(View):
    """One row of a view, or one cell. Reading many of these at random is common, so it builds no node until asked."""

    def __init__(self, parent: Node, row: int) -> None:
        self._parent = parent
        self._row = row
        swaps.made(self)

    @cached_property
    @override
    def _node(self) -> Node:  # type: ignore[override]
        return take(self._parent, range(self._row, self._row + 1))

    @override
    def _over(self, change: Callable[[Node], Node]) -> View:
        return Row(change(self._parent), self._row)

    @override
    def _selection(self) -> tuple[Node, int | None]:
        return self._parent, self._row

    @override
    def _summary(self) -> Summary:
        return summarize(self._node, "Row")

    @override
    @with_keyword_hints
    def compute(self) -> Any:
        return self._parent.row(self._row)

    @override
    def __len__(self) -> int:
        value = self.compute()
        if not hasattr(value, "__len__"):
            raise TypeError("This view is a single value, which has no length. Use compute().")
        return len(value)

    @override
    def __iter__(self) -> Iterator[Any]:
        return iter(self.compute())

    @override
    def __contains__(self, value: Any) -> bool:
        return value in self.compute()

    @override
    def __reversed__(self) -> Iterator[Any]:
        return reversed(self.compute())

    @property
    @override
    def shape(self) -> tuple[int | None, ...]:
        shape = super().shape[1:]
        return getattr(self.compute(), "shape", shape) if None in shape else shape

    def _scalar(self) -> Any:
        schema = self._parent.schema
        if not schema.bare or facts.cell_shape(schema.only):
            raise TypeError(
                f"{self._parent.place}: this view is a row or an array, not one value. "
                "Name a column, use text() for a tokenized one, or read it with compute()."
            )
        return self.compute()

    def __bool__(self) -> bool:
        return bool(self._scalar())

    def __int__(self) -> int:
        return int(self._scalar())

    def __index__(self) -> int:
        return operator.index(self._scalar())

    def __float__(self) -> float:
        return float(self._scalar())

    def __round__(self, digits: int | None = None) -> float:
        return round(self._scalar(), digits)

    @override
    def __format__(self, spec: str) -> str:
        return format(self._scalar(), spec) if spec else str(self)

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (Row,), Portable(_parent=tree.pinned(self._parent), _row=self._row)


def concat(views: Sequence[Any]) -> View:
    """The views' rows, one view after another. Columns that are tokenized differently are refused."""
    return view_of(concatenated([View(each)._node for each in views]))


def mix(views: Sequence[Any], weights: Sequence[float], seed: int = 0, length: int | None = None) -> View:
    """Rows drawn from the views in these shares. One that runs out repeats; one that does not goes on next epoch."""
    return view_of(mixed([View(each)._node for each in views], weights, seed, length))
