import bz2
import gzip
import lzma
import os
import random
import tarfile
from compression import zstd

import boto3
import pyarrow as pa
import pytest

import hub
from hub.ingesting.files import layers
from tests.hub.ingesting.helpers import jsonl, picture, pixels, rows_of, tarred, write, zipped

ROWS = [{"n": number} for number in range(6)]
PACK = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", True),
}


def test_folders_globs_and_lists_keep_sorted_order(tmp_path, ingest):
    for name, row in zip(["a/1.jsonl", "a/2.JSONL", "a.x/0.jsonl", "b.jsonl"], ROWS):
        write(tmp_path / "in" / name, jsonl([row]))
    for name in (".hidden.jsonl", "README.md", "_SUCCESS", ".git/x.jsonl"):
        write(tmp_path / "in" / name, "not data")
    os.symlink(tmp_path / "in", tmp_path / "in/a/loop")
    assert rows_of(ingest(tmp_path / "in")) == ROWS[:4]
    assert rows_of(ingest(f"{tmp_path}/in/*/*.jsonl")) == [ROWS[0], ROWS[2]]
    assert rows_of(ingest([tmp_path / "in/b.jsonl", f"{tmp_path}/in/a.x"])) == [ROWS[3], ROWS[2]]


def test_s3_files_folders_and_globs(bucket):
    for key, data in {
        "in/a.jsonl": jsonl(ROWS[:2]),
        "in/b/c.zip": zipped({"d.csv": "n\n2\n"}),
        "inner.jsonl": b"x",
    }.items():
        boto3.client("s3").put_object(Bucket=bucket[5:], Key=key, Body=data)
    for source, count in {"in": 3, "in/": 3, "in/a.jsonl": 2, "in/*.jsonl": 2, "in/**/*": 3}.items():
        assert rows_of(hub.ingest(f"{bucket}/{source}", f"{bucket}/ds", mode="w")) == ROWS[:count]
    with pytest.raises(hub.InputNotFoundError):
        hub.ingest(f"{bucket}/none", f"{bucket}/other")


def test_nothing_to_read(tmp_path, ingest):
    (tmp_path / "empty").mkdir()
    for name in ("empty", "missing.csv", "*.csv"):
        with pytest.raises(FileNotFoundError, match=name.replace("*", "")):
            ingest(tmp_path / name)
    with pytest.raises(hub.InputError, match=r"a\.dat.*format="):
        ingest(write(tmp_path / "a.dat", jsonl(ROWS)))
    assert rows_of(ingest(tmp_path / "a.dat", format="jsonl")) == ROWS
    with pytest.raises(hub.InputError, match="load_dataset"):
        ingest(ingest(ROWS).url)


def test_files_of_another_kind_are_passed_over_and_listed(tmp_path, ingest):
    write(tmp_path / "in/a.png", picture(pixels(0)))
    write(tmp_path / "in/notes.txt", "hello")
    with pytest.warns(UserWarning, match="notes.txt"):
        assert ingest(tmp_path / "in").columns == ["image"]
    with pytest.raises(hub.InputError, match=r"notes\.txt is no image file"):
        ingest([tmp_path / "in/a.png", tmp_path / "in/notes.txt"])


def test_an_empty_first_file_does_not_hide_the_text(tmp_path, ingest):
    ds = ingest(
        [write(tmp_path / "a.jsonl", ""), write(tmp_path / "b.csv", "body\nabc\n")], tokenizer=lambda s: [len(s)]
    )
    assert rows_of(ds) == [{"body": [3]}]


@pytest.mark.parametrize("suffix", PACK)
def test_compression_under_any_reader(tmp_path, ingest, suffix):
    twice = PACK[suffix](jsonl(ROWS[:3])) + PACK[suffix](jsonl(ROWS[3:]))
    assert rows_of(ingest(write(tmp_path / f"a.jsonl.{suffix}", twice))) == ROWS
    assert rows_of(ingest(write(tmp_path / f"a.CSV.{suffix.upper()}", PACK[suffix](b"n\n0\n1\n")))) == ROWS[:2]


def test_layers_stack(tmp_path, ingest):
    from pyarrow import parquet

    parquet.write_table(pa.Table.from_pylist(ROWS[4:]), sink := pa.BufferOutputStream())
    inner = zipped({"2.parquet": sink.getvalue().to_pybytes(), "1.jsonl.xz": lzma.compress(jsonl(ROWS[2:4]))})
    outer = gzip.compress(tarred({"a.jsonl": jsonl(ROWS[:2]), "b.zip": inner}))
    assert rows_of(ingest(write(tmp_path / "all.tgz", outer))) == ROWS


@pytest.mark.parametrize("suffix", PACK)
def test_a_cut_file_is_named_and_its_start_is_kept(tmp_path, ingest, suffix):
    noise = random.Random(0)
    rows = [{"n": number, "pad": noise.randbytes(50).hex()} for number in range(12_000)]
    data = PACK[suffix](jsonl(rows))
    path = write(tmp_path / f"cut.jsonl.{suffix}", data[: len(data) * 9 // 10])
    with pytest.raises(hub.InputError, match=rf"cut\.jsonl\.{suffix}, line \d+"):
        ingest(path)
    with pytest.warns(UserWarning):
        ds = ingest([path, write(tmp_path / "next.jsonl", jsonl(rows[:1]))], on_error="skip")
    assert len(ds) > 6000 and rows_of(ds) == rows[: len(ds) - 1] + rows[:1]


@pytest.mark.parametrize("format", [None, "webdataset"])
@pytest.mark.parametrize("suffix", ["tar", "tar.gz"])
@pytest.mark.parametrize("kind", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT], ids=["gnu", "pax"])
def test_a_cut_tar_is_never_taken_for_whole(tmp_path, ingest, kind, suffix, format):
    """Cut at and inside every block: headers, long names, pax records, data, its padding, and the first end block."""
    members = {"a.json": b'{"n": 0}', "b" * 600 + ".json": b'{"n": 1}' + b" " * 1016, "c.json": b'{"n": 2}'}
    data, pack = tarred(members, kind), gzip.compress if suffix == "tar.gz" else bytes
    end = data.rindex(b"}") // 512 * 512 + 1024
    assert len(ingest(write(tmp_path / f"whole.{suffix}", pack(data[:end])), format=format)) == 3
    for length in (start + more for start in range(0, end, 512) for more in (0, 4, 511)):
        with pytest.raises(hub.InputError, match=r"cut\.tar"):
            ingest(write(tmp_path / f"cut.{suffix}", pack(data[:length])), format=format)


@pytest.mark.parametrize("name", ["jsonl.zst", "tar.zst"])
def test_a_cut_zst_is_never_taken_for_whole(tmp_path, ingest, name):
    """Cut at every byte of two frames, but for the one between them, where it is a whole file."""
    data = tarred({"a.jsonl": jsonl(ROWS)}) if name == "tar.zst" else jsonl(ROWS)
    options = {zstd.CompressionParameter.checksum_flag: True}
    first, second = (zstd.compress(part, options=options) for part in (data[:27], data[27:]))
    assert rows_of(ingest(write(tmp_path / f"whole.{name}", first + second))["n"]) == list(range(6))
    for length in set(range(1, len(first + second))) - {len(first)}:
        with pytest.raises(hub.InputError, match=f"cut.{name}"):
            ingest(write(tmp_path / f"cut.{name}", (first + second)[:length]))


def test_members_never_reach_the_disk_by_name(tmp_path, ingest, monkeypatch):
    (tmp_path / "deep").mkdir()
    monkeypatch.chdir(tmp_path / "deep")
    members = {"../above.jsonl": jsonl(ROWS[:1]), f"{tmp_path}/absolute.jsonl": jsonl(ROWS[1:2])}
    for name, data in {"a.zip": zipped(members), "a.tar": tarred(members)}.items():
        assert sorted(rows_of(ingest(write(tmp_path / "deep" / name, data))["n"])) == [0, 1]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar", "a.zip", "deep"]


def test_a_bomb_meets_the_limit(tmp_path, ingest, monkeypatch):
    monkeypatch.setattr(layers, "FREE_BYTES", 1 << 20)
    lines = (b'{"a": "' + b"x" * 1000 + b'"}\n') * 200
    path = write(tmp_path / "bomb.zip", zipped({f"{n}.jsonl.bz2": bz2.compress(lines) for n in range(20)}))
    with pytest.raises(hub.InputError, match="max_expansion"):
        ingest(path)
    assert len(ingest(path, max_expansion=10_000)) == 4000
    nested = jsonl(ROWS)
    for depth in range(12):
        nested = zipped({"a.zip" if depth else "a.jsonl": nested})
    with pytest.raises(hub.InputError, match="more than 8 layers"):
        ingest(write(tmp_path / "nested.zip", nested))
