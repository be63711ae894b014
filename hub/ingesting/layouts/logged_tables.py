"""Tables with a transaction log. Their folders also hold deleted and uncommitted rows, so only the log may choose."""

import os
import posixpath
import re
from collections.abc import Sequence

from hub.errors import InputError
from hub.ingesting.block import AmbiguousError
from hub.ingesting.files.listing import Entry
from hub.ingesting.layouts import delta
from hub.ingesting.layouts.partitions import is_partition

_MARKS = re.compile(
    r"(^|/)((?P<delta>_delta_log/)|(?P<iceberg>metadata/(v\d+|\d+-[^/]+)\.metadata\.json(\.gz)?\Z)"
    r"|(?P<spark>_spark_metadata/)|(?P<hudi>[^/]+_\d+-\d+-\d+_\d{14,17}\.parquet\Z))"
)
_PROBLEMS = {
    "delta": "a Delta table in an archive. Unpack it first.",
    "iceberg": "an Iceberg table, whose log hub does not read. Pass pyiceberg's table.scan().to_arrow_batch_reader().",
    "hudi": "a Hudi table, whose log hub does not read. Pass it as Arrow, from the hudi package, or export it first.",
    "spark": "the output of a Spark stream, whose log hub does not read. For all files, committed or not, use a glob.",
}


def refuse_logged(path: str, name: str) -> None:
    if found := _MARKS.search(path):
        kind = next(kind for kind in _PROBLEMS if found[kind])
        raise AmbiguousError(f"{name} is part of {_PROBLEMS[kind]}")


def apply_logs(entries: Sequence[Entry]) -> tuple[Sequence[Entry], dict[str, str]]:
    """With only the live files of each Delta table, and the dtypes of those tables' partitions."""
    _refuse_part(entries)
    logs = (each for each in entries if delta.LOG in each.relative and f"/{delta.LOG}" in f"/{each.relative}")
    dtypes: dict[str, str] = {}
    for root, folder in dict.fromkeys((each.root, each.relative.partition(delta.LOG)[0]) for each in list(logs)):
        url = root + folder
        files = {each.url.removeprefix(url): each for each in entries if each.url.startswith(url)}
        live, partitions = delta.read_table(url, folder, files)
        first = next(at for at, each in enumerate(entries) if each.url.startswith(url))
        entries = [*entries[:first], *live, *(each for each in entries[first:] if not each.url.startswith(url))]
        dtypes |= partitions
    return entries, dtypes


def _refuse_part(entries: Sequence[Entry]) -> None:
    """A partition's folder, or a glob of a table's files, would go around the log."""
    listed = {each.url.partition(f"/{delta.LOG}")[0] for each in entries if delta.LOG in each.url}
    tables = (each for each in entries if each.url.endswith(".parquet") and not (each.named or each.bucket))
    for folder in {posixpath.dirname(each.url) for each in tables}:
        while is_partition(posixpath.basename(folder)):
            folder = posixpath.dirname(folder)
        if folder.endswith("/data") and os.path.isdir(metadata := f"{posixpath.dirname(folder)}/metadata"):
            for name in os.listdir(metadata):
                refuse_logged(f"metadata/{name}", folder)
        if folder not in listed and os.path.isdir(f"{folder}/{delta.LOG}"):
            raise InputError(f"{folder} is a Delta table, whose files may hold deleted rows. Give that folder.")
