"""Runs one task: reads its blocks, encodes some while others are stored, and returns the records of its pieces."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import Protocol

import msgspec

from hub.arrays.cells import Cells
from hub.arrays.parts import StoredParts
from hub.columns.column import Column
from hub.columns.inference import NULL, Kind, join
from hub.errors import SchemaError
from hub.ingesting.block import Block, Blocks, Skipped, gathered
from hub.ingesting.flatten import MAX_COLUMNS, dense_enough, too_many_columns
from hub.ingesting.job import checkpoints
from hub.ingesting.job.encode import Encoded, encode_block
from hub.ingesting.job.plan import Plan
from hub.ingesting.readers.csv.strays import Tally, tally
from hub.runtime import threads
from hub.runtime.threads import Future
from hub.storage.format.piece import Share
from hub.writing.pipeline import PieceWriter, abandoning, flush_all, limit_memory

# A checkpoint is saved after this much input, then after twice as much each time, up to the second figure.
CHECKPOINT_BYTES, MAX_CHECKPOINT_BYTES = 16 << 20, 256 << 20
BLOCKS_AHEAD = 4  # enough for the encoders to go on while a piece is waited for
NULL_ROWS = 1 << 20

Advance = Callable[[int], object]


class Task(Protocol):
    """Some of the input, in order. It can be pickled, unless it is one process's iterator."""

    @property
    def size(self) -> int | None:
        """What blocks() passes to `advance` in all."""

    def blocks(self, advance: Advance) -> Blocks: ...


class Run(msgspec.Struct, array_like=True):
    """Consecutive rows of a column that are stored alike. One without pieces is all nulls."""

    rows: int
    kind: Kind = NULL
    number_format: str = ""
    pieces: list[Share] = []


class Done(msgspec.Struct):
    """A task's work so far."""

    rows: int = 0
    blocks: int = 0
    finished: bool = False
    runs: dict[str, list[Run]] = {}
    skipped: Skipped = msgspec.field(default_factory=Skipped)
    tallies: dict[str, Tally] = {}  # of the columns that are inferred from text


class ColumnRuns:
    """Stores one column. Values that need a wider type start a new run; unify() converts the earlier ones."""

    def __init__(self, plan: Plan, runs: list[Run]) -> None:
        self.plan = plan
        self.runs = runs
        self.writer: PieceWriter | None = None

    def add(self, column: Column, kind: Kind, number_format: str, cells: Cells) -> None:
        if self.writer is None or self.writer.column.id != column.id or self.runs[-1].number_format != number_format:
            self.finish()
            self.writer = PieceWriter(self.plan.store, column)
            self.runs.append(Run(0, kind, number_format))
        self.runs[-1].rows += len(cells)
        self.runs[-1].kind = kind
        self.writer.add(cells)

    def add_nulls(self, rows: int) -> None:
        if self.writer is None and not (self.runs and not self.runs[-1].pieces):
            self.runs.append(Run(0))
        self.runs[-1].rows += rows
        if self.writer is not None:
            self.writer.add(StoredParts.of_nulls(rows))

    def finish(self) -> None:
        if self.writer is not None:
            self.runs[-1].pieces = self.writer.finish()
            self.writer = None


Typed = dict[str, tuple[Column, Kind, str]]


@cache
def _encoders(count: int) -> threads.Pool:
    """Always the same few threads, since a tokenizer's caches and the allocator's arenas grow with each new one."""
    return threads.Pool("encode", count)


class Work:
    def __init__(self, plan: Plan, done: Done) -> None:
        # A block's encoding spreads over several cores by itself.
        self.encoders = _encoders(plan.encoders or max(1, min(threads.CORES // 4, 4)))
        self.plan = plan
        self.done = done
        self.columns = {name: ColumnRuns(plan, runs) for name, runs in done.runs.items()}
        self._kinds: dict[str, Kind] = {}
        self._holders: dict[str, tuple[tuple[Kind, str], Column]] = {}
        self._tallies: deque[dict[str, Tally]] = deque()  # of the blocks that are started, and not yet added

    def start(self, block: Block) -> tuple[Typed, Future[Encoded]]:
        """Types the block's columns, in order, and encodes them in the background."""
        typed: Typed = {}
        given = {}
        self._tallies.append(tallies := {})
        for name, values in self.plan.columns_of(block):
            if name in typed:
                raise SchemaError(
                    f"{block.place(0)}: a key and a nested key both give the column {name!r}. Rename one."
                )
            try:
                own, cells, number_format = self.plan.examined(name, values, block.number_format)
                kind = self._kinds[name] = join(self._kinds.get(name, NULL), own)
            except SchemaError as error:
                raise SchemaError(f"{block.place(0)}: column {name!r}: {error}") from None
            if len(self._kinds) > MAX_COLUMNS + len(self.plan.declared):
                raise too_many_columns()
            if block.number_format:
                tallies[name] = tally(values, own, block.number_format, block.place)
            if kind.dtype != own.dtype:  # Only a column of nothing but integers can be turned back into its text.
                cells, number_format = values, block.number_format
            if self._holders.get(name, (None,))[0] != (kind, number_format):
                self._holders[name] = (kind, number_format), self.plan.holder(name, kind, number_format)
            column = self._holders[name][1]
            typed[name] = column, kind, number_format
            if own.family != "null" or number_format or name in self.plan.declared:
                given[name] = column, cells, number_format
        return typed, self.encoders.submit(encode_block, self.plan, block, given)

    def add(self, typed: Typed, encoded: Encoded) -> None:
        done = self.done
        for name in typed:
            if name not in self.columns:
                self.columns[name] = ColumnRuns(self.plan, done.runs.setdefault(name, []))
                self.columns[name].add_nulls(done.rows)
        for name, runs in self.columns.items():
            if name in encoded.columns:
                runs.add(*typed[name], encoded.columns[name])
            else:
                runs.add_nulls(encoded.rows)
        for name, each in self._tallies.popleft().items():
            done.tallies[name] = done.tallies.get(name, Tally()) + each
        done.rows += encoded.rows
        done.blocks += 1
        done.skipped.add(encoded.skipped.first, encoded.skipped.count)
        limit_memory(self.writers())

    def at_boundary(self) -> bool:
        return any(not writer.nbytes for writer in self.writers())

    def writers(self) -> Iterator[PieceWriter]:
        return (runs.writer for runs in self.columns.values() if runs.writer)

    def finish(self) -> None:
        flush_all(self.writers())
        for runs in self.columns.values():
            runs.finish()


def run_task(plan: Plan, task: Task, checkpoint: str | None = None, advance: Advance = int) -> Done:
    """Given the name of a checkpoint, resumes from it and keeps it up to date."""
    done, began = checkpoints.read(plan.store, checkpoint, Done)
    if done.finished:
        advance(task.size or 0)
        return done
    work, unsaved, due = Work(plan, done), 0, CHECKPOINT_BYTES
    # Reading is quick beside tokenizing, so finished blocks are read again and dropped. That works for any format.
    read = gathered(task.blocks(advance), plan.on_error)
    blocks = islice(chain.from_iterable(map(dense_enough, read)), done.blocks, None)
    with abandoning(work.writers):
        for typed, encoded in _overlapped(work, blocks):
            work.add(typed, encoded)
            unsaved += encoded.input_bytes
            # A checkpoint ends every column's piece, so it waits a while for one that has just ended by itself.
            if checkpoint and unsaved >= (due if work.at_boundary() else 3 * due):
                work.finish()
                checkpoints.write(plan.store, checkpoint, done, began)
                unsaved, due = 0, min(2 * due, MAX_CHECKPOINT_BYTES)
        work.finish()
    done.finished = True
    if checkpoint:
        checkpoints.write(plan.store, checkpoint, done, began)
    return done


def _overlapped(work: Work, blocks: Iterable[Block]) -> Iterator[tuple[Typed, Encoded]]:
    started: deque[tuple[Typed, Future[Encoded]]] = deque()

    def oldest() -> tuple[Typed, Encoded]:
        typed, future = started.popleft()
        return typed, future.result()

    try:
        for each in map(work.start, blocks):
            started.append(each)
            if len(started) > work.encoders.size + BLOCKS_AHEAD:
                yield oldest()
        while started:
            yield oldest()
    except BaseException:
        with suppress(KeyboardInterrupt):
            threads.cancel(future for _, future in started)
        raise
