"""hub.scan: a view of files where they are."""

import os
from collections.abc import Sequence

from hub import locations
from hub.errors import HubError, InputError
from hub.ingesting.files.layers import READ_ERRORS, plain_suffix
from hub.ingesting.files.listing import Entry, list_files
from hub.ingesting.format_detection import detect_format
from hub.ingesting.readers import registry
from hub.ingesting.readers.image import FolderScan
from hub.ingesting.sources.scanned import Scannable, Scanned
from hub.view import View, concat, view_of
from hub.views.node import Pick


def scan(
    path: str | os.PathLike[str], columns: Sequence[str] | None = None, *, storage_options: locations.Options = None
) -> View:
    """A lazy view of Parquet, Feather, HDF5 or .npy files, an image folder or a video's frames. Nothing is stored.

    `columns` chooses among a file's columns, which an HDF5 file needs where its arrays differ in length.
    """
    entries = list_files([path], storage_options)
    settings = detect_format(entries, None)
    entries = [entry for entry in entries if settings.accepts(entry.url, entry.in_folder)]
    for entry in entries:
        format = settings.format_of(entry.url, entry.in_folder)
        layered = settings.is_archive(entry.url) or not entry.url.lower().endswith(plain_suffix(entry.url))
        if layered or format is None or not (format == "image" or registry.READERS[format].scan):
            raise InputError(f"{entry.url} can only be read from its start, so it cannot be scanned. Use hub.ingest().")
    wanted = [columns] if isinstance(columns, str) else columns
    sources = [FolderScan(entries)] if settings.family == "image" else [_opened(entry, wanted) for entry in entries]
    views = [view_of(Scanned(source, {name: Pick(name) for name in source.types})) for source in sources]
    views = views if wanted is None else [view[list(wanted)] for view in views]
    return views[0] if len(views) == 1 else concat(views)


def _opened(entry: Entry, wanted: Sequence[str] | None) -> Scannable:
    scannable = registry.READERS[registry.BY_SUFFIX[plain_suffix(entry.url)]].scan
    assert scannable is not None
    try:
        return scannable(entry, wanted)
    except READ_ERRORS as error:
        if isinstance(error, HubError) and not isinstance(error, ValueError):
            raise
        problem = error if isinstance(error, HubError) else f"cannot read it ({error}). Check that the file is whole."
        raise InputError(f"{entry.url}: {problem}") from error
