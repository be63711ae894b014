"""A dataset's own notes, as a dict of JSON values that is committed with it."""

from collections.abc import Iterator, MutableMapping
from copy import deepcopy
from typing import Any, override

import msgspec

from hub.errors import SchemaError
from hub.schema.opaque import dump
from hub.storage.table.table import DropAttr, SetAttr
from hub.writing.handle import Handle

MAX_VALUE_BYTES = 16 << 20


class Attrs(MutableMapping[str, object]):
    """A value that is read is a copy: to change a list or a dict, assign it again."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    @override
    def __getitem__(self, key: str) -> Any:
        return deepcopy(self._handle.snapshot.table.attrs[key])

    @override
    def __setitem__(self, key: str, value: object) -> None:
        try:
            data = dump({key: value})
            if len(data) > MAX_VALUE_BYTES:
                raise SchemaError(f"it is past the limit of {MAX_VALUE_BYTES:,} bytes. Put large values in a column.")
        except SchemaError as error:
            raise SchemaError(f"{self._handle.url}: attrs[{key!r}]: {error}") from None
        self._handle.edit_attr(SetAttr(key, msgspec.json.decode(data)[key]))

    @override
    def __delitem__(self, key: str) -> None:
        self[key]
        self._handle.edit_attr(DropAttr(key))

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(self._handle.snapshot.table.attrs)

    @override
    def __len__(self) -> int:
        return len(self._handle.snapshot.table.attrs)

    @override
    def __repr__(self) -> str:
        return repr(self._handle.snapshot.table.attrs)
