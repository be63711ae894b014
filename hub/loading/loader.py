"""Loader: one epoch of padded batches for each pass, on each rank, from wherever the last pass stopped."""

import hashlib
import os
import sys
import weakref
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NoReturn, override

import msgspec

from hub.errors import UsageError
from hub.exports.checks import for_training
from hub.loading.feeder import Feeder
from hub.loading.order import Shuffle, Steps
from hub.loading.workers import Workers
from hub.runtime.pickling import Portable
from hub.schema.base import brief
from hub.storage import cache
from hub.views.batch import Batch, shaped
from hub.views.choose import whole_number
from hub.views.node import Node
from hub.views.pack import Pack
from hub.views.padding import Padding
from hub.views.permutation import key_of
from hub.views.stored import Stored


class Running:
    """A loader's thread and processes. They stop when the loader is dropped."""

    def __init__(self) -> None:
        self.feeder: Feeder | None = None
        self.batches: Iterator[tuple[Batch, int]] | None = None
        self.workers: Workers | None = None
        self.pid = os.getpid()

    def rewind(self, wait: float = 0) -> None:
        if self.feeder:
            self.feeder.stop(wait)
        self.feeder = self.batches = None

    def close(self) -> None:
        if self.workers and self.pid == os.getpid():
            self.workers.close()
        self.rewind(wait=5)  # A thread that is still inside a library can crash the interpreter's exit.
        self.workers, self.pid = None, os.getpid()


class Loader:
    """Made by View.loader(). `epoch` is the current epoch, and len() the steps of a whole one."""

    def __init__(
        self,
        node: Node,
        batch_size: int,
        shuffle: bool,
        seed: int,
        drop_last: bool,
        rank: int | None,
        world_size: int | None,
        output: str,
        device: Any,
        workers: int | None,
    ) -> None:
        if output not in ("numpy", "torch"):
            raise UsageError(f"output is {brief(output)}. Use 'numpy', which JAX takes too, or 'torch'.")
        if device is not None and output != "torch":
            raise UsageError("device= moves tensors, so it needs output='torch'.")
        key_of(seed)
        self.batch_size = whole_number("batch_size", batch_size)
        self.workers = whole_number("workers", 0 if workers is None else workers, 0)
        self.rank, self.world_size = _ranks(rank, world_size)
        self.shuffle, self.seed, self.drop_last = bool(shuffle), int(seed), bool(drop_last)
        self.output, self.device = output, device
        self._node = for_training(node)
        self._narrow = self._node.narrowed()
        self._rows = len(self._node)
        packs = [each for each in self._narrow.walk() if isinstance(each, Pack) and each.narrow]
        self._padding = Padding(
            self._node, {name for pack in packs for name in pack.outputs}, for_torch=output == "torch"
        )
        self._length = len(self._steps(0))
        self.epoch = self._position = 0
        if output == "torch":
            import torch

            self.device = None if device is None else torch.device(device)
        if data := sys.modules.get("torch.utils.data"):
            data.IterableDataset.register(Loader)

    @cached_property
    def _running(self) -> Running:
        running = Running()
        weakref.finalize(self, running.close)
        return running

    def _steps(self, start: int) -> Steps:
        return Steps(self._rows, start, self.batch_size, self.world_size, self.drop_last)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        data = sys.modules.get("torch.utils.data")
        if data and data.get_worker_info() is not None:
            raise UsageError(
                "A loader cannot run in a DataLoader's workers: each would get a copy that never moves on to the next "
                "epoch. Use num_workers=0 there, and view.loader(workers=n) for parallel transforms."
            )
        return self._batches()

    def _batches(self) -> Iterator[Any]:
        running, pad = self._running, self._padding.pad
        if running.pid != os.getpid():
            running.close()
        if self.output == "torch":
            from hub.exports.tensors import to_device, to_tensor
        while True:
            try:
                batch, position = next(running.batches or self._start(), (None, 0))
                if batch is None:
                    break
                columns = pad(batch)
                if self.output == "torch":
                    columns = {name: to_tensor(cells) for name, cells in columns.items()}
                    if self.device is not None:
                        columns = {name: to_device(cells, self.device) for name, cells in columns.items()}
            except BaseException:
                running.close()  # The next pass tries the same batch again.
                raise
            # Before the yield, so that a state taken in the loop counts this batch.
            self._position = position
            yield shaped(type(batch), columns)
        cache.settle()  # Other processes may count on it for their next epoch.
        self.set_epoch(self.epoch + 1)

    def _start(self) -> Iterator[tuple[Batch, int]]:
        running = self._running
        if self.workers and running.workers is None:
            running.workers = Workers(self._narrow, self.workers)
        order = Shuffle(self._rows, self.seed, self.epoch) if self.shuffle and self._rows else None
        running.feeder = Feeder(
            self._narrow, self._steps(self._position), order, self.rank, self.epoch, running.workers, self.seed
        )
        running.batches = iter(running.feeder)
        return running.batches

    def set_epoch(self, epoch: int) -> None:
        """Starts that epoch. If it is the current one, the position stays."""
        if whole_number("epoch", epoch, 0) != self.epoch:
            self._running.rewind()
            self.epoch, self._position = int(epoch), 0

    def close(self) -> None:
        """Stops reading ahead, and ends the workers. Another pass starts them again."""
        self._running.close()

    @cached_property
    def _data(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self._node.identity())).hexdigest()[:32]

    def state_dict(self) -> dict[str, Any]:
        """Where it stands, counting only the batches handed out. The same on every rank, and fit for JSON."""
        versions = [each.source.pinned().entry.version for each in self._node.walk() if isinstance(each, Stored)]
        return {
            "epoch": self.epoch,
            "position": self._position,
            "shuffle": self.shuffle,
            "seed": self.seed,
            "rows": self._rows,
            "data": self._data,
            "versions": list(dict.fromkeys(versions))[:16],
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from the next unseen row, in the state's order, with any batch size, ranks and workers."""
        if not isinstance(state, Mapping) or self.state_dict().keys() - state.keys():
            raise UsageError(f"{brief(state)} is not a loader's state. Pass what state_dict() returned.")
        if (state["rows"], state["data"]) != (self._rows, self._data):
            raise UsageError(
                f"{self._node.place}: this state is from other data: {state['rows']} rows at version "
                f"{str(state['versions'])[1:-1] or 'none'}. Build the same view, opened with that version=."
            )
        if state["shuffle"] != self.shuffle or (self.shuffle and state["seed"] != self.seed):
            raise UsageError(f"This state's order needs loader(shuffle={state['shuffle']}, seed={state['seed']}).")
        epoch, position = whole_number("epoch", state["epoch"], 0), whole_number("position", state["position"], 0)
        if position > self._rows:
            raise UsageError(f"This state's position, {position}, is past the {self._rows} rows.")
        self._steps(position)
        self._running.rewind()
        self.epoch, self._position = epoch, position

    def __getitem__(self, index: Any) -> NoReturn:
        raise UsageError("A loader is only iterated. To put it in a DataLoader, import torch before making it.")

    @override
    def __repr__(self) -> str:
        from hub.notebook.display import loader_text

        return loader_text(self)

    def _repr_html_(self) -> str:
        from hub.notebook.display import loader_html

        return loader_html(self)

    @override
    def __getstate__(self) -> Portable:
        return Portable({name: value for name, value in self.__dict__.items() if name != "_running"})


def _ranks(rank: Any, world_size: Any) -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        found: tuple[Any, ...] = distributed.get_rank(), distributed.get_world_size()
    else:
        settings = os.environ.get("RANK") or "0", os.environ.get("WORLD_SIZE") or "1"
        found = tuple(int(each) if each.isdigit() else each for each in settings)
    size = whole_number("world_size", found[1] if world_size is None else world_size)
    if rank is None and size > 1 and found[1] == 1:
        raise UsageError(f"world_size is {size}, but nothing says which rank this is. Pass rank=, or set RANK.")
    rank = whole_number("rank", (found[0] if size > 1 else 0) if rank is None else rank, 0)
    if rank >= size:
        raise UsageError(f"rank is {rank}, and world_size is {size}. Ranks count from 0.")
    return rank, size
