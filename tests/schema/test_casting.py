import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

from hub.arrays.convert import to_cells
from hub.errors import SchemaError
from hub.schema import Bytes, ClassLabel, Json, Scalar, Tensor, Text
from hub.schema.base import from_json
from hub.schema.columns import flatten
from tests.plain import plain


def stored(kind, values):
    return plain(kind.decode(kind.encode_values(to_cells(values))).to_list())


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        ("uint8", 3.0, 3),
        ("uint8", True, 1),
        ("bool", 1, True),
        ("int64", np.uint64(2**63 - 1), 2**63 - 1),
        ("uint64", 2**64 - 1, 2**64 - 1),
        ("float64", 2**70, 2.0**70),
        ("float16", 0.1, float(np.float16(0.1))),
        ("float32", float("inf"), float("inf")),
        ("float32", torch.tensor(1.5, dtype=torch.bfloat16, requires_grad=True), 1.5),
        ("complex64", 2, 2 + 0j),
        ("datetime64", "2020-01-01T12:00+02:00", datetime.datetime(2020, 1, 1, 10)),
        ("datetime64[s]", datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1)),
        ("datetime64[ns]", pd.Timestamp(5, tz="Asia/Tokyo"), 5),
    ],
)
def test_exact_casts_are_made(dtype, value, expected):
    assert stored(Scalar(dtype), [value]) == [expected]
    assert stored(Tensor((None,), dtype), [[value]] if not hasattr(value, "detach") else [value[None]]) == [[expected]]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("uint8", -1),
        ("int8", np.uint8(200)),
        ("uint64", np.int64(-1)),
        ("int64", 2**63),
        ("int64", 2.0**63),
        ("int64", 2**70),
        ("int32", float("nan")),
        ("bool", 2),
        ("bool", "True"),
        ("float32", 1e39),
        ("float32", 2**24 + 1),
        ("float64", 2**53 + 1),
        ("float64", 1j),
        ("int64", np.datetime64("2020")),
        ("datetime64", 5),
        ("datetime64", "now"),
        ("datetime64", "2020-13-01"),
        ("datetime64", pd.Timestamp(5)),
        ("datetime64[ns]", datetime.datetime(9999, 1, 1)),
    ],
)
def test_casts_that_change_a_value_are_refused(dtype, value):
    for kind, values in [
        (Scalar(dtype), [value]),
        (Scalar(dtype), np.array([value])),
        (Tensor((1,), dtype), [[value]]),
    ]:
        with pytest.raises(SchemaError):
            kind.encode_values(to_cells(values))


def test_numpy_does_not_round_integers_on_the_way_in():
    with pytest.raises(SchemaError):
        Tensor(dtype="float64").capture([2**53 + 1, 0.5])
    assert stored(Tensor(dtype="uint64"), [[2**64 - 1, 1]]) == [[2**64 - 1, 1]]


@pytest.mark.parametrize(
    "shape", [(None,), (2, 3), (None, 3), (2, None), (None, None), (None, 2, None), (0,), (None, 0)]
)
def test_tensors_keep_their_shapes(shape):
    rng = np.random.default_rng(0)
    cells = [rng.random([rng.integers(4) if axis is None else axis for axis in shape]) for _ in range(20)]
    kind = Tensor(shape, "float64")
    for found, cell in zip(kind.decode(kind.encode_values(to_cells(cells))).to_list(), cells, strict=True):
        np.testing.assert_array_equal(found, cell, strict=True)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (Scalar("int16"), [1, None, 3]),
        (Tensor(dtype="int8"), [[1], None, [], [2, 3]]),
        (Tensor((2,), "int8"), [[1, 2], None]),
        (Text(), ["a", None, "", "é"]),
        (Bytes(), [b"\0", None]),
        (ClassLabel(num_classes=3), [2, None]),
    ],
)
def test_lists_and_arrow_arrays_store_alike(kind, values):
    assert stored(kind, values) == stored(kind, pa.array(values)) == values
    assert stored(kind, pa.chunked_array([values, values])[1:]) == (values * 2)[1:]
    assert from_json(kind.to_json()) == kind


def test_untokenized_limits_count_characters():
    assert stored(Text(max_shape=(2,)), pa.array(["日本"])) == ["日本"]
    assert stored(Text(max_shape=(2,), overflow="truncate"), pa.array(["日本語"])) == ["日本"]
    with pytest.raises(SchemaError, match="3 characters"):
        Text(max_shape=(2,)).capture("abc")


def test_json_reads_back_equal_or_is_refused():
    value = {"big": 2**80, "small": 1e-320, "text": "\u2028\0", "nested": [[], {}, None, True]}
    assert stored(Json(), [value, np.arange(2)]) == [value, [0, 1]]
    cycle = []
    cycle.append(cycle)
    for bad in ({1: 2}, [float("inf")], {"a": {1, 2}}, "\ud800", cycle, 10**5000):
        with pytest.raises(SchemaError):
            Json().capture(bad)


@pytest.mark.parametrize(
    "make",
    [
        lambda: flatten({"a": "int65"}),
        lambda: flatten({"a": object}),
        lambda: flatten({"a": None}),
        lambda: flatten({"": int}),
        lambda: flatten({1: int}),
        lambda: flatten({"a/b": int, "a": {"b": int}}),
        lambda: flatten([int]),
        lambda: Tensor((-1,)),
        lambda: Tensor((4,), max_shape=(3,)),
        lambda: Text((None, None)),
        lambda: Text(overflow="drop"),
        lambda: ClassLabel(["a", "a"]),
        lambda: ClassLabel("ab"),
        lambda: ClassLabel(["a"], 2),
    ],
)
def test_a_bad_schema_is_refused(make):
    with pytest.raises(SchemaError):
        make()
