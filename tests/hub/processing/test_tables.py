import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hub
from hub.processing import convert_to_numbers, extract_columns, one_hot
from hub.schema import ClassLabel, Tensor
from tests.schema.media_samples import column


def test_extract_columns():
    view = hub.View([{"a": 1, "b": "x", "c": {"k": 5}}, {"a": 2, "b": "y", "c": None}])
    assert list(view.transform(extract_columns, columns=["b", "a"])) == [{"b": "x", "a": 1}, {"b": "y", "a": 2}]
    assert list(view["c"].transform(extract_columns, columns="k")) == [5, None]
    table = column(Tensor((3,)), [1, 2, 3], None)["x"]
    np.testing.assert_equal(list(table.transform(extract_columns, columns=[2, 0])), [[3, 1], None])
    with pytest.raises(KeyError, match="no column 'z'"):
        view.transform(extract_columns, columns=["z"]).compute()


def test_convert_to_numbers():
    assert convert_to_numbers([" 1", "-2.5e1", None, "", "007"]).tolist() == [1, -25, None, None, 7]
    assert convert_to_numbers([str(2**60 + 1), "2.0"], "int64").tolist() == [2**60 + 1, 2]
    assert convert_to_numbers(["b", None, "a"], names=["a", "b"]).tolist() == [1, None, 0]
    np.testing.assert_equal(convert_to_numbers({"a": ["1"], "b": [b"x"]}), {"a": np.array([1.0]), "b": [b"x"]})


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("cat", {}),
        ("1.5", {"dtype": "int8"}),
        ("300", {"dtype": "uint8"}),
        (str(2**60 + 1), {}),
        ("c", {"names": ["a"]}),
    ],
)
def test_convert_to_numbers_changes_no_value(text, options):
    with pytest.raises(hub.SchemaError, match=text):
        convert_to_numbers([text], **options)


def test_one_hot():
    view = column(ClassLabel(["a", "b", "c"]), "c", None, "a").transform(one_hot, num_classes=3)
    np.testing.assert_equal(list(view["x"]), [[0, 0, 1], None, [1, 0, 0]])
    assert_array_equal(one_hot([np.array([1, 0])], 2)[0], np.eye(2)[[1, 0]])
    with pytest.raises(hub.SchemaError, match="class -1 is outside"):
        one_hot(np.array([-1]), 3)


def test_a_list_of_numbers_is_taken_as_one_array():
    found = one_hot([1, 0], 2)
    assert (found.dtype, found.tolist()) == (np.float32, [[0, 1], [1, 0]])
