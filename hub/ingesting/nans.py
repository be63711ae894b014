"""NaN is how pandas spells any missing value, and so it comes in JSON and in records that were made from a frame."""

from typing import Any

from hub.arrays.cells import Cells, Objects
from hub.columns.inference import Kind, join, kind_of
from hub.schema import ColumnType, Scalar
from hub.schema.columns import MAX_NESTING

NAN, FLOATS = Kind("nan"), Kind("array", "float64")


def nans_as_nulls(cells: Cells) -> Cells:
    if type(cells) is not Objects or float not in set(map(type, cells.values)):
        return cells
    return Objects([None if type(each) is float and each != each else each for each in cells.values])


def inner_nans_as_nulls(cells: Cells) -> Cells:
    """Inside JSON values too, where the same place in a list's other items holds text."""
    return Objects([_beside_text([each])[0] for each in cells.to_list()])


def _beside_text(values: list[Any], depth: int = 0) -> list[Any]:
    if depth > MAX_NESTING:
        return values
    text = any(type(each) is str for each in values)
    members: dict[object, list[Any]] = {}
    for each in values:
        for key, value in each.items() if type(each) is dict else ():
            members.setdefault(key, []).append(value)
    inner = {key: iter(_beside_text(each, depth + 1)) for key, each in members.items()}

    def changed(value: Any) -> Any:
        if type(value) is dict:
            return {key: next(inner[key]) for key in value}
        if type(value) is list:
            return _beside_text(value, depth + 1)
        return None if text and type(value) is float and value != value else value

    return list(map(changed, values))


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
