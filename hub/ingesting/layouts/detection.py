"""Works out the layout of the listed files, and how to read them."""

from collections.abc import Sequence
from dataclasses import replace

from hub.ingesting.file_tasks import ReadSettings
from hub.ingesting.files.listing import Entry
from hub.ingesting.format_detection import detect_format
from hub.ingesting.layouts.declared_splits import apply_declared
from hub.ingesting.layouts.layout import Layout
from hub.ingesting.layouts.splits import Split, check_found, find_splits


def detect_layout(entries: Sequence[Entry], format: str | None, split: Split) -> tuple[list[Entry], ReadSettings]:
    """The files to read, and how."""
    entries, split = apply_declared(entries, split)
    settings = detect_format(entries, format)
    paths = [
        each.relative for each in entries if (split or not each.named) and settings.accepts(each.url, each.in_folder)
    ]
    splits = find_splits(paths, split, settings.family not in ("image", "audio", "video"), {})
    check_found(splits)
    layout = Layout(splits)
    kept = [each for each in entries if not split or layout.keeps(each.relative)]
    return kept, replace(settings, layout=layout)
