import operator
from datetime import date

import numpy as np
import pytest

import hub
from hub.schema import Bytes, ClassLabel, Json, Tensor, Text
from tests.plain import letters

OPERATORS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
COLUMNS = {
    "int": ("int8", [3, 0, -1, 3]),
    "float": ("float32", [0.1, 0.0, 2.5, 0.1]),
    "bool": (bool, [True, False, False, True]),
    "text": (Text(tokenizer=False), ["b", "", "é", "b"]),
    "tokens": (Text(), ["b", "", "ab", "b"]),
    "bytes": (Bytes(), [b"b", b"", b"c\0", b"b"]),
    "class": (ClassLabel(["z", "a", "m"]), ["m", "z", "a", "m"]),
    "day": ("datetime64[D]", [date(2024, 1, 2), date(1970, 1, 1), date(2025, 1, 1), date(2024, 1, 2)]),
}


def column(type, values, tag="compared"):
    """The values, then a null and a cell that was never written."""
    ds = hub.Dataset(tag, schema={"x": type}, tokenizer=letters)
    ds.extend({"x": [*values, None]})
    ds.resize(len(ds) + 1)
    return ds["x"]


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_compares_as_its_values_do_and_never_selects_a_null(name):
    type, values = COLUMNS[name]
    view = column(type, values)
    for op in OPERATORS:
        for value in values[:3]:
            mask = op(view, value)
            assert mask.dtype == bool and mask.tolist() == [op(each, value) for each in values] + [False] * 2
            assert [op(view[row], value) for row in range(6)] == mask.tolist()
        pairs = [op(a, b) for a, b in zip([*values, None, None], [None, None, *values[::-1]]) if None not in (a, b)]
        assert op(view, view[::-1]).tolist() == [False, False, *pairs, False, False]
        if name != "float":  # A list of Python floats is float64, as in numpy.
            assert op(view, [None, None, *values[::-1]]).tolist() == op(view, view[::-1]).tolist()
    assert view.isin([*values[:2], None]).tolist() == [each in values[:2] for each in values] + [False] * 2
    assert view.isin(view[2:3]).tolist() == [each == values[2] for each in values] + [False] * 2
    assert not view.isin([]).any() and view[:0].isin(values).shape == (view[:0] == values[0]).shape == (0,)


def test_numpy_on_the_left_leaves_out_nulls_too():
    view = column(int, [0, 2])
    assert (np.int64(1) > view).tolist() == (np.ones(4, int) > view).tolist() == [True, False, False, False]


def test_classes_compare_by_number_too_and_across_numberings():
    one, other = column(ClassLabel(["a", "b"]), ["a", "b"]), column(ClassLabel(["b", "a"]), ["a", "a"], "other")
    assert (one == 1).tolist() == one.isin([1]).tolist() == [False, True, False, False]
    assert (one == other).tolist() == (one.text() == "a").tolist() == [True, False, False, False]


def test_times_compare_with_iso_strings():
    view = column(*COLUMNS["day"])
    assert np.flatnonzero(view > "2024-06-01").tolist() == [2]
    with pytest.raises(hub.UsageError, match="2024-01-31"):
        view.isin(["June"])


def test_arrays_compare_by_element_where_they_have_one_shape():
    fixed, ragged = column(Tensor((2,), int), [[0, 1], [2, 0]]), column(Tensor((None,), int), [[0], [2, 0]], "ragged")
    assert (fixed == 0).tolist() == [[True, False], [False, True], [False, False], [False, False]]
    assert (ragged[1] == [2, 1]).tolist() == [True, False]
    with pytest.raises(hub.UsageError, match="lengths"):
        ragged.isin([0])


def test_a_functions_results_compare_over_several_reads():
    view = hub.View(range(500)).map(lambda n: None if n % 7 == 0 else n % 3)
    assert (view != 1).tolist() == [n % 7 != 0 and n % 3 != 1 for n in range(500)]


def test_json_values_compare_as_json_does():
    values = [1, True, 1.0, "1", {"a": 1, "b": [2]}, {"b": [2.0], "a": 1}, {"a": True, "b": [2]}, [0], [False], 0.5]
    view = column(Json(), values)
    assert np.flatnonzero(view == 1).tolist() == np.flatnonzero(view > 0.5).tolist() == [0, 2]
    assert np.flatnonzero(view.isin([True, values[4]])).tolist() == [1, 4, 5]
    assert view.unique().indices().tolist() == [0, 1, 3, 4, 6, 7, 8, 9, 10]
    assert view.sort().indices().tolist() == [1, 9, 0, 2, 3, 8, 7, 6, 4, 5, 10, 11]
    assert view.sort(reverse=True).indices().tolist() == [4, 5, 6, 7, 8, 3, 0, 2, 9, 1, 10, 11]


def test_sort_and_unique_take_an_unwritten_cell_for_a_null():
    view = column(int, [1, 0])
    assert view.sort().indices().tolist() == [1, 0, 2, 3]
    assert view.unique().indices().tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "key",
    [
        np.s_[...],
        np.s_[..., 0],
        np.s_[..., 1, 2],
        np.s_[..., 3, 1, 2],
        np.s_[1, ..., 2],
        np.s_[1:, ...],
        np.s_[..., None],
        np.s_[..., 1:, :, 0],
        np.s_[..., [2, 0]],
        np.s_[::2, ..., 1],
    ],
    ids=str,
)
def test_an_ellipsis_means_what_it_does_in_numpy(key):
    grid = np.arange(24).reshape(4, 2, 3)
    view = column(Tensor((2, 3), int), list(grid))[:4]
    assert view[key].compute().tolist() == grid[key].tolist()


def test_an_ellipsis_before_the_only_axis_leaves_the_rows():
    assert column(int, [4, 5])[..., 1].compute() == 5


def test_a_views_schema_and_tokenizer_make_a_dataset_like_it():
    ds = hub.Dataset("first", schema={"ids": str, "plain": Text(tokenizer=False), "n": "int8"}, tokenizer=letters)
    ds.append({"ids": "ab", "plain": "ab", "n": 1})
    view = ds.rename({"n": "m"})
    like = hub.Dataset("second", schema=view.schema, tokenizer=view.tokenizer)
    like.extend(view)
    assert like["ids", 0].compute().tolist() == letters("ab") and like["plain", 0].compute() == "ab"
    assert like["m"].dtype == "int8"


@pytest.mark.parametrize("padding", [0, 5000])
@pytest.mark.parametrize(
    ("dtype", "cells", "wanted", "expected"),
    [
        ("uint64", [2**63, 2**63 + 1, 1, 2], [1, 2**63 + 1, -1], [1, 2]),
        ("int64", [2**53, 2**53 + 1, 1, 2], [2**53 + 1, 1.5, np.float32(2), float("nan"), 2**70], [1, 3]),
        ("uint8", [0, 255, None, 1], [256, -1, True], [3]),
        ("float32", [0.1, float("nan"), None, 1e9], [0.1, float("nan"), 0], [0]),
        ("str", ["a", None, "", "b"], ["", "b"], [2, 3]),
    ],
)
def test_isin_is_exact_for_few_values_and_for_many(tmp_path, dtype, cells, wanted, expected, padding):
    ds = hub.ingest([{"x": cell} for cell in cells], str(tmp_path / "ds"), schema={"x": dtype})
    absent = [str(each) if dtype == "str" else each for each in range(10, 10 + padding) if each != 255]
    assert np.flatnonzero(ds["x"].isin(wanted + absent)).tolist() == expected
