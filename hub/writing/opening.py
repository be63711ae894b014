"""The four modes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from hub import locations
from hub.columns.column import Column
from hub.columns.tokenizer import ColumnTokenizer
from hub.errors import (
    DatasetExistsError,
    DatasetNotFoundError,
    ReadOnlyError,
    SchemaError,
    TokenizerMismatchError,
    UsageError,
    brief,
)
from hub.schema import Chat, ColumnType, Text
from hub.schema.columns import flatten
from hub.storage.branches.registry import MAIN_NAME, branches, forks_of
from hub.storage.commits import log
from hub.storage.format.layout import MAX_ROWS
from hub.storage.read.reader import Reader
from hub.storage.table.table import Grow, Table, apply
from hub.writing import failures, lifecycle
from hub.writing.handle import Handle

CHECKED_ROWS = 32  # A function that is passed again must give these rows' texts their stored ids.


def open_handle(
    tag: locations.Tag,
    mode: str,
    shape: int | Sequence[int] | None = None,
    schema: Mapping[str, object] | None = None,
    tokenizer: object = None,
    version: int | str | None = None,
    options: locations.Options = None,
    branch: str = MAIN_NAME,
) -> Handle:
    if mode not in ("r", "a", "w", "x"):
        raise UsageError(f"mode is {brief(mode)}. Use 'r' to read, 'a' to write, 'x' to create or 'w' to replace.")
    if not isinstance(version, int | np.integer | str | None):
        raise UsageError(f"version is {brief(version)}. Give a version's number or its name.")
    if version is not None and mode in ("w", "x"):
        raise UsageError(
            f"version= opens what is stored, so it cannot go with mode={mode!r}. To go back, use restore()."
        )
    if schema is None and mode in ("w", "x"):
        raise SchemaError(f"mode={mode!r} makes a new dataset, so it needs a schema. To change one, use mode='a'.")
    rows = 0 if shape is None else row_count(shape)
    types = None if schema is None else flatten(schema)
    shared = None if tokenizer is None or tokenizer is False else ColumnTokenizer.of(tokenizer)
    handle = open_target(tag, mode, options, version, types is not None, branch)
    handle.tokenizer = shared
    if types is not None and (mode == "w" or not handle.snapshot.entry.version):
        columns = [Column.declare(name, type, shared) for name, type in types.items()]
        if mode == "w" and handle.snapshot.entry.version:
            failures.watch(handle)
        create(handle, columns, rows, mode != "a")
    else:
        check_stored(handle, types, shared)
    return handle


def open_target(
    tag: locations.Tag,
    mode: str,
    options: locations.Options,
    version: int | str | None = None,
    creates: bool = True,
    branch: str = MAIN_NAME,
) -> Handle:
    """A handle on what is stored, once the mode is known to allow it. It has nothing to commit yet."""
    store = locations.resolve(tag, options)
    if (mode in ("w", "x") or (creates and mode == "a" and store.read_only)) and (refusal := store.refusal()):
        raise ReadOnlyError(f"{store.url}: {refusal}")
    if not isinstance(branch, str):
        raise UsageError(f"branch is {brief(branch)}. Give a branch's name; branches() lists them.")
    if branch != MAIN_NAME and not log.latest(store):
        raise locations.not_found(tag, store, options)
    reader = Reader(store, forks_of(store, branch))
    lifecycle.commit_others(reader, mode)
    try:
        found = log.open_version(reader.log, version)
    except DatasetNotFoundError as error:
        if isinstance(version, str) and version in branches(store):
            raise DatasetNotFoundError(f"{error} To open that branch, pass branch={version!r}.") from None
        raise
    if found.entry.closed:
        raise DatasetNotFoundError(f"{store.url}: the branch {branch!r} is being dropped. drop_branch() finishes that.")
    exists = found.entry.version > 0
    if exists and mode == "x":
        raise DatasetExistsError(f"{store.url} is already a dataset. Use mode='a' to add to it, or 'w' to replace it.")
    if not exists:
        if not creates or mode == "r" or version is not None:
            raise locations.not_found(tag, store, options)
        try:
            log.require_empty(store)
        except DatasetExistsError:
            if not log.latest(store):
                raise
    refusal = None
    if mode == "r" or version is not None:
        refusal = "this handle only reads. Open the dataset with mode='a', and no version, to write."
    return Handle(reader, found, refusal)


def row_count(shape: Any) -> int:
    count = shape[0] if isinstance(shape, tuple | list) and len(shape) == 1 else shape
    if not hasattr(count, "__index__") or isinstance(count, bool) or not 0 <= count <= MAX_ROWS:
        raise UsageError(f"A dataset has 0 to {MAX_ROWS:,} rows, given as n or (n,), not {brief(shape)}.")
    return int(count)


def create(handle: Handle, columns: list[Column], rows: int, replaces: bool) -> None:
    handle.adopt(columns)
    handle.begin(apply(Table(), [Grow(rows), *(column.edit() for column in columns)]), replaces)


def check_stored(handle: Handle, types: Mapping[str, ColumnType] | None, shared: ColumnTokenizer | None) -> None:
    """Refuses a schema or tokenizer other than the stored one, and takes up the tokenizers that were passed."""
    stored = {name: column.type for name, column in handle.columns.items()}
    for name in {**stored, **types} if types is not None else ():
        assert types is not None
        if stored.get(name) != types.get(name):
            raise SchemaError(
                f"{handle.url}: column {name!r} is {stored.get(name, 'absent')} in the dataset and "
                f"{types.get(name, 'absent')} in schema=. Leave schema out, use add_column(), or use mode='w'."
            )
    adopted = []
    texts = [column for column in handle.columns.values() if isinstance(column.type, Text | Chat)]
    for column in texts:
        own = getattr((types or {}).get(column.name), "tokenizer", None)
        given = shared if own is None else None if own is False else ColumnTokenizer.of(own)
        if given and _wrote(handle, column, given):
            assert column.tokenizer is not None
            adopted.append(replace(column, tokenizer=given.standing_in(column.tokenizer)))
        elif (own is False and column.tokenizer) or (given and (own is not None or not column.own_tokenizer)):
            raise _mismatch(handle, column, given)
    if shared and not adopted and (tokenized := [column for column in texts if column.tokenizer]):
        raise _mismatch(handle, tokenized[0], shared)
    if adopted:
        handle.adopt(adopted)


def _wrote(handle: Handle, column: Column, given: ColumnTokenizer) -> bool:
    """Whether the column could have been written with this tokenizer."""
    if column.tokenizer is None or not given.alike(column.tokenizer, isinstance(column.type, Chat)):
        return False
    if len({given.profile.end_id, column.tokenizer.profile.end_id} - {None}) > 1:
        return False
    if not given.is_function or not getattr(column.type, "keep_text", False):
        return True
    rows = np.arange(0, handle.rows, handle.rows // CHECKED_ROWS + 1)
    texts, ids = (handle.snapshot.read(column, form, rows).to_list() for form in ("assigned", "value"))
    limit = getattr(column.type, "limit", None)
    written = [not each for each in handle.snapshot.read(column, "unwritten", rows).to_list()]
    return all(
        np.array_equal(given.get().encode_one(text)[:limit], stored)
        for text, stored in compress(zip(texts, ids), written)
        if isinstance(text, str)
    )


def _mismatch(handle: Handle, column: Column, given: ColumnTokenizer | None) -> TokenizerMismatchError:
    stored = f"the tokenizer {column.tokenizer!r}" if column.tokenizer else "no tokenizer"
    return TokenizerMismatchError(
        f"{handle.url}: column {column.name!r} was written with {stored}, and the one given ({given!r}) differs. "
        "Leave tokenizer out, or tokenize again with ds.store(new_tag, tokenizer=...)."
    )
