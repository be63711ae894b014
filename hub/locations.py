"""Resolves a dataset's tag (a name, a folder or a URL) to its store, and lists the datasets under a root."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from itertools import compress
from typing import Any

from hub.errors import DatasetNotFoundError, HubError, UsageError
from hub.runtime import threads
from hub.storage.commits import log
from hub.storage.format.layout import is_litter
from hub.storage.stores.local import LocalStore
from hub.storage.stores.store import STORES, Store, open_store

Tag = str | os.PathLike[str]
Options = Mapping[str, Any] | None

DATASET_FOLDERS = ("log", "pieces")  # never datasets themselves, so not worth a request


def default_root() -> str:
    import platformdirs  # slow to import

    return os.path.expanduser(os.environ.get("HUB_ROOT") or platformdirs.user_data_dir("hub"))


def is_name(tag: Tag) -> bool:
    if not isinstance(tag, str) or "://" in tag or "\0" in tag or os.path.isabs(tag):
        return False
    return tag not in (".", "..") and not tag.replace(os.sep, "/").startswith(("./", "../", "~"))


def resolve(tag: Tag, options: Options = None) -> Store:
    if not is_name(tag):
        return _store_at(tag, options)
    parts = str(tag).removesuffix("/").split("/")
    if len(parts) > 2 or any(part in ("", ".", "..") or "\\" in part for part in parts):
        raise UsageError(f"{tag!r} is not a name or an owner/name. For a folder, write './{tag}'.")
    store = _store_at("/".join([default_root().rstrip("/"), *parts]), options)
    here = LocalStore(str(tag))
    if here.url != store.url and log.latest(here):
        raise UsageError(
            f"{tag!r} could be the dataset {here.url} or the name {store.url}. Write './{tag}' or the full location."
        )
    return store


def _store_at(location: Tag, options: Options) -> Store:
    if not isinstance(location, str | os.PathLike) or "\0" in os.fspath(location):
        raise UsageError(f"{location!r} is not a name, a folder or a URL. Pass a string or a Path.")
    scheme, separator, _ = os.fspath(location).lower().partition(":/")
    if not isinstance(location, str) and separator and scheme in STORES:
        # The rest of it may hold a token.
        raise UsageError(f"A URL was made into a Path, which is a folder. Pass the {scheme}:// URL as a string.")
    store = open_store(os.path.expanduser(location), options)
    store.require_order()
    return store


def list_datasets(root: Tag | None = None, storage_options: Options = None) -> list[str]:
    """Returns the names of the datasets under a root.

    Args:
        root: A folder or a bucket's URL. By default, HUB_ROOT.
        storage_options: The endpoint and credentials for a bucket.

    Example:
        >>> hub.ingest([{"n": 1}], "me/numbers").close()
        >>> hub.list_datasets()
        ['me/numbers']
    """
    store = _store_at(default_root() if root is None else root, storage_options)

    def folders(folder: str) -> list[str]:
        return [name for name in store.folders(folder) if not is_litter(name)]

    def is_dataset(name: str) -> bool:
        return log.latest(store, f"{name}/") > 0

    def datasets_in(folder: str) -> list[str]:
        # A dataset can be an owner too, as "reviews" is of "reviews/train".
        datasets = [folder] if is_dataset(folder) else []
        names = [f"{folder}/{name}" for name in folders(f"{folder}/") if not (datasets and name in DATASET_FOLDERS)]
        return datasets + list(compress(names, threads.requests.map(is_dataset, names)))

    return sorted(name for datasets in threads.requests.map(datasets_in, folders("")) for name in datasets)


def not_found(tag: Tag, store: Store, options: Options) -> DatasetNotFoundError:
    message = f"There is no dataset at {store.url}."
    if isinstance(tag, str) and is_name(tag):
        try:
            names = list_datasets(None, options)
        except HubError:
            names = []
        same_name = [name for name in names if name.rpartition("/")[2] == tag]
        if suggestions := dict.fromkeys(same_name + get_close_matches(tag, names)):
            message += f" Did you mean {' or '.join(map(repr, suggestions))}?"
        repository = tag.strip("/") if "/" in tag.strip("/") else f"OWNER/{tag.strip('/')}"
        message += f" To bring in a Hugging Face dataset, run `hub ingest hf://datasets/{repository} {tag}`."
    elif isinstance(tag, str) and tag.lower().startswith(("http://", "https://", "hf://")):
        return DatasetNotFoundError(
            f"{message} Give the address of the folder that holds log/ and pieces/, and check that it may be read. "
            f"To read other files from there: hub ingest {store.url} NAME"
        )
    return DatasetNotFoundError(f"{message} To create one, pass a schema to hub.Dataset, or use hub.ingest.")
