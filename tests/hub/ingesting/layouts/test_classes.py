import os
import sys

import pytest

import hub
from hub.errors import InputError
from hub.ingesting.files import contents
from tests.hub.ingesting.helpers import picture, pixels, tarred, write, zipped

PNG = picture(pixels(0))


@pytest.fixture(params=["folder", "zip", "tar"])
def packed(request, tmp_path):
    def pack(*names):
        files = dict.fromkeys(names, PNG)
        if request.param != "folder":
            return write(tmp_path / f"in.{request.param}", (zipped if request.param == "zip" else tarred)(files))
        for name in names:
            write(tmp_path / "in" / name, PNG)
        return tmp_path / "in"

    return pack


def labels(view):
    return view["label"].text().compute()


def test_a_folder_inside_every_class_is_no_class(packed, ingest):
    assert labels(ingest(packed("heron/raw/images/0.png", "otter/raw/images/0.png"))) == ["heron", "otter"]


@pytest.mark.parametrize(
    "names", [("a/day/0", "a/night/0", "b/day/0"), ("a/0", "a/young/0", "b/0"), ("a/0", "a/1", "b/images/0")]
)
def test_classes_in_doubt_are_asked_about(packed, ingest, names):
    source = packed(*(f"{name}.png" for name in names))
    with pytest.raises(InputError, match="label=0 for"):
        ingest(source, on_error="skip")
    assert labels(ingest(source, label=0)) == ["a", "a", "b"]
    assert ingest(source, label=False).columns == ingest(source, columns=["image"]).columns == ["image"]


def test_splits_agree_on_class_numbers(packed, ingest):
    source = packed("test/otter/0.png", "train/heron/0.png", "train/otter/0.png", "val/0.png")
    with pytest.raises(InputError, match="split='train'"):
        ingest(source)
    assert ingest(source, split="test").schema["label"].names == ["heron", "otter"]
    assert ingest(source, split="val").columns == ["image"]
    every = ingest(source, split="all")
    assert every["split"].compute() == ["test", "train", "train", "validation"]
    assert labels(every) == ["otter", "heron", "otter", None]


def test_archives_named_for_their_splits(tmp_path, ingest):
    write(tmp_path / "in/train.zip", zipped({"cat/0.png": PNG, "dog/0.png": PNG}))
    write(tmp_path / "in/test.tar", tarred({"dog/0.png": PNG}))
    with pytest.raises(InputError, match="split='train'"):
        ingest(tmp_path / "in")
    assert labels(ingest(tmp_path / "in", split="test")) == ["dog"]
    assert ingest(tmp_path / "in", split="all")["split"].compute() == ["test", "train", "train"]


def test_the_end_of_a_long_tar_is_checked(tmp_path, ingest, monkeypatch):
    monkeypatch.setattr(contents, "MEMBERS", 1)
    splits = write(tmp_path / "a.tar", tarred({"train/cat/0.png": PNG, "test/dog/0.png": PNG}))
    with pytest.raises(InputError, match="split='train'"):
        ingest(splits, on_error="skip")
    assert labels(ingest(splits, split="test")) == ["dog"]
    nested = write(tmp_path / "b.tar", tarred({"cat/images/0.png": PNG, "dog/images/0.png": PNG}))
    with pytest.raises(InputError, match="label=0 for 'dog'"):
        ingest(nested, on_error="skip")


def test_an_empty_class_keeps_its_number(tmp_path, ingest):
    write(tmp_path / "in/heron/0.png", PNG)
    write(tmp_path / "in/lynx/.DS_Store", "")
    write(tmp_path / "in/otter/0.png", PNG)
    for view in (ingest(tmp_path / "in"), hub.scan(tmp_path / "in")):
        assert view.schema["label"].names == ["heron", "lynx", "otter"] and list(view["label"].compute()) == [0, 2]


def test_pictures_called_license_are_data(packed, ingest):
    assert len(ingest(packed("LICENSE", "README.md", "license.png", "readme.png"))) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="Other file systems refuse some of these names.")
def test_any_name_that_the_file_system_allows(tmp_path, ingest):
    names = [" lead", "a=b", "back\\slash", os.fsdecode(b"caf\xe9"), "new\nline", "star*", "猫"]
    folder = tmp_path / os.fsdecode(b"in [1] \xff")
    for name in names:
        write(folder / name / f"{name}.png", PNG)
    expected = [name.replace("\udce9", r"\xe9") for name in names]
    archive = write(tmp_path / "in.tar", tarred({f"{name}/{name}.png": PNG for name in names}))
    for view in (*map(ingest, [folder, f"{folder}/*/*.png", archive]), hub.scan(folder)):
        assert labels(view) == expected and view["image", 3].compute().shape == (6, 8, 3)
    write(folder / os.fsdecode(b"\xff.txt"), "")
    with pytest.warns(match=r"\\xff.txt"):
        assert ingest(folder, columns=["path"])["path", 3].compute() == r"caf\xe9/caf\xe9.png"
