"""Thread pools that survive a fork, and run work inline once the interpreter is exiting."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

CORES = os.process_cpu_count() or 1


class Pool:
    def __init__(self, name: str, size: int) -> None:
        self.name = name
        self.size = size
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._inside = threading.local()
        self._executor = ThreadPoolExecutor(self.size, f"hub-{self.name}", setattr, (self._inside, "yes", True))

    def submit[T](self, fn: Callable[..., T], *args: Any) -> Future[T]:
        # A job that waited for another on its own pool could wait forever.
        if not getattr(self._inside, "yes", False):
            try:
                return self._executor.submit(fn, *args)
            except RuntimeError:  # the interpreter is exiting, and the last commit still has to run
                pass
        future: Future[T] = Future()
        try:
            future.set_result(fn(*args))
        except Exception as error:
            future.set_exception(error)
        return future

    def map[T](self, fn: Callable[[Any], T], inputs: Iterable[Any]) -> list[T]:
        """Returns fn of each input, in order. After a failure no job is left running."""
        inputs = list(inputs)
        if len(inputs) < 2:
            return [fn(each) for each in inputs]
        futures = [self.submit(fn, each) for each in inputs]
        try:
            return [future.result() for future in futures]
        except BaseException:
            wait([future for future in futures if not future.cancel()])
            raise

    def share[T](self, fn: Callable[[Any], T], inputs: Iterable[Any]) -> list[T]:
        """As map, for many short jobs: the caller works too, and each thread takes the next input as it gets free."""
        inputs = list(inputs)
        waiting = deque(range(len(inputs)))
        results: list[Any] = [None] * len(inputs)
        failures: dict[int, Exception] = {}

        def work() -> None:
            with suppress(IndexError):
                while not failures:
                    index = waiting.popleft()
                    try:
                        results[index] = fn(inputs[index])
                    except Exception as error:
                        failures[index] = error

        helpers = [self.submit(work) for _ in range(min(self.size, len(inputs)) - 1)]
        try:
            work()
        finally:
            waiting.clear()
            wait([future for future in helpers if not future.cancel()])
        if failures:
            raise failures[min(failures)]
        return results


# A job on `stages` may wait for the other two pools, and one on `compute` for `requests`; never the reverse.
stages = Pool("stages", 16)
compute = Pool("compute", CORES)
requests = Pool("requests", 64)
