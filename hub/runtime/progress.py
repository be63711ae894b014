"""Progress bars for long work. They go to stderr, appear after a second, and only where a person is watching."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(label: str, total: int | None = None, unit: str = "B") -> Iterator[Callable[[int], object]]:
    """Yields a function to call with each amount done. HUB_PROGRESS=1 always shows the bar, and 0 never does."""
    setting = os.environ.get("HUB_PROGRESS")
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if setting == "0" or not (watched or setting):
        yield lambda amount: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=unit, unit_scale=True, delay=0 if setting else 1) as bar:
        yield bar.update
