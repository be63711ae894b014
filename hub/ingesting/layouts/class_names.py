"""The classes that have no file in the input. They keep their numbers, so that train and test agree."""

import os
from collections.abc import Iterable, Iterator, Sequence

from hub.columns.inference import class_order
from hub.ingesting.files.contents import Item
from hub.ingesting.files.names import HOUSEKEEPING, storable
from hub.ingesting.layouts.layout import Layout


def all_names(layout: Layout, kept: Sequence[Item], every: Sequence[Item]) -> tuple[str, ...]:
    """From one file of each folder, of the chosen split and of all. Empty if the chosen files alone give the same."""
    found = _labels(layout, kept)
    names = found.union(_empty_folders(layout, kept))
    trained: set[str] = set()
    if found and layout.splits.choice not in (None, False, "all"):
        train = [item for item in every if layout.splits.name(layout.placed(item.path, item.entry.relative)) == "train"]
        trained = _labels(layout, train).union(_empty_folders(layout, train))
    ordered = class_order(names, trained)
    return tuple(ordered) if ordered != class_order(found) else ()


def _labels(layout: Layout, items: Iterable[Item]) -> set[str]:
    return {label for item in items if (label := layout.label(item.path))}


def _empty_folders(layout: Layout, items: Iterable[Item]) -> Iterator[str]:
    """Those beside the class folders. A bucket has no empty folders."""
    parents = set()
    for item in items:
        if item.entry.in_folder and not (item.member or item.entry.bucket) and (label := layout.label(item.path)):
            depth = item.path.split("/").index(label)
            parents.add(item.entry.root + "/".join(item.entry.relative.split("/")[:depth]))
    for parent in parents:
        for name in os.listdir(parent):
            folder = os.path.join(parent, name)
            if os.path.isdir(folder) and not HOUSEKEEPING.search(f"{name}/") and _is_empty(folder):
                yield storable(name)


def _is_empty(folder: str) -> bool:
    return all(HOUSEKEEPING.search(name) for _, _, names in os.walk(folder) for name in names)
