import os
import tarfile

import pytest

from hub.errors import InputError
from tests.hub.ingesting.helpers import picture, pixels, tarred, write, zipped


def shard(tmp_path, names):
    files = {name: picture(pixels(0)) if name.endswith("png") else b"words" for name in names.split()}
    return write(tmp_path / "shard.tar", tarred(files))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("a.png a.txt b.png c.png b.txt c.txt", "--sort=name"),
        ("a.png b.png a.txt b.txt", "--sort=name"),
        ("a.png a.txt b.png c.png d.png e.png", "format='webdataset'"),
        ("at.10.png at.10.txt at.11.png at.11.txt", "first dot"),
    ],
)
def test_doubtful_samples_are_asked_about(tmp_path, ingest, names, message):
    with pytest.raises(InputError, match=message):
        ingest(shard(tmp_path, names), on_error="skip")


def test_a_webdataset_whose_first_sample_lacks_a_file(tmp_path, ingest):
    ds = ingest(shard(tmp_path, "README.txt a.png b.png b.txt c.png c.txt license.png license.txt"))
    assert ds["key"].compute() == ["a", "b", "c", "license"] and ds["txt"].compute() == [None, *["words"] * 3]


def test_a_json_object_gets_the_same_question_anywhere(tmp_path, ingest):
    data = '{"data": [{"n": 1}, {"n": 2}]}'
    file = write(tmp_path / "in/a.json", data)
    for source in (file, file.parent, write(tmp_path / "in.zip", zipped({"a.json": data}))):
        with pytest.raises(InputError, match=r"a.json: .*key='data'"):
            ingest(source)
        assert len(ingest(source, key="data")) == 2 and len(ingest(source, key=False)) == 1


def test_the_advice_for_hard_links(tmp_path, ingest):
    os.link(write(tmp_path / "in/a.txt", "words"), tmp_path / "in/b.txt")
    with tarfile.open(tmp_path / "in.tar", "w") as archive:
        archive.add(tmp_path / "in", "in")
    with pytest.raises(InputError, match="--hard-dereference"):
        ingest(tmp_path / "in.tar")


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("before", ["a.png a.txt b.png", "b.png"])
def test_a_sample_that_is_cut_across_two_shards_is_refused(tmp_path, ingest, before, workers):
    shards = [shard(tmp_path / "0", before), shard(tmp_path / "1", "b.txt c.png c.txt")]
    with pytest.raises(InputError, match=r"'b.png' and .* 'b.txt', which are one sample"):
        ingest(shards, format="webdataset", on_error="skip", workers=workers)


def test_shards_may_use_the_same_keys(tmp_path, ingest):
    ds = ingest([shard(tmp_path / "0", "a.png a.txt b.png"), shard(tmp_path / "1", "b.png b.txt")])
    assert ds["key"].compute() == ["a", "b", "b"]


@pytest.mark.parametrize("format", [None, "webdataset"])
def test_a_folder_of_shards(tmp_path, ingest, format):
    shard(tmp_path / "in/0", "a.png a.txt")
    shard(tmp_path / "in/1", "b.png b.txt")
    write(tmp_path / "in/sizes.json", "{}")
    with pytest.warns(UserWarning, match="sizes.json"):
        assert ingest(tmp_path / "in", format=format)["key"].compute() == ["a", "b"]
