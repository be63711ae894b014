"""Streams a view into files, which appear under their names only once they are complete."""

import os
import re
import tempfile
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path

from hub.errors import AccessDeniedError, DatasetExistsError, HubError, StorageError, UsageError, brief
from hub.storage.stores.disk import sync_files
from hub.views.node import Node
from hub.views.tree import pinned, unwritten_as_null

# Each format's module, the function in it, and what the files that it writes add to the path.
FORMATS = {
    "parquet": ("parquet", "write", [""]),
    "jsonl": ("jsonl", "write", [""]),
    "csv": ("csv", "write", [""]),
    "verbatim_csv": ("csv", "write_verbatim", [""]),
    "zarr": ("zarr", "write", [""]),
    "bin": ("ids", "write_bin", ["", ".json"]),
    "megatron": ("ids", "write_megatron", [".bin", ".idx"]),
}
COMPRESSED = (".gz", ".bz2", ".zst")
# Path() leaves only one of a URL's two slashes. One letter is a Windows drive.
URL = re.compile(r"[a-z][a-z0-9+]+:[/\\]", re.IGNORECASE)


def export(node: Node, path: str | os.PathLike[str], format: str | None, overwrite: bool) -> None:
    if URL.match(os.fspath(path)):
        raise UsageError(
            f"export writes local files, unlike {os.fspath(path)!r}. "
            "Export to a folder and upload the files, or use store() for a dataset on S3."
        )
    path = Path(os.path.abspath(os.path.expanduser(path)))
    compressed = path.suffix in COMPRESSED
    format = format or (Path(path.stem) if compressed else path).suffix[1:].lower()
    if format not in FORMATS:
        raise UsageError(
            f"{path}: {brief(format)} is not a format. Use a suffix or format= among {', '.join(FORMATS)}."
        )
    module, function, endings = FORMATS[format]
    if compressed and module not in ("jsonl", "csv"):
        raise UsageError(f"{path}: only .jsonl and .csv are compressed whole. Leave {path.suffix} out.")
    name = path.stem if format == "megatron" and path.suffix in endings else path.name
    targets = [path.parent / f"{name}{ending}" for ending in endings]
    check = partial(_check, targets, overwrite, format == "zarr")
    try:
        check()
        path.parent.mkdir(parents=True, exist_ok=True)
        # Beside the target, so that moving the files there is a rename.
        with tempfile.TemporaryDirectory(prefix=".hub-export-", dir=path.parent) as folder:
            staged = [Path(folder, target.name) for target in targets]
            # Files of ids are for training, and refuse unwritten cells.
            node = pinned(node) if module == "ids" else unwritten_as_null(pinned(node))
            getattr(import_module(f"hub.exports.{module}"), function)(node, *staged)
            _sync(Path(folder))
            check()
            _publish(staged, targets, Path(tempfile.mkdtemp(dir=folder)))
    except OSError as error:
        if isinstance(error, HubError):
            raise
        kind = AccessDeniedError if isinstance(error, PermissionError) else StorageError
        raise kind(f"{path}: the export failed, and changed nothing: {error}") from error


def _check(targets: list[Path], overwrite: bool, zarr: bool) -> None:
    for target in filter(os.path.lexists, targets):
        if not overwrite:
            raise DatasetExistsError(f"{target} already exists. Choose another path, or pass overwrite=True.")
        if not (target.is_file() or (zarr and (target / "zarr.json").is_file() and _exported(target))):
            raise DatasetExistsError(f"{target} is not a file or an exported Zarr group. Remove it yourself first.")


def _exported(group: Path) -> bool:
    return b'"hub"' in (group / "zarr.json").read_bytes()


def _sync(folder: Path) -> None:
    """Else a crash could leave an empty file in the old one's place."""
    sync_files([str(path) for path in folder.rglob("*") if path.is_file()])


def _publish(staged: list[Path], targets: list[Path], aside: Path) -> None:
    """One file is replaced in one step. Otherwise the old ones move aside, and come back if anything fails."""
    if len(staged) == 1 and staged[0].is_file():
        staged[0].replace(targets[0])
        return
    old = [(target, aside / target.name) for target in targets if os.path.lexists(target)]
    with ExitStack() as undo:
        for source, destination in [*old, *zip(staged, targets)]:
            source.rename(destination)
            undo.callback(destination.rename, source)
        undo.pop_all()
