"""Mask, List, and ClassLabel with a shape, from assignment to every way out."""

import json
import pickle
import random
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import hub
from hub.schema import Audio, Bytes, ClassLabel, Image, List, Mask, Text
from tests.schema.media_samples import noise, saved, wav

NAMES = ["a", "b", "c"]
PHOTO, GREY, DEPTH = noise(4, 6, 3), noise(3, 5), noise(3, 5, dtype=np.uint16)
SOUND = np.array([0, 0.5, -0.5], np.float32)
# Each type, with what is assigned and what is read.
CASES = {
    "classes": (ClassLabel(NAMES, shape=(None,)), [["b", "a"], [], [2]], [[1, 0], [], [2]]),
    "mask": (Mask(names=NAMES), [saved(PIL.Image.fromarray(GREY)), GREY[:2], GREY], [GREY, GREY[:2], GREY]),
    "depth": (Mask(dtype="uint16"), [saved(PIL.Image.fromarray(DEPTH)), DEPTH[:2], DEPTH], [DEPTH, DEPTH[:2], DEPTH]),
    "pictures": (
        List(Image()),
        [[saved(PIL.Image.fromarray(PHOTO)), PHOTO[:2]], [], [PHOTO]],
        [[PHOTO, PHOTO[:2]], [], [PHOTO]],
    ),
    "sounds": (List(Audio(8000, mono=True)), [[SOUND, SOUND[:1]], [], [SOUND]], None),
    "texts": (List(Text()), [["é", "", None], [], ["x"]], None),
    "bytes": (List(Bytes()), [[b"\xff", b""], [], [b"x"]], None),
}


def plain(value):
    if isinstance(value, list):
        return list(map(plain, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


def values(view):
    return plain(list(view["x"]))


@pytest.fixture(params=CASES)
def case(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kind, given, expected = CASES[request.param]
    with hub.Dataset("./source", schema={"x": kind}) as ds:
        ds.extend({"x": [*given, None]})
    return hub.load_dataset("./source"), kind, [*plain(expected or given), None]


def test_it_is_stored_as_format_2(case):
    ds, kind, expected = case
    assert (ds.schema["x"], values(ds)) == (kind, expected)
    assert max(json.loads(path.read_text())["format"] for path in Path().rglob("log/*.json")) == 2


def test_views_and_store_keep_it(case):
    ds, kind, expected = case
    assert values(hub.concat([ds[[2, 0]], ds.drop_nulls()])) == [expected[at] for at in (2, 0, 0, 1, 2)]
    for view in (ds, ds.map(lambda row: row), ds.transform(lambda batch: batch)):
        stored = view.store("copy", mode="w")
        assert (stored.schema["x"], values(stored)) == (kind, expected)


def test_the_loader_gives_it(case):
    ds, _, expected = case
    assert [plain(list(batch["x"])) for batch in ds[[0, 2]].loader(1)] == [[expected[0]], [expected[2]]]
    assert len(next(iter(ds[[0, 2]].loader(2)))["x"]) == len(ds[[0, 2]].to_pytorch()) == 2


def test_parquet_brings_it_back(case):
    ds, kind, expected = case
    ds.export("out.parquet")
    again = hub.ingest("out.parquet", "again", schema={"x": kind} if kind in (List(Text()), List(Bytes())) else None)
    assert (again.schema["x"], values(again)) == (kind, expected)


def test_tables_hold_it(case):
    ds, kind, expected = case
    assert ds.to_arrow()["x"].to_pylist() == expected
    assert len(ds.to_pandas()) == 4
    for lazy in (False, True):
        again = hub.ingest(ds.to_huggingface(lazy=lazy), "again", mode="w", schema={"x": kind})
        assert values(again) == expected


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_text_files_hold_it(case, name):
    ds, kind, expected = case
    ds[:3].export(name)
    assert Path(name).read_text().count("\n") >= 3
    if kind in (CASES["classes"][0], List(Text())):
        assert values(hub.ingest(name, "again", schema={"x": kind})) == expected[:3]


def test_it_is_displayed(case):
    ds, kind, _ = case
    page = ds._repr_mimebundle_()["text/html"] if hasattr(ds, "_repr_mimebundle_") else ds._repr_html_()
    assert ("<img" in page) == (isinstance(kind, Mask) or kind == List(Image()))
    assert kind.tag in repr(ds.describe())


def test_several_classes_are_padded_to_be_ignored():
    ds = hub.Dataset("tags", schema={"x": ClassLabel(NAMES, shape=(None,))})
    ds.extend({"x": [["b", "a"], ["c"]]})
    assert next(iter(ds.loader(2)))["x"].tolist() == [[1, 0], [2, -100]]
    assert ds["x"].text().compute() == [["b", "a"], ["c"]]
    for bad in ("a", ["d"], [3]):
        with pytest.raises(hub.SchemaError):
            ds.append({"x": bad})
    assert len(ds) == 2


def test_nested_lists_match_a_plain_list():
    rng = random.Random(0)

    def some(depth):
        if rng.random() < 0.2:
            return None
        return [some(depth - 1) for _ in range(rng.randrange(4))] if depth else "é" * rng.randrange(3)

    ds, model = hub.Dataset("nested", schema={"x": List(List(str))}), []
    for _ in range(8):
        model += (rows := [some(2) for _ in range(rng.randrange(1, 9))])
        ds.extend({"x": rows})
        ds["x", row] = model[row] = some(2) if (row := rng.randrange(len(model))) else []
        ds.commit()
        assert values(ds) == model


def test_recordings_of_two_rates_never_share_a_batch():
    ds = hub.Dataset("sounds", schema={"x": Audio()})
    ds.extend({"x": [wav(np.zeros(rate // 10, np.int16), rate) for rate in (8000, 8000, 16000)]})
    assert next(iter(ds[:2].loader(2)))["x_mask"].shape == (2, 800)
    for view in (ds, ds.map(lambda row: {"x": row["x"][:100] * 2})):
        with pytest.raises(hub.SchemaError, match="8,000 Hz and 16,000 Hz"):
            list(view.loader(3))
    assert pickle.loads(pickle.dumps(ds["x", 2].compute())).sample_rate == 16000
    assert next(iter(ds.store("one", schema={"x": Audio(4000)}).loader(3)))["x"].shape == (3, 400)


def test_changed_recordings_are_stored_with_their_rates():
    ds = hub.Dataset("sounds", schema={"x": Audio()})
    ds.extend({"x": [wav(np.full(80, 8192, np.int16), rate) for rate in (8000, 16000)]})
    stored = list(ds.map(lambda samples: samples[:2] * 8, on="x").store("loud")["x"])
    assert [(each.sample_rate, each.tolist()) for each in stored] == [(8000, [2, 2]), (16000, [2, 2])]


def test_resizing_a_mask_makes_up_no_class():
    ds = hub.Dataset("masks", schema={"x": Mask()})
    ds.append({"x": [[0, 200], [200, 0]]})
    for view in (ds, ds.map(np.flipud, on="x")):
        assert set(view.transform(hub.processing.resize, size=5)["x", 0].compute().flat) == {0, 200}
