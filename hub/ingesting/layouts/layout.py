"""The rules that a task applies to each file: whether it is read, and the columns that its path gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from hub.ingesting.block import AmbiguousError, Block
from hub.ingesting.files.listing import Entry
from hub.ingesting.files.names import storable
from hub.ingesting.layouts.classes import Classes, Folders
from hub.ingesting.layouts.metadata import Metadata, key_of
from hub.ingesting.layouts.partitions import TEXT, is_partition, partition_values
from hub.ingesting.layouts.splits import Splits
from hub.schema import ClassLabel, ColumnType, Scalar, Text


@dataclass(frozen=True)
class Layout:
    """Paths are below the folder that was given. `outer` is the path of the archive that a file is in, or its own."""

    splits: Splits = field(default_factory=Splits)
    partitions: Mapping[str, str] = field(default_factory=dict)  # each key's dtype
    classes: Classes = field(default_factory=Classes)
    metadata: Metadata | None = None
    left_out: Mapping[str, Sequence[str]] = field(default_factory=dict)  # members that hold no rows, by archive
    partial: bool = False  # whether some members were not listed, so that tasks must check them
    one_class_each: bool = False  # whether two folders of one name are refused

    def placed(self, path: str, outer: str) -> str:
        """The path that says which split a file is in: a member's own counts for more than its archive's name."""
        return path if path == outer or self.splits.locate(path) else outer

    def keeps(self, path: str, outer: str) -> bool:
        return not self.splits.choice or self.splits.keeps(self.placed(path, outer))

    def folders(self, path: str) -> Folders:
        """Those that may be the file's class."""
        parts = path.split("/")[:-1]
        if self.splits.choice and (place := self.splits.locate(path)):
            del parts[place[1] : place[1] + 1]
        return tuple(part for part in parts if not (self.partitions and is_partition(part)))

    def label(self, path: str) -> str | None:
        return self.classes.label(self.folders(path))

    def columns(self, path: str, outer: str) -> dict[str, object]:
        columns = partition_values(path.rpartition("/")[0], self.partitions) if self.partitions else {}
        if self.splits.choice == "all":
            columns["split"] = self.splits.name(self.placed(path, outer))
        return columns

    def type_of(self, name: str) -> ColumnType:
        """Of one of `columns`."""
        return Text() if (dtype := self.partitions.get(name, TEXT)) == TEXT else Scalar(dtype)

    @property
    def label_type(self) -> ClassLabel:
        return ClassLabel(self.classes.names or None)

    def leaves_out(self, archive: Entry, path: str) -> bool:
        """Whether a member is passed over in silence: it holds no rows, or a metadata table brings it in."""
        named = self.metadata is not None and key_of(archive, path) in self.metadata.files
        return named or path in self.left_out.get(storable(archive.url), ())

    def with_columns(self, block: Block, columns: Mapping[str, object]) -> Block:
        """The block with these values in every row. Polars and others also write a partition into its files."""
        values = block.values
        own = values[0] if isinstance(values, list) else values
        if "split" in columns and "split" in own and "split" not in self.partitions:
            raise AmbiguousError(f"{block.place(0)}: it has a column 'split' already. Ingest one split at a time.")
        columns = {name: value for name, value in columns.items() if name not in own}
        types = {**{name: self.type_of(name) for name in columns if name in self.partitions}, **block.types}
        if block.number_format:
            columns = {name: _unparsed(value, block.number_format) for name, value in columns.items()}
        if isinstance(values, list):
            return replace(block, values=[row | columns | row for row in values], types=types)
        null = pa.scalar(None, pa.string() if block.number_format else pa.null())
        repeated = {name: pa.repeat(null if each is None else each, len(block)) for name, each in columns.items()}
        return replace(block, values={**values, **repeated}, types=types)


def _unparsed(value: object, number_format: str) -> str | None:
    """As a field of this CSV would spell it."""
    if isinstance(value, float):
        return repr(value).replace(".", number_format[0])
    return None if value is None else str(value)
