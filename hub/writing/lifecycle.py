"""Commits what users do not: when a dataset is opened again, a handle is dropped, or the process ends."""

import atexit
import gc
import os
import sys
import threading
import weakref
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hub.storage.store import Store
    from hub.writing.handle import Handle

# For each handle, the errors that were already about when it was opened.
_open: weakref.WeakKeyDictionary[Handle, set[int]] = weakref.WeakKeyDictionary()
# Strong references: uncommitted writes outlive whatever dropped them.
_dirty: dict[Handle, None] = {}
_collecting = False
_finalized_in: set[int] = set()


def opened(handle: Handle) -> None:
    _open[handle] = _errors()


def _errors() -> set[int]:
    """The error that is being handled, and the one that ended the program. At a prompt, none ends it."""
    fatal = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    return {id(error) for error in (sys.exception(), fatal) if error is not None}


def dirtied(handle: Handle) -> None:
    _dirty[handle] = None
    # A multiprocessing child ends without running atexit handlers.
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process() and os.getpid() not in _finalized_in:
        from multiprocessing.util import Finalize

        _finalized_in.add(os.getpid())
        Finalize(None, _at_exit, exitpriority=100)


def cleaned(handle: Handle) -> None:
    _dirty.pop(handle, None)


def writers(store: Store) -> list[Handle]:
    """This process's handles that can write to a dataset."""
    handles = [handle for reference in _open.keyrefs() if (handle := reference()) and not handle.refusal]
    return [handle for handle in handles if handle.url == store.url and handle.store.identity == store.identity]


def settle(store: Store, close: bool) -> None:
    """Commits this process's handles on a dataset that is being opened."""
    for handle in writers(store):
        if close:
            handle.close("this handle was closed when the dataset was opened again with mode='w'. Use the new one.")
        elif handle.dirty:
            handle.commit()


def dropped(handle: Handle) -> None:
    if handle not in _dirty:
        return
    if _collecting:
        # The collector runs anywhere, also under a lock that the commit needs.
        threading.Thread(target=_last_commit, args=(handle,), name="hub-commit").start()
    elif handle.lock.acquire(blocking=False):
        try:
            _last_commit(handle)
        finally:
            handle.lock.release()


def _last_commit(handle: Handle) -> bool:
    """Nobody is there to catch an error. A handle that fails stays dirty, and is tried again at exit."""
    try:
        if handle.replacing and _errors() - _open.get(handle, set()):
            handle.discard()
            print(
                f"hub: {handle.url} keeps its old contents, since an error came before the first commit.",
                file=sys.stderr,
            )
        elif handle.dirty:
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


def _on_collection(phase: str, info: Any) -> None:
    global _collecting
    _collecting = phase == "start"


def _after_fork() -> None:
    _dirty.clear()
    for handle in list(_open):
        handle.forked()


atexit.register(_at_exit)
gc.callbacks.append(_on_collection)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
