"""Sends values and exceptions between processes over a socket, as pickles with out-of-band buffers."""

import pickle
import socket
import traceback
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

import numpy as np

from hub.runtime.pickling import dumps

LARGE_BYTES = 1 << 16
MAX_BUFFERS = 1024  # in one system call

# A pickle, and then its large buffers.
type Message = list[memoryview]
# Pickles of an error, the most faithful first, and the text of its traceback.
type PackedError = tuple[list[bytes], str]


def pack(value: object) -> Message:
    large: Message = []

    def in_band(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes >= LARGE_BYTES:
            large.append(raw)
        return raw.nbytes < LARGE_BYTES

    return [memoryview(dumps(value, in_band)), *large]


def unpack(message: Message) -> Any:
    return pickle.loads(message[0], buffers=message[1:])


def pack_note(value: object) -> Message:
    """A message from a task that is still running. It starts with an empty part, which no pickle is."""
    return [memoryview(b""), *pack(value)]


def is_note(message: Message) -> bool:
    return not len(message[0])


def send(channel: socket.socket, message: Message) -> None:
    sizes = np.array([len(message), *map(len, message)], np.int64)
    _transfer(lambda views: channel.sendmsg(views, (), socket.MSG_NOSIGNAL), [sizes.data, *message])


def receive(channel: socket.socket) -> Message:
    """Raises EOFError or OSError if the other side has gone."""

    def fill(*arrays: np.ndarray) -> None:
        # MSG_WAITALL takes the GIL once, however many bytes come.
        _transfer(lambda views: channel.recvmsg_into(views, 0, socket.MSG_WAITALL)[0], [each.data for each in arrays])

    fill(count := np.empty(1, np.int64))
    fill(sizes := np.empty(count[0], np.int64))
    fill(*(parts := [np.empty(size, np.uint8) for size in sizes]))
    return [part.data for part in parts]


def _transfer(call: Callable[[list[memoryview]], int], views: Iterable[memoryview]) -> None:
    pending = deque(view.cast("B") for view in views)
    while pending:
        if not (moved := call(list(islice(pending, MAX_BUFFERS)))):
            raise EOFError
        while pending and moved >= len(pending[0]):
            moved -= len(pending.popleft())
        if moved:
            pending[0] = pending[0][moved:]


def pack_error(error: BaseException | None) -> list[PackedError]:
    """An error and its causes. A pickle alone drops causes and tracebacks, and many errors do not survive one."""
    packed: dict[int, PackedError] = {}
    while error is not None and id(error) not in packed:
        kind = type(error)
        pickles = []
        for recipe in (
            (_with_args, error, error.args),
            (_without_init, kind, error.args, vars(error)),
            (_without_init, kind, (str(error),), {}),
            (RuntimeError, f"{kind.__name__}: {error}"),
        ):
            with suppress(Exception):
                pickles.append(dumps(recipe))
        packed[id(error)] = pickles, "".join(traceback.format_exception(error, chain=error.__cause__ is None))
        error = error.__cause__
    return list(packed.values())


def unpack_error(packed: list[PackedError]) -> BaseException:
    errors = []
    for pickles, trace in packed:
        for each in pickles:
            with suppress(Exception):
                make, *arguments = pickle.loads(each)
                error = make(*arguments)
                error.add_note(f"In the worker:\n{trace.rstrip()}")
                errors.append(error)
                break
    for error, cause in pairwise(errors):
        error.__cause__ = cause
    return errors[0]


def _with_args(error: BaseException, args: tuple[object, ...]) -> BaseException:
    error.args = args  # Unpickling ran __init__ again, which may have built a message around the message.
    return error


def _without_init(kind: type[BaseException], args: tuple[object, ...], attributes: dict[str, object]) -> BaseException:
    error = kind.__new__(kind)
    vars(error).update(attributes)
    return _with_args(error, args)
