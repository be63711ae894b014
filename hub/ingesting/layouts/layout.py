"""The rules that a task applies to each file: whether it is read, and the columns that its path gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa

from hub.ingesting.block import AmbiguousError, Block
from hub.ingesting.layouts.splits import Splits


@dataclass(frozen=True)
class Layout:
    splits: Splits = field(default_factory=Splits)

    def keeps(self, path: str) -> bool:
        return self.splits.keeps(path)

    def columns(self, path: str) -> dict[str, object]:
        return {"split": self.splits.name(path)} if self.splits.choice == "all" else {}


def with_columns(block: Block, columns: Mapping[str, object]) -> Block:
    """The block with these values in every row."""
    values = block.values
    if "split" in (values[0] if isinstance(values, list) else values):
        raise AmbiguousError(f"{block.place(0)}: it has a column 'split' already. Ingest one split at a time.")
    if isinstance(values, list):
        return replace(block, values=[{**row, **columns} for row in values])
    return replace(block, values={**values, **{name: pa.repeat(each, len(block)) for name, each in columns.items()}})
