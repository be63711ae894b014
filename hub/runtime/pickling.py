"""Pickles that carry lambdas, and the functions and classes of a notebook or script, to another process."""

import copy
import io
import marshal
import pickle
import sys
import weakref
from collections import ChainMap
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any, override

import cloudpickle

from hub.errors import HubError, UsageError

# The classes that pickles have put into this process's __main__.
_copies: weakref.WeakSet[type] = weakref.WeakSet()


class Portable(dict[str, Any]):
    """An object's state for __reduce__ or __getstate__, which any pickler can then carry with its functions."""

    @override
    def __reduce__(self) -> tuple[object, ...]:
        try:
            return pickle.loads, (dumps(self),)
        except UsageError:
            # multiprocessing runs a script again in its children, so there a function's globals need not travel.
            if hasattr(sys.modules["__main__"], "__file__"):
                with suppress(UsageError):
                    return pickle.loads, (dumps(self, main_by_name=True),)
            raise

    def __deepcopy__(self, memo: dict[int, object]) -> dict[str, object]:
        return copy.deepcopy(dict(self), memo)


def dumps(
    value: object, buffer_callback: Callable[[pickle.PickleBuffer], bool] | None = None, main_by_name: bool = False
) -> bytes:
    """A pickle that pickle.loads reads. Raises UsageError for what cannot leave this process."""
    file = io.BytesIO()
    try:
        _Pickler(file, buffer_callback, main_by_name).dump(value)
    except HubError, MemoryError:
        raise
    except Exception as error:
        raise UsageError(
            f"This cannot be sent to another process: {error}. A function travels with the variables that it uses. "
            "Open files, connections and locks inside it, or keep them in a module that it imports, or use no workers."
        ) from error
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def __init__(
        self, file: io.BytesIO, buffer_callback: Callable[[pickle.PickleBuffer], bool] | None, main_by_name: bool
    ) -> None:
        context = sys.modules.get("multiprocessing.context")
        if context and context.get_spawning_popen():
            # Shared tensors and pipes stay shared with the child that multiprocessing is starting.
            shared = context.reduction.ForkingPickler(file).dispatch_table
            self.dispatch_table = ChainMap(cloudpickle.Pickler.dispatch_table, shared)
        super().__init__(file, buffer_callback=buffer_callback)
        self._main_by_name = main_by_name

    @override
    def reducer_override(self, value: object) -> object:
        if type(value) is Portable:  # It stays in this pickle, since a function may refer to the view that holds it.
            return dict, (), None, None, iter(value.items())
        if type(value) is CodeType:  # cloudpickle drops the file's name, which a traceback needs.
            return marshal.loads, (marshal.dumps(value),)
        reduced = super().reducer_override(value)
        if reduced is NotImplemented or not isinstance(value, type | FunctionType):
            return reduced
        if value.__module__ != "__main__" or _in_main(value.__name__) is not value:
            return reduced
        if self._main_by_name:
            return NotImplemented
        # A receiver that has the same definition keeps its own, with its own globals. cloudpickle would make a second
        # function, and overwrite a class's methods.
        make, arguments, state, _, _, set_state = reduced
        name = value.__name__
        return (
            _existing_or_new,
            (name, _line(value), make, arguments),
            (name, set_state, state),
            None,
            None,
            _set_state_if_new,
        )


def _in_main(name: str) -> object:
    return vars(sys.modules["__main__"]).get(name)


def _line(value: type | FunctionType) -> int | None:
    return vars(value).get("__firstlineno__") if isinstance(value, type) else value.__code__.co_firstlineno


def _existing_or_new(name: str, line: int | None, make: Callable[..., object], arguments: tuple[object, ...]) -> object:
    existing = _in_main(name)
    if isinstance(existing, type | FunctionType) and existing not in _copies and _line(existing) == line:
        return existing
    return make(*arguments)


def _set_state_if_new(value: object, parts: tuple[str, Callable[[object, object], object], object]) -> None:
    name, set_state, state = parts
    existing = _in_main(name)
    if value is not existing:
        set_state(value, state)
        # A DataLoader's worker sends instances back by their class's name.
        if isinstance(value, type) and (existing is None or existing in _copies):
            _copies.add(value)
            setattr(sys.modules["__main__"], name, value)
