"""Sources and datasets at http:// and hf:// addresses, against loopback servers."""

import gzip
import io
import json
import pickle
import subprocess
import sys
import traceback
from itertools import count

import huggingface_hub.constants  # noqa: F401  It reads HF_ENDPOINT as it is imported, and other tests need the real one.
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import hub
from hub import cli
from hub.storage.commits import log
from hub.storage.format.layout import entry_key
from hub.storage.stores.store import open_store
from tests.web_hosts import TOKEN, Host, Hub, files_in

REPOSITORY = "hf://datasets/acme/data"
SECRET = "s3cretSignature"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("hub.storage.stores.retries.FIRST_PAUSE", 0)


@pytest.fixture
def host():
    with Host() as running:
        yield running


@pytest.fixture
def hf(host, monkeypatch):
    with Hub(host) as running:
        monkeypatch.setenv("HF_ENDPOINT", running.url)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield running


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """A folder, and its address under `python -m http.server`, which ignores Range."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "-d", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield folder, f"http://127.0.0.1:{server.stdout.readline().split()[5]}"
        server.terminate()


def lines(*numbers):
    return "".join(json.dumps({"n": n}) + "\n" for n in numbers).encode()


def table(rows=2000):
    rng, file = np.random.default_rng(0), io.BytesIO()
    columns = {"n": np.arange(rows), "blob": [rng.bytes(1000) for _ in range(rows)]}
    parquet.write_table(pa.table(columns), file, row_group_size=500)
    return file.getvalue()


def numbers(view):
    return view["n"].compute().tolist()


def card(*configs):
    return f"---\n{json.dumps({'configs': configs})}\n---\n# About\n"


def error_of(kind, call, *arguments, **options):
    with pytest.raises(kind) as caught:
        call(*arguments, **options)
    whole = "".join(traceback.format_exception(caught.value))
    assert SECRET not in whole and TOKEN not in whole and "Signature=" not in whole
    return str(caught.value)


def publish(folder):
    ds = hub.ingest({"n": np.arange(30_000), "text": [f"row {n}" for n in range(30_000)]}, folder)
    ds.name_version("first")
    ds.append({"n": -1, "text": "last"})
    ds.close()
    return files_in(folder, "ds/")


@pytest.mark.parametrize("ranges", [True, False])
def test_a_web_file_survives_cut_replies(host, ranges):
    host.files = {"a b.jsonl.gz": gzip.compress(lines(*range(50_000))), "t.parquet": table()}
    host.ranges, turns = ranges, count()
    host.cut = lambda path, size: size if next(turns) % 3 == 2 else size // 2
    assert numbers(hub.ingest(f"{host.url}/a%20b.jsonl.gz", "a")) == list(range(50_000))
    assert numbers(hub.ingest(f"{host.url}/t.parquet", "t")) == list(range(2000))
    assert hub.scan(f"{host.url}/t.parquet")["n", 1500].compute() == 1500


def test_parquet_is_read_by_columns(hf, host):
    hf.push({"t.parquet": table()})
    assert numbers(hub.ingest(REPOSITORY, "t", columns="n")) == list(range(2000))
    assert numbers(hub.scan(f"{REPOSITORY}/*.parquet", ["n"])) == list(range(2000))
    assert host.sent < len(table()) / 5


@pytest.mark.parametrize("headers", [{"Content-Length": None}, {"Content-Encoding": "gzip"}])
def test_a_reply_of_unknown_size(host, headers):
    data = lines(*range(5000))
    host.files, host.headers = {"a.jsonl": gzip.compress(data) if "Content-Encoding" in headers else data}, headers
    host.ranges = "Content-Encoding" in headers
    assert numbers(hub.ingest(f"{host.url}/a.jsonl", "a")) == list(range(5000))


def test_the_log_has_the_source_and_no_secret(host, tmp_path):
    host.files = {"a.jsonl": lines(1)}
    (tmp_path / "b.jsonl").write_bytes(lines(2))
    signed = f"{host.url.replace('//', f'//me:{SECRET}@')}/a.jsonl?sig={SECRET}"
    ds = hub.ingest([signed, tmp_path / "b.jsonl"], tmp_path / "ds")
    ds.append({"n": 3})
    ds.commit()
    assert [each.source for each in ds.log()] == [None, f"{host.url}/a.jsonl\n{tmp_path / 'b.jsonl'}"]
    assert not any(SECRET.encode() in data for data in files_in(tmp_path / "ds").values())
    assert all(path.endswith(SECRET) and "Basic" in headers["authorization"] for path, headers in host.requests)
    assert "nope" in error_of(hub.ColumnNotFoundError, hub.ingest, signed, "c", columns="nope")


@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.txt", "a.json", "a.parquet", "a.jsonl.gz"])
def test_a_failed_download_leaves_the_dataset(host, name, on_error):
    data = {"a.parquet": table(), "a.csv": b"n\n" + b"1\n" * 10**6}.get(name, lines(*range(100_000)))
    host.files = {name: gzip.compress(data, 0) if name.endswith(".gz") else data}
    host.cut = lambda path, size: min(size, 300_000)
    host.before = lambda request: (503, {}, b"") if len(host.requests) > 2 else None
    hub.ingest([{"n": 0}], "ds").close()
    url = f"{host.url}/{name}"
    assert url in error_of(hub.StorageError, hub.ingest, f"{url}?sig={SECRET}", "ds", mode="w", on_error=on_error)
    assert numbers(hub.load_dataset("ds")) == [0]


def test_what_is_no_file_is_named(host):
    url, page = f"{host.url}/a.csv", (200, {"Content-Type": "text/html"}, b"<!DOCTYPE html>\n<p>Log in")
    for host.missing, kind, words in [
        ((404, {}, b""), FileNotFoundError, "is missing"),
        ((403, {}, b""), PermissionError, "access denied"),
        (page, FileNotFoundError, "web page"),
        ((302, {"Location": f"/a.csv?sig={SECRET}"}, b""), hub.StorageError, "redirects"),
    ]:
        message = error_of(kind, hub.ingest, f"{url}?sig={SECRET}", "ds")
        assert url in message and words in message
    assert "cannot list" in error_of(hub.InputError, hub.ingest, f"{host.url}/*.csv", "ds")


def test_a_file_that_changes_is_refused(host):
    host.files = {"a.jsonl": lines(1, 2)}
    host.before = lambda request: host.files.update({"a.jsonl": lines(3, 4)}) if len(host.requests) > 1 else None
    assert "changed" in error_of(hub.StorageError, hub.ingest, f"{host.url}/a.jsonl", "ds")


def test_a_repository_is_read_at_one_commit(hf, host):
    litter = {"README.md": "# Data\n" * 99, ".gitattributes": "*", "data.py": "", "dataset_infos.json": "{}"}
    files = {f"data/train-0000{n}-of-00007.jsonl": lines(n) for n in range(7)} | {"data/test-0.jsonl": lines(9)}
    sha = hf.push(files | litter)
    hf.push({"data/train.jsonl": lines(-1)}, "refs/pr/1")
    assert "split='train'" in error_of(hub.InputError, hub.ingest, REPOSITORY, "ds")
    assert numbers(hub.ingest(f"{REPOSITORY}@refs/pr/1/data", "pr")) == [-1]
    assert numbers(hub.ingest(f"{REPOSITORY}/data/te*", "glob")) == [9]
    assert numbers(hub.ingest(f"{REPOSITORY}/data/test-0.jsonl", "one")) == [9]

    hf.before = lambda request: hf.refs.update(main=hf.refs["refs/pr/1"]) if "/tree/" in request.path else None
    turns = count()
    hf.cut = lambda path, size: size // 2 if next(turns) in (0, 4) else size
    cli.commands.main(["ingest", REPOSITORY, "ds", "--split", "train"], standalone_mode=False)
    ds = hub.load_dataset("ds")
    assert numbers(ds) == list(range(7)) and "skipped" not in ds.attrs
    assert ds.log()[0].source == f"{REPOSITORY}@{sha}"
    assert not any("authorization" in map(str.lower, headers) for _, headers in host.requests)


def test_configs_are_not_merged(hf):
    files = {f"{name}/{split}.jsonl": lines(n) for n, name in enumerate(["en", "fr"]) for split in ("train", "test")}
    configs = [{"config_name": name, "data_files": f"{name}/*"} for name in ("en", "fr")]
    for more in ({}, {"README.md": card(*configs)}):
        hf.push(files | more)
        assert "en (en), fr (fr)" in error_of(hub.InputError, hub.ingest, REPOSITORY, "both", split="train")
        assert numbers(hub.ingest(f"{REPOSITORY}/fr", "ds", split="train", mode="w")) == [1]
        assert numbers(hub.ingest(f"{REPOSITORY}/*/train.jsonl", "ds", mode="w")) == [0, 1]
    hf.push(files | {"README.md": card(configs[0], configs[1] | {"default": True})})
    assert numbers(hub.ingest(REPOSITORY, "default", split="train")) == [1]


def test_the_card_names_the_files_and_their_splits(hf):
    splits = [{"split": "train", "path": ["a.jsonl", "dev.jsonl"]}, {"split": "held_out", "path": "b*"}]
    files = {"a.jsonl": lines(1), "b.jsonl": lines(2), "dev.jsonl": lines(3), "scores.jsonl": lines(4)}
    hf.push(files | {"README.md": card({"config_name": "default", "data_files": splits})})
    assert "train, held_out" in error_of(hub.InputError, hub.ingest, REPOSITORY, "ds")
    assert "train, held_out" in error_of(hub.InputError, hub.ingest, REPOSITORY, "ds", split="test")
    assert numbers(hub.ingest(REPOSITORY, "train", split="train")) == [1, 3]
    assert numbers(hub.ingest(REPOSITORY, "every", split=False)) == [1, 2, 3]
    assert hub.ingest(REPOSITORY, "all", split="all")["split"].text().compute() == ["train", "held_out", "train"]


def test_a_repository_that_cannot_be_read(hf, monkeypatch):
    hf.push({"a.jsonl": lines(1)})
    hf.gated = True
    assert numbers(hub.ingest(REPOSITORY, "allowed")) == [1]
    monkeypatch.setenv("HF_TOKEN", SECRET)
    message = error_of(hub.AccessDeniedError, hub.ingest, REPOSITORY, "ds")
    assert "gated" in message and f"{hf.url}/datasets/acme/data" in message and "HF_TOKEN" in message
    assert "private" in error_of(FileNotFoundError, hub.ingest, "hf://datasets/acme/other", "ds")
    assert REPOSITORY in error_of(FileNotFoundError, hub.ingest, "hf://acme/data", "ds")
    assert "revision" in error_of(FileNotFoundError, hub.ingest, f"{REPOSITORY}@v9", "ds")
    assert "b.jsonl" in error_of(FileNotFoundError, hub.ingest, f"{REPOSITORY}/b.jsonl", "ds")
    assert "owner/name" in error_of(hub.UsageError, hub.ingest, "hf://datasets/imdb", "ds")
    assert f"hub ingest {REPOSITORY} acme/data" in error_of(FileNotFoundError, hub.load_dataset, "acme/data")


def test_an_ingest_from_a_repository_resumes(hf, host):
    rng = np.random.default_rng(0)
    rows = [json.dumps({"n": n, "text": rng.bytes(50_000).hex()}) + "\n" for n in range(800)]
    hf.push({f"{part}.jsonl": "".join(rows[part * 100 : part * 100 + 100]) for part in range(8)})
    hf.before = lambda request: (500, {}, b"") if request.path.endswith("7.jsonl") else None
    assert "7.jsonl" in error_of(hub.StorageError, hub.ingest, REPOSITORY, "ds")
    hf.before = lambda request: None
    hf.requests.clear()
    assert numbers(hub.ingest(REPOSITORY, "ds")) == list(range(800))
    assert not any(path.endswith("1.jsonl") for path, _ in hf.requests)


def check_published(url):
    ds = hub.load_dataset(url)
    assert numbers(ds) == [*range(30_000), -1] and ds["text", 20_000].compute() == "row 20000"
    assert len(hub.load_dataset(url, version="first")) == len(hub.load_dataset(url, version=1)) == 30_000
    assert [each.version for each in ds.log()] == [3, 2, 1] and not ds.verify()
    assert TOKEN.encode() not in pickle.dumps(ds)
    for write in (
        lambda: hub.Dataset(url).append({"n": 1}),
        lambda: hub.Dataset(url).delete(),
        lambda: hub.Dataset(f"{url}2", schema={"n": "int64"}),
        *(lambda mode=mode: hub.ingest([{"n": 1}], url, mode=mode) for mode in "xwa"),
    ):
        error_of(hub.ReadOnlyError, write)
    assert f"{url}2" in error_of(hub.DatasetNotFoundError, hub.load_dataset, f"{url}2")
    assert "is a hub dataset" in error_of(hub.InputError, hub.ingest, url, "other")
    return ds


@pytest.mark.parametrize("missing", [403, 200])
@pytest.mark.parametrize("ranges", [True, False])
def test_a_dataset_on_a_web_host(host, tmp_path, ranges, missing):
    host.files, host.ranges, turns = publish(tmp_path / "ds"), ranges, {}
    host.missing = missing, {"Content-Type": "text/html"}, b"<html>The site's front page</html>"
    host.cut = lambda path, size: size if next(turns.setdefault(path, count())) % 2 else size // 2
    check_published(f"{host.url}/ds")


def test_a_dataset_under_pythons_own_server(stock):
    from torch.utils.data import DataLoader

    folder, url = stock
    publish(folder / "ds")
    ds = check_published(f"{url}/ds")
    loader = DataLoader(ds[["n"]].to_pytorch(), 5000, num_workers=2, multiprocessing_context="fork")
    assert sorted(n for batch in loader for n in batch["n"].tolist()) == list(range(-1, 30_000))
    (folder / "t.parquet").write_bytes(table())
    assert numbers(hub.ingest(f"{url}/t.parquet", "t")) == list(range(2000))


def test_a_host_without_ranges_sends_each_file_once(host, tmp_path):
    values = np.random.default_rng(0).integers(2**62, size=500_000)
    hub.ingest({"n": values}, tmp_path / "ds").close()
    host.files, host.ranges = files_in(tmp_path / "ds", "ds/"), False
    for _ in range(2):
        ds = hub.load_dataset(f"{host.url}/ds")
        assert all(ds["n", row].compute() == values[row] for row in range(0, 500_000, 9973))
    # One request finds out that ranges are ignored, and is hung up on.
    assert sum("/c." in path for path, _ in host.requests) == 1 + sum("/c." in name for name in host.files)


def test_a_dataset_in_a_repository(hf, host, tmp_path):
    first = hf.push(publish(tmp_path / "ds") | {"README.md": "# Data"})
    ds = check_published(f"{REPOSITORY}/ds")
    with hub.Dataset(tmp_path / "ds") as local:
        local.append({"n": -2, "text": "later"})
    hf.push(files_in(tmp_path / "ds", "ds/"))
    hf.signature = "renewed"
    assert len(pickle.loads(pickle.dumps(ds))) == len(hub.load_dataset(f"{REPOSITORY}@{first}/ds")) == 30_001
    assert not ds.verify()
    ds.refresh()
    assert ds["n", -1].compute() == -2
    assert not any("authorization" in map(str.lower, headers) for _, headers in host.requests)
    hf.push(files_in(tmp_path / "ds"))
    assert len(hub.load_dataset(REPOSITORY).copy("copied")) == 30_002


def test_a_copy_from_the_web_has_every_file(host, tmp_path, gpt2):
    with hub.ingest([{"text": "Hello world"}], tmp_path / "ds", tokenizer=gpt2) as ds:
        ds["text", 0] = "Goodbye"
    host.files = files_in(tmp_path / "ds", "ds/")
    hub.load_dataset(f"{host.url}/ds").copy(tmp_path / "web")
    hub.load_dataset(tmp_path / "ds").copy(tmp_path / "local")
    assert files_in(tmp_path / "web") == files_in(tmp_path / "local")


def test_the_newest_version_is_found_without_a_listing(host):
    store = open_store(host.url)
    for newest in (0, 1, 4, 5, 20, 21, 85, 1234):
        host.files = {entry_key(version): b"{}" for version in range(1, newest + 1)}
        host.requests.clear()
        assert log.latest(store) == newest and len(host.requests) < 60
    host.files = {entry_key(version): b"{}" for version in (1, 2, 4, 7)}
    assert log.latest(store) == 7
    host.missing = 200, {}, b"anything"
    assert "any address" in error_of(hub.CorruptDataError, log.latest, store)
