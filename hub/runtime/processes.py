"""A pool of worker processes. Each is a new interpreter that runs hub's own program, and never the user's script."""

import os
import signal
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, override

from hub.errors import HubError, UsageError
from hub.runtime.messages import Message, is_note, pack, receive, send, unpack, unpack_error
from hub.runtime.threads import Future

PROGRAM = "import sys; sys.path[:] = sys.argv[3:]; import hub.runtime.child as c; c.main(*map(int, sys.argv[1:3]))"
HUB_PARENT = str(Path(__file__).absolute().parents[2])
SOCKET_BYTES = 4 << 20
END_SECONDS = 5  # A killed process outlives this only when it is stuck in the kernel, as on a lost mount.

type OnNote = Callable[[Any], object]


class WorkerDiedError(HubError, RuntimeError):
    """A worker ended on its own, or was killed. That stops its whole pool."""


class Processes(AbstractContextManager["Processes"]):
    """`count` workers, each with a copy of `state`. They end when the pool is closed or dropped, or the process ends.

    `variables` are added to their environment.

    Example:
        >>> with Processes(2, state=10) as pool:
        ...     pool.submit(lambda state, n: state + n, 1).result()
        11
    """

    def __init__(self, count: int, state: object = None, variables: Mapping[str, str] = {}) -> None:
        self.count = count
        setup = [pack(sys.argv), pack(state)]
        self._supervisor = _Supervisor(variables)
        weakref.finalize(self, self._supervisor.close)
        try:
            for _ in range(count):
                self._supervisor.start(setup)
        except BaseException:
            self.close()
            raise

    def submit[T](self, fn: Callable[..., T], *arguments: object, on_note: OnNote = id) -> Future[T]:
        """Has the next free worker run `fn(state, *arguments)`. Arrays among them must not change until it is done.

        `on_note` is called on another thread, with each value that the function passes to `child.note`.
        """
        supervisor = self._supervisor
        if supervisor.pid != os.getpid():
            raise UsageError("These workers belong to the process that this one was forked from. Start new ones.")
        future: Future[T] = Future(partial(supervisor.exchange, pack((fn, arguments)), on_note))
        supervisor.tasks.put(future)
        if supervisor.failure:  # Checked last: a task that passes is ahead of the queue's end mark, and gets an answer.
            raise supervisor.error()
        return future

    def close(self) -> None:
        """Kills the workers, whatever they are doing. Unfinished tasks raise."""
        self._supervisor.close()

    @override
    def __exit__(self, *error: object) -> None:
        self.close()


class _Supervisor:
    """Owns the processes, and two threads for each. The threads refer to this, so the pool itself can be collected.

    It has no lock, since the garbage collector can close it on any thread, and Ctrl-C can come at any instruction.
    """

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.pid = os.getpid()
        self._variables = variables
        self.tasks: SimpleQueue[Future[Any] | None] = SimpleQueue()
        self.failure: HubError | None = None
        self._processes: list[subprocess.Popen[bytes]] = []
        self._monitors: list[threading.Thread] = []
        self._local = threading.local()  # the worker that a thread talks to

    def start(self, setup: list[Message]) -> None:
        started = Future(partial(self._launch, list(setup)))
        monitor = threading.Thread(target=self._monitor, args=(started,), name="hub-worker", daemon=True)
        monitor.start()
        self._monitors.append(monitor)
        started.result()  # So the worker has this moment's environment and folder.

    def error(self) -> HubError:
        assert self.failure
        return type(self.failure)(*self.failure.args)

    def close(self) -> None:
        if self.pid == os.getpid():
            self._stop(UsageError("The workers were closed before this was done."))
            if threading.current_thread() not in self._monitors and not sys.is_finalizing():
                for monitor in self._monitors:
                    monitor.join(END_SECONDS / len(self._monitors) + 0.5)

    def _stop(self, failure: HubError) -> None:
        self.failure = self.failure or failure
        self.tasks.put(None)
        for process in self._processes:
            process.kill()

    def _launch(self, setup: list[Message]) -> _Worker:
        worker = _Worker(self._variables)
        self._processes.append(worker.process)
        threading.Thread(target=self._send_tasks, args=(worker, setup), name="hub-worker-tasks", daemon=True).start()
        if self.failure:
            worker.process.kill()
        return worker

    def _monitor(self, started: Future[_Worker]) -> None:
        """Starts a worker and waits for its end. Linux kills a worker when the thread that started it ends."""
        started.run()
        if started.failed():
            return
        worker = started.result()
        code = worker.process.wait()
        with suppress(OSError):
            os.killpg(worker.process.pid, signal.SIGKILL)  # whatever its tasks started
        how = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit status {code}"
        hint = ", most often for lack of memory" if code == -signal.SIGKILL else ""
        self._stop(WorkerDiedError(f"A worker died ({how}){hint}."))
        with suppress(OSError):
            # This wakes the other thread even if a fork holds the worker's end.
            worker.channel.shutdown(socket.SHUT_RDWR)
        worker.ended.set()

    def _send_tasks(self, worker: _Worker, setup: list[Message]) -> None:
        self._local.worker = worker
        with worker.channel:
            with suppress(OSError):
                while setup:
                    send(worker.channel, setup.pop(0))
            while task := self.tasks.get():
                task.run()
                del task  # An idle thread would keep the last result in memory.
            self.tasks.put(None)
            worker.ended.wait()

    def exchange(self, task: Message, on_note: OnNote) -> Any:
        """Runs a task on the worker that this thread talks to."""
        worker: _Worker = self._local.worker
        try:
            send(worker.channel, task)
            while is_note(reply := receive(worker.channel)):
                on_note(unpack(reply[1:]))
        except (EOFError, OSError, MemoryError) as error:
            if isinstance(error, MemoryError) or not worker.ended.wait(END_SECONDS):
                self._stop(WorkerDiedError(f"A worker's reply could not be read ({error!r})."))
            raise self.error() from None
        value, errors = unpack(reply)
        if errors:
            raise unpack_error(errors)
        return value


class _Worker:
    """One worker process, and the socket that leads to it."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.ended = threading.Event()
        self.channel, theirs = socket.socketpair()
        with theirs:
            self.channel.setblocking(True)  # whatever socket.setdefaulttimeout() says
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BYTES)
            flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
            # hub may have been found through "", in a folder that the program has since left.
            path = [*(each for each in sys.path if isinstance(each, str)), HUB_PARENT]
            command = [sys.executable, *flags, "-c", PROGRAM, str(theirs.fileno()), str(os.getpid()), *path]
            # In a process group of its own, Ctrl-C reaches only the caller, who decides what stops.
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
                env={**os.environ, **variables},
            )
