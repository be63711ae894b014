"""The main loop of a worker process: receives tasks from a socket, runs them and sends back their results."""

import ctypes
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from hub.errors import HubError, UsageError
from hub.runtime.messages import Message, pack, pack_error, pack_note, receive, send, unpack

PR_SET_PDEATHSIG = 1

_channel: socket.socket


def main(descriptor: int, parent: int) -> None:
    if sys.platform == "linux":  # This works even while a task holds the GIL.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    global _channel
    channel = _channel = socket.socket(fileno=descriptor)
    channel.setblocking(True)
    channel.set_inheritable(False)
    with suppress(EOFError, OSError):
        _serve(channel)
    os._exit(1)  # A task may have left threads, which a normal exit would wait for.


def note(value: object) -> None:
    """Sends a value to the `on_note` of the running task. Only the task's own thread may call it."""
    send(_channel, pack_note(value))


def _exit_with_parent(parent: int) -> None:
    # The socket's end is no sign to wait for, since the parent's forks hold it open.
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _serve(channel: socket.socket) -> None:
    sys.argv = unpack(receive(channel))
    message = receive(channel)
    state, load_error = None, None
    try:
        state = _load(message)
    except HubError as error:
        load_error = pack((None, pack_error(error)))
    while True:
        message = receive(channel)
        send(channel, load_error or _run(message, state))


def _load(message: Message) -> Any:
    try:
        return unpack(message)
    except HubError:
        raise
    except Exception as error:
        raise UsageError(
            f"A worker cannot load what it was sent ({type(error).__name__}: {error}). "
            "It is a new process, and must be able to import the modules that the functions come from."
        ) from error


def _run(task: Message, state: object) -> Message:
    try:
        fn, arguments = _load(task)
        return pack((fn(state, *arguments), None))
    except BaseException as error:
        return pack((None, pack_error(error)))
    finally:
        for stream in (sys.stdout, sys.stderr):  # Workers end by SIGKILL, which flushes nothing.
            with suppress(Exception):
                stream.flush()
