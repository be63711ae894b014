"""A Hugging Face dataset that reads a view on demand, for trainers that take no other class."""

import sys
from collections.abc import Callable, Iterable, Iterator
from inspect import isfunction
from typing import TYPE_CHECKING, Any, NoReturn, Self, override

import numpy as np
import pyarrow as pa
from datasets import Dataset, Features
from datasets.formatting import PythonFormatter

from hub.arguments import whole_number
from hub.errors import UsageError
from hub.exports.arrow import arrow_schema, record_batch
from hub.exports.huggingface import POSITIONS, as_dataset, converted, new_fingerprint, usual_schema
from hub.runtime.pickling import Portable
from hub.views import indexing
from hub.views.node import Epoch, Node
from hub.views.ops.map import Map
from hub.views.ops.mix import frozen, moving_mixes
from hub.views.ops.take import take
from hub.views.tree import walk

if TYPE_CHECKING:
    from hub.exports.epochs import SharedEpoch

ITERATION_ROWS = 64
# The inherited methods that need no data, or get it through those that LazyDataset overrides.
INHERITED = {"select_columns", "shuffle", "skip", "take", "cleanup_cache_files"}


class Reader:
    """What the copies of a dataset share, so that a trainer's copy holds no second view and has the same epoch."""

    def __init__(self, node: Node) -> None:
        self.node, self.schema = node, arrow_schema(node)
        self.usual_schema = usual_schema(self.schema, node)
        self.epoch: SharedEpoch | None = None
        if moving_mixes(node) or any(isinstance(each, Map) and each.seed is not None for each in walk(node)):
            from hub.exports import epochs  # It loads torch.

            self.epoch = epochs.SharedEpoch(len(node), node.place)

    def read(self, rows: np.ndarray) -> pa.Table:
        epoch = Epoch(self.epoch.read(len(rows)) if self.epoch else 0)
        return pa.Table.from_batches([record_batch(self.node, rows, self.schema, epoch)])

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    @override
    def __getstate__(self) -> Portable:
        return Portable(vars(self))


class LazyDataset(Dataset):
    """Its own table has only nulls, which take no memory. Whatever would read that table raises instead."""

    def __init__(self, node: Node) -> None:
        self._reader = Reader(node)
        self._features = as_dataset(self._reader.read(np.arange(0)), node).features
        # No real column can be concatenated with one of this type, and the error then shows the name.
        empty = pa.StructArray.from_arrays([pa.nulls(len(node))], ["lazy: combine the views with hub.concat()"])
        super().__init__(pa.table(dict.fromkeys(self._features, empty)), fingerprint=new_fingerprint())
        # SFTTrainer refuses to prepare, and so to cut, a dataset of this format. A concatenation inherits it.
        super().set_format("custom", transform=_refuse_combined)

    @property
    @override
    def features(self) -> Features:
        return Features({name: self._features[name] for name in self.column_names})

    @override
    def __len__(self) -> int:
        if self._reader.epoch:
            self._reader.epoch.follow(sys._getframe(1))
        return self.num_rows

    def set_epoch(self, epoch: int) -> None:
        """Moves a mix or a seeded map on to this epoch, in a DataLoader's workers too. Trainers do so themselves."""
        epoch = whole_number("epoch", epoch, 0)
        if self._reader.epoch:
            self._reader.epoch.set(epoch)

    @override
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return super().__getitem__(key)  # a Column, which reads through this dataset
        reader = self._reader
        rows = indexing.rows(reader.node, key)
        table = converted(reader.read(np.atleast_1d(rows)), reader.usual_schema, reader.node).select(self.column_names)
        # Making a Dataset of each batch would take longer than reading it.
        formatter = PythonFormatter(self._features)
        return formatter.format_row(table) if isinstance(rows, int) else formatter.format_batch(table)

    @override
    def __iter__(self) -> Iterator[dict[str, Any]]:
        start, count = 0, 1  # Trainers look at the first row alone.
        while start < self.num_rows:
            batch = self[start : start + count]
            yield from (dict(zip(batch, values)) for values in zip(*batch.values()))
            start, count = start + count, ITERATION_ROWS

    @override
    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[dict[str, list[Any]]]:
        size = whole_number("batch_size", batch_size)
        stop = self.num_rows - (self.num_rows % size if drop_last_batch else 0)
        return (self[start : start + size] for start in range(0, stop, size))

    @override
    def select(self, indices: Iterable[int], *_: object, **__: object) -> Dataset:
        """The other arguments concern cache files, of which there are none."""
        node = self._reader.node
        rows = np.asarray(indexing.rows(node, np.fromiter(indices, np.int64)))
        # As with a view's slice, rows that are left out of a mix stay out in later epochs.
        return self._of(take(frozen(node) if node.moves and len(np.unique(rows)) < len(node) else node, rows))

    @override
    def shard(self, num_shards: int, index: int, contiguous: bool = True, *_: object, **__: object) -> Dataset:
        """As with a view's shard, a mix goes on in later epochs."""
        rows = Dataset.from_dict({"row": np.arange(self.num_rows)}).shard(num_shards, index, contiguous)
        return self._of(take(self._reader.node, np.asarray(rows.with_format("numpy")[:]["row"], np.int64)))

    def _of(self, node: Node) -> Dataset:
        return LazyDataset(node).select_columns(self.column_names)

    @override
    def remove_columns(self, column_names: str | list[str], **options: str) -> Dataset:
        """SFTTrainer removes the mask and the positions, without which view.collate would lose the rows' bounds."""
        names = [column_names] if isinstance(column_names, str) else column_names
        if "input_ids" in self.column_names and "input_ids" not in names:
            names = [name for name in names if name not in ("attention_mask", POSITIONS)]
        return super().remove_columns(names, **options)


def _refuse_combined(batch: object) -> NoReturn:
    raise UsageError(
        "Datasets from to_huggingface(lazy=True) hold no rows to combine. Use hub.concat() or hub.mix() on the views, "
        "and export the result."
    )


def _refusing(name: str) -> Callable[..., NoReturn]:
    def method(self: LazyDataset, *args: object, **kwargs: object) -> NoReturn:
        advice = "Do that to the view before exporting it, or leave out lazy=True."
        if name == "map" and "prompt_ids" in self.column_names:
            advice = (
                "Give DPOTrainer a subclass whose _prepare_dataset returns its dataset. "
                "For precompute_ref_log_probs, also leave out lazy=True."
            )
        raise UsageError(
            f"{self._reader.node.place}: a dataset from to_huggingface(lazy=True) has no {name}(). {advice}"
        )

    return method


for _name, _value in vars(Dataset).items():
    if isfunction(_value) and not _name.startswith("_") and _name not in INHERITED | vars(LazyDataset).keys():
        setattr(LazyDataset, _name, _refusing(_name))
