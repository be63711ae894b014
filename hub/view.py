"""View: the methods that users call. Each is thin, and hands its job to a module of its own."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Never, NoReturn, override

import numpy as np

from hub import hints
from hub.arguments import whole_number
from hub.arrays.convert import to_cells
from hub.batches.present import conformed, each_row, present
from hub.columns.column import Column
from hub.errors import ColumnNotFoundError, HubError, SchemaError, UncountedError, UsageError, brief, import_extra
from hub.hints import with_keyword_hints
from hub.locations import Options
from hub.runtime.lazy import LazyModule
from hub.runtime.pickling import Portable
from hub.schema import ColumnType
from hub.views import facts, indexing, lengths, swaps, text, tree
from hub.views.adapt import adapted
from hub.views.assign import assign, targets
from hub.views.node import FIRST_EPOCH, Node
from hub.views.operators import Operators
from hub.views.ops import choose, numbers
from hub.views.ops.batched import Batched
from hub.views.ops.concat import concatenated
from hub.views.ops.flat_map import FlatMap
from hub.views.ops.map import Map, Transform, declared_fields
from hub.views.ops.mix import Weights, mixed
from hub.views.ops.take import take
from hub.views.ops.zip import zipped
from hub.views.projection import names_of
from hub.views.sources.external import source_node
from hub.writing.handle import Handle

# Annotations quote these names, since help() evaluates the others and the libraries are slow to load.
if TYPE_CHECKING:
    import datasets
    import pandas as pd
    import pyarrow as pa
    import ray.data
    import tensorflow as tf
    import torch

    from hub.cluster import engine as engines
    from hub.curating import copies, filtering, leaks, subtracting
    from hub.dataset import Dataset
    from hub.exports import arrow_stream, files
    from hub.exports.pytorch import TorchDataset
    from hub.ingesting import store as storing
    from hub.notebook import describe as description
    from hub.notebook import display, summary
    from hub.training import loader as loading
    from hub.training import model_inputs as inputs
    from hub.training import preferences
    from hub.training.packing import pack as packing
    from hub.views.ops import search as searching
else:
    engines = LazyModule("hub.cluster.engine")
    copies = LazyModule("hub.curating.copies")
    filtering = LazyModule("hub.curating.filtering")
    subtracting = LazyModule("hub.curating.subtracting")
    arrow_stream = LazyModule("hub.exports.arrow_stream")
    files = LazyModule("hub.exports.files")
    leaks = LazyModule("hub.curating.leaks")
    storing = LazyModule("hub.ingesting.store")
    description = LazyModule("hub.notebook.describe")
    display = LazyModule("hub.notebook.display")
    summary = LazyModule("hub.notebook.summary")
    loading = LazyModule("hub.training.loader")
    inputs = LazyModule("hub.training.model_inputs")
    packing = LazyModule("hub.training.packing.pack")
    preferences = LazyModule("hub.training.preferences")
    searching = LazyModule("hub.views.ops.search")

Format = Literal["parquet", "jsonl", "csv", "verbatim_csv", "zarr", "bin", "megatron"]


class View(Operators):
    """A lazy selection of rows and columns, with its transforms. Its methods return new views.

    Brackets select and read nothing: view["a"], view[["a", "b"]], view[2:9], view[mask], view["a", 3]. compute() and
    iteration read. Comparing one column, as in view["a"] > 3, scans it and gives a numpy mask.

    Args:
        source: A list, a dict of columns, a DataFrame, an Arrow table, a map-style dataset, or any object with __len__
            and read(indices).

    Example:
        >>> view = hub.View({"word": ["a", "b", "c"], "n": [1, 5, 9]})
        >>> view[view["n"] > 3]["word"].compute()
        ['b', 'c']
    """

    _node: Node
    _dataset_of: ClassVar[Callable[[Handle], Dataset]]  # dataset.py sets it, since it imports this module
    _before: View | None = None  # what it gives when assigned, once a swap has overwritten it

    def __init__(self, source: object) -> None:
        self._node = source._node if isinstance(source, View) else source_node(source)

    @property
    def _streamed(self) -> Node:
        """For what takes its rows in order, and needs neither their count nor their numbers."""
        return self._node

    def _like(self, node: Node) -> View:
        """A view of what was made from this one's rows, and from no others."""
        return view_of(node)

    def _over(self, change: Callable[[Node], Node]) -> View:
        """The view after a change that keeps each row where it is."""
        return view_of(change(self._node))

    def __getitem__(self, key: object) -> View:
        node, row = indexing.index(*self._selection(), key)
        return view_of(node) if row is None else Row(node, row)

    def __getitems__(self, indices: Sequence[int]) -> NoReturn:
        """torch's DataLoader calls this. It would get lazy rows, one read each, and the same mix in every epoch."""
        raise UsageError(
            f"{self._node.place}: a DataLoader or a Trainer takes view.to_pytorch(), not the view itself. "
            "Or use view.loader(batch_size, output='torch') in place of a DataLoader."
        )

    def __setitem__(self, key: object, value: object) -> None:
        try:
            node, row = indexing.index(*self._selection(), key)
        except ColumnNotFoundError as error:
            raise ColumnNotFoundError(f"{error} To add one to a dataset, use add_column(name, type, values).") from None
        if isinstance(value, View):
            source, value = value, value._for(targets(node))
            swaps.keep_overwritten(node, row, source._node, self)
        assign(node, row, value)

    def _for(self, columns: Mapping[str, Column]) -> Any:
        """Reads it as these columns of a dataset must get it."""
        return (self if self._before is None else self._before)._over(lambda node: adapted(node, columns)).compute()

    def __len__(self) -> int:
        return len(self._node)

    def __iter__(self) -> Iterator[Any]:
        for batch in tree.batches(self._streamed):
            yield from each_row(batch)

    def __contains__(self, value: object) -> bool:
        """For several columns, a string asks for a column or a group of that name."""
        if isinstance(value, str) and not self._node.known_schema.bare:
            return any(f"{name}/".startswith(f"{value}/") for name in self.columns)
        return value in iter(self)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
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
    def __reduce__(self) -> tuple[object, ...]:
        return object.__new__, (View,), Portable(_node=tree.pinned(self._node))

    @property
    def columns(self) -> list[str]:
        """The columns' names. After a function that may add or drop some, it reads one row to know."""
        return names_of(self._node)

    @property
    def schema(self) -> dict[str, ColumnType]:
        """Each column's type, as a new dataset takes them. After a function, it reads one row to know."""
        return facts.column_types(self._node)

    @property
    def tokenizer(self) -> Any:
        """The tokenizer of its ids, as the kind of object that was passed, or None."""
        tokenizer = tree.tokenizer_of(self._node)
        return tokenizer and tokenizer.original()

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The row count, and for view["a"] a cell's axes after it, with None for an axis that varies."""
        schema = self._node.schema
        return (len(self._node), *(facts.cell_shape(schema.only) if schema.bare else ()))

    @property
    def dtype(self) -> np.dtype:
        """The dtype of view["a"]: int64 for ids and classes, and object for strings, bytes and JSON."""
        if not (schema := self._node.schema).bare:
            raise AttributeError("dtype")  # __getattr__ then gives the hint.
        return facts.cell_dtype(schema.only)

    @with_keyword_hints
    def compute(self) -> Any:
        """Reads the view, and returns a value, a row or a batch, which is the caller's to change.

        One column comes as an array where its rows have a declared shape, and else as a list. Several come as a dict of
        those. Nulls are None, or masked in an array.

        Example:
            >>> hub.View({"word": ["a", "b"], "n": [1, 5]}).compute()
            {'word': ['a', 'b'], 'n': array([1, 5])}
        """
        node = self._node
        batch = node.read(np.arange(len(node)), FIRST_EPOCH)
        if not node.known_schema.declared:
            with suppress(HubError):  # The rows that a function fails on may be outside this view.
                batch = conformed(batch, node.schema)
        return present(batch, node.place)

    @with_keyword_hints
    def numpy(self) -> Any:
        """The same as compute().

        Example:
            >>> hub.View(range(3)).numpy()
            array([0, 1, 2])
        """
        return self.compute()

    def indices(self) -> np.ndarray:
        """Returns its rows' numbers in the dataset. Reads nothing.

        Example:
            >>> hub.View(["a", "b", "c", "d"])[1::2].indices()
            array([1, 3])
        """
        return tree.origin(self._node, np.arange(len(self._node)))

    def sources(self) -> "pa.Table":
        """Returns a table with a line for each document in its rows: `row`, `dataset`, `version` and `source_row`.

        It sees through pack, mix, concat and any choice of rows. It commits pending writes, and reads no cells.

        Example:
            >>> ds = hub.ingest([{"text": "Hello world"}] * 3, "notes", tokenizer="gpt2")
            >>> ds.pack(6).sources().select(["row", "source_row"]).to_pydict()
            {'row': [0, 0, 1], 'source_row': [0, 1, 2]}
        """
        from hub.views.provenance import sources

        return sources(self._node)

    def lengths(self, column: str | None = None) -> np.ndarray:
        """Returns each row's count of tokens or characters, or the size of its first axis.

        For stored ids and ragged arrays it reads no values.

        Args:
            column: Which column. It may be left out where only one has lengths.

        Example:
            >>> hub.View(["one", "three"]).lengths()
            array([3, 5])
        """
        return lengths.lengths(self._node, column)

    def text(self, *columns: str) -> View:
        """Returns the same view, giving strings in place of token ids or class numbers.

        Args:
            *columns: Which columns. By default every tokenized one, or the class column of view["a"].

        Example:
            >>> ds = hub.Dataset("notes", schema={"text": str}, tokenizer="gpt2")
            >>> ds.append({"text": "Hello world"})
            >>> ds.text()[0].compute()
            {'text': 'Hello world'}
        """
        return self._over(lambda node: text.as_text(node, columns))

    def tokens(self, tokenizer: object = None) -> View:
        """Returns the same view, giving ids: the stored ones where the text is unchanged, else tokenized when read.

        Args:
            tokenizer: A name, a path or a tokenizer object. By default, the view's own.

        Example:
            >>> hub.View(["Hello world"]).tokens("gpt2")[0].compute().tolist()
            [15496, 995]
        """
        return self._over(lambda node: text.as_tokens(node, tokenizer))

    def transform(
        self, fn: Callable[..., object] | None = None, on: str | None = None, *, schema: object = None, **kwargs: object
    ) -> View:
        """Returns a view that calls fn(batch, **kwargs) as rows are read. The result takes the batch's place.

        Args:
            fn: Gets a batch as compute() gives it, and must keep its row count. None changes nothing.
            on: A column that fn gets alone. The others stay as they are.
            schema: The types of the results by name, or one type with `on`. By default a result keeps the type of the
                input of its name while its values fit, and others are inferred from one row.
            **kwargs: Passed on to fn.

        Example:
            >>> hub.View({"n": [1, 2]}).transform(lambda n: n * 10, on="n").compute()
            {'n': array([10, 20])}
        """
        return self._over(
            lambda node: node if fn is None else Transform(node, fn, on, kwargs, declared_fields(node, on, schema))
        )

    @with_keyword_hints
    def map(
        self, fn: Callable[..., object], on: str | None = None, seed: int | None = None, *, schema: object = None
    ) -> View:
        """Returns a view that calls fn(row) as rows are read. The result takes the row's place.

        Args:
            fn: Gets a row and returns a row. For one column it gets the value, and may return None for a null.
            on: A column that fn gets alone. The others stay as they are.
            seed: With one, the call is fn(row, rng), with a numpy Generator keyed on the seed, the epoch and the row.
            schema: The types of the results, as for transform().

        Example:
            >>> list(hub.View({"word": ["a", "b"]}).map(lambda row: {"twice": row["word"] * 2}))
            [{'twice': 'aa'}, {'twice': 'bb'}]
        """
        return self._over(lambda node: Map(node, fn, on, {}, declared_fields(node, on, schema), seed))

    @with_keyword_hints
    def flat_map(self, fn: Callable[[Any], Iterable[object]], on: str | None = None) -> FlatView:
        """Returns any number of rows for each row. Their count is not known, so they can only be stored or iterated.

        Args:
            fn: Gets a row, and returns a list of rows or yields them.
            on: A column that fn gets alone, and gives values of. The others are repeated for each of those.

        Example:
            >>> lines = hub.View({"id": [7, 8], "text": ["a b", ""]}).flat_map(str.split, on="text")
            >>> lines.store("words").compute()
            {'id': array([7, 7]), 'text': ['a', 'b']}
        """
        return FlatView(FlatMap(self._node, fn, on, {}, {}))

    def with_indices(self, name: str = "row") -> View:
        """Returns the same view with a column of its rows' numbers in the dataset, as indices() gives them.

        Args:
            name: The new column's name.

        Example:
            >>> hub.View({"word": ["a", "b", "c"]})[1:].with_indices().compute()
            {'word': ['b', 'c'], 'row': array([1, 2])}
        """
        return self._over(lambda node: numbers.with_indices(node, name))

    @with_keyword_hints
    def rename(self, names: Mapping[str, str]) -> View:
        """Returns the same view with columns under new names. Nothing stored changes.

        Args:
            names: The new name for each old one.

        Example:
            >>> hub.View({"a": [1], "b": [2]}).rename({"a": "x"}).columns
            ['x', 'b']
        """
        return self._over(lambda node: indexing.renamed(node, names))

    @with_keyword_hints
    def filter(
        self,
        fn: Callable[[Any], object],
        on: str | None = None,
        *,
        engine: Literal["local", "ray"] = "local",
        workers: int | None = None,
    ) -> View:
        """Returns the rows for which a function is true. Scans now.

        Args:
            fn: Gets each row. Tokenized columns give ids, so call text() first to test strings.
            on: A column whose value fn gets in place of the row. No other column is read.
            engine: "ray" shares the work out among a Ray cluster.
            workers: How many processes share the work, each with its own copy of fn. By default it stays in this one.

        Example:
            >>> hub.View({"n": [1, 2, 3, 4]}).filter(lambda n: n % 2 == 0, on="n").indices()
            array([1, 3])
        """
        return view_of(filtering.filtered(self._node, fn, on, engines.engine_named(engine, workers)))

    def without(self, view: View) -> View:
        """Returns its rows that are not in another view, in their order. Reads nothing.

        Args:
            view: A selection from the same dataset. Its columns and functions do not matter.

        Example:
            >>> words = hub.View(["cat", "dog", "cattle"])
            >>> list(words.without(words.search("cat")))
            ['dog']
        """
        if not isinstance(view, View):
            raise UsageError(f"without takes a view, not {brief(view)}. For row numbers or a mask: without(ds[rows]).")
        return view_of(subtracting.without(self._node, view._node))

    @with_keyword_hints
    def drop_nulls(self, *columns: str) -> View:
        """Returns the rows that have no null and no unwritten cell. Scans now.

        Args:
            *columns: The columns to look at. By default, all.

        Example:
            >>> list(hub.View(["a", None, "c"]).drop_nulls())
            ['a', 'c']
        """
        return view_of(choose.without_nulls(self._node, columns))

    @with_keyword_hints
    def unique(
        self,
        column: str | None = None,
        similarity: float | None = None,
        *,
        engine: Literal["local", "ray"] = "local",
        workers: int | None = None,
    ) -> View:
        """Returns the first row with each value, or the first of each group of near copies. Scans now.

        Args:
            column: Which column, if there are several. Tokenized text goes by its string. In JSON, true is not 1, 1 is
                1.0, and the order of keys does not matter.
            similarity: Texts or chats are near copies from this Jaccard similarity up, of their runs of 5 tokens, or
                of 5 words where they have no ids and in chats. 0.8 is usual.
            engine: "ray" shares the work out among a Ray cluster.
            workers: How many processes share the work. The result is the same for any number.

        Example:
            >>> hub.View({"word": ["a", "b", "a"]}).unique("word").indices()
            array([0, 1])
            >>> text = "It was the best of times, it was the worst of times"
            >>> hub.View([text, "Call me Ishmael", text + ", too"]).unique(similarity=0.8).indices()
            array([0, 1])
        """
        return view_of(copies.unique(self._node, column, similarity, engines.engine_named(engine, workers)))

    @with_keyword_hints
    def duplicates(
        self,
        column: str | None = None,
        similarity: float | None = None,
        *,
        engine: Literal["local", "ray"] = "local",
        workers: int | None = None,
    ) -> View:
        """Returns the rows that unique() would drop, with a column `duplicate_of`. Scans now.

        That column has the number of the row that is kept, as indices() gives it.

        Args:
            column: Which column, if there are several.
            similarity: With one, near copies count too, as in unique().
            engine: "ray" shares the work out among a Ray cluster.
            workers: How many processes share the work.

        Example:
            >>> hub.View({"word": ["a", "b", "b"]}).duplicates("word").compute()
            {'word': ['b'], 'duplicate_of': array([1])}
        """
        return view_of(copies.duplicates(self._node, column, similarity, engines.engine_named(engine, workers)))

    @with_keyword_hints
    def sort(self, column: str | None = None, reverse: bool = False) -> View:
        """Returns the rows in a column's order, stable and with nulls last. Scans now.

        Args:
            column: Which column, if there are several. Tokenized text goes by its string, and classes by number.
            reverse: Whether the largest comes first.

        Example:
            >>> hub.View({"n": [2, 3, 1]}).sort("n", reverse=True).indices()
            array([1, 0, 2])
        """
        return view_of(choose.ordered(self._node, column, reverse))

    @with_keyword_hints
    def shuffle(self, seed: int = 0) -> View:
        """Returns the rows in one fixed random order. Reads nothing.

        For training use loader(shuffle=True), which varies by epoch and reads faster. Either keeps the stages of a
        mix in order.

        Args:
            seed: Decides the order.

        Example:
            >>> sorted(hub.View(["a", "b", "c"]).shuffle(seed=1))
            ['a', 'b', 'c']
        """
        return view_of(choose.shuffled(self._node, seed))

    @with_keyword_hints
    def batch(self, n: int, drop_last: bool = False) -> View:
        """Returns a view whose rows are batches, unpadded. Reads nothing.

        Args:
            n: The rows in each batch.
            drop_last: Whether to leave out a last batch that is short.

        Example:
            >>> [batch.tolist() for batch in hub.View(range(5)).batch(2)]
            [[0, 1], [2, 3], [4]]
        """
        n, rows = whole_number("n", n), len(self._node)
        return view_of(Batched(self._node, n, rows - rows % n if drop_last else rows))

    @with_keyword_hints
    def split(self, *shares: float, seed: int = 0, by: str | None = None) -> tuple[View, ...]:
        """Returns random, disjoint parts that cover the view, each in stored order. Only `by` reads data.

        Args:
            *shares: Each part's share of the rows. They add up to 1.
            seed: Decides which rows go where.
            by: A column whose values decide, by their hash. Equal values stay together, and a row stays in its part as
                the dataset grows. The shares are then about those of the distinct values. A null is an error.

        Example:
            >>> train, test = hub.View(range(10)).split(0.8, 0.2)
            >>> len(train), len(test)
            (8, 2)
            >>> train, test = hub.View({"user": ["ann", "bo", "ann", "cy"]}).split(0.5, 0.5, by="user")
            >>> set(train["user"]) & set(test["user"])
            set()
        """
        return tuple(map(view_of, choose.split(self._node, shares, seed, by)))

    @with_keyword_hints
    def shard(self, index: int, count: int) -> View:
        """Returns one of `count` contiguous parts of nearly equal size. Reads nothing.

        Args:
            index: Which part, counting from 0.
            count: The number of parts.

        Example:
            >>> hub.View(range(7)).shard(2, 3).indices()
            array([4, 5, 6])
        """
        return view_of(choose.shard(self._node, index, count))

    def zip(self, other: object) -> View:
        """Returns a view with its columns and those of another, side by side.

        Args:
            other: A view of the same length with other column names, or anything that hub.View takes.

        Example:
            >>> list(hub.View({"a": ["x"]}).zip({"b": ["y"]}))
            [{'a': 'x', 'b': 'y'}]
        """
        return view_of(zipped(self._node, View(other)._node))

    def model_inputs(
        self,
        column: str,
        pair: str | None = None,
        labels: str | None = None,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        *,
        completion: str | None = None,
        keep: Sequence[str] = (),
        overflow: inputs.Overflow = "truncate",
        add_generation_prompt: bool = False,
    ) -> View:
        """Returns a view of what model(**batch) takes, as the tokenizer itself would give it.

        Its rows are unpadded, and its batches padded. It raises if a row would have nothing to learn.

        Args:
            column: The tokenized text or chat column.
            pair: A second text column, for a model that takes pairs.
            labels: The column that becomes `labels`.
            max_length: The most tokens in a row, special ones included.
            pad_to_multiple_of: Rounds each batch's width up to a multiple of this.
            completion: The column of answers, for `column` as the prompt. Only they are learned, as in TRL.
            keep: Other columns to pass through.
            overflow: Whether a row over `max_length` is truncated or dropped.
            add_generation_prompt: Gives prompts for generate(): padded and truncated on the left, with no labels.

        Example:
            >>> view = hub.View({"text": ["Hello world", "Hi"]}).tokens("bert-base-cased")
            >>> view.model_inputs("text").compute()["attention_mask"].tolist()
            [[1, 1, 1, 1], [1, 1, 1, 0]]
        """
        options = max_length, pad_to_multiple_of, completion, keep, overflow, add_generation_prompt
        return self._like(inputs.model_inputs(self._node, column, pair, labels, *options))

    def preference_inputs(
        self,
        prompt: str | None = "prompt",
        chosen: str = "chosen",
        rejected: str = "rejected",
        max_length: int | None = None,
        overflow: inputs.Overflow = "truncate",
    ) -> View:
        """Returns a view of what TRL's DPOTrainer makes of preference pairs, tokenized from their text as it is read.

        Rows have `prompt_ids`, `chosen_ids` and `rejected_ids`. Batches have `input_ids`, `attention_mask` and
        `completion_mask`, with the chosen rows first.

        Args:
            prompt: The column of texts or messages. With None, the prompt is what the two answers start with.
            chosen: The column of better answers.
            rejected: The column of worse answers.
            max_length: The most tokens in a prompt with one answer.
            overflow: Whether a row over `max_length` is truncated or dropped.

        Example:
            >>> pairs = hub.View({"prompt": ["The sky is"], "chosen": [" blue"], "rejected": [" a pie"]})
            >>> pairs.tokens("gpt2").preference_inputs().compute()["completion_mask"].tolist()
            [[0, 0, 0, 1, 1, 0], [0, 0, 0, 1, 1, 1]]
        """
        return self._like(preferences.preference_inputs(self._node, prompt, chosen, rejected, max_length, overflow))

    def pack(
        self,
        length: int,
        column: str | None = None,
        strategy: packing.Strategy | None = None,
        separator: packing.Separator | None = None,
        overflow: packing.Overflow | None = None,
    ) -> View:
        """Returns rows of `length` tokens, for model(**batch, use_cache=False). It commits, and keeps that version.

        Args:
            length: The tokens in each row.
            column: The tokenized column, if there are several.
            strategy: "concat" joins the documents and cuts anywhere. "best_fit" keeps those that fit whole, and pads.
                That is the default for chats and other rows with labels, which are kept.
            separator: What ends each document. By default, the tokenizer's end token.
            overflow: What becomes of a document over `length`. By default it is split; under "best_fit", one with
                labels is an error.

        Example:
            >>> packed = hub.View({"text": ["Hello world"] * 4}).tokens("gpt2").pack(6)
            >>> packed[0].compute()["input_ids"].tolist()
            [15496, 995, 50256, 15496, 995, 50256]
        """
        return view_of(packing.pack(self._node, length, column, strategy, separator, overflow))

    @with_keyword_hints
    def loader(
        self,
        batch_size: int | None = None,
        *,
        max_tokens: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        group: object = None,
        output: Literal["numpy", "torch"] = "numpy",
        device: "str | int | torch.device | None" = None,
        workers: int | None = None,
        collate: Callable[[list[Any]], object] | None = None,
    ) -> loading.Loader:
        """Padded batches for a training loop, shared out among ranks and resumable. Each pass is one epoch.

        Args:
            batch_size: The rows in each rank's batch.
            max_tokens: In place of batch_size: rows of similar length go together, and no padded array of a batch
                has more tokens than this. It reads every row's length now, and a longer row raises.
            shuffle: Whether each epoch has a random order of its own.
            seed: Decides that order. It must be the same on every rank.
            drop_last: Whether to leave out the rows that do not fill a last step.
            rank: Which rank this is. By default each pass finds it, from torch.distributed, JAX or RANK.
            world_size: How many ranks there are. By default it is found likewise, or from WORLD_SIZE.
            group: In place of those two, the data-parallel process group or mesh dimension.
            output: "numpy" or "torch".
            device: Where to move torch batches.
            workers: How many processes run the view's functions. By default one thread does.
            collate: Makes each batch from a list of its unpadded rows, in place of hub's padding.

        Example:
            >>> [batch.tolist() for batch in hub.View(range(5)).loader(2)]
            [[0, 1], [2, 3], [4]]
            >>> ids = hub.View([[1], [2, 3, 4], [5, 6]])
            >>> [batch.tolist() for batch in ids.loader(max_tokens=4)]
            [[[2, 3, 4]], [[5, 6], [1, 0]]]
            >>> list(ids.loader(2, collate=len))
            [2, 1]
        """
        return loading.Loader(
            self._node,
            batch_size,
            max_tokens,
            shuffle,
            seed,
            drop_last,
            rank,
            world_size,
            group,
            output,
            device,
            workers,
            collate,
            view_of,
        )

    @with_keyword_hints
    def to_pytorch(self, transform: Callable[[Any], object] | None = None) -> "TorchDataset":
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

    def collate(self, rows: Sequence[object]) -> Any:
        """Returns rows of this view, padded into one torch batch. It serves as a DataLoader's collate_fn.

        Args:
            rows: Rows as indexing the view or iterating over it gives them.

        Example:
            >>> view = hub.View({"n": [1, 2]})
            >>> view.collate(list(view))["n"]
            tensor([1, 2])
        """
        from hub.exports.pytorch import collate

        if type(rows) in (list, tuple):  # What a DataLoader passes is padded without making its rows.
            rows = [row.compute() if isinstance(row, Row) else row for row in rows]
        return collate(self._node, rows)

    @with_keyword_hints
    def to_tensorflow(
        self,
        batch_size: int | None = None,
        *,
        x: str | Sequence[str] | None = None,
        y: str | Sequence[str] | None = None,
        shuffle: bool = False,
        seed: int = 0,
    ) -> "tf.data.Dataset":
        """Returns a tf.data.Dataset that reads on demand, ordered and padded as by loader().

        Args:
            batch_size: The rows in each batch. None gives single rows.
            x: The column or columns that Keras gets as inputs.
            y: The column or columns that Keras gets as targets. Elements are then (x, y).
            shuffle: Whether each epoch has a random order of its own.
            seed: Decides that order.

        Example:
            >>> [batch["n"].numpy().tolist() for batch in hub.View({"n": [1, 2, 3]}).to_tensorflow(2)]
            [[1, 2], [3]]
        """
        from hub.exports.tensorflow import to_tensorflow

        return to_tensorflow(self._node, batch_size, x, y, shuffle, seed)

    def to_arrow(self) -> "pa.Table":
        """Reads the view into a pyarrow Table. An unwritten cell becomes a null.

        Example:
            >>> hub.View({"n": [1, None]}).to_arrow().to_pydict()
            {'n': [1, None]}
        """
        from hub.exports.arrow import to_arrow

        return to_arrow(self._node)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Gives DuckDB, Polars and pandas a new lazy stream of its rows, with ids and classes as strings."""
        return arrow_stream.stream(self._node).__arrow_c_stream__(requested_schema)

    def __arrow_c_schema__(self) -> object:
        """Without this, DuckDB opens several streams for one query."""
        return arrow_stream.stream(self._node).schema.__arrow_c_schema__()

    def to_pandas(self) -> "pd.DataFrame":
        """Reads the view into a DataFrame. An unwritten cell becomes a null.

        Example:
            >>> hub.View({"word": ["a", "b"], "n": [1, 5]}).to_pandas().shape
            (2, 2)
        """
        from hub.exports.pandas import to_pandas

        return to_pandas(self._node)

    def to_huggingface(self, *, lazy: bool = False) -> "datasets.Dataset":
        """Returns a datasets.Dataset, with features for its classes and media. Packed rows gain TRL's `seq_lengths`.

        Args:
            lazy: Reads rows on demand and copies nothing, for a trainer. The result can be indexed, shuffled and
                selected from, but not mapped or saved. By default the whole view is read into memory.

        Example:
            >>> hub.View({"n": [1, 5]}).to_huggingface(lazy=True)[1]
            {'n': 5}
        """
        import_extra("datasets", "datasets")
        from hub.exports.huggingface import exported, to_huggingface
        from hub.exports.lazy_dataset import LazyDataset

        return LazyDataset(exported(self._node)) if lazy else to_huggingface(self._node)

    def to_ray(self) -> "ray.data.Dataset":
        """Returns a Ray dataset that reads this version's rows on demand, in the view's columns alone.

        Example:
            >>> hub.View({"n": [1, 5]}).to_ray().count()
            2
        """
        from hub.cluster.datasource import to_ray

        return to_ray(self._node)

    def export(self, path: str | PathLike[str], format: Format | None = None, *, overwrite: bool = False) -> None:
        """Streams the view into a file, which appears only once it is complete.

        Args:
            path: A local path. A .jsonl or .csv file may also end in .gz, .bz2 or .zst.
            format: By default, the path's suffix.
            overwrite: Whether to replace a file that exists.

        Example:
            >>> hub.View({"n": [1, 5]}).export("numbers.parquet")
            >>> hub.scan("numbers.parquet").compute()
            {'n': array([1, 5])}
        """
        files.export(self._node, path, format, overwrite)

    @with_keyword_hints
    def store(
        self,
        tag: str | PathLike[str],
        *,
        mode: Literal["x", "w", "a"] = "x",
        schema: Mapping[str, object] | None = None,
        tokenizer: object = None,
        engine: Literal["local", "ray"] = "local",
        workers: int | None = None,
        storage_options: Options = None,
    ) -> "Dataset":
        """Streams the rows into a dataset, and returns it. Nothing is committed unless all of it succeeds.

        Args:
            tag: A name, a folder or a bucket's URL.
            mode: "x" refuses a dataset that exists, "w" replaces its contents, and "a" appends.
            schema: Types for some columns, in place of the view's.
            tokenizer: Tokenizes the text, in place of the view's tokenizer.
            engine: "ray" shares the work out among a Ray cluster.
            workers: How many processes share the work. By default one for each core where that pays, but a view
                with a function of yours stays in this process.
            storage_options: The endpoint and credentials for a bucket.

        Example:
            >>> ds = hub.View({"n": [1, 5]}).map(lambda n: n + 1, on="n").store("numbers")
            >>> ds["n"].compute()
            array([2, 6])
        """
        chosen = engines.engine_named(engine, workers)
        return View._dataset_of(storing.store(self._streamed, tag, mode, schema, tokenizer, chosen, storage_options))

    def search(self, pattern: str, on: str | None = None, regex: bool = False) -> View:
        """Returns the rows whose text matches. Scans now.

        Args:
            pattern: The text to look for.
            on: The column to look in. By default, every one that has text.
            regex: Whether the pattern is a regular expression.

        Example:
            >>> list(hub.View(["a cat", "a dog"]).search("cat"))
            ['a cat']
        """
        return view_of(searching.search(self._node, pattern, on, regex))

    def overlapping(
        self,
        other: View | Iterable[str],
        on: str | None = None,
        words: int = 13,
        *,
        engine: Literal["local", "ray"] = "local",
        workers: int | None = None,
    ) -> View:
        """Returns the rows that share a run of words with `other`, in any case, punctuation and spacing. Scans now.

        Args:
            other: Strings or a view, such as a benchmark's questions. Each text with fewer than `words` words is looked
                for whole. Those under 5 words are left out, and a warning counts them.
            on: The column to look in. By default, every one that has text.
            words: How long a run is. In a script without spaces, each character is a word.
            engine: "ray" shares the work out among a Ray cluster.
            workers: How many processes share the work. By default, a large view gets one for each core.

        Example:
            >>> corpus = hub.View(["Quiz: WHAT is the capital of Peru", "The capital of Peru is Lima."])
            >>> corpus.overlapping(["What is the capital of Peru?"]).indices()
            array([0])
        """
        texts = other._node if isinstance(other, View) else other
        return view_of(leaks.overlapping(self._node, texts, on, words, engines.engine_named(engine, workers)))

    def describe(self, max_length: int | None = None) -> description.Description:
        """Reads the view, or a sample of a large one, and returns each column's statistics.

        The result is a dict of plain values, which a notebook shows with plots. For a mix, its `sources` has each
        view's rows, tokens and repeats, in all and by stage.

        Args:
            max_length: A limit on tokens, to report what it would cut, and the rows left with nothing to learn.

        Example:
            >>> hub.View({"n": [1, None, 5]}).describe()["n"]["nulls"]
            1
        """
        return description.describe(self._node, max_length)

    def show(self, n: int = 20, start: int = 0) -> display.Page:
        """Reads a page of rows to look at: a table in a notebook, and text under print().

        Args:
            n: How many rows.
            start: The first row.

        Example:
            >>> "pear" in str(hub.View(["apple", "pear"]).show(1, start=1))
            True
        """
        return display.page(self._node, n, start)

    @override
    def __repr__(self) -> str:
        return display.repr_text("View", self._summary)

    def _repr_html_(self) -> str:
        return display.repr_html(self._summary, lambda: display.first_rows_html(self._node))

    def _summary(self) -> summary.Summary:
        return summary.summarize(self._node)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self._node.known_schema)


def view_of(node: Node) -> View:
    view = View.__new__(View)
    view._node = node
    swaps.made(view)
    return view


class FlatView(View):
    """What flat_map() gives: rows that can be stored or iterated over, and have no numbers until they are stored."""

    def __init__(self, node: FlatMap) -> None:
        self._flat = node

    @property
    @override
    def _node(self) -> Node:  # type: ignore[override]
        raise UncountedError(
            f"{self._flat.place}: the rows of flat_map() have no count and no numbers until they are stored. "
            "Call store(tag) and go on from that dataset, or iterate over them."
        )

    @property
    @override
    def _streamed(self) -> Node:
        return self._flat

    @override
    def __getattr__(self, name: str) -> NoReturn:  # type: ignore[misc]
        raise hints.no_attribute("'FlatView' object", name, hints.VIEW)

    @override
    def __reduce__(self) -> tuple[object, ...]:
        return object.__new__, (FlatView,), Portable(_flat=tree.pinned(self._flat))

    @override
    def _repr_html_(self) -> str:
        return display.repr_html(self._summary, str)

    @override
    def _summary(self) -> summary.Summary:
        return summary.summarize(self._flat.child, "flat_map")


class Row(View):
    """One row of a view, or one cell. Reading many of these at random is common, so it builds no node until asked."""

    def __init__(self, parent: Node, row: int, writable: bool = True) -> None:
        self._parent = parent
        self._row = row
        if writable:
            swaps.made(self)

    @cached_property
    @override
    def _node(self) -> Node:  # type: ignore[override]
        return take(self._parent, range(self._row, self._row + 1))

    @override
    def _over(self, change: Callable[[Node], Node]) -> View:
        return Row(change(self._parent), self._row)

    @override
    def _like(self, node: Node) -> View:
        return Row(node, 0) if len(node) else view_of(node)

    @override
    def _selection(self) -> tuple[Node, int | None]:
        return self._parent, self._row

    @override
    def _summary(self) -> summary.Summary:
        return summary.summarize(self._node, "Row")

    @override
    def compute(self, **refused: Never) -> Any:
        # The base method raises, with its hints. Its decorator would slow down each read of a row.
        return super().compute(**refused) if refused else self._parent.row(self._row)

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
    def __contains__(self, value: object) -> bool:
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
    def __reduce__(self) -> tuple[object, ...]:
        return object.__new__, (Row,), Portable(_parent=tree.pinned(self._parent), _row=self._row)


def concat(views: Sequence[object]) -> View:
    """Returns the views' rows, one view after another.

    Args:
        views: Views with the same columns. Those that differ in tokenizer, dtype or classes are refused.

    Example:
        >>> list(hub.concat([hub.View(["a"]), hub.View(["b", "c"])]))
        ['a', 'b', 'c']
    """
    return view_of(concatenated(_nodes_of(views)))


def mix(
    views: Sequence[object], weights: Weights, seed: int = 0, length: int | None = None, *, sample: bool = True
) -> View:
    """Returns rows drawn from the views in exact shares. Reads nothing.

    A view repeats a row only once it has given them all, and goes on where it was in the next stage and epoch.

    Args:
        views: Views with the same columns.
        weights: Each view's share of the rows, in any unit. Or a schedule, {first_row: weights}, whose stages a
            shuffle keeps in order.
        seed: Decides which rows are drawn, and how they are interleaved.
        length: The rows in an epoch. By default, as many as the views have together.
        sample: Whether a view gives blocks of rows from all over it. If not, it gives its rows in order.

    Example:
        >>> sorted(hub.mix([hub.View(["a"]), hub.View(["b"])], [3, 1], length=4))
        ['a', 'a', 'a', 'b']
        >>> list(hub.mix([hub.View(["a"]), hub.View(["b"])], {0: [1, 0], 3: [0, 1]}, length=5))
        ['a', 'a', 'a', 'b', 'b']
    """
    return view_of(mixed(_nodes_of(views), weights, seed, length, sample))


def _nodes_of(views: Sequence[object]) -> list[Node]:
    if isinstance(views, Mapping | View):
        way = "For a dict of views, pass list(views.values())." if isinstance(views, Mapping) else "Pass [a, b]."
        raise UsageError(f"Expected a list of views, not a {type(views).__name__}. {way}")
    return [View(each)._node for each in views]
