"""Splits that a repository's card declares, which count for more than the names of its files."""

from collections.abc import Sequence
from dataclasses import replace

from hub.ingesting.files.listing import Entry
from hub.ingesting.layouts.splits import NAMES, Split, Splits, check_found, find_splits, train_first, which_split


def apply_declared(entries: Sequence[Entry], choice: Split) -> tuple[Sequence[Entry], Split]:
    """The chosen files, and the choice that is left to their names. A file keeps its `split` only for the column."""
    declared = {entry.split: entry.relative for entry in entries if entry.split}
    if not declared:
        return entries, choice
    found = train_first(declared)
    if choice is None and len(found) > 1:
        raise which_split(found, declared[found[-1]])
    if choice == "all":
        named = Splits("all")
        if all(named.name(entry.relative) == entry.split for entry in entries if entry.split):
            return [replace(entry, split=None) for entry in entries], choice
        return entries, False
    if isinstance(choice, str):
        alike = [name for name in found if NAMES.get(name) == NAMES.get(choice, choice)]
        choice = choice if choice in found or len(alike) != 1 else alike[0]
        check_found(Splits(choice, found=found))
        entries = [entry for entry in entries if entry.split in (choice, None)]
    entries = list({entry.url: replace(entry, split=None) for entry in entries}.values())
    if not isinstance(choice, str | None):
        return entries, choice
    # Names still tell a split's folder from a class's, unless they disagree with the card.
    paths = [entry.relative for entry in entries]
    return entries, None if len(find_splits(paths, "all", True, {}).found) <= 1 else False
