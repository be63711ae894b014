"""What is measured. A suite holds cases; a case has a side for hub and one for each peer."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.trial import Trial

Side = Callable[[Trial], float]  # does the work once, checks it, and returns a figure in the case's unit

BRIEF_REPEATS = 3  # A brief case runs so many times as often as the others.


@dataclass(frozen=True)
class Case:
    """The side named "hub" is compared with the best of those whose name does not begin with "hub"."""

    unit: str
    sides: dict[str, Side]
    ratio: float | None = None  # the target for hub ÷ best peer: a floor for a rate, else a ceiling
    limit: float | None = None  # a ceiling on hub's own figure
    brief: bool = False  # It takes about a second or less, so a moment's noise counts for much.

    @property
    def is_rate(self) -> bool:
        return self.unit.endswith("/s")


@dataclass(frozen=True)
class Suite:
    about: str
    cases: dict[str, Case]
    forked: bool = False  # its processes are forked after the imports, and report the memory that they add
