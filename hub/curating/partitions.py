"""More records than memory holds, given back one partition at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import numpy as np

from hub.arrays.ragged import offsets_of
from hub.errors import StorageError

HELD_BYTES = 96 << 20  # Up to this much, nothing goes to disk.
PARTITION_BYTES = 16 << 20


def partition_count(nbytes: int) -> int:
    return nbytes // PARTITION_BYTES + 1


def partitioned(tables: Iterable[np.ndarray], number_of: Callable[[np.ndarray], np.ndarray]) -> Iterator[np.ndarray]:
    """Takes in all the tables, of one dtype and with a line for each record. Then gives each partition's records."""
    tables = iter(tables)
    held, full = _gathered(tables)
    if not full:
        yield from (records for _, records in _split(held, number_of))
        return
    record = np.dtype((held[0].dtype, held[0].shape[1:]))
    with on_disk():
        scratch = TemporaryDirectory(prefix="hub-keys-")
    with scratch as folder:
        while held:
            for number, records in _split(held, number_of):
                with on_disk(), Path(folder, f"{number:012}").open("ab") as file:
                    file.write(records)
            held, _ = _gathered(tables)
        for path in sorted(Path(folder).iterdir()):
            yield np.fromfile(path, record)
            path.unlink()


@contextmanager
def on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Keys could not be written to {gettempdir()} ({error.strerror}). Set TMPDIR to a folder with more room."
        ) from error


def _gathered(tables: Iterator[np.ndarray]) -> tuple[list[np.ndarray], bool]:
    """The next tables, and whether they stopped for lack of room."""
    held, nbytes = [], 0
    for table in filter(len, tables):
        held.append(table)
        if (nbytes := nbytes + table.nbytes) > HELD_BYTES:
            return held, True
    return held, False


def _split(held: list[np.ndarray], number_of: Callable[[np.ndarray], np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """Empties the list."""
    if not held:
        return
    records = np.concatenate(held)
    held.clear()
    numbers = number_of(records)
    numbers = numbers.astype(np.min_scalar_type(numbers.max()))  # Narrow numbers get a radix sort.
    order, counts = numbers.argsort(stable=True), np.bincount(numbers.astype(np.intp))
    offsets = offsets_of(counts)
    for number in np.flatnonzero(counts).tolist():
        yield number, records.take(order[offsets[number] : offsets[number + 1]], axis=0)
