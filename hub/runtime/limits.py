"""The cores and the memory that this process may use. A container or a batch job has less than its machine."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """By CPU affinity, PYTHON_CPU_COUNT and the cgroup's quota."""
    quotas = [*_settings("cpu", "cpu.max"), *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([os.process_cpu_count() or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def memory_bytes() -> int:
    limits = [*_settings("memory", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(limit for (limit,) in limits)])


def _settings(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each cgroup that holds this process and sets a limit there."""
    for folder in _folders(controller):
        with suppress(OSError, ValueError):  # No limit is written as "max", or as -1.
            numbers = [int(word) for name in names for word in (folder / name).read_text().split()]
            if min(numbers) > 0:
                yield numbers


def _folders(controller: str) -> Iterator[Path]:
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # version 2, or version 1
                own = Path(path.lstrip("/"))
                yield from (CGROUPS / controllers / each for each in (own, *own.parents))
