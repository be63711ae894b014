"""Commits what users do not: when a dataset is opened again, a handle is dropped, or the process ends."""

import _thread
import atexit
import gc
import os
import signal
import sys
import threading
import weakref
from collections import OrderedDict
from types import FrameType
from typing import TYPE_CHECKING

from hub.storage.read.reader import Reader
from hub.storage.stores.store import Store
from hub.writing import failures

if TYPE_CHECKING:
    from hub.writing.handle import Handle

# With no callbacks, since Python drops a KeyboardInterrupt that arrives in one.
_open: set[weakref.ref[Handle]] = set()
# Strong references: uncommitted writes outlive whatever dropped them.
_dirty: dict[Handle, None] = {}
# The collector moves its phase to the end. A built-in does that, so no signal is handled meanwhile.
_collector = OrderedDict.fromkeys(["start", "stop"])
_guarded_in: set[int] = set()


def opened(handle: Handle) -> None:
    if not handle.refusal:
        _open.difference_update([reference for reference in list(_open) if reference() is None])
        _open.add(weakref.ref(handle))
        _guard_worker()


def dirtied(handle: Handle) -> None:
    _dirty[handle] = None
    _guard_worker()


def cleaned(handle: Handle) -> None:
    _dirty.pop(handle, None)
    failures.forget(handle)


def _writable() -> list[Handle]:
    return [handle for reference in list(_open) if (handle := reference()) and not handle.refusal]


def writers(store: Store) -> list[Handle]:
    """This process's handles that can write to a dataset."""
    return [handle for handle in _writable() if handle.url == store.url and handle.store.identity == store.identity]


def commit_others(reader: Reader, mode: str) -> None:
    """Commits this process's handles on a branch that is being opened in this mode."""
    for handle in writers(reader.store):
        if handle.reader.forks != reader.forks:
            continue
        # A replacement that is not finished must leave the old contents, which are perhaps what it is made from.
        if handle.replacing and (handle.within or (mode != "w" and handle.failed)):
            continue
        if handle.replacing and not handle.written and mode == "r":
            continue
        if mode == "w":
            _drop_failed(handle)
            handle.close("this handle was closed when the dataset was opened again with mode='w'. Use the new one.")
        elif handle.dirty:
            handle.commit()


def close(handle: Handle) -> None:
    if handle.replacing:
        handle.failed = failures.unwinding(handle)
        _drop_failed(handle)
    handle.close()


def dropped(handle: Handle) -> None:
    if handle not in _dirty:
        return
    if next(reversed(_collector)) == "start":
        # The collector runs anywhere, also under a lock that the commit needs.
        threading.Thread(target=_last_commit, args=(handle,), name="hub-commit").start()
        return
    try:
        _last_commit(handle)
    except KeyboardInterrupt:  # Python would drop it here, so it is sent again.
        threading.Timer(0.01, _thread.interrupt_main).start()


def _drop_failed(handle: Handle) -> None:
    if handle.replacing and handle.failed:
        handle.discard()
        print(
            f"hub: {handle.url} keeps its old contents, since an error came before the first commit.", file=sys.stderr
        )


def _last_commit(handle: Handle) -> bool:
    """Nobody is there to catch an error. A handle that fails stays dirty, and is tried again at exit."""
    try:
        with handle.lock:
            _drop_failed(handle)
            if handle.dirty:
                handle.commit()
    except Exception as error:
        print(f"hub: the last writes to {handle.url} are not committed: {error}", file=sys.stderr)
        return False
    return True


def _at_exit() -> None:
    committed = [_last_commit(handle) for handle in list(_dirty)]
    if not all(committed):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)  # An exit handler has no other way to change the exit status.


def _guard_worker() -> None:
    """A multiprocessing child does not run its parent's exit handlers, and a Pool ends its workers with SIGTERM."""
    multiprocessing = sys.modules.get("multiprocessing")
    if not multiprocessing or not multiprocessing.parent_process():
        return
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _on_sigterm)
    if os.getpid() not in _guarded_in:
        from multiprocessing.util import Finalize

        Finalize(None, _at_exit, exitpriority=100)
        _guarded_in.add(os.getpid())


def _on_sigterm(number: int, frame: FrameType | None) -> None:
    # On another thread, since this one was stopped anywhere, perhaps under a lock.
    failures.terminated(frame)
    threading.Thread(target=_commit_and_end, name="hub-commit").start()


def _commit_and_end() -> None:
    for handle in _writable():
        with handle.lock:
            _last_commit(handle)
            handle.refusal = "this process is being terminated."
    sys.stderr.flush()
    os._exit(128 + signal.SIGTERM)


def _after_fork() -> None:
    for handle in list(_dirty):
        cleaned(handle)
    for handle in _writable():
        handle.forked()


atexit.register(_at_exit)
gc.callbacks.append(_collector.move_to_end)  # type: ignore[arg-type]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
