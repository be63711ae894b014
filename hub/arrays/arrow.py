"""Arrow arrays as Cells. Numbers, and lists of numbers at any depth, keep their dtype."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, override

import msgspec
import numpy as np

from hub.arrays.cells import Cells, Fixed, Objects, blanked
from hub.arrays.ragged import Ragged, Strings, offsets_of

if TYPE_CHECKING:
    import pyarrow as pa

type Arrow = pa.Array | pa.ChunkedArray


class Tensors(Objects):
    """An array of several axes in each row, with the dtype and shape that their source declares."""

    __slots__ = ("dtype", "shape")

    def __init__(self, values: list[np.ndarray | None], dtype: np.dtype, shape: tuple[int | None, ...]) -> None:
        super().__init__(values)
        self.dtype, self.shape = dtype, shape

    @override
    def like(self, values: list[np.ndarray | None]) -> Self:
        return type(self)(values, self.dtype, self.shape)


def is_json(array: Arrow) -> bool:
    return getattr(array.type, "extension_name", None) == "arrow.json"


def as_numpy(array: pa.Array) -> np.ndarray:
    """Of numbers or times without nulls. Arrow's own to_numpy would import pandas."""
    import pyarrow as pa

    if pa.types.is_temporal(array.type):
        return array.to_numpy(zero_copy_only=False)
    return np.from_dlpack(array.cast(pa.uint8())).view(bool) if array.type == "bool" else np.from_dlpack(array)


def as_lists(items: pa.Array, offsets: np.ndarray, nulls: np.ndarray | None) -> pa.Array:
    import pyarrow as pa

    validity = None if nulls is None else pa.py_buffer(np.packbits(~nulls, bitorder="little"))
    buffers = [validity, pa.py_buffer(offsets)]
    return pa.Array.from_buffers(pa.large_list(items.type), len(offsets) - 1, buffers, children=[items])


def members_in_lists(array: Arrow) -> dict[str, Arrow]:
    """Each member of an array of structs as a column. Lists of structs give a column of lists for each."""
    import pyarrow as pa

    if pa.types.is_struct(array.type):
        return dict(zip(array.type.names, array.flatten()))
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    offsets, nulls = offsets_of(as_numpy(array.value_lengths().fill_null(0))), as_numpy(array.is_null())
    return {name: as_lists(each, offsets, nulls) for name, each in members_in_lists(array.flatten()).items()}


def from_arrow(array: Arrow) -> Cells:
    import pyarrow as pa

    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if isinstance(array, pa.DictionaryArray):
        array = array.dictionary_decode()
    if "extension<arrow.json>" in str(array.type):
        return Objects(list(map(_json_decoder(array.type), array.to_pylist())))
    if str(array.type) in ("string", "large_string", "string_view"):
        array.validate(full=True)  # A file can call anything UTF-8.
        return Strings.from_arrow(array)
    numbers = _numbers(array)
    return Objects(array.to_pylist()) if numbers is None else numbers


def _json_decoder(type: pa.DataType) -> Callable[[Any], object]:
    """Arrow gives JSON as its text, also inside lists and structs, where Hugging Face puts it for mixed values."""
    import pyarrow as pa

    if getattr(type, "extension_name", None) == "arrow.json":
        return lambda text: None if text is None else msgspec.json.decode(text)
    if "extension<arrow.json>" not in str(type) or not (pa.types.is_struct(type) or hasattr(type, "value_field")):
        return lambda value: value
    if pa.types.is_struct(type):
        members = {field.name: _json_decoder(field.type) for field in type}
        return lambda value: value and {key: members[key](each) for key, each in value.items()}
    item = _json_decoder(type.value_type)
    return lambda values: values and list(map(item, values))


def _numbers(array: pa.Array) -> Cells | None:
    """None unless every row is null, a number, a time or a rectangular list of them."""
    import pyarrow as pa

    nulls = as_numpy(array.is_null()) if array.null_count else None
    level = array if nulls is None else array.drop_null()
    if isinstance(level, pa.FixedShapeTensorArray):
        return _spread(level.to_numpy_ndarray(), nulls)
    level, rows = getattr(level, "storage", level), len(level)
    shape: list[int | None] = []
    sizes, counts = [], np.ones(rows, np.int64)
    while hasattr(level, "value_lengths") and not pa.types.is_map(level.type) and not level.null_count:
        shape.append(getattr(level.type, "list_size", None))
        lengths, size = as_numpy(level.value_lengths()), np.full(rows, shape[-1] or 0)
        size[counts > 0] = lengths[offsets_of(counts)[:-1][counts > 0]]
        if not np.array_equal(size.repeat(counts), lengths):
            return None
        sizes.append(size)
        level, counts = level.flatten(), counts * size
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_timestamp, pa.types.is_date
    if level.null_count or not any(test(level.type) for test in tests):
        return None
    flat = as_numpy(level)
    if None not in shape:
        return _spread(flat.reshape(rows, *(axis or 0 for axis in shape)), nulls)
    ragged = Ragged(flat, offsets_of(_spread(counts, nulls).values), nulls)
    if len(shape) == 1:
        return ragged
    shapes = _spread(np.stack(sizes, 1), nulls).values.tolist()
    cells = list(map(np.reshape, Ragged(flat, ragged.offsets).to_list(), shapes, strict=True))
    return Tensors(blanked(cells, nulls), flat.dtype, tuple(shape))


def _spread(present: np.ndarray, nulls: np.ndarray | None) -> Fixed:
    if nulls is None:
        return Fixed(present)
    values = np.zeros((len(nulls), *present.shape[1:]), present.dtype)
    values[~nulls] = present
    return Fixed(values, nulls)
