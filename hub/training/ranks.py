"""Which of how many ranks a loader feeds. Trainers start their process group late, so nothing found is kept."""

import os
import sys
import traceback
from typing import Any

from hub.errors import UsageError, brief
from hub.views.ops.choose import whole_number

# accelerate deals out whatever passes through these, and no flag says so.
_SPLITTERS = ("DataLoaderDispatcher.__iter__", "IterableDatasetShard.__iter__")


class Ranks:
    """What the caller fixed, with the rest taken from the running job each time that it is asked for."""

    def __init__(self, rank: int | None, world_size: int | None, group: Any) -> None:
        if group is not None:
            if rank is not None or world_size is not None:
                raise UsageError("group= gives the rank and the world size. Leave out rank= and world_size=.")
            rank, world_size = _of_group(group)
        self._rank = None if rank is None else whole_number("rank", rank, 0)
        self._world_size = None if world_size is None else whole_number("world_size", world_size)
        if self._rank is not None and self._world_size is not None:
            _check(self._rank, self._world_size)

    @property
    def world_size(self) -> int:
        return self._world_size or _of_job()[1] or 1

    @property
    def rank(self) -> int:
        size = self.world_size
        if self._rank is not None:
            return _check(self._rank, size)
        if size == 1:
            return 0
        rank, processes = _of_job()
        if rank is None:
            raise UsageError(
                f"There are {size} ranks, but nothing says which this is. "
                "Pass rank=, set RANK, or start the process group before the first batch."
            )
        if processes not in (None, size):
            raise UsageError(f"world_size is {size}, in a job of {processes} processes. Pass rank= too, or group=.")
        return _check(rank, size)

    def refuse_second_split(self) -> None:
        if self.world_size > 1 and any(
            frame.f_code.co_qualname in _SPLITTERS for frame, _ in traceback.walk_stack(sys._getframe())
        ):
            raise UsageError(
                f"accelerate would split this loader's batches among the {self.world_size} ranks a second time, and "
                "rows would be lost. Pass the loader itself, with no DataLoader around it. Give transformers' Trainer "
                "view.to_pytorch() instead."
            )


def _check(rank: int, world_size: int) -> int:
    if rank >= world_size:
        raise UsageError(f"rank is {rank}, and world_size is {world_size}. Ranks count from 0.")
    return rank


def _of_job() -> tuple[int | None, int | None]:
    """This process's rank and the number of processes. A library that nobody imported has started none."""
    torch = sys.modules.get("torch.distributed")
    if torch and torch.is_available() and torch.is_initialized():
        return torch.get_rank(), torch.get_world_size()
    jax = sys.modules.get("jax")
    if jax and jax.distributed.is_initialized():
        return jax.process_index(), jax.process_count()
    return _setting("RANK", 0), _setting("WORLD_SIZE", 1)


def _setting(name: str, least: int) -> int | None:
    text = os.environ.get(name)
    return whole_number(name, int(text) if text.isdecimal() else text, least) if text else None


def _of_group(group: Any) -> tuple[int, int]:
    from torch.distributed import DeviceMesh, ProcessGroup

    if isinstance(group, ProcessGroup):
        return group.rank(), group.size()
    if isinstance(group, DeviceMesh) and group.ndim == 1:
        return group.get_local_rank(), group.size()
    raise UsageError(
        f"group is {brief(group)}. Pass the data-parallel process group that this process is in, "
        "or one dimension of a device mesh, such as mesh['dp']."
    )
