"""Thread pools that survive a fork and Ctrl-C, and work until the interpreter ends.

concurrent.futures takes its locks in Python code, where a KeyboardInterrupt can leave one held, and the last commit
would then wait forever.
"""

import _thread
import atexit
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, override

from hub.runtime import limits

CORES = limits.cores()


class Lock(_thread.RLock):  # type: ignore[misc]
    """A reentrant lock for `with` statements, which Ctrl-C cannot leave held.

    Python 3.14 handles signals between a built-in `__enter__` and the block that would release it. It handles none
    after reading a property, or on returning from a method such as this.
    """

    _acquired = property(_thread.RLock.acquire)

    @override
    def __enter__(self) -> bool:  # type: ignore[override]
        return self._acquired


class Future[T]:
    """The outcome of a call that a pool makes."""

    _value: T

    def __init__(self, call: Callable[[], T]) -> None:
        self._unstarted = [call]
        self._error: BaseException | None = None
        self._done = False
        self._running = threading.Lock()
        self._running.acquire()

    def run(self) -> None:
        try:
            call = self._unstarted.pop()
        except IndexError:
            call = None  # cancelled
        try:
            if call:
                self._value = call()
        except BaseException as error:
            self._error = error
        self._done = True
        self._running.release()

    def cancel(self) -> bool:
        """Drops the call unless it has started, and says whether it did. No result may be asked for after it."""
        try:
            self._unstarted.pop()
        except IndexError:
            return False
        return True

    def done(self) -> bool:
        return self._done

    def failed(self) -> bool:
        return self._error is not None

    def wait(self, seconds: float | None = None) -> None:
        while not self._done:
            if self._running.acquire(timeout=seconds or 1):  # Another waiter may have been interrupted holding it.
                self._running.release()
            if seconds:
                return

    def result(self) -> T:
        self.wait()
        if self._error is not None:
            raise self._error
        return self._value


def cancel[T](futures: Iterable[Future[T]]) -> None:
    """Drops the calls that have not started, and waits for the others. No result may be asked for after it."""
    for future in [future for future in futures if not future.cancel()]:
        future.wait()


class Pool:
    """Up to `size` daemon threads, started as they are needed."""

    def __init__(self, name: str, size: int) -> None:
        self.name = name
        self.size = size
        self._reset()
        _pools.append(self)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._queue: SimpleQueue[Future[Any]] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._idle: list[None] = []  # a token for each thread that waits for a call
        self._busy: dict[int, Future[object]] = {}  # by thread
        self._starting = Lock()

    def submit[T](self, fn: Callable[..., T], *args: object) -> Future[T]:
        future = Future(partial(fn, *args))
        # A call that waited for another on its own pool could wait forever.
        if threading.get_ident() in self._busy or sys.is_finalizing():
            future.run()
            return future
        with self._starting:
            if self._idle:
                self._idle.pop()
            elif len(self._threads) < self.size:
                thread = threading.Thread(target=self._work, name=f"hub-{self.name}", daemon=True)
                thread.start()
                self._threads.append(thread)
        self._queue.put(future)
        return future

    def _work(self) -> None:
        ident = threading.get_ident()
        while True:
            self._busy[ident] = self._queue.get()
            self._busy[ident].run()
            del self._busy[ident]
            if self._queue.empty() and len(self._idle) < len(self._threads):
                self._idle.append(None)

    def map[A, T](self, fn: Callable[[A], T], inputs: Iterable[A]) -> list[T]:
        """Returns fn of each input, in order. After a failure no job is left running."""
        inputs = list(inputs)
        if len(inputs) < 2:
            return [fn(each) for each in inputs]
        futures = [self.submit(fn, each) for each in inputs]
        try:
            return [future.result() for future in futures]
        except BaseException:
            cancel(futures)
            raise

    def share[A, T](self, fn: Callable[[A], T], inputs: Iterable[A]) -> list[T]:
        """As map, for many short jobs: the caller works too, and each thread takes the next input as it gets free."""
        items = list(inputs)
        waiting = deque(range(len(items)))
        results: dict[int, T] = {}
        failures: dict[int, Exception] = {}

        def work() -> None:
            with suppress(IndexError):
                while not failures:
                    index = waiting.popleft()
                    try:
                        results[index] = fn(items[index])
                    except Exception as error:
                        failures[index] = error

        helpers = [self.submit(work) for _ in range(min(self.size, len(items)) - 1)]
        try:
            work()
        finally:
            waiting.clear()
            cancel(helpers)
        if failures:
            raise failures[min(failures)]
        return [results[index] for index in range(len(items))]


def _finish() -> None:
    """A thread that is still inside a library when the interpreter ends can crash it."""
    for pool in _pools:
        while busy := [future for future in list(pool._busy.values()) if not future.done()]:
            busy[0].wait()


_pools: list[Pool] = []
atexit.register(_finish)

# A job on `stages` may wait for the other two pools, and one on `compute` for `requests`; never the reverse.
stages = Pool("stages", 16)
compute = Pool("compute", CORES)
requests = Pool("requests", 64)
