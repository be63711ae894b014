"""Finds which split a file is in from its path, so that test rows are never mixed into training unasked."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

from hub.errors import InputError, UsageError, brief
from hub.ingesting.block import AmbiguousError

type Split = str | Literal[False] | None

NAMES = {
    "train": "train", "training": "train", "test": "test", "testing": "test",
    "validation": "validation", "val": "validation", "valid": "validation", "dev": "validation",
}  # fmt: skip
WORD = re.compile(rf"(?<![^-_. \d])({'|'.join(NAMES)})(?![^-_. \d])", re.IGNORECASE)
SHARD = re.compile(r"([-_.]\d+(-of-\d+.*)?)?(\..*)?$")


class NoSuchSplitError(InputError):
    """The input does not have the split that was asked for."""


@lru_cache(4096)
def _word(name: str) -> tuple[str, str] | None:
    """The split that a name speaks of, and the name's other letters."""
    if "=" in name or not (found := WORD.search(name)):
        return None
    return NAMES[found[1].lower()], re.sub(r"[\W\d_]", "", name[: found.start()] + name[found.end() :]).lower()


@dataclass(frozen=True)
class Splits:
    """The rule for one input. It goes by names alone, so it also places the members of an archive."""

    choice: Split = False
    # What may stand beside the word: train_images and test_images are splits, train_station and test_tube are not.
    affixes: tuple[str, ...] = ("",)
    tables: bool = True  # whether files hold many rows, so that the word anywhere in a file's name counts
    folders: Mapping[str, str] = field(default_factory=dict)  # splits that go by other names, by their folder
    found: tuple[str, ...] = ()

    def locate(self, path: str) -> tuple[str, int] | None:
        """The file's split, and which part of its path says so."""
        parts = path.split("/")
        for folder, name in self.folders.items():
            if path.startswith(folder):
                return name, folder.count("/") - 1
        for at, part in enumerate(parts):
            last = at == len(parts) - 1
            if self.choice and part.startswith("split=") and not last:
                return NAMES.get(part[6:].lower(), part[6:]), at
            if self.choice and self.choice not in NAMES and self.choice == (SHARD.sub("", part) if last else part):
                return self.choice, at
            if (word := _word(_stem(part) if last else part)) and (word[1] in self.affixes or (last and self.tables)):
                return word[0], at
        return None

    def name(self, path: str) -> str | None:
        """For the column. Files that are in none of the usual splits are named as the others are."""
        if place := self.locate(path):
            return place[0]
        return SHARD.sub("", name) if "-of-" in (name := path.rpartition("/")[2]) else None

    def keeps(self, path: str) -> bool:
        if not self.choice or self.choice == "all":
            return True
        return (place := self.locate(path)) is not None and place[0] == self.choice


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def train_first(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(names, key=lambda name: (name != "train", name)))


def which_split(found: Iterable[str], path: str) -> InputError:
    first, *rest = found
    return AmbiguousError(
        f"The input has the splits {', '.join([first, *rest])}, as in {path}. Pass split={first!r} for one, "
        "split='all' for all of them with a split column, or split=False if these are not splits."
    )


def find_splits(paths: Collection[str], choice: Split, tables: bool, folders: Mapping[str, str]) -> Splits:
    """Refuses several splits without a choice, and a choice that is not among them."""
    if choice is False:
        return Splits()
    if choice is not None and not (isinstance(choice, str) and choice):
        raise UsageError(f"split is {brief(choice)}. Use a split's name such as 'train', 'all' or False.")
    by_affix: defaultdict[str, set[str]] = defaultdict(set)
    names = {part for folder in {path.rpartition("/")[0] for path in paths} for part in folder.split("/")}
    for word in filter(None, map(_word, names.union(_stem(path.rpartition("/")[2]) for path in paths))):
        by_affix[word[1]].add(word[0])
    if not (by_affix or folders or choice):
        return Splits(None, tables=tables)
    affixes = ("", *sorted(affix for affix, each in by_affix.items() if affix and len(each) > 1))
    splits = Splits(choice, affixes, tables, folders)
    if choice and choice not in folders.values():
        usual = {folder: NAMES.get(name, name) for folder, name in folders.items()} if choice in NAMES else folders
        splits = replace(splits, choice=NAMES.get(choice, choice), folders=usual)
    examples = {place[0]: path for path in paths if (place := splits.locate(path))}
    found = train_first(examples)
    if choice is None and len(found) > 1:
        raise which_split(found, examples[found[-1]])
    return replace(splits, found=found)


def check_found(splits: Splits) -> None:
    if splits.choice and not (splits.found if splits.choice == "all" else splits.choice in splits.found):
        way = f"Use one of: {', '.join(splits.found)}." if splits.found else "Leave split= out."
        what = "splits" if splits.choice == "all" else f"split {splits.choice!r}"
        raise NoSuchSplitError(f"The names of the input's files and folders show no {what}. {way}")
