"""Works out the layout of the listed files, and how to read them."""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from hub.columns.inference import class_order
from hub.errors import InputError
from hub.ingesting.block import AmbiguousError
from hub.ingesting.file_tasks import ReadSettings
from hub.ingesting.files.contents import Contents, Item, list_contents
from hub.ingesting.files.layers import plain_suffix
from hub.ingesting.files.listing import Entry
from hub.ingesting.files.names import storable
from hub.ingesting.format_detection import detect_format
from hub.ingesting.layouts.class_names import all_names
from hub.ingesting.layouts.classes import Classes, Level, check_classes, find_classes
from hub.ingesting.layouts.declared_splits import apply_declared
from hub.ingesting.layouts.layout import Layout
from hub.ingesting.layouts.logged_tables import apply_logs, refuse_logged
from hub.ingesting.layouts.metadata import TABLE, find_metadata, key_of
from hub.ingesting.layouts.partitions import TEXT, find_partitions, is_partition
from hub.ingesting.layouts.saved_datasets import find_saved
from hub.ingesting.layouts.splits import Split, Splits, check_found, find_splits
from hub.ingesting.readers.webdataset import MEDIA

MEDIA_FAMILIES = ("image", "audio", "video")


def detect_layout(
    entries: Sequence[Entry],
    format: str | None,
    split: Split,
    label: Level = None,
    options: Mapping[str, object] = {},
    texts: Collection[str] = (),
) -> tuple[list[Entry], ReadSettings]:
    """The files to read, and how. `options` are the readers', and `texts` the columns that are declared as text."""
    entries, split = apply_declared(entries, split)
    entries, dtypes = apply_logs(_with_partitions(entries))
    contents = Contents() if format == "webdataset" else list_contents(entries)
    for item in contents.items:
        if item.member or not item.entry.named:
            refuse_logged(item.path, item.name)
    left_out, split_folders = find_saved(contents.items, bool(contents.partial))
    if left_out:
        contents.items = [item for item in contents.items if item not in left_out]
        unread = {item.entry for item in left_out if not item.member}
        entries = [entry for entry in entries if entry not in unread]
        if not (contents.items or contents.partial):
            raise InputError(f"{min(item.name for item in left_out)} is part of a saved dataset that has no rows.")
    settings = detect_format(entries, contents, format)
    if settings.format == "webdataset":  # Its tars are the files.
        contents = Contents([Item(entry, storable(entry.relative), entry.size) for entry in entries])
    tables = [] if format else [item for item in contents.items if TABLE.search(item.path) and _listed(item)]
    media = [item for item in contents.items if plain_suffix(item.path) in MEDIA] if tables else []
    if metadata := media and find_metadata(tables, media, options):
        settings = ReadSettings(type(MEDIA[plain_suffix(next(iter(metadata.files.values())).path)]).__name__.lower())
    data = [item for item in contents.items if settings.accepts(item.path, bool(item.member) or item.entry.in_folder)]
    of_media = settings.family in MEDIA_FAMILIES

    splits = _splits(data, contents.partial, split, not of_media, split_folders)
    layout = Layout(splits, partial=bool(contents.partial), left_out=_by_archive(left_out))
    kept = [item for item in data if layout.keeps(item.path, item.entry.relative)] if split else data
    if metadata and split:  # The chosen split may have no table.
        named = metadata.files.values()
        metadata = metadata if any(layout.keeps(item.path, item.entry.relative) for item in named) else None
    folders = {posixpath.dirname(item.path) for item in data}
    # Among class folders, one with a = in its name is a class too.
    if settings.family in ("table", "webdataset") or all(any(map(is_partition, each.split("/"))) for each in folders):
        partitions = find_partitions(folders) | dtypes
        layout = replace(layout, partitions={key: TEXT if key in texts else each for key, each in partitions.items()})
    if metadata:
        layout = replace(layout, metadata=metadata, classes=_described_classes(layout, metadata.files.values(), label))
    elif settings.family != "table":
        layout = _with_classes(layout, _one_per_folder(kept), _one_per_folder(data), label, of_media)
    entries = _entries_to_read(entries, contents, layout)
    if settings.format == "webdataset":
        entries = [replace(entry, following=after) for entry, after in zip(entries, [*entries[1:], None])]
    return entries, replace(settings, layout=layout)


def names_all_classes(settings: ReadSettings) -> bool:
    """Whether the listing showed every class of every split, so that no file need be read for them."""
    return settings.family in MEDIA_FAMILIES and not (settings.layout.partial or settings.layout.metadata)


def _listed(item: Item) -> bool:
    """A file that is given by its own name is read for what it is."""
    return bool(item.member) or not item.entry.named


def _with_partitions(entries: Sequence[Entry]) -> Sequence[Entry]:
    """Files that are named one by one keep the partitions in which they differ."""
    if len(entries) < 2 or not all(entry.named for entry in entries):
        return entries
    root = posixpath.commonprefix([entry.url for entry in entries]).rpartition("/")[0] + "/"
    paths = [entry.url.removeprefix(root) for entry in entries]
    if not all(is_partition(folder) for path in paths for folder in path.split("/")[:-1]):
        return entries
    return [replace(entry, relative=path) for entry, path in zip(entries, paths, strict=True)]


def _by_archive(left_out: Collection[Item]) -> dict[str, list[str]]:
    members: dict[str, list[str]] = {}
    for url, path in sorted((storable(item.entry.url), item.path) for item in left_out if item.member):
        members.setdefault(url, []).append(path)
    return members


def _splits(
    data: Sequence[Item], partial: Sequence[Entry], split: Split, tables: bool, folders: Mapping[str, str]
) -> Splits:
    if split is False:
        return Splits()
    paths = [item.path for item in data if split or _listed(item)]
    # An archive's name counts where its members' names say nothing.
    members = [item for item in data if item.member]
    inside = find_splits([item.path for item in members], split or "all", tables, folders)
    placed = {item.entry.url for item in members if inside.locate(item.path)}
    archives = {entry.url: entry for entry in (*(item.entry for item in members), *partial)}.values()
    paths += [storable(each.relative) for each in archives if each.url not in placed and (split or not each.named)]
    splits = find_splits(paths, split, tables, folders)
    if not partial:
        check_found(splits)
    return splits


def _one_per_folder(items: Collection[Item]) -> list[Item]:
    return list({(item.entry.root, item.path.rpartition("/")[0]): item for item in items}.values())


def _with_classes(layout: Layout, kept: Sequence[Item], every: Sequence[Item], label: Level, media: bool) -> Layout:
    """Text and bytes keep their paths, so they lose nothing where two folders share a name."""
    folders = {layout.folders(item.path) for item in kept}
    layout = replace(layout, classes=find_classes(folders, label), one_class_each=media and label is None)
    if layout.one_class_each:
        check_classes({layout.classes.folder(each) for each in folders})
    names = all_names(layout, kept, every) if media and not layout.partial else ()
    return replace(layout, classes=replace(layout.classes, names=names))


def _described_classes(layout: Layout, files: Collection[Item], label: Level) -> Classes:
    """Beside a metadata table, folders are classes only where they plainly are."""
    folders = {layout.folders(item.path) for item in _one_per_folder(files)}
    classes = find_classes(folders, label)
    names = tuple(class_order({name for each in folders if (name := classes.label(each))}))
    if label is None:
        try:
            check_classes({classes.folder(each) for each in folders})
        except AmbiguousError:
            return classes
    return replace(classes, names=names) if len(names) > 1 or label is not None else classes


def _entries_to_read(entries: Sequence[Entry], contents: Contents, layout: Layout) -> list[Entry]:
    """Without the other splits, and the files that a metadata table brings in."""
    metadata, splits = layout.metadata, layout.splits
    if not (metadata or splits.choice):
        return list(entries)
    wanted = {
        entry.url for entry in contents.partial if splits.keeps(entry.relative) or not splits.locate(entry.relative)
    }
    tables, named = (metadata.tables, metadata.files) if metadata else ({}, {})
    for item in contents.items:
        key = key_of(item.entry, item.path)
        if key in tables or (key not in named and layout.keeps(item.path, item.entry.relative)):
            wanted.add(item.entry.url)
    return [entry for entry in entries if entry.url in wanted]
