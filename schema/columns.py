"""A schema as users write it, turned into a flat dict of column types."""

from collections.abc import Mapping
from typing import Any

from hub.errors import SchemaError, brief
from hub.schema.base import ColumnType
from hub.schema.opaque import Bytes
from hub.schema.tensor import Scalar
from hub.schema.text import Text, utf8

MAX_NESTING = 32
MAX_COLUMNS = 100_000
MAX_NAME_LENGTH = 1024


def column_type(declared: Any) -> ColumnType:
    if isinstance(declared, ColumnType):
        return declared
    if isinstance(declared, type) and issubclass(declared, ColumnType):
        return declared()
    if declared is str or (isinstance(declared, str) and declared in ("str", "string")):
        return Text()
    if declared is bytes or (isinstance(declared, str) and declared == "bytes"):
        return Bytes()
    return Scalar(declared)


def flatten(schema: object, prefix: str = "") -> dict[str, ColumnType]:
    """A nested dict gives columns a/b."""
    if not isinstance(schema, Mapping):
        raise SchemaError(f"A schema is a dict from column name to type, not {brief(schema)}.")
    if prefix.count("/") > MAX_NESTING:
        raise SchemaError(f"The schema is nested more than {MAX_NESTING} deep. Use a Json column for deep values.")
    columns: list[tuple[str, ColumnType]] = []
    for name, declared in schema.items():
        check_names([name])
        if isinstance(declared, Mapping):
            columns += flatten(declared, f"{prefix}{name}/").items()
            continue
        try:
            columns.append((prefix + name, column_type(declared)))
        except SchemaError as error:
            raise SchemaError(f"column {prefix + name!r}: {error}") from None
    check_names([name for name, _ in columns])
    return dict(columns)


def check_names(names: list[str]) -> None:
    """Names live in JSON alone, never in a key or a path, so nearly any text will do."""
    if len(names) > MAX_COLUMNS:
        raise SchemaError(f"A dataset has at most {MAX_COLUMNS:,} columns. Use a Tensor or a Json column.")
    seen: set[str] = set()
    for name in names:
        if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH:
            raise SchemaError(f"A column name is a string of 1 to {MAX_NAME_LENGTH} characters, not {brief(name)}.")
        utf8(name)
        if name in seen:
            raise SchemaError(f"There is already a column {name!r}. Choose another name.")
        seen.add(name)
    for name in names:
        group = name
        while group := group.rpartition("/")[0]:
            if group in seen:
                raise SchemaError(f"{group!r} cannot be both a column and the group of {name!r}. Rename one.")
