"""What vacuum() leaves of the versions that it drops."""

import io
import random
from compression import zstd
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest

import hub
from hub.storage.commits import transaction
from hub.storage.stores.local import LocalStore

NOW = timedelta(0)
ZSTD = bytes.fromhex("28b52ffd")


def stored(ds):
    """Every object's bytes, and whatever decompresses from them."""
    found = io.BytesIO()
    for listed in (store := ds._handle.store).list():
        found.write(data := store.get(listed.key))
        for part in data.split(ZSTD)[1:]:
            with suppress(zstd.ZstdError):
                found.write(zstd.ZstdDecompressor().decompress(ZSTD + part))
    return found.getvalue()


@pytest.mark.parametrize("edits", [2, 128])
@pytest.mark.parametrize("on_branch", [False, True])
def test_no_byte_of_what_was_deleted_is_left(tag, monkeypatch, edits, on_branch):
    monkeypatch.setattr(transaction, "MAX_ENTRY_EDITS", edits)
    main = hub.ingest({"text": ["KEPT ROW", "SECRET ROW"], "SECRET NAME": ["SECRET CELL"] * 2}, tag)
    main.attrs.update({"SECRET KEY": "SECRET VALUE", "kept": "SECRET OLD"})
    ds = main.branch("clean") if on_branch else main
    ds.commit()
    assert all(f"SECRET {each}".encode() in stored(ds) for each in ("ROW", "NAME", "CELL", "KEY", "VALUE", "OLD"))
    del ds[1], ds.attrs["SECRET KEY"]
    ds.drop_column("SECRET NAME")
    ds.attrs["kept"] = "KEPT VALUE"
    named = ds.name_version("clean") if edits == 2 and not on_branch else None
    if on_branch:
        main.merge("clean")
    for each in (ds, main):
        each.compact()
    main.vacuum(NOW)
    if named:  # It holds the piece that the row was in, but none of the names and attrs.
        assert b"SECRET" not in stored(ds).replace(b"SECRET ROW", b"") and len(hub.load_dataset(tag, named)) == 1
    else:
        assert b"SECRET" not in stored(ds)
    assert list(hub.load_dataset(tag)) == [{"text": "KEPT ROW"}] and main.attrs == {"kept": "KEPT VALUE"}
    assert main.verify() == [] and main.vacuum(NOW) == (0, 0, 0) and main.version == hub.load_dataset(tag).version


def test_a_dropped_version_is_a_few_hundred_bytes(tmp_path):
    ds, rng = hub.ingest({f"c{n}": list(range(2000)) for n in range(12)}, tmp_path), random.Random(0)
    for step in range(20):
        ds["c0", rng.sample(range(len(ds)), 100)] = [step] * 100
        del ds[rng.sample(range(len(ds)), 20)]
        ds.append(dict.fromkeys(ds.columns, 0))
        ds.commit("a long message " * 99)
    ds.vacuum(NOW)
    sizes = [path.stat().st_size for path in sorted(Path(tmp_path).glob("log/*.json"))]
    assert len(sizes) == 22 and max(sizes[3:]) < 700
    assert [each.vacuumed for each in ds.log()] == [False] * 2 + [True] * 20
    with pytest.raises(hub.DatasetNotFoundError, match="vacuum"):
        ds.diff(5)


def test_a_writer_that_was_behind_never_commits_over_another(tmp_path):
    ds = hub.ingest({"n": [0] * 200}, tmp_path)
    writers = [hub.Dataset(tmp_path) for _ in range(4)]
    ds["n", ::2] = [1] * 100
    ds.attrs["key"] = 1
    ds.commit()
    ds.append({"n": 2})
    ds.vacuum(NOW)
    writers[0]["n", 0], writers[1].attrs["key"] = 5, 5
    del writers[2][0]
    for writer in writers[:3]:
        with pytest.raises(hub.ConflictError):
            writer.commit()
        writer.discard()
    writers[3].append({"n": 3})
    writers[3].commit()
    assert hub.load_dataset(tmp_path)["n"].compute().tolist() == [1, 0] * 100 + [2, 3]


def test_a_commit_whose_reply_was_lost_lands_once_though_it_was_erased(tmp_path, monkeypatch):
    ds, create = hub.ingest({"n": [0]}, tmp_path), LocalStore.create
    other = hub.Dataset(tmp_path)

    def lost(*arguments):
        create(*arguments)
        monkeypatch.undo()
        raise hub.StorageError("lost")

    ds.append({"n": 1})
    monkeypatch.setattr(LocalStore, "create", lost)
    with pytest.raises(hub.StorageError):
        ds.commit()
    other.append({"n": 2})
    other.vacuum(NOW)
    assert other.log()[-2].vacuumed
    ds.commit()
    assert hub.load_dataset(tmp_path)["n"].compute().tolist() == [0, 1, 2]


def test_the_first_release_still_reads_and_writes_a_vacuumed_dataset(tmp_path, run_old):
    ds = hub.ingest({"n": [0]}, tmp_path / "ds")
    ds["n", 0] = 1
    ds.vacuum(NOW)
    run_old(f"import hub; hub.Dataset({ds.url!r}).append({{'n': 2}})")
    assert hub.load_dataset(ds.url)["n"].compute().tolist() == [1, 2]
