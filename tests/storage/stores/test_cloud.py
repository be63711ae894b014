"""Datasets and sources on GCS and Azure, against their emulators."""

import gzip
import io
import pickle
import traceback
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hub
from hub.schema import Text
from hub.storage.format.layout import PROBE
from hub.storage.stores.store import open_store
from tests import emulators
from tests.plain import letters
from tests.servers import Relay

SECRET = "aHVudGVyMg"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("hub.storage.stores.retries.FIRST_PAUSE", 0.002)


@pytest.fixture(params=["gs", "az"])
def scheme(request):
    return request.param


@pytest.fixture
def place(scheme, new_bucket):
    return new_bucket(scheme)


@pytest.fixture
def wire(scheme, place, request, monkeypatch):
    """Stands between the emulator and whatever is opened after it."""
    with Relay(request.getfixturevalue(f"{scheme}_endpoint")) as relay:
        for name, value in emulators.environment(scheme, relay.endpoint).items():
            monkeypatch.setenv(name, value)
        yield relay


def printed(raised):
    """The error with its causes, and without the lines of this file."""
    return "".join(traceback.format_exception(raised.value, limit=0))


def test_gcs_honours_the_precondition_only_through_the_relay(gs_endpoint):
    headers = {"Authorization": f"Bearer {emulators.TOKEN}", "x-goog-if-generation-match": "0"}
    for name, second in [("careful-raw", 412), ("careless-raw", 200)]:
        emulators.create_bucket("gs", gs_endpoint, name)
        assert [emulators.send(gs_endpoint, "PUT", f"/{name}/a", b"x", headers) for _ in range(2)] == [200, second]


def test_azurite_honours_the_precondition(az_endpoint):
    emulators.create_bucket("az", az_endpoint, "raw")
    assert [emulators.send_to_azure(az_endpoint, "raw/a", if_free=True) for _ in range(2)] == [201, 409]


def test_a_server_that_ignores_the_precondition_is_refused(new_bucket, gs_endpoint):
    new_bucket("gs")
    url = emulators.create_bucket("gs", gs_endpoint, "careless")
    with pytest.raises(hub.StorageError, match="ignores x-goog-if-generation-match"):
        hub.ingest([{"n": 1}], f"{url}/ds")
    assert [each.key for each in open_store(f"{url}/ds").list()] == [PROBE]


def test_a_datasets_whole_life(place, tmp_path, monkeypatch):
    monkeypatch.setenv("HUB_ROOT", f"{place}/a root+é%41")
    texts = [f"row {row}" for row in range(300)]
    with hub.Dataset("me/ds", schema={"text": Text()}, tokenizer=letters) as ds:
        for start in range(0, 300, 100):
            ds.extend({"text": texts[start : start + 100]})
            ds.commit()
        ds.compact()
        ds.vacuum(timedelta(0))
    assert hub.list_datasets() == ["me/ds"]
    ds = pickle.loads(pickle.dumps(hub.load_dataset("me/ds")))
    for view in (ds, hub.load_dataset("me/ds").copy(tmp_path / "copy")):
        read = [
            bytes(row.tolist()).decode().rstrip("\0")
            for batch in view.loader(64, shuffle=True)
            for row in batch["text"]
        ]
        assert sorted(read) == sorted(texts)
    hub.Dataset("me/ds").delete()
    assert not list(open_store(place).list())


@pytest.mark.parametrize("fault", ["cut_every", "fail_every", "stall_every"])
def test_faults_on_the_wire_are_retried(place, wire, monkeypatch, fault):
    monkeypatch.setattr("hub.storage.stores.bucket.TIMEOUT", 1)
    setattr(wire, fault, 17 if fault == "stall_every" else 4)
    with hub.Dataset(f"{place}/ds", schema={"n": int}) as ds:
        for row in range(3):
            ds.append({"n": row})
            ds.commit()
    assert list(hub.load_dataset(f"{place}/ds")["n"]) == [0, 1, 2]
    assert len(wire.log) > getattr(wire, fault)


def test_a_listing_goes_on_after_a_cut_page(place, wire):
    store, keys = open_store(place), [f"in/{number:02}" for number in range(45)]
    store.put(dict.fromkeys(keys, b"x"))
    wire.cut_every = 2
    for _ in range(2):
        assert [each.key for each in store.list("in/", page=7)] == keys


def test_rival_appenders_land_once_while_replies_are_cut(place, wire, run):
    script = """
        import multiprocessing, sys, hub

        def work(number):
            with hub.Dataset(sys.argv[1], schema={"n": int}) as ds:
                for step in range(3):
                    ds.append({"n": 4 * step + number})
                    ds.commit()

        with multiprocessing.get_context("fork").Pool(4) as pool:  # This process has not started obstore.
            pool.map(work, range(4), 1)
    """
    wire.cut_every = 7
    run(script, f"{place}/ds")
    assert sorted(hub.load_dataset(f"{place}/ds")["n"]) == list(range(12))


@pytest.mark.parametrize("starter", ["hub", "program"])
def test_a_forked_child_raises_and_a_forkservers_child_reads(new_bucket, gs_endpoint, run, starter):
    script = """
        import multiprocessing, sys, hub, obstore

        def read(url):
            try:
                return [int(n) for n in hub.load_dataset(url)["n"]]
            except hub.UsageError as error:
                return str(error)

        if __name__ == "__main__":
            url, endpoint, starter = sys.argv[1:]
            if starter == "hub":
                read(url)
            else:
                options = {"base_url": endpoint, "skip_signature": True, "client_options": {"allow_http": True}}
                obstore.store.GCSStore(url.split("/")[2], **options).list().collect()
            for method in ["fork", "forkserver"][: 1 + (starter == "hub")]:
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply_async(read, [url]).get(60))
    """
    url = new_bucket("gs") + "/ds"
    hub.ingest([{"n": 7}], url).close()
    forked, *served = run(script, url, gs_endpoint, starter).stdout.splitlines()
    assert url in forked
    assert "forkserver" in forked
    assert served == ["[7]"] * (starter == "hub")


def test_files_folders_and_globs_are_sources(place):
    table = io.BytesIO()
    pq.write_table(pa.table({"n": [5, 6]}), table)
    files = {
        "in/a.jsonl": b'{"n": 1}\n',
        "in/a b+é#%41.jsonl.gz": gzip.compress(b'{"n": 2}\n'),
        "in/deep/c.jsonl": b'{"n": 3}\n',
        "in/_SUCCESS": b"",
        "in-other/d.jsonl": b'{"n": 4}\n',
        "t.parquet": table.getvalue(),
    }
    open_store(place).put(files)
    sources = {"in": [2, 1, 3], "in/": [2, 1, 3], "in/a.jsonl": [1], "in/a*": [2, 1], "*/*.jsonl": [1, 4]}
    for number, (source, rows) in enumerate((sources | {"t.parquet": [5, 6]}).items()):
        with hub.ingest(f"{place}/{source}", f"ds{number}") as ds:
            assert list(ds["n"]) == rows, source


def test_objects_that_stand_for_folders_are_no_files(new_bucket, az_endpoint, gs_endpoint, place, scheme):
    open_store(place).put({"in/deep/a.txt": b"a", "in/empty.txt": b""})
    for folder in (f"{place[5:]}/in/", f"{place[5:]}/in/deep/"):
        if scheme == "gs":
            emulators.send(gs_endpoint, "PUT", f"/{folder}", b"", {"Authorization": f"Bearer {emulators.TOKEN}"})
        else:
            emulators.send_to_azure(az_endpoint, folder)
    assert [each.key for each in open_store(place).list("in")] == ["in/deep/a.txt", "in/empty.txt"]


def test_a_missing_or_broken_source_is_named_and_changes_nothing(place):
    open_store(place).put({"cut.jsonl.gz": gzip.compress(b'{"n": 2}\n' * 99)[:-9], "bad.parquet": b"PAR1 no table"})
    hub.ingest([{"n": 1}], "ds").close()
    for name in ("absent.jsonl", "cut.jsonl.gz", "bad.parquet"):
        with pytest.raises(hub.HubError) as raised:
            hub.ingest(f"{place}/{name}", "ds", mode="w")
        assert f"{place}/{name}" in str(raised.value)
    assert list(hub.load_dataset("ds")["n"]) == [1]


def test_a_missing_bucket_or_piece_is_named(place):
    with pytest.raises(hub.DatasetNotFoundError, match="no bucket"):
        hub.load_dataset(f"{place}-absent/ds")
    with pytest.raises(hub.CorruptDataError, match="is missing"):  # whatever words of obstore's its name has
        open_store(place).get("a/TokenRequest")
    hub.ingest([{"n": 1}], f"{place}/ds").close()
    store = open_store(f"{place}/ds")
    store.delete([each.key for each in store.list("pieces/")])
    with pytest.raises(hub.CorruptDataError, match=f"{place}/ds"):
        hub.load_dataset(f"{place}/ds")["n", 0].compute()


def test_wrong_keys_get_a_message_without_them(place, monkeypatch):
    monkeypatch.setenv("GOOGLE_BEARER_TOKEN", SECRET)
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", f"{SECRET}==")
    with pytest.raises(hub.AccessDeniedError, match="credentials") as raised:
        hub.load_dataset(f"{place}/ds")
    assert place in str(raised.value)
    assert SECRET not in printed(raised)
    for url, options in [(place.replace("//", f"//me:{SECRET}@"), None), (place, {"token": SECRET})]:
        with pytest.raises(hub.UsageError) as raised:
            hub.load_dataset(url, storage_options=options)
        assert SECRET not in printed(raised)


def test_a_signed_query_stays_out_of_errors(new_bucket, az_endpoint, monkeypatch):
    url = new_bucket("az")
    for name in ("ENDPOINT", "ACCOUNT_NAME"):
        monkeypatch.delenv(f"AZURE_STORAGE_{name}")
    with Relay(az_endpoint) as relay:
        start = f"AccountName={emulators.ACCOUNT};BlobEndpoint={relay.endpoint}/{emulators.ACCOUNT};"
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", f"{start}AccountKey={emulators.ACCOUNT_KEY}")
        hub.ingest([{"n": 1}], f"{url}/ds").close()
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", f"{start}SharedAccessSignature=sv=2023&sig={SECRET}")
        monkeypatch.delenv("AZURE_STORAGE_ACCOUNT_KEY")
        for relay.fail_every, relay.cut_every in [(None, None), (1, None), (None, 1)]:
            with pytest.raises(hub.StorageError, match=url) as raised:
                hub.load_dataset(f"{url}/ds")
            assert SECRET in relay.log[-1].path
            assert SECRET not in printed(raised)


def test_a_public_bucket_is_read_without_keys(new_bucket):
    url = new_bucket("gs") + "/ds"
    hub.ingest([{"n": 1}], url).close()
    options = {"gs": {"anonymous": True}, "s3": {"profile": "other"}}
    assert list(hub.load_dataset(url, storage_options=options)["n"]) == [1]
    with pytest.raises(hub.AccessDeniedError, match="only reads"):
        open_store(url, options).put({"a": b""})


def test_a_denied_request_names_the_role(new_bucket):
    with pytest.raises(hub.AccessDeniedError, match="Storage Blob Data Reader"):
        hub.load_dataset(new_bucket("az") + "/ds", storage_options={"anonymous": True})


def test_a_signature_on_a_buckets_url_is_refused_unseen(place):
    url = f"{place}/in?sv=2023&sig={SECRET}"
    for call in (hub.load_dataset, hub.scan, lambda url: hub.ingest(url, "ds")):
        with pytest.raises(hub.UsageError, match="no signed query") as raised:
            call(url)
        assert SECRET not in printed(raised)


def test_a_credential_provider_is_used_and_not_pickled(new_bucket, monkeypatch):
    url = new_bucket("gs") + "/ds"
    monkeypatch.setenv("GOOGLE_BEARER_TOKEN", "wrong")
    options = {"credential_provider": lambda: {"token": emulators.TOKEN, "expires_at": None}}
    with hub.Dataset(url, schema={"n": int}, storage_options=options) as ds:
        ds.append({"n": 1})
        assert emulators.TOKEN.encode() not in pickle.dumps(ds[:])

    def broken():
        raise RuntimeError(SECRET)

    with pytest.raises(hub.AccessDeniedError) as raised:
        hub.load_dataset(url, storage_options={"credential_provider": broken})
    assert SECRET not in printed(raised)
