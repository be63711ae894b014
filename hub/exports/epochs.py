"""The epoch of a torch dataset whose rows change by epoch. torch tells a dataset nothing of epochs."""

import os
from types import FrameType
from typing import override
from weakref import WeakSet

import torch
from torch.utils.data import Sampler, get_worker_info

from hub.errors import UsageError

# The cells of the shared tensor. READ counts rows since the epoch began, and KNOWN is 1 once anything has set it.
NUMBER, READ, KNOWN = range(3)


class SharedEpoch:
    """Lies in shared memory, where a DataLoader's workers see it change.

    Lightning never calls a dataset's set_epoch, nor does transformers' Trainer on several processes. But torch's
    samplers ask for the dataset's length as each pass starts, and trainers do tell them the epoch.
    """

    def __init__(self, rows: int, place: str) -> None:
        self._rows, self._place = rows, place
        self._cells = torch.zeros(3, dtype=torch.int64, device="cpu").share_memory_()
        self._pid = os.getpid()
        self._ever_set = self._just_set = False
        self._sampler_epoch = 0
        _alive.add(self)

    @override
    def __getstate__(self) -> dict[str, object]:
        self._own()
        return vars(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        _alive.add(self)

    @property
    def number(self) -> int:
        return int(self._cells[NUMBER])

    def set(self, number: int) -> None:
        self._own()
        self._start(number)
        self._ever_set = self._just_set = True

    def follow(self, caller: FrameType) -> None:
        """Goes on to the next epoch if `caller`, which asked for the length, is a sampler that starts a pass."""
        self._own()
        if caller.f_code.co_name != "__iter__" or not isinstance(sampler := caller.f_locals.get("self"), Sampler):
            return
        told = getattr(sampler, "epoch", self._sampler_epoch)
        if told != self._sampler_epoch and not self._just_set:
            self._start(told)
        elif not hasattr(sampler, "epoch") and not self._ever_set and 2 * self._cells[READ] > self._rows:
            self._start(self.number + 1)  # A look at a few batches is no epoch.
        self._cells[KNOWN] = 1
        self._sampler_epoch, self._just_set = told, False

    def read(self, rows: int) -> int:
        """The epoch in which to read so many more rows."""
        cells = self._cells.numpy()
        cells[READ] += rows  # Workers may lose each other's counts, which need not be exact.
        if not cells[KNOWN] and cells[READ] > 2 * self._rows:
            raise UsageError(
                f"{self._place}: this view has other rows in each epoch, but its first epoch has been read twice, "
                "and nothing has set another. Call set_epoch(epoch) on the exported dataset before each epoch "
                "(set_epoch(0) keeps these rows), or use view.loader()."
            )
        return int(cells[NUMBER])

    def _start(self, number: int) -> None:
        self._cells[:] = torch.tensor([number, 0, 1], device="cpu")

    def _own(self) -> None:
        """A copy, such as each rank gets from the process that starts it, shares only with its own workers."""
        if get_worker_info() is None and (self._pid != os.getpid() or not self._cells.is_shared()):
            self._cells, self._pid = self._cells.clone().share_memory_(), os.getpid()


def _own_all() -> None:
    """A copy must have its own cells before its workers start, or they would watch the old ones."""
    for epoch in list(_alive):
        epoch._own()


_alive: WeakSet[SharedEpoch] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_own_all)
