"""hub's errors. Each is also the built-in that a Python user would catch."""

import reprlib
from importlib import import_module
from types import ModuleType
from typing import override

import numpy as np


class HubError(Exception):
    """The base of every error that hub raises."""

    @override
    def __str__(self) -> str:
        # KeyError would otherwise show the message in quotes.
        return str(self.args[0]) if len(self.args) == 1 else super().__str__()


class UsageError(HubError, ValueError):
    """A call that cannot work with these arguments, or on this view."""


class UncountedError(UsageError, TypeError):
    """A length or an index of rows that have none yet. As a TypeError, it lets list() go on without the length."""


class SchemaError(HubError, ValueError):
    """A value or a schema that does not fit."""


class ColumnNotFoundError(SchemaError, KeyError):
    """A column name that the dataset or view does not have."""


class RowIndexError(HubError, IndexError):
    """An index outside the rows, or outside a cell."""


class TokenizerMismatchError(SchemaError):
    """A tokenizer that is not the one a column was written with."""


class InputError(HubError, ValueError):
    """An input file that cannot be read as asked."""


class InputNotFoundError(InputError, FileNotFoundError):
    """A path or pattern with no input file behind it."""


class TransformError(HubError, ValueError, RuntimeError):
    """A user's function raised, or returned something unusable."""

    @staticmethod
    def caused_by(error: Exception, message: str) -> HubError:
        """hub's own refusals, such as those of hub.processing, keep their kind."""
        if isinstance(error, HubError) and type(error).__module__ == __name__:
            return type(error)(message)
        return TransformError(message)


class StaleViewError(HubError, IndexError):
    """A view made before its dataset's rows were deleted or moved."""


class DatasetNotFoundError(HubError, FileNotFoundError):
    """No dataset, or no such version of it."""


class DatasetExistsError(HubError, FileExistsError):
    """The location already holds a dataset, or someone else's files."""


class ReadOnlyError(HubError, PermissionError):
    """A write through a handle or view that cannot write."""


class ConflictError(HubError, RuntimeError):
    """Another writer committed a change that overlaps this one."""


class CorruptDataError(HubError, ValueError):
    """Stored data or metadata that is missing, damaged or not understood."""


class TooLargeError(HubError, MemoryError):
    """A read whose result does not fit in memory."""


class StorageError(HubError, OSError):
    """The disk or the server failed."""


class AccessDeniedError(StorageError, PermissionError):
    """The disk or the server refused for lack of a permission."""


class MissingExtraError(HubError, ImportError):
    """An optional library that is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        python = ", and Python 3.14, since it has no build for 3.15" if extra in {"hdf5", "ray", "tensorflow"} else ""
        install = f"pip install 'hub-datasets[{extra}]'"
        raise MissingExtraError(f"This needs {module}{python}. Install it with: {install}") from error


def brief(value: object) -> str:
    """A value for an error message: short, and with its control characters escaped."""
    try:
        return reprlib.repr(value.item() if isinstance(value, np.number) else value)
    except ValueError:  # Python will not print an integer of thousands of digits.
        return f"a huge {type(value).__name__}"
