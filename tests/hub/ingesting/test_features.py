import json

import datasets
import numpy as np
import PIL.Image
import pyarrow as pa
import pytest
import tifffile
from pyarrow import parquet

import hub
from hub.schema import Audio, ClassLabel, Image, Json, List, Mask, Tensor
from tests.hub.ingesting.helpers import jsonl, picture, pixels, rows_of, write
from tests.schema.media_samples import deep_png, saved, wav

KINDS = datasets.ClassLabel(names=["plain", "place"])
INDICES, DEPTHS = np.array([[0, 1, 2]], np.uint8), np.array([[100, 120, 4000]], np.uint16)


def palette():
    mask = PIL.Image.fromarray(INDICES)
    mask.putpalette([0, 0, 0, 200, 0, 0, 0, 200, 0])
    return saved(mask)


def file(data):
    return {"bytes": data, "path": None}


def source_of(columns, features):
    return datasets.Dataset.from_dict(columns, features=datasets.Features(features))


@pytest.fixture(params=["Dataset", "Parquet", "scan"])
def read(request, tmp_path):
    def read(source):
        if request.param == "Dataset":
            return hub.ingest(source, "read")
        source.to_parquet(path := tmp_path / "source.parquet")
        return hub.scan(path) if request.param == "scan" else hub.ingest(path, "read")

    return read


def test_class_names_are_kept_at_any_depth(read):
    features = {
        "tags": datasets.List(KINDS),
        "grid": datasets.List(datasets.List(KINDS)),
        "about": {"kind": KINDS, "size": datasets.Value("int8")},
        "objects": datasets.List({"kind": KINDS, "area": datasets.Value("float32")}),
    }
    columns = {
        "tags": [[0, 1, -1], [], None],
        "grid": [[[1], [0, 1]], [], [[]]],
        "about": [{"kind": 1, "size": 2}, {"kind": -1, "size": 3}, {"kind": 0, "size": 4}],
        "objects": [[{"kind": 1, "area": 0.5}], [], [{"kind": 0, "area": 1}, {"kind": 1, "area": 2}]],
    }
    view = read(source_of(columns, features))
    assert view.schema["tags"] == view.schema["objects/kind"] == ClassLabel(KINDS.names, shape=(None,))
    assert view["tags"].text().compute() == [["plain", "place", None], [], None]
    assert view["grid"].text().compute() == [[["place"], ["plain", "place"]], [], [[]]]
    assert list(view["about/kind"].text().compute()) == ["place", None, "plain"]
    assert view["objects/kind"].text().compute() == [["place"], [], ["plain", "place"]]
    assert rows_of(view["objects/area"]) == [[0.5], [], [1, 2]]


def test_features_as_older_releases_wrote_them():
    kinds = {"_type": "ClassLabel", "names": ["a", "b"]}
    features = {"bad": {"_type": "ClassLabel"}, "s": {"_type": "Sequence", "feature": {"k": kinds}}, "l": [kinds]}
    table = pa.table({"bad": [1], "s": [{"k": [1, 0]}], "l": [[1]]})
    ds = hub.ingest(table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}), "old")
    assert rows_of(ds.text("s/k", "l")) == [{"bad": 1, "s/k": ["b", "a"], "l": ["b"]}]


def test_files_that_number_classes_differently_agree_by_name(tmp_path):
    for name, names in {"a": ["x", "y"], "b": ["y", "x"]}.items():
        features = {"tags": datasets.List(datasets.ClassLabel(names=names))}
        source_of({"tags": [[0, 1]]}, features).to_parquet(tmp_path / f"in/{name}.parquet")
    assert hub.ingest(tmp_path / "in", "both")["tags"].text().compute() == [["x", "y"], ["y", "x"]]


def test_a_declared_type_gets_the_plain_values():
    features = {"tags": datasets.List(KINDS), "objects": datasets.List({"kind": KINDS})}
    source = source_of({"tags": [[1, -1]], "objects": [[{"kind": 1}]]}, features)
    hub.ingest(source, "plain", schema={"tags": Tensor(dtype="int64"), "objects": Json()})
    assert rows_of(hub.ingest(source, "plain", mode="a")) == [source[0]] * 2


def test_pictures_keep_their_values(read):
    colour = np.array([[[1, 300, 65535]]], np.uint16)
    columns = {
        "mask": [file(palette())] * 2,
        "depth": [None, file(picture(DEPTHS))],
        "flow": [file(deep_png(colour))] * 2,
        "photo": [file(palette()), file(picture(pixels(0)))],
        "pages": [[], [file(picture(pixels(1))), file(picture(pixels(2, 3)))]],
        "parts": [[], [{"mask": file(palette()), "name": "sky"}]],
    }
    features = dict.fromkeys(columns, datasets.Image()) | {
        "pages": datasets.List(datasets.Image()),
        "parts": datasets.List({"mask": datasets.Image(), "name": datasets.Value("string")}),
    }
    view = read(source_of(columns, features))
    kinds = [view.schema[name] for name in ("mask", "depth", "photo", "pages", "parts/mask")]
    assert kinds == [Mask(), Mask(dtype="uint16"), Image(), List(Image()), List(Mask())]
    expected = {"mask": INDICES, "depth": DEPTHS, "flow": colour, "photo": pixels(0)}
    lists = {"pages": [pixels(1), pixels(2, 3)], "parts/mask": [INDICES], "parts/name": ["sky"]}
    np.testing.assert_equal(view[1].compute(), expected | lists)


def test_deep_pictures_after_ordinary_ones_are_refused(tmp_path):
    for name, values in {"a": pixels(0), "b": DEPTHS}.items():
        source = source_of({"image": [file(picture(values))]}, {"image": datasets.Image()})
        source.to_parquet(tmp_path / f"in/{name}.parquet")
    with pytest.raises(hub.SchemaError, match=r"b.parquet, row 1: column 'image'.*uint16"):
        hub.ingest(tmp_path / "in", "mixed")
    assert len(hub.ingest(tmp_path / "in", "mixed", schema={"image": Image()})) == 2


def shards(folder, *pictures):
    for number, some in enumerate(pictures):
        source = source_of({"x": list(map(file, some))}, {"x": datasets.Image()})
        source.to_parquet(folder / f"{number}.parquet")
    return folder


@pytest.mark.parametrize("first", [picture(INDICES), None], ids=["grey", "null"])
def test_palettes_after_an_undecided_start_are_refused(tmp_path, first):
    for name, value in {"a": first and file(first), "b": file(palette())}.items():
        source_of({"x": [value]}, {"x": datasets.Image()}).to_parquet(tmp_path / f"in/{name}.parquet")
    with pytest.raises(hub.SchemaError, match=r"b.parquet, row 1: column 'x'.*need Mask\(\).*schema="):
        hub.ingest(tmp_path / "in", "masks", on_error="skip")
    assert hub.ingest(tmp_path / "in", "masks", schema={"x": Mask()})["x", 1].compute().tolist() == INDICES.tolist()


def test_a_palette_among_photos_is_a_photo(tmp_path):
    photos = [picture(pixels(0))] * 20
    ds = hub.ingest(shards(tmp_path / "two", photos, [palette()]), "photos")
    for view in (ds, hub.scan(shards(tmp_path / "one", [*photos, palette()]))):
        assert view["x", 20].compute().tolist() == [[[0, 0, 0], [200, 0, 0], [0, 200, 0]]]


@pytest.mark.parametrize(
    ("first", "later"),
    [(picture(INDICES), palette()), (picture(pixels(0)), picture(DEPTHS)), (palette(), picture(INDICES, "JPEG"))],
    ids=["palette", "deep", "photo"],
)
def test_a_scan_refuses_pictures_that_its_first_ones_did_not_foretell(tmp_path, first, later):
    view = hub.scan(shards(tmp_path / "in", [first] * 20 + [later]))
    assert len(view["x", :20].compute()) == 20
    with pytest.raises(hub.SchemaError, match=r"0.parquet, row 21: column 'x'.*schema="):
        view["x", 20].compute()


@pytest.mark.parametrize(
    ("later", "values"), [(palette(), INDICES), (picture(DEPTHS), DEPTHS)], ids=["palette", "deep"]
)
def test_a_scan_gives_all_its_files_one_type(tmp_path, later, values):
    view = hub.scan(shards(tmp_path / "in", [picture(INDICES)], [later]))
    assert view.schema["x"] == Mask(dtype=values.dtype)
    assert rows_of(view["x"]) == [INDICES.tolist(), values.tolist()]


def test_a_transforms_late_palettes_stay_numbers_or_are_refused(monkeypatch):
    source = source_of({"x": [file(picture(INDICES)), file(palette())]}, {"x": datasets.Image()}).with_transform(dict)
    monkeypatch.setattr("hub.ingesting.sources.objects.BLOCK_ROWS", 1)
    assert rows_of(hub.ingest(source, "joined")["x"]) == [INDICES.tolist()] * 2
    monkeypatch.setattr("hub.ingesting.block.BLOCK_ROWS", 1)
    with pytest.raises(hub.SchemaError, match=r"row 1: column 'x'.*schema="):
        hub.ingest(source, "apart")


def test_masks_and_depths_that_a_metadata_table_names_keep_their_values(tmp_path):
    files = {"photo.png": palette(), "grey.png": picture(INDICES), "mask.png": palette(), "depth.png": picture(DEPTHS)}
    shared = {"file_name": "photo.png", "depth_file_names": ["depth.png"]}
    files["metadata.jsonl"] = jsonl(shared | {"mask_file_name": name} for name in ("grey.png", "mask.png"))
    for name, data in files.items():
        write(tmp_path / "in" / name, data)
    ds = hub.ingest(tmp_path / "in", "scenes")
    assert ds.schema == {"image": Image(), "depth": List(Mask(dtype="uint16")), "mask": Mask()}
    np.testing.assert_equal(list(ds[["mask", "depth"]]), [{"mask": INDICES, "depth": [DEPTHS]}] * 2)
    with pytest.raises(hub.errors.InputError, match="only the column file_name"):
        hub.scan(tmp_path / "in")


def test_a_files_lists_name_no_other_files(tmp_path):
    path = str(write(tmp_path / "other.png", palette()))
    note = {"info": {"features": {"pages": [{"_type": "Image"}]}}}
    for pages in ([path], [{"bytes": None, "path": path}]):
        table = pa.table({"pages": [pages]}).replace_schema_metadata({"huggingface": json.dumps(note)})
        parquet.write_table(table, tmp_path / "pages.parquet")
        with pytest.raises(hub.SchemaError, match="holds no 'bytes'"):
            hub.ingest(tmp_path / "pages.parquet", "pages")
        assert hub.ingest(table, "held", mode="w")["pages", 0].compute()[0].tolist() == INDICES.tolist()


@pytest.mark.parametrize(
    ("name", "text"),
    [("t.jsonl", jsonl([{"pages": ["a.png", "a.png"]}])), ("t.csv", 'pages\n"[""a.png"",""a.png""]"\n')],
)
def test_lists_of_paths_are_found_beside_their_table(tmp_path, name, text):
    write(tmp_path / "in/a.png", picture(pixels(0)))
    ds = hub.ingest(write(tmp_path / "in" / name, text), "pages", schema={"pages": List(Image())})
    np.testing.assert_equal(ds["pages", 0].compute(), [pixels(0)] * 2)


def test_the_sample_rate_is_kept(read):
    first = hub.Dataset("first", schema={"sound": Audio(16000), "takes": List(Audio(4000))})
    sound = wav(np.zeros(8000, np.int16))
    first.append({"sound": sound, "takes": [sound]})
    row = read(first.to_huggingface())[0].compute()
    assert (len(row["sound"]), len(row["takes"][0])) == (16000, 4000)


def test_a_transform_gives_the_rows():
    source = source_of(
        {"text": ["call 555"], "mask": [file(palette())]}, {"text": datasets.Value("string"), "mask": datasets.Image()}
    )
    source = source.with_transform(lambda batch: batch | {"text": [each[:4] for each in batch["text"]]})
    assert rows_of(hub.ingest(source, "shown")) == [{"text": "call", "mask": INDICES.tolist()}]


def test_overviews_of_a_tiff_are_not_rows(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "tiles.tif") as tiff:
        for page in (pixels(0), pixels(1)):
            tiff.write(page)
            tiff.write(page[::2, ::2], subfiletype=1)
    np.testing.assert_equal(list(hub.ingest(path, "tiles")["image"]), [pixels(0), pixels(1)])
