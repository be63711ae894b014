"""NaN is how pandas spells any missing value, and so it comes in JSON and in records that were made from a frame."""

from hub.arrays.cells import Cells, Objects
from hub.columns.inference import Kind, join, kind_of
from hub.schema import ColumnType, Scalar

NAN, FLOATS = Kind("nan"), Kind("array", "float64")


def nans_as_nulls(cells: Cells) -> Cells:
    if type(cells) is not Objects or float not in set(map(type, cells.values)):
        return cells
    return Objects([None if type(each) is float and each != each else each for each in cells.values])


def kind_beside_nans(cells: Cells) -> Kind:
    """NaN is a float among numbers, and a null among anything else."""
    kind = kind_of(cells)
    if kind.family == "json" and (rest := nans_as_nulls(cells)) is not cells:
        return join(kind_of(rest), NAN)
    if type(cells) is Objects and kind == FLOATS and all(each is None or each != each for each in cells.values):
        return NAN
    return kind


def holds_nan(type: ColumnType) -> bool:
    return isinstance(type, Scalar) and type.dtype.kind in "fc"
