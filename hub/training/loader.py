"""Loader: one epoch of padded batches for each pass, on each rank."""

import os
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self, override

import numpy as np

from hub.arguments import whole_number
from hub.errors import TransformError, UsageError, brief
from hub.notebook import display
from hub.notebook.formatting import counted
from hub.notebook.summary import Summary, summarize
from hub.runtime.pickling import Portable
from hub.runtime.processes import WorkerDiedError
from hub.storage.read import cache
from hub.training.batching import ByRows, ByTokens
from hub.training.checks import for_training
from hub.training.feeder import Feeder, Step
from hub.training.length_order import AnySteps
from hub.training.numbering import Numbering
from hub.training.output import Collate, Output
from hub.training.packing.pack import upgrade_advice
from hub.training.position import Progress, Start
from hub.training.ranks import Ranks
from hub.training.workers import Workers
from hub.views.fingerprints import digest, is_v1_digest
from hub.views.node import Node
from hub.views.ops import mix
from hub.views.ops.map import at_epoch
from hub.views.ops.take import take
from hub.views.permutation import key_of
from hub.views.tree import leaves

if TYPE_CHECKING:
    from hub.view import View


class Running:
    """A loader's thread and processes. They stop when the loader is dropped."""

    def __init__(self) -> None:
        self.feeder: Feeder | None = None
        self.batches: Iterator[Step] | None = None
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
    """Padded batches for a training loop, made by View.loader(). Each pass is one epoch, of len() steps.

    Example:
        >>> len(hub.View(range(5)).loader(2))
        3
    """

    batch_sampler = None  # Lightning reads it from whatever has a `sampler`.

    def __init__(
        self,
        node: Node,
        batch_size: int | None,
        max_tokens: int | None,
        shuffle: bool,
        seed: int,
        drop_last: bool,
        rank: int | None,
        world_size: int | None,
        group: Any,
        output: str,
        device: Any,
        workers: int | None,
        collate: Collate | None,
        view_of: Callable[[Node], Any],
    ) -> None:
        if output not in ("numpy", "torch"):
            raise UsageError(f"output is {brief(output)}. Use 'numpy', which JAX takes too, or 'torch'.")
        if device is not None and output != "torch":
            raise UsageError("device= moves tensors, so it needs output='torch'.")
        if (batch_size is None) == (max_tokens is None):
            raise UsageError("Give a loader either batch_size, the rows in a batch, or max_tokens, its padded size.")
        if collate is not None and not callable(collate):
            raise UsageError(f"collate is {brief(collate)}. Pass a function that takes a list of rows.")
        key_of(seed)
        self.batch_size = None if batch_size is None else whole_number("batch_size", batch_size)
        self.max_tokens = None if max_tokens is None else whole_number("max_tokens", max_tokens)
        self.workers = whole_number("workers", 0 if workers is None else workers, 0)
        self._ranks = Ranks(rank, world_size, group)
        self.shuffle, self.seed, self.drop_last = bool(shuffle), int(seed), bool(drop_last)
        self.output, self.device, self._collate = output, device, collate
        self._node = for_training(node)
        self._rows, self._view_of = len(self._node), view_of
        self._output: Output | None = None
        self._batching: ByRows | ByTokens
        shuffled = self.seed if self.shuffle else None
        if self.batch_size:
            self._batching = ByRows(self._node, self.batch_size, shuffled, self.drop_last)
        elif self.max_tokens:
            self._batching = ByTokens(self._node, self.max_tokens, shuffled, self.drop_last)
        self._progress, self._resumed = Progress(), Start(0)
        if world_size is not None:
            self._steps(Start(0))  # raises if the rows cannot be shared out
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

    @property
    def epoch(self) -> int:
        """The epoch under way. It moves on when a pass ends, or else with the next pass's first batch."""
        return self._progress.epoch

    @property
    def step(self) -> int:
        """How many batches of this epoch have been handed out, those before a resume or a seek included."""
        return self._numbering(self.epoch).step_at(self._progress.position)

    @property
    def rank(self) -> int:
        """This process's rank, as a pass that started now would find it."""
        return self._ranks.rank

    @property
    def world_size(self) -> int:
        """The number of ranks, as a pass that started now would find it."""
        return self._ranks.world_size

    @property
    def sampler(self) -> Self:
        """The loader itself, for trainers that call `loader.sampler.set_epoch`, as Lightning does."""
        return self

    def _steps(self, start: Start) -> AnySteps:
        return self._batching.steps(start, self.world_size)

    def _numbering(self, epoch: int) -> Numbering:
        resumed = self._resumed if self._resumed.epoch == epoch else Start(epoch)
        return Numbering(self._steps(Start(epoch)), self._steps(resumed), resumed.position)

    def __len__(self) -> int:
        return len(self._steps(Start(self.epoch)))

    def __iter__(self) -> Iterator[Any]:
        data = sys.modules.get("torch.utils.data")
        if data and data.get_worker_info() is not None:
            raise UsageError(
                "A loader cannot run in a DataLoader's workers: each would get a copy that never moves on to the next "
                "epoch. Use num_workers=0 there, and view.loader(workers=n) for parallel transforms."
            )
        self._ranks.refuse_second_split()
        return self._batches()

    def _next_start(self) -> Start:
        progress = self._progress
        # Ranks that were found after the state was loaded may leave no step in its epoch.
        if not progress.asked and self._finished(progress.next):
            progress.load(progress.next, finished=True)
        return progress.next

    def _finished(self, start: Start) -> bool:
        return start.position > 0 and not len(self._steps(start))

    def _batches(self) -> Iterator[Any]:
        # This runs at the first batch, not at iter(): Lightning sets the epoch between the two.
        running, progress = self._running, self._progress
        rank, start = self.rank, self._next_start()
        steps = self._steps(start)
        position, left, first = start.position, len(steps), True
        batches = None
        if running.pid != os.getpid():
            running.close()
        while left:
            try:
                if batches is None or batches is not running.batches:  # after close(), or another pass's batch
                    batches = self._start(start.epoch, steps.after(position), rank)
                columns, rows, position = next(batches)
                self._batching.check_batch(columns, rows, start.epoch)
                batch = (self._output or self._make_output())(columns, rows)
            except BaseException as error:
                running.close()
                if isinstance(error, WorkerDiedError):
                    raise TransformError(f"{self._node.place}: {error} Try workers=0 to see why.") from None
                raise
            # All before the yield: a state taken in the loop counts this batch, and a trainer may never ask again.
            left -= 1
            if not left:
                cache.flush()  # Other processes may count on it for their next epoch.
            progress.hand_out(start, position, first)
            first, loaded = False, progress.loaded
            yield batch
            if progress.loaded is not None and progress.loaded is not loaded:  # The loop sought, or loaded a state.
                if progress.loaded.epoch != start.epoch or self._finished(progress.loaded):
                    running.rewind()
                    return
                start, steps = progress.loaded, self._steps(progress.loaded)
                position, left, batches = start.position, len(steps), None
        progress.finish(start)

    def _start(self, epoch: int, steps: AnySteps, rank: int) -> Iterator[Step]:
        running = self._running
        running.rewind()
        if self.workers and running.workers is None:
            running.workers = Workers(self._node, self.workers)
        order = self._batching.order(epoch)
        running.feeder = Feeder(self._node, steps, order, rank, epoch, running.workers, self.seed)
        running.batches = iter(running.feeder)
        return running.batches

    def _make_output(self) -> Output:
        node, workers = self._node, self._running.workers
        schema = workers.schema().result() if workers and not node.known_schema.declared else node.schema
        self._output = Output(node, schema, self._collate, self.output == "torch", self.device)
        return self._output

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass that epoch, from its start. A state just loaded from that epoch still resumes.

        Args:
            epoch: Which epoch, from 0.

        Example:
            >>> loader = hub.View(range(8)).loader(4, shuffle=True)
            >>> loader.set_epoch(3)
            >>> [loader.epoch for batch in loader]
            [3, 3]
        """
        self._progress.set_epoch(whole_number("epoch", epoch, 0))

    def seek(self, step: int) -> None:
        """Goes to this step of the current epoch, in the loop under way or else in the next pass. Reads nothing.

        Args:
            step: Which step, from 0. To skip batches, seek past them on every rank.

        Example:
            >>> loader = hub.View(range(8)).loader(2)
            >>> loader.seek(3)
            >>> [batch.tolist() for batch in loader]
            [[6, 7]]
        """
        start = Start(self.epoch, self._numbering(self.epoch).start_of(step))
        self._progress.load(start, self._finished(start))

    def rows(self, step: int, epoch: int | None = None) -> "View":  # noqa: UP037  help() evaluates it.
        """Returns a View of one step's rows on all ranks, rank by rank. Reads nothing.

        Args:
            step: Which step, from 0. Inside the loop, the batch in hand is that of `loader.step - 1`.
            epoch: Which epoch. By default the one under way, or after a pass the one that has just ended.

        Example:
            >>> hub.View(range(8)).loader(2, rank=0, world_size=2).rows(1).compute()
            array([4, 5, 6, 7])
        """
        epoch = self._progress.latest_epoch if epoch is None else whole_number("epoch", epoch, 0)
        (steps, bounds), order = self._numbering(epoch).find(step), self._batching.order(epoch)
        shares = [steps.positions(bounds, rank, order.lanes if order else 1)[0] for rank in range(steps.world_size)]
        positions = np.concatenate(shares)
        return self._view_of(take(at_epoch(self._node, epoch), order[positions] if order else positions))

    def close(self) -> None:
        """Stops reading ahead, and ends the workers. Another pass starts them again.

        Example:
            >>> loader = hub.View(range(4)).loader(2)
            >>> first = next(iter(loader))
            >>> loader.close()
        """
        self._running.close()

    @cached_property
    def _data(self) -> str:
        return digest(self._node)

    def state_dict(self) -> dict[str, Any]:
        """Returns its position, counting only the batches handed out. It is the same on every rank, and fit for JSON.

        Example:
            >>> import json
            >>> state = hub.View(range(4)).loader(2).state_dict()
            >>> json.loads(json.dumps(state)) == state
            True
        """
        return {
            "epoch": self.epoch,
            "position": self._progress.position,
            "shuffle": self.shuffle,
            "seed": self.seed,
            "rows": self._rows,
            "data": self._data,
            "versions": [version for _, version in self._datasets()],
            **self._batching.state(),
        }

    def _datasets(self) -> list[tuple[str, int]]:
        """The first few that it reads, each with its version."""
        found = ((leaf.place, leaf.source.pinned().entry.version) for leaf in leaves(self._node))
        return list(dict.fromkeys(found))[:16]

    def _named(self, versions: list[int]) -> str:
        """A state's versions, each with the dataset that stands in its place here."""
        places = [place for place, _ in self._datasets()]
        if len(places) == len(versions) > 1:
            return ", ".join(f"{version} of {place}" for version, place in zip(versions, places))
        return ", ".join(map(str, versions)) or "none"

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from the state's next unseen row, with any batch_size, ranks and workers.

        A loop under way goes there too. It ends if the state is from another epoch, and the next pass resumes.

        Args:
            state: What state_dict() gave, for a loader over the same rows, with the same max_tokens if it had one.

        Example:
            >>> view = hub.View(range(5))
            >>> before, after = view.loader(2), view.loader(3)
            >>> first = next(iter(before))
            >>> after.load_state_dict(before.state_dict())
            >>> [batch.tolist() for batch in after]
            [[2, 3, 4]]
        """
        if not isinstance(state, Mapping) or self.state_dict().keys() - self._batching.state() - state.keys():
            raise UsageError(f"{brief(state)} is not a loader's state. Pass what state_dict() returned.")
        if state["rows"] != self._rows or (state["data"] != self._data and not is_v1_digest(self._node, state["data"])):
            raise UsageError(
                f"{self._node.place}: this state is from other data: {state['rows']} rows at version "
                f"{self._named(state['versions'])}. Open that version= of its branch, and build the "
                "view as it was then: with the same columns, choice of rows and packing, and a mix with the same "
                "weights, schedule, length and seed." + upgrade_advice(self._node) + mix.upgrade_advice(self._node)
            )
        if state["shuffle"] != self.shuffle or (self.shuffle and state["seed"] != self.seed):
            raise UsageError(f"This state's order needs loader(shuffle={state['shuffle']}, seed={state['seed']}).")
        epoch, position = whole_number("epoch", state["epoch"], 0), whole_number("position", state["position"], 0)
        if position > self._rows:
            raise UsageError(f"This state's position, {position}, is past the {self._rows} rows.")
        self._batching.load_state(state, within_epoch=0 < position < self._rows)
        start = self._resumed = Start(epoch, position)
        self._progress.load(start, self._finished(start))

    def __getitem__(self, index: Any) -> NoReturn:
        raise UsageError("A loader is only iterated. To put it in a DataLoader, import torch before making it.")

    @override
    def __repr__(self) -> str:
        return display.repr_text("Loader", self._summary)

    def _repr_html_(self) -> str:
        return display.repr_html(self._summary, self._next_batch_html)

    def _summary(self) -> Summary:
        return summarize(
            self._node,
            "Loader",
            f"{counted(len(self), 'step')} of {self._batching.size}",
            f"shuffled with seed {self.seed}" if self.shuffle else "in order",
            *[f"rank {self.rank} of {self.world_size}"] * (self.world_size > 1),
            f"epoch {self.epoch} at row {self._progress.position:,}",
            f"{self.output} output",
        )

    def _next_batch_html(self) -> str:
        start = self._next_start()
        steps, order, rows = self._steps(start), self._batching.order(start.epoch), np.arange(0)
        if len(steps):
            rows, _ = steps.positions(steps.bounds(0, 1), self.rank, order.lanes if order else 1)
            rows = order[rows] if order else rows
        return display.next_batch_html(self._node, rows, start.epoch)

    @override
    def __getstate__(self) -> Portable:
        return Portable({name: value for name, value in self.__dict__.items() if name != "_running"})
