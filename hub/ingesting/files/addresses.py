"""A source's address, as it is read and as it is recorded."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from hub.storage.stores.store import open_store

if TYPE_CHECKING:
    from hub.storage.stores.huggingface import HuggingFaceStore

RECORDED_SOURCES = 100


def is_web(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def is_repository(source: str) -> bool:
    return source.lower().startswith("hf://")


def in_repository(source: str) -> tuple[HuggingFaceStore, str]:
    """The repository at the commit that an hf:// address names now, and the rest of the address."""
    store = cast("HuggingFaceStore", open_store(source))
    return store.pinned_root(), store.uri.path_in_repo


def pinned(source: str | os.PathLike[str]) -> str:
    """An address that goes on meaning the same files, where there is one."""
    if not is_repository(source := os.fspath(source)):
        return source
    repository, path = in_repository(source)
    return f"{repository.url}/{path}".rstrip("/")


def shown(source: str) -> str:
    """Without a password or a query, which may be a signature."""
    return open_store(source).url if is_web(source) else source


def recorded(sources: Sequence[str]) -> str:
    """For the commit: a line for each source."""
    lines = [
        shown(each) if "://" in each else os.path.abspath(os.path.expanduser(each))
        for each in sources[:RECORDED_SOURCES]
    ]
    lines += [f"and {len(sources) - len(lines):,} more"] * (len(sources) > len(lines))
    return "\n".join(lines).encode(errors="backslashreplace").decode()  # A path need not be UTF-8.
