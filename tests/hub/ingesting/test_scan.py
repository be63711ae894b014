import pickle

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import hub
from hub.schema import ClassLabel, Image
from tests.conftest import library
from tests.hub.ingesting.helpers import picture, pixels, rows_of, write

ROWS = [{"text": f"row {n}", "n": None if n == 3 else n, "v": [n] * n, "tags": ["a"] * n} for n in range(10)]
ORDER = [7, 0, 3, 7, 9]


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_arrow_files(tmp_path, suffix, bert):
    table, path = pa.Table.from_pylist(ROWS), tmp_path / f"a.{suffix}"
    parquet.write_table(table, path, 4) if suffix == "parquet" else feather.write_feather(table, path, chunksize=4)
    view = hub.scan(path)
    assert rows_of(view) == ROWS and rows_of(view[:0]) == []
    assert rows_of(pickle.loads(pickle.dumps(view[ORDER]))) == [ROWS[row] for row in ORDER]
    assert rows_of(view["text"].tokens(bert))[1] == bert("row 1", add_special_tokens=False)["input_ids"]
    assert rows_of(view.store(tmp_path / "ds")) == ROWS
    assert len(view.drop_nulls()) == 9


def test_only_the_asked_column_is_read(tmp_path):
    parquet.write_table(pa.table({"bad": ["x" * 100], "good": [1]}), path := tmp_path / "a.parquet")
    data = bytearray(path.read_bytes())
    data[4:24] = b"\xff" * 20
    view = hub.scan(write(path, bytes(data)))
    assert rows_of(view["good"]) == [1] and rows_of(hub.ingest(path, tmp_path / "ds", columns="good")) == [{"good": 1}]
    with pytest.raises(hub.InputError, match=r"a\.parquet.*'bad'"):
        view.compute()


@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, order):
    array = np.arange(60, dtype=">i4").reshape(10, 2, 3).copy(order)
    np.save(tmp_path / "a.npy", array)
    assert np.array_equal(hub.scan(tmp_path / "a.npy")["value", ORDER].compute(), array[ORDER])


def test_hdf5(tmp_path):
    with library("h5py").File(tmp_path / "a.h5", "w") as file:
        file["x"], file["g/s"], file["short"] = np.arange(20.0).reshape(10, 2), [f"é{n}" for n in range(10)], [1]
    with pytest.raises(hub.InputError, match=r"a\.h5.*'short' has 1.*columns="):
        hub.scan(tmp_path / "a.h5")
    view = hub.scan(tmp_path / "a.h5", ["x", "g/s"])
    assert rows_of(view[ORDER]) == [{"x": [2 * n, 2 * n + 1], "g/s": f"é{n}"} for n in ORDER]


def test_an_image_folder(tmp_path):
    for seed, name in enumerate(["cat/1.png", "cat/2.png", "dog/1.png"]):
        write(tmp_path / "in" / name, picture(pixels(seed)))
    view = hub.scan(tmp_path / "in")
    assert rows_of(view[[2, 0]]) == [
        {"image": pixels(2).tolist(), "label": 1},
        {"image": pixels(0).tolist(), "label": 0},
    ]
    assert view.store(tmp_path / "ds").schema == {"image": Image(), "label": ClassLabel(["cat", "dog"])}
    write(tmp_path / "in/cat/2.png", b"cut")
    assert view["label"].text().compute() == ["cat", "cat", "dog"]
    with pytest.raises(hub.SchemaError, match=r"cat/2\.png"):
        view.compute()


def test_a_video_is_frames_when_scanned_and_one_row_when_ingested(tmp_path, ingest):
    import av

    with av.open(path := tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 10, width=32, height=16)
        for level in range(0, 240, 20):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((16, 32, 3), level, np.uint8))))
        container.mux(stream.encode())
    with av.open(path) as container:
        frames = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    assert np.array_equal(hub.scan(path)["image", ORDER].compute(), frames[ORDER])
    assert np.array_equal(ingest(path)["video", 0, 2:5].compute(), frames[2:5])


def test_what_cannot_be_scanned_names_ingest(tmp_path):
    with pytest.raises(hub.InputError, match=r"hub\.ingest"):
        hub.scan(write(tmp_path / "a.csv", "a\n1\n"))
