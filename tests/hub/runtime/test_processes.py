import itertools
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from hub.errors import UsageError
from hub.runtime.processes import Processes, WorkerDiedError


def until(condition):
    while not condition():  # pytest's timeout ends a wait that fails
        time.sleep(0.02)


def gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def error_of(task):
    try:
        task.result()
    except BaseException as error:
        return error


def pid_of(pool):
    return pool.submit(lambda _: os.getpid()).result()


@pytest.fixture(scope="module")
def pool():
    with Processes(1, []) as made:
        yield made


def test_the_state_comes_once_and_tasks_come_by_value(pool):
    for n in range(3):
        found = pool.submit(lambda state, more, n=n: state.append(n + more) or state, 10)
    assert found.result() == [10, 11, 12]


def test_arrays_of_any_size_and_number_arrive_whole_and_writable(pool):
    values = np.arange(3_000_000)
    arrays = [values, values[::2], values[:0], values.reshape(1000, -1).T, *[values[n:][:8200] for n in range(1100)]]
    for found, expected in zip(pool.submit(lambda _, given: given, arrays).result(), arrays, strict=True):
        assert np.array_equal(found, expected)
        assert found.flags.writeable and found.flags.aligned


def test_errors_keep_their_type_causes_and_traceback(pool):
    class Awkward(Exception):
        def __init__(self, row, reason):
            super().__init__(f"row {row}: {reason}")
            self.lock = threading.Lock()

    def fail(_):
        try:
            try:
                Path("/no/such/file").read_text()
            except OSError as error:
                raise Awkward(3, "unread") from error
        except Awkward as error:
            raise KeyError("outer") from error

    error = error_of(pool.submit(fail))
    assert (type(error), error.args) == (KeyError, ("outer",))
    assert (type(error.__cause__), str(error.__cause__)) == (Awkward, "row 3: unread")
    assert error.__cause__.__cause__.filename == "/no/such/file"
    assert 'raise Awkward(3, "unread")' in error.__cause__.__notes__[0]
    assert error_of(pool.submit(lambda _: sys.exit(3))).code == 3


def test_what_cannot_travel_raises_and_the_pool_goes_on(pool, monkeypatch):
    with pytest.raises(UsageError, match=r"cannot be sent.*lock"):
        Processes(1, threading.Lock())
    with pytest.raises(UsageError, match=r"cannot be sent.*lock"):
        pool.submit(lambda _: threading.Lock()).result()
    monkeypatch.setitem(sys.modules, "only_here", module := types.ModuleType("only_here"))
    with pytest.raises(UsageError, match=r"cannot load.*only_here"):
        pool.submit(lambda _: module).result()
    assert pool.submit(lambda _: 1).result() == 1


def test_ctrl_c_at_any_call_leaves_the_pool_working(pool):
    for moment in itertools.count():
        calls = itertools.count()

        def interrupt(frame, event, argument, calls=calls, moment=moment):
            if event in ("call", "c_return") and next(calls) == moment:
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            sys.setprofile(interrupt)
            pool.submit(len).result()
            sys.setprofile(None)
            break
        assert pool.submit(lambda _, n: n, moment).result() == moment
    assert moment > 10


def test_workers_see_the_present_and_outlive_the_thread_that_made_them(tmp_path, monkeypatch):
    (tmp_path / "late.py").write_text("VALUE = 5")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path.parent)
    monkeypatch.setenv("LATE", "yes")
    socket.setdefaulttimeout(0.001)
    try:
        with ThreadPoolExecutor(1) as thread:
            made = thread.submit(Processes, 1).result()
    finally:
        socket.setdefaulttimeout(None)
    found = made.submit(lambda _: (__import__("late").VALUE, Path.cwd(), os.environ["LATE"], sys.argv))
    assert found.result() == (5, tmp_path.parent, "yes", sys.argv)
    pid = pid_of(made)
    del made
    assert not psutil.pid_exists(pid)


def die_beside_a_fork(_):
    if not os.fork():
        time.sleep(1000)
    os._exit(7)


def die_in_the_reply(_):
    def part(channel, buffers, *rest):
        channel.send(b"".join(buffers)[:500_000])
        os._exit(7)

    socket.socket.sendmsg = part
    return np.zeros(1_000_000)


@pytest.mark.parametrize("moment", ["start", "idle", "task", "reply"])
def test_a_death_at_any_moment_raises(moment, monkeypatch):
    if moment == "start":
        monkeypatch.setattr(sys, "executable", "false")
    fn = {"task": die_beside_a_fork, "reply": die_in_the_reply}.get(moment, id)
    with Processes(1, np.zeros(1_000_000)) as made:
        if moment == "idle":
            os.kill(pid := pid_of(made), signal.SIGKILL)
            until(lambda: gone(pid))
        for _ in range(2):
            with pytest.raises(WorkerDiedError, match="signal 9" if moment == "idle" else r"exit status [17]"):
                made.submit(fn).result()


def test_closing_ends_running_and_waiting_tasks_and_their_processes():
    with Processes(1) as made:
        pid = pid_of(made)
        started = made.submit(lambda _: subprocess.Popen(["sleep", "1000"]).pid).result()
        tasks = [made.submit(lambda _: time.sleep(1000)) for _ in range(3)]
    assert [type(error_of(task)) for task in tasks] == [UsageError] * 3
    assert not psutil.pid_exists(pid)
    until(lambda: gone(started))
    with pytest.raises(UsageError, match="closed"):
        made.submit(id)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_daemonic_fork_has_its_own_workers_and_leaves_its_parents_alone(pool):
    def child():
        with pytest.raises(UsageError, match="forked"):
            pool.submit(id)
        pool.close()
        with Processes(1, 2) as own:
            assert own.submit(lambda state: state).result() == 2

    before = pid_of(pool)
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join()
    assert (process.exitcode, pid_of(pool)) == (0, before)


BUSY = r"""
import os, re, signal, sys, time
from hub.runtime.processes import Processes
pool = Processes(1)
pool.submit(id).result()
if not os.fork():  # It holds the parent's end of the socket.
    os.setsid(), os.close(1), os.close(2), sys.stdin.read(), os._exit(0)
def hold_the_gil(_):
    os.write(1, b"%d\n" % os.getpid())
    re.match("(a+)+b", "a" * 99) if sys.platform == "linux" else time.sleep(1000)
task = pool.submit(hold_the_gil)
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGUSR1, lambda *_: sys.exit())
os.write(1, b"ready\n")
task.result()
"""


@pytest.mark.parametrize("ending", [signal.SIGUSR1, signal.SIGINT, signal.SIGKILL], ids=["exit", "ctrl-c", "kill"])
def test_no_worker_outlives_its_parent(ending):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", BUSY], process_group=0, text=True, **pipes) as parent:
        pid = int(min(parent.stdout.readline(), parent.stdout.readline()))
        os.killpg(parent.pid, ending)
        assert parent.wait() == (0 if ending == signal.SIGUSR1 else -ending)
        until(lambda: gone(pid))
        assert parent.stderr.read().count("Traceback") == (ending == signal.SIGINT)
