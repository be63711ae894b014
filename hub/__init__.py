"""Stores datasets for machine learning and feeds them to training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hub import hints as _hints
from hub import schema
from hub.dataset import Dataset, load_dataset
from hub.errors import (
    AccessDeniedError,
    ColumnNotFoundError,
    ConflictError,
    CorruptDataError,
    DatasetExistsError,
    DatasetNotFoundError,
    HubError,
    InputError,
    InputNotFoundError,
    MissingExtraError,
    ReadOnlyError,
    RowIndexError,
    SchemaError,
    StaleViewError,
    StorageError,
    TokenizerMismatchError,
    TooLargeError,
    TransformError,
    UsageError,
)
from hub.locations import list_datasets
from hub.version import __version__ as __version__
from hub.view import View, concat, mix

if TYPE_CHECKING:
    import hub.processing as processing
    from hub.exports.weights import decode_weights as decode_weights
    from hub.exports.weights import encode_weights as encode_weights
    from hub.inputs import ingest as ingest
    from hub.inputs import scan as scan
    from hub.training.loader import Loader as Loader

# These load on first use, to keep `import hub` quick.
_LAZY = {
    "Loader": "hub.training.loader",
    "decode_weights": "hub.exports.weights",
    "encode_weights": "hub.exports.weights",
    "ingest": "hub.inputs",
    "processing": "hub.processing",
    "scan": "hub.inputs",
}

__all__ = [
    "AccessDeniedError",
    "ColumnNotFoundError",
    "ConflictError",
    "CorruptDataError",
    "Dataset",
    "DatasetExistsError",
    "DatasetNotFoundError",
    "HubError",
    "InputError",
    "InputNotFoundError",
    "Loader",
    "MissingExtraError",
    "ReadOnlyError",
    "RowIndexError",
    "SchemaError",
    "StaleViewError",
    "StorageError",
    "TokenizerMismatchError",
    "TooLargeError",
    "TransformError",
    "UsageError",
    "View",
    "concat",
    "decode_weights",
    "encode_weights",
    "ingest",
    "list_datasets",
    "load_dataset",
    "mix",
    "processing",
    "scan",
    "schema",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise _hints.no_attribute("module 'hub'", name, _hints.MODULE)
    module = import_module(_LAZY[name])
    return module if module.__name__ == f"hub.{name}" else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
