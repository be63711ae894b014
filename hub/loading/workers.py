"""Processes that read batches, for transforms too heavy for one thread."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import wait
from typing import Any

import numpy as np

from hub.errors import TransformError, UsageError
from hub.views.batch import Batch
from hub.views.node import Epoch, Node

_node: Node


class Workers:
    def __init__(self, node: Node, count: int) -> None:
        self.count = count
        self._pool = ProcessPoolExecutor(count, initializer=_start, initargs=(node,))
        try:
            # They all start now, before the loader has a thread.
            for started in [self._pool.submit(int) for _ in range(count)]:
                started.result()
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise UsageError(
                f"This view cannot be sent to workers ({error}). Define its functions at a module's top level."
            ) from error

    def submit(self, rows: np.ndarray, epoch: Epoch) -> Future[Any]:
        return self._pool.submit(_read, rows, epoch)

    def close(self) -> None:
        processes = list((self._pool._processes or {}).values())
        self._pool.shutdown(wait=False, cancel_futures=True)
        for process in processes:  # They only read, and one may be deep in a user's function.
            process.kill()


def result(read: Future[Any] | Batch) -> Batch:
    found = read.result() if isinstance(read, Future) else read
    if isinstance(found, tuple):
        raise found[0] from found[1]
    return found


def died(error: BaseException) -> BaseException:
    if isinstance(error, BrokenProcessPool):
        return TransformError("A loader's worker died, most often for lack of memory. Try workers=0 to see why.")
    return error


def _start(node: Node) -> None:
    global _node
    _node = node
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    np.random.seed()  # Forked workers would all draw the same numbers.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        torch.default_generator.manual_seed(np.random.randint(2**31))
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    parent, pid = multiprocessing.parent_process(), os.getppid()
    # Forked siblings hold the sentinel open, so the parent's id is watched too.
    while parent and not wait([parent.sentinel], 1) and os.getppid() == pid:
        pass
    os._exit(1)


def _read(rows: np.ndarray, epoch: Epoch) -> Batch | tuple[Exception, BaseException | None]:
    try:
        return _node.read(rows, epoch)
    except Exception as error:
        # Pickling drops an error's cause and traceback, so they travel beside it.
        cause = error.__cause__
        if cause is not None:
            trace = "".join(traceback.format_exception(cause))
            try:
                cause = pickle.loads(pickle.dumps(cause))
            except Exception:
                cause = RuntimeError(repr(cause))
            cause.add_note(f"In the worker:\n{trace}")
        return error, cause
