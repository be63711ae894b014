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
    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return pickle.loads, (dumps(self),)
        except UsageError:
            # multiprocessing runs a script again in its children, so there a function's globals need not travel.
            if hasattr(sys.modules["__main__"], "__file__"):
                with suppress(UsageError):
                    return pickle.loads, (dumps(self, main_by_name=True),)
            raise

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, Any]:
        return copy.deepcopy(dict(self), memo)


def dumps(
    value: Any, buffer_callback: Callable[[pickle.PickleBuffer], bool] | None = None, main_by_name: bool = False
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
    def reducer_override(self, value: Any) -> Any:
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
        make, arguments, state, _, _, fill = reduced
        name = value.__name__
        return _own_or_new, (name, _line(value), make, arguments), (name, fill, state), None, None, _fill_new


def _in_main(name: str) -> Any:
    return vars(sys.modules["__main__"]).get(name)


def _line(value: type | FunctionType) -> int | None:
    return vars(value).get("__firstlineno__") if isinstance(value, type) else value.__code__.co_firstlineno


def _own_or_new(name: str, line: int | None, make: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    own = _in_main(name)
    if isinstance(own, type | FunctionType) and own not in _copies and _line(own) == line:
        return own
    return make(*arguments)


def _fill_new(value: Any, parts: tuple[str, Callable[[Any, Any], Any], Any]) -> None:
    name, fill, state = parts
    own = _in_main(name)
    if value is not own:
        fill(value, state)
        # A DataLoader's worker sends instances back by their class's name.
        if isinstance(value, type) and (own is None or own in _copies):
            _copies.add(value)
            setattr(sys.modules["__main__"], name, value)
