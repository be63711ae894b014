"""Checkpoints of an unfinished job's progress, kept beside its pieces."""

import hashlib
from datetime import UTC, datetime, timedelta

import msgspec

from hub.errors import CorruptDataError
from hub.storage.commits import documents
from hub.storage.format.layout import work_key
from hub.storage.maintenance.vacuum import UNCOMMITTED_STAY
from hub.storage.stores.store import Store
from hub.version import __version__

# vacuum() may have taken the pieces of older work. The margin is for clocks that disagree.
TRUSTED_FOR = UNCOMMITTED_STAY - timedelta(days=1)


class Checkpoint[T](msgspec.Struct):
    began: datetime  # before its first piece was written
    work: T


def name_for(*identity: object) -> str:
    return hashlib.sha256(msgspec.json.encode([__version__, *identity], enc_hook=repr)).hexdigest()[:32]


def read[T](store: Store, name: str | None, kind: type[T]) -> tuple[T, datetime]:
    """The saved work and when it began, or new work that begins now."""
    now = datetime.now(UTC)
    try:
        saved = documents.read(store, work_key(name), Checkpoint[kind]) if name else None  # type: ignore[valid-type]
    except CorruptDataError:  # missing, or damaged
        saved = None
    return (saved.work, saved.began) if saved and now - saved.began < TRUSTED_FOR else (kind(), now)


def write(store: Store, name: str, work: object, began: datetime) -> None:
    store.put({work_key(name): documents.encode(Checkpoint(began, work))})
