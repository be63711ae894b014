"""Reads a Delta table's log, for the files of its newest version. The folder also has those of deleted rows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote, unquote

import msgspec

from hub.errors import InputError
from hub.ingesting.files.layers import READ_ERRORS
from hub.ingesting.files.listing import Entry
from hub.ingesting.layouts.partitions import NULL, TEXT

LOG = "_delta_log/"
WAY_OUT = "Pass it as Arrow instead, from a library that reads Delta, such as deltalake, Polars or DuckDB."
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")
_ACTIONS = ["protocol", "metaData", "add", "remove", "sidecar"]
# These change nothing for a reader until they are used, which is checked apart.
_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType"}
_DTYPES = {
    **dict.fromkeys(["byte", "short", "integer", "long"], "int64"),
    **dict.fromkeys(["float", "double"], "float64"),
    **dict.fromkeys(["timestamp", "timestamp_ntz"], "datetime64[us]"),
    "boolean": "bool",
    "date": "datetime64[D]",
}


def read_table(url: str, folder: str, files: Mapping[str, Entry]) -> tuple[list[Entry], dict[str, str]]:
    """Of the files by their paths in the table: the live ones, under hive's names, and the partitions' dtypes."""
    try:
        added, last = _replay(url, {name.removeprefix(LOG): each for name, each in files.items() if LOG in name})
        metadata, protocol = last["metaData"], last["protocol"]
        used = set(protocol.get("readerFeatures") or ()) - _FEATURES
        if dict(metadata.get("configuration") or {}).get("delta.columnMapping.mode", "none") != "none":
            used.add("column mapping")
        if any(each.get("deletionVector") for each in added.values()):
            used.add("deletion vectors")
        if "sidecar" in last:
            used.add("sidecar files")
        types = {each["name"]: each["type"] for each in msgspec.json.decode(metadata["schemaString"])["fields"]}
        dtypes = {name: _DTYPES.get(types[name], TEXT) for name in metadata["partitionColumns"]}
        values = {path: dict(each["partitionValues"] or {}) for path, each in added.items()}
    except InputError:
        raise
    except (*READ_ERRORS, msgspec.DecodeError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{url}{LOG}: cannot read this Delta log ({error!r}). Check that it is whole.") from error
    if used:
        raise InputError(f"{url} is a Delta table with {', '.join(sorted(used))}, which hub does not read. {WAY_OUT}")
    if missing := added.keys() - files.keys():
        raise InputError(f"{url}: its Delta log names {min(missing)}, which is not in the folder. {WAY_OUT}")
    if not added:
        raise InputError(f"{url} is a Delta table whose newest version has no rows.")

    def live(path: str) -> Entry:
        parts = (f"{quote(key, '')}={quote(values[path].get(key) or NULL, '')}/" for key in dtypes)
        return replace(files[path], relative=folder + "".join(parts) + path.rpartition("/")[2])

    return [live(path) for path in added], dtypes


def _replay(url: str, log: Mapping[str, Entry]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The files that were added and not removed, and the last action of each other kind."""
    added: dict[str, Any] = {}
    last: dict[str, Any] = {}
    for entry in _history(url, log):
        actions = list(_actions(entry))
        # A commit's actions have no order, and one that gives a file a deletion vector both removes and adds it.
        for kind, action in sorted(actions, key=lambda each: each[0] != "remove"):
            if kind == "add":
                added[unquote(action["path"])] = action
            elif kind == "remove":
                added.pop(unquote(action["path"]), None)
            else:
                last[kind] = action
    return added, last


def _history(url: str, log: Mapping[str, Entry]) -> Sequence[Entry]:
    """The newest whole checkpoint, and every commit after it."""
    commits = {int(found[1]): entry for name, entry in log.items() if (found := _COMMIT.fullmatch(name))}
    parts: defaultdict[tuple[int, int], list[Entry]] = defaultdict(list)
    for name, entry in log.items():
        if found := _CHECKPOINT.fullmatch(name):
            parts[int(found[1]), int(found[2] or 1)].append(entry)
    version, count = max((key for key, each in parts.items() if len(each) == key[1]), default=(-1, 0))
    history = parts[version, count]
    for later in range(version + 1, max(commits, default=0) + 1):
        if later not in commits:
            raise InputError(f"{url}: its Delta log lacks version {later}. {WAY_OUT}")
        history.append(commits[later])
    return history


def _actions(entry: Entry) -> Iterator[tuple[str, Any]]:
    with entry.open() as stream:
        if entry.url.endswith(".json"):
            rows = msgspec.json.Decoder().decode_lines(stream.read())
        else:
            from pyarrow import parquet

            file = parquet.ParquetFile(stream)
            rows = file.read([name for name in _ACTIONS if name in file.schema_arrow.names]).to_pylist()
    return ((kind, row[kind]) for row in rows for kind in _ACTIONS if row.get(kind))
