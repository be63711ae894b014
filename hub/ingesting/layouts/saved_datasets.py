"""Folders from save_to_disk in `datasets`. Their state.json says which files hold the rows; the rest are caches."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from hub.errors import InputError
from hub.ingesting.files.contents import Item
from hub.ingesting.files.layers import READ_ERRORS

OWN_FILES = re.compile(r"(^|/)(dataset_dict\.json|state\.json|cache-[0-9a-f]+(_\w+)?\.arrow)\Z")


class _DataFile(msgspec.Struct):
    filename: str


class _State(msgspec.Struct):
    files: list[_DataFile] | None = msgspec.field(name="_data_files", default=None)
    indices: list[_DataFile] | None = msgspec.field(name="_indices_data_files", default=None)


class _Splits(msgspec.Struct):
    splits: list[str]


def _parsed[T](item: Item, type: type[T]) -> T:
    try:
        with item.open() as stream:
            return msgspec.json.decode(stream.read(), type=type)
    except (*READ_ERRORS, msgspec.DecodeError) as error:
        raise InputError(f"{item.name}: cannot read it ({error}). Save the dataset again.") from error


def find_saved(items: Sequence[Item], partial: bool) -> tuple[set[Item], dict[str, str]]:
    """The files that hold no rows, and the names of splits by their folders."""
    by_folder: dict[tuple[str, str], list[Item]] = {_folder(each): [] for each in items if each.path.endswith(".arrow")}
    by_folder |= {_folder(each): [] for each in items if _is_state(each)}
    for item in items if by_folder else ():
        by_folder.get(_folder(item), []).append(item)
    left_out: set[Item] = set()
    splits: dict[str, str] = {}
    for item in (each for each in items if by_folder and each.path.endswith(".json")):
        root, folder = _folder(item)
        if item.path == f"{folder}dataset_dict.json":
            named = {f"{folder}{name}/": name for name in _parsed(item, _Splits).splits}
            splits |= named
            # A folder that was saved over keeps the splits that it had before.
            left_out |= {item, *(each for each in _below(items, root, folder) if _folder(each)[1] not in named)}
        elif item.path == f"{folder}state.json" and (root, folder) in by_folder:
            if (state := _parsed(item, _State)).files is None:
                continue
            if state.indices:
                raise InputError(f"{item.name} chooses rows by an index. Pass datasets.load_from_disk(...) instead.")
            data = {folder + each.filename for each in state.files}
            here = by_folder[root, folder]
            if not partial and (missing := data - {each.path for each in here}):
                raise InputError(f"{item.name} names {min(missing)}, which is missing. Copy the folder again.")
            left_out |= {each for each in here if each.path not in data}
    return left_out, splits


def _is_state(item: Item) -> bool:
    """For a dataset of no rows, which has no Arrow file."""
    if item.size > 4096 or posixpath.basename(item.path) != "state.json":
        return False
    with suppress(*READ_ERRORS), item.open() as stream:
        return b'"_data_files"' in stream.read()
    return False


def _folder(item: Item) -> tuple[str, str]:
    return item.entry.root, posixpath.join(posixpath.dirname(item.path), "")


def _below(items: Sequence[Item], root: str, folder: str) -> list[Item]:
    return [each for each in items if each.entry.root == root and each.path.startswith(folder)]
