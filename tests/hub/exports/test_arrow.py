import json

import numpy as np
import pyarrow as pa
import pytest

import hub
from hub.arrays.ragged import Ragged
from hub.exports.arrow import arrow_schema, record_batch
from hub.exports.arrow_arrays import JSON, arrow_array
from hub.schema import Audio, Image, Tensor, Video
from tests.hub.exports.samples import PIXELS, VALUES, every_type, sentences
from tests.schema.media_samples import column


def values_of(table):
    table.validate(full=True)
    found = table.to_pydict()
    for field in table.schema:
        if field.type == JSON:
            found[field.name] = [text and json.loads(text) for text in found[field.name]]
    return found


@pytest.mark.parametrize("rows", [[0, 1, 2], [2, 0], [1], [1, 1, 0], []])
def test_every_type_keeps_its_values_under_one_schema(rows):
    ds = every_type()
    table = ds[rows].to_arrow()
    assert values_of(table) == {name: [values[row] for row in rows] for name, values in VALUES.items()}
    assert table.schema == arrow_schema(ds._node) == record_batch(ds._node, np.array(rows)).schema


def test_declared_axes_are_lists_of_fixed_size():
    schema = every_type().to_arrow().schema
    assert schema.field("fixed").type == pa.list_(pa.list_(pa.int16(), 2), 2)
    assert schema.field("image").type == pa.large_list(pa.large_list(pa.list_(pa.uint8(), 3)))


def test_a_function_that_changes_nothing_changes_no_value():
    assert values_of(every_type().transform(lambda batch: batch).to_arrow()) == VALUES


def test_ids_text_and_class_names(bert):
    ds, texts = sentences(bert)
    table = ds.to_arrow()
    assert table["text"].type == pa.large_list(pa.int64())
    assert table["text"].to_pylist() == bert(texts, add_special_tokens=False)["input_ids"]
    assert ds.text("text", "label")[:2].to_arrow().to_pydict() == {"text": texts[:2], "label": ["even", "odd"]}
    assert ds.model_inputs("text").to_arrow().to_pydict() == dict(bert(texts))
    assert ds.pack(8).to_arrow()["input_ids"].to_pylist() == ds.pack(8)["input_ids"].compute().tolist()


@pytest.mark.parametrize(
    ("early", "late", "kind"),
    [
        (1, 2.5, pa.float64()),
        (None, "text", pa.large_string()),
        ([], ["a"], pa.large_list(pa.large_string())),
        (1, "text", JSON),
        (None, {"a": 1}, JSON),
        ({"a": 1}, {"b": 2}, JSON),
    ],
)
def test_types_widen_for_late_rows(early, late, kind):
    values = [early] * 300 + [late]
    table = hub.View([{"x": value} for value in values]).to_arrow()
    assert table["x"].type == kind
    assert values_of(table) == {"x": values}


def test_an_integer_is_never_rounded_to_fit():
    with pytest.raises(hub.SchemaError, match="column 'x'"):
        hub.View([{"x": 2**60 + 1}] * 16 + [{"x": 0.5}]).to_arrow()


def test_what_has_no_arrow_form_is_named():
    with pytest.raises(hub.SchemaError, match="column 'x' has no Arrow form"):
        hub.View([{"x": object()}]).to_arrow()


def test_complex_numbers_and_odd_time_units():
    ds = hub.Dataset("odd", schema={"z": "complex64", "t": "datetime64[h]"})
    ds.extend({"z": [1 + 2j, None], "t": np.array(["2020-01-01T05", "NaT"], "M8[h]")})
    table = ds.to_arrow()
    assert table["z"].to_pylist() == [{"real": 1, "imag": 2}, None]
    assert [each and each.isoformat() for each in table["t"].to_pylist()] == ["2020-01-01T05:00:00", None]


def test_nulls_inside_a_batch_stay_nulls():
    assert every_type()["int"].batch(2).to_arrow()["int"].to_pylist() == [[2**62 + 1, None], [-3]]


@pytest.mark.parametrize("late", [{"y": 1}, {"x": b"bytes"}])
def test_late_rows_that_cannot_join_the_others(late):
    with pytest.raises(hub.SchemaError, match="'x'"):
        hub.View([{"x": "text"}] * 16 + [late]).to_arrow()


def test_values_are_shared():
    values = np.arange(6.0)
    assert arrow_array(Ragged(values, np.array([0, 2, 6]))).values.buffers()[1].address == values.ctypes.data


def test_every_type_comes_back_through_extend():
    ds = every_type()
    ds.resize(4)
    other = hub.Dataset("other", schema=ds.schema)
    other.extend(ds.to_arrow())
    np.testing.assert_equal(list(other), [*ds[:3], dict.fromkeys(VALUES)])


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Tensor((None, 2)), np.ones((1, 2))),
        (Tensor((2, None, 3)), np.ones((2, 1, 3))),
        (Tensor((None, None), "complex64"), np.array([[1 + 2j]])),
        (Image(), PIXELS),
        (Image((None, None)), PIXELS[..., 0]),
        (Video(), PIXELS[None]),
        (Audio(), np.full((5, 2), 0.5)),
    ],
)
@pytest.mark.parametrize("unwritten", [1, 20])
def test_unwritten_arrays_are_nulls(kind, value, unwritten):
    ds = hub.Dataset("ds", schema={"x": kind}, shape=(unwritten,))
    ds.append({"x": value})
    other = column(kind)
    other.extend(ds.to_arrow())
    *blanks, last = other["x"]
    assert blanks == [None] * unwritten
    np.testing.assert_array_equal(last, value)


def test_a_function_gets_an_unwritten_cell_as_a_null():
    ds = hub.Dataset("ds", schema={"n": "int64"}, shape=(2,))
    ds["n", 0] = 7
    assert ds.map(lambda row: {"seen": repr(row["n"] and int(row["n"]))}).to_arrow()["seen"].to_pylist() == [
        "7",
        "None",
    ]


def test_a_functions_results_keep_their_fields_types():
    ds = every_type()[["int", "text", "label", "fixed", "image", "json"]]
    for rows in ([0], [1], []):
        assert ds.map(dict)[rows].to_arrow().schema == ds.to_arrow().schema
