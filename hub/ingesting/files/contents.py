"""Lists the input's files with those inside its archives, so that a guess about it rests on all of its names."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from hub.ingesting.files import layers
from hub.ingesting.files.layers import ARCHIVES, READ_ERRORS, File, plain_suffix
from hub.ingesting.files.listing import Entry
from hub.ingesting.files.names import storable
from hub.runtime import threads

# A tar has no index, so only this much of the tars is listed. Tasks check the rest as they read it.
MEMBERS, MEMBER_BYTES = 2048, 64 << 20
# Members that say how to read the others. They are kept while the archive is open.
DESCRIPTIONS = re.compile(r"(^|/)(state\.json|dataset_dict\.json|metadata\.(jsonl|csv|parquet))\Z")


class Item(NamedTuple):
    """A file, or a member of an archive."""

    entry: Entry
    path: str  # below the folder that was given, in which an archive stands for the folder that it lies in
    size: int
    member: str | None = None  # its path in the archive
    data: bytes | None = None  # of a member among DESCRIPTIONS
    indexed: bool = True  # whether it can be read without the members before it

    @property
    def name(self) -> str:
        return storable(self.entry.url) + (f"/{self.member}" if self.member else "")

    def open(self) -> io.BufferedReader:
        return self.entry.open() if self.member is None else io.BufferedReader(io.BytesIO(self.data or b""))


@dataclass
class Contents:
    items: list[Item] = field(default_factory=list)
    partial: list[Entry] = field(default_factory=list)  # archives that were not listed to their end


def list_contents(entries: Sequence[Entry]) -> Contents:
    """Archives are replaced by their members."""
    contents, members, nbytes = Contents(), MEMBERS, MEMBER_BYTES
    zips = [entry for entry in entries if entry.url.lower().endswith(".zip")]
    zipped = dict(zip((entry.url for entry in zips), threads.requests.map(_zip_items, zips)))
    for entry in entries:
        if plain_suffix(entry.url) not in ARCHIVES:
            contents.items.append(Item(entry, storable(entry.relative), entry.size))
        elif (items := zipped.get(entry.url)) is not None:
            contents.items += items
        elif members <= 0 or nbytes <= 0:
            contents.partial.append(entry)
        else:
            contents.partial.append(entry)
            with suppress(*READ_ERRORS), entry.open() as stream:  # The task that reads it will say what is wrong.
                for item in _walk(File.of(entry, stream), ""):
                    contents.items.append(item)
                    members, nbytes = members - 1, nbytes - item.size
                    if members <= 0 or nbytes <= 0:
                        break
                else:
                    contents.partial.pop()
    return contents


def _zip_items(entry: Entry) -> list[Item] | None:
    """None if it is damaged or holds other archives."""
    with suppress(*READ_ERRORS), entry.open() as stream:
        items = []
        for member in layers.members(File.of(entry, stream)):
            if plain_suffix(member.path) in ARCHIVES:
                return None
            items.append(_item(member, "", indexed=True))
        return items
    return None


def _walk(archive: File, prefix: str) -> Iterator[Item]:
    for member in layers.members(layers.decompressed(archive)):
        if plain_suffix(member.path) in ARCHIVES:
            yield from _walk(member.open(), f"{prefix}{member.path}/")
        else:
            yield _item(member, prefix, indexed=False)


def _item(member: layers.Member, prefix: str, indexed: bool) -> Item:
    data = member.open().read_all() if DESCRIPTIONS.search(member.path) else None
    return Item(member.archive.entry, member.relative, member.size, prefix + member.path, data, indexed)
