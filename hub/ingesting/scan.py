"""A view of files where they are."""

import os
from collections.abc import Sequence

from hub import locations
from hub.errors import HubError, InputError
from hub.ingesting.files.layers import READ_ERRORS, plain_suffix
from hub.ingesting.files.listing import Entry, list_files
from hub.ingesting.flatten import is_wanted
from hub.ingesting.layouts.classes import Level
from hub.ingesting.layouts.detection import detect_layout
from hub.ingesting.layouts.scanned_columns import WithPathColumns, path_columns
from hub.ingesting.layouts.scanned_metadata import DescribedScan
from hub.ingesting.layouts.splits import Split
from hub.ingesting.readers import registry
from hub.ingesting.readers.image import FolderScan
from hub.ingesting.sources.scanned import Scannable, Scanned, type_pictures_alike
from hub.views.node import Node, Pick
from hub.views.ops.concat import concatenated
from hub.views.projection import select


def scanned(
    path: str | os.PathLike[str],
    wanted: Sequence[str] | None,
    split: Split,
    label: Level,
    storage_options: locations.Options,
) -> Node:
    entries = list_files([path], storage_options)
    entries, settings = detect_layout(entries, None, split, label if is_wanted("label", wanted) else False)
    layout = settings.layout
    if layout.metadata:
        described = DescribedScan(entries, layout)
        columns = path_columns(described.entries, layout, bool(layout.classes.names))
        return _node([WithPathColumns(described, *columns)], wanted)
    entries = [entry for entry in entries if settings.accepts(entry.url, entry.in_folder)]
    for entry in entries:
        format = settings.format_of(entry.url, entry.in_folder)
        layered = settings.is_archive(entry.url) or not entry.url.lower().endswith(plain_suffix(entry.url))
        if layered or format is None or not (format == "image" or registry.READERS[format].scan):
            raise InputError(f"{entry.url} can only be read from its start, so it cannot be scanned. Use hub.ingest().")
    if settings.family == "image":
        return _node([WithPathColumns(FolderScan(entries), *path_columns(entries, layout, True))], wanted)
    rows, types = path_columns(entries, layout, False)
    own = None if wanted and types.keys() >= set(wanted) else wanted  # A file must still say how many rows it has.
    files = [_opened(entry, own) for entry in entries]
    type_pictures_alike(files)
    return _node([WithPathColumns(file, [row], types) for file, row in zip(files, rows)], wanted)


def _node(sources: Sequence[Scannable], wanted: Sequence[str] | None) -> Node:
    nodes: list[Node] = [Scanned(source, {name: Pick(name) for name in source.types}) for source in sources]
    nodes = (
        nodes
        if wanted is None
        else [select(node, [name for each in wanted for name in _named(node, each)]) for node in nodes]
    )
    return nodes[0] if len(nodes) == 1 else concatenated(nodes)


def _named(node: Node, name: str) -> list[str]:
    """A group's columns, or else the name itself."""
    return [each for each in node.known_schema if each.startswith(f"{name}/")] or [name]


def _opened(entry: Entry, wanted: Sequence[str] | None) -> Scannable:
    scannable = registry.READERS[registry.BY_SUFFIX[plain_suffix(entry.url)]].scan
    assert scannable is not None
    try:
        if entry.url.endswith(".arrow"):
            with entry.open() as stream:
                if stream.read(4) == b"\xff" * 4:  # as save_to_disk writes
                    raise InputError("it is an Arrow stream, which can only be read from its start. Use hub.ingest().")
        return scannable(entry, wanted)
    except READ_ERRORS as error:
        if isinstance(error, HubError) and not isinstance(error, ValueError):
            raise
        problem = error if isinstance(error, HubError) else f"cannot read it ({error}). Check that the file is whole."
        raise InputError(f"{entry.url}: {problem}") from error
