"""Parquet, Feather, HDF5 and .npy."""

import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import hub
from hub.ingesting.files import layers
from hub.schema import Bytes, ClassLabel, Json, Tensor, Text
from tests.conftest import library
from tests.hub.ingesting.helpers import picture, pixels, rows_of, write

WHEN = datetime.datetime(2024, 5, 6, 7, 8, 9, 1000)
PAIR, LISTS = pa.list_(pa.int16(), 2), pa.list_(pa.list_(pa.uint8()))
COLUMNS = {
    "i": (pa.array([1, None], pa.int8()), "int8", [1, None]),
    "u": (pa.array([2**64 - 1, None], pa.uint64()), "uint64", [2**64 - 1, None]),
    "t": (pa.array([WHEN, None], pa.timestamp("ms", "UTC")), "datetime64[ms]", [WHEN, None]),
    "d": (pa.array([WHEN.date(), None]), "datetime64[D]", [WHEN.date(), None]),
    "money": (pa.array([Decimal("1.10"), None]), Text(), ["1.10", None]),
    "c": (pa.array(["x", None]).dictionary_encode(), Text(), ["x", None]),
    "b": (pa.array([b"\xff", None]), Bytes(), [b"\xff", None]),
    "v": (pa.array([[1.5], None], pa.list_(pa.float32())), Tensor(), [[1.5], None]),
    "e": (pa.array([[1, 2], [3, 4]], pa.list_(pa.int16(), 2)), Tensor((2,), "int16"), [[1, 2], [3, 4]]),
    "grid": (pa.array([[[1, 2]], [[3, 4]]], pa.list_(PAIR, 1)), Tensor((1, 2), "int16"), [[[1, 2]], [[3, 4]]]),
    "some": (pa.array([None, [[3, 4]]], pa.list_(PAIR, 1)), Tensor((1, 2), "int16"), [None, [[3, 4]]]),
    "boxes": (pa.array([[], [[1, 2], [3, 4]]], pa.list_(PAIR)), Tensor((None, 2), "int16"), [[], [[1, 2], [3, 4]]]),
    "free": (pa.array([[[1], [2]], []], LISTS), Tensor((None, None), "uint8"), [[[1], [2]], []]),
    "uneven": (pa.array([[[1], [2, 3]], [[4]]], LISTS), Json(), [[[1], [2, 3]], [[4]]]),
    "holes": (pa.array([[[1], None], [[None]]], LISTS), Json(), [[[1], None], [[None]]]),
    "tensor": (
        pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.int16(), [2, 1]), pa.array([None, [1, 2]], PAIR)),
        Tensor((2, 1), "int16"),
        [None, [[1], [2]]],
    ),
    "map": (pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())), Json(), [[["a", 1]], []]),
    "words": (pa.array([["a"], []]), Json(), [["a"], []]),
}


@pytest.mark.parametrize("save", [parquet.write_table, feather.write_feather])
def test_arrow_types(tmp_path, ingest, save):
    path = tmp_path / ("a.parquet" if save is parquet.write_table else "a.feather")
    save(pa.table({name: each[0] for name, each in COLUMNS.items()} | {"s": [{"a": 1}, None]}), path)
    ds = ingest(path)
    assert ds.schema == {name: each[1] for name, each in COLUMNS.items()} | {"s/a": "int64"}
    assert {name: rows_of(ds[name]) for name in COLUMNS} == {name: each[2] for name, each in COLUMNS.items()}
    assert rows_of(ingest(path, columns=["s", "i"])) == [{"s/a": 1, "i": 1}, {"s/a": None, "i": None}]
    with pytest.raises(hub.InputError, match=path.name):
        ingest(write(path, path.read_bytes()[:-20]))


def test_arrow_types_row_by_row_and_scanned(tmp_path, ingest, small_blocks):
    table = pa.table({name: each[0] for name, each in COLUMNS.items()})
    parquet.write_table(table, path := tmp_path / "a.parquet", row_group_size=1)
    ds = ingest(path)
    assert ds.schema == {name: each[1] for name, each in COLUMNS.items()}
    for view in (ds, hub.scan(path)):
        assert [name for name, each in COLUMNS.items() if name != "map" and rows_of(view[name]) != each[2]] == []


def test_a_permuted_tensor_is_read_as_arrow_reads_it(ingest):
    arrays = np.arange(48, dtype="i1").reshape(2, 2, 3, 4).transpose(0, 3, 1, 2)
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(arrays)
    assert np.array_equal(ingest(pa.table({"x": tensors}))["x"].compute(), tensors.to_numpy_ndarray())


def save_hdf5(table, path, compression):
    with library("h5py").File(path, "w") as file:
        file.create_dataset("x", data=table["x"].to_numpy(), compression="gzip")


@pytest.mark.parametrize(
    ("name", "save", "values"),
    [
        ("a.parquet", parquet.write_table, np.zeros(100_000)),
        ("a.parquet", parquet.write_table, ["x" * 10_000] * 100),
        ("a.feather", feather.write_feather, np.zeros(100_000)),
        ("a.feather", feather.write_feather, pa.array(["x" * 10_000] * 100).dictionary_encode()),
        ("a.h5", save_hdf5, np.zeros(100_000)),
    ],
)
def test_compression_inside_a_file_has_a_limit(tmp_path, ingest, monkeypatch, name, save, values):
    monkeypatch.setattr(layers, "FREE_BYTES", 1000)
    save(pa.table({"x": values}), tmp_path / name, compression="zstd")
    with pytest.raises(hub.InputError, match=f"{name}.*decode to.*max_expansion"):
        ingest(tmp_path / name, max_expansion=1)
    assert len(ingest(tmp_path / name)) == len(values)


@pytest.mark.parametrize(
    ("shape", "message"), [((2**40,), "decode to 1,099,511,627,776"), ((1, 2**30), "a row of 'x'")]
)
def test_a_huge_hdf5_array_is_refused_unread(tmp_path, ingest, shape, message):
    with library("h5py").File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", shape, "u1", chunks=True)
    with pytest.raises(hub.InputError, match=message):
        ingest(path)


def test_files_that_hugging_face_saved(tmp_path, ingest):
    import datasets

    for name, classes in {"a": ["no", "yes"], "b": ["yes", "no"]}.items():
        source = datasets.Dataset.from_dict({"label": [0]}, datasets.Features(label=datasets.ClassLabel(names=classes)))
        source.to_parquet(tmp_path / f"in/{name}.parquet")
    ds = ingest(tmp_path / "in")
    assert ds.schema == {"label": ClassLabel(["no", "yes"])} and rows_of(ds["label"]) == [0, 1]
    source.save_to_disk(tmp_path / "saved")
    assert ingest(f"{tmp_path}/saved/*.arrow")["label"].text().compute() == ["yes"]


def test_a_file_cannot_have_other_files_read_by_calling_them_pictures(tmp_path, ingest):
    private = str(write(tmp_path / "private.png", picture(pixels(0))))
    metadata = {"huggingface": '{"info": {"features": {"image": {"_type": "Image"}}}}'}
    for value in (private, {"bytes": None, "path": private}):
        parquet.write_table(pa.table({"image": [value]}, metadata=metadata), path := tmp_path / "a.parquet")
        for read in (ingest, lambda path: hub.scan(path).compute()):
            with pytest.raises(hub.SchemaError, match="holds no 'bytes'"):
                read(path)
    parquet.write_table(pa.table({"image": [{"bytes": picture(pixels(1))}]}, metadata=metadata), path)
    with pytest.raises(hub.SchemaError, match=r"b\.csv, line 2.*holds no 'bytes'"):
        ingest([path, write(tmp_path / "b.csv", f"image\n{private}\n")])


def test_hdf5(tmp_path, ingest, small_blocks):
    h5py = library("h5py")
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["x"], file["g/s"], file["note"], file["f"] = np.eye(2, dtype="f2"), ["é", "b"], 5, np.array([b"a", b"bc"])
        file["r"] = np.array([(1, 0.5), (2, 1.5)], [("a", "i2"), ("b", "f4")])
        file.create_dataset("v", (2,), h5py.vlen_dtype("i4"))[:] = [np.arange(1), np.arange(3)]
    assert rows_of(ingest(path))[1] == {"f": "bc", "g/s": "b", "r/a": 2, "r/b": 1.5, "v": [0, 1, 2], "x": [0, 1]}
    with h5py.File(path, "a") as file:
        file["longer"] = [1, 2, 3]
    with pytest.raises(hub.InputError, match=r"a\.h5.*'longer' has 3"):
        ingest(path)
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (4,), "u1", external=[(str(write(tmp_path / "other", "mine")), 0, 4)])
    with pytest.raises(hub.InputError, match="other files"):
        ingest(path)


@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, ingest, small_blocks, order):
    array = np.arange(24, dtype=">f4").reshape(4, 3, 2).copy(order)
    np.save(path := tmp_path / "a.npy", array)
    ds = ingest(path)
    assert ds.schema == {"value": Tensor((3, 2))} and np.array_equal(ds["value"].compute(), array)
    with pytest.raises(hub.InputError, match="ends too soon"):
        ingest(write(path, path.read_bytes()[:-1]))
    np.save(path, np.array([{}]))
    with pytest.raises(hub.InputError, match="pickled"):
        ingest(path)


@pytest.mark.parametrize("times", [["9999-12-31T00:00:00.000001", "0001-01-01"], ["2021-05-04T00:00:00.000000001"]])
def test_int96_keeps_far_dates_and_nanoseconds(tmp_path, ingest, times):
    times, path = np.array(times, "datetime64"), tmp_path / "a.parquet"
    parquet.write_table(pa.table({"t": times}), path, use_deprecated_int96_timestamps=True, store_schema=False)
    for view in (ingest(path), hub.scan(path)):
        assert list(map(str, view["t"].compute())) == list(map(str, times))


def test_bytes_inside_json_are_refused_and_not_made_base64(tmp_path, ingest):
    parquet.write_table(pa.table({"parts": [[{"data": b"\xff"}]]}), path := tmp_path / "a.parquet")
    with pytest.raises(hub.SchemaError, match=r"row 1: column 'parts'.*bytes"):
        ingest(path)
