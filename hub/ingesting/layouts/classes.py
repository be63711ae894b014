"""Class folders: which folder of a file's path is its label."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from hub.errors import UsageError, brief
from hub.ingesting.block import AmbiguousError

type Folders = tuple[str, ...]  # of a file's path, without those that name a split or a partition
type Level = int | Literal[False] | None

# Names that say what the files are, and seldom their class.
CONTAINERS = {"images", "imgs", "img", "photos", "pictures", "audio", "wav", "wavs", "clips", "videos", "data", "files"}


@dataclass(frozen=True)
class Classes:
    level: Level = None  # which folder the user chose
    shared: Folders = ()  # what lies inside every class folder, as in heron/images/
    names: tuple[str, ...] = ()  # all classes, where some have no file

    def folder(self, folders: Folders) -> Folders:
        """The class's own folder."""
        if self.level is None:
            return (
                folders[: -len(self.shared)] if self.shared and folders[-len(self.shared) :] == self.shared else folders
            )
        if self.level is False or not -len(folders) <= self.level < len(folders):
            return ()
        return folders[: self.level % len(folders) + 1]

    def label(self, folders: Folders) -> str | None:
        return folder[-1] if (folder := self.folder(folders)) else None


def find_classes(found: Collection[Folders], level: Level) -> Classes:
    if level is not None:
        if level is True or not isinstance(level, int):
            raise UsageError(f"label is {brief(level)}. Use 0 for the top folder, -1 for a file's own, or False.")
        return Classes(level)
    shared: Folders = ()
    nested = {folders for folders in found if folders}
    while len(nested) > 1 and len(tails := {each[-len(shared) - 1 :] for each in nested}) == 1:
        shared = tails.pop()
    return Classes(shared=shared)


def check_distinct(folder: Folders, seen: dict[str, Folders]) -> None:
    """Refuses to give two folders one label. `seen` has the earlier ones, and gains this one."""
    if folder and (other := seen.setdefault(folder[-1], folder)) != folder:
        raise _which_folder(f"{'/'.join(other)} and {'/'.join(folder)} would be one class, {folder[-1]!r}", folder)


def check_classes(found: Collection[Folders]) -> None:
    """Refuses class folders that share a name, lie inside one another, or look like mere containers."""
    seen: dict[str, Folders] = {}
    for folder in sorted(found):
        check_distinct(folder, seen)
        if len(folder) > 1 and folder[-1].lower() in CONTAINERS and len({each[:-1] for each in found if each}) > 1:
            raise _which_folder(f"{'/'.join(folder)} would be the class {folder[-1]!r}", folder)
        for outer in (folder[:end] for end in range(1, len(folder))):
            # A folder around everything is no class, as in a zip with a cover picture.
            if outer in found and not all(each[: len(outer)] == outer for each in found if each):
                raise _which_folder(f"{'/'.join(folder)} lies inside the class {outer[-1]!r}", folder)


def _which_folder(problem: str, folder: Folders) -> AmbiguousError:
    choices = ", ".join(f"label={at} for {name!r}" for at, name in enumerate(folder))
    return AmbiguousError(f"Which folder is a file's class? {problem}. Pass {choices}, or label=False for none.")
