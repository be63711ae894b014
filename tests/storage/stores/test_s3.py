"""What is particular to S3: requests, bytes, faults on the wire, credentials and the cache."""

import base64
import hashlib
import json
import os
import pickle
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import boto3
import numpy as np
import pytest

import hub
from hub.arrays.ragged import Ragged, offsets_of
from hub.locations import resolve
from hub.schema import Text
from hub.storage.commits import transaction
from hub.storage.format import piece
from hub.storage.read import cache
from hub.storage.read.prefetch import prefetch_offsets
from hub.storage.read.reader import Reader
from hub.storage.stores import s3
from hub.training import feeder, order
from tests.plain import letters, plain
from tests.servers import ACCESS_KEY, SECRET_KEY, find_minio

needs_minio = pytest.mark.skipif(not find_minio(), reason="moto checks no permissions; this needs MinIO")


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("hub.storage.stores.retries.FIRST_PAUSE", 0.002)


def corpus(tag, rows=20_000):
    """Returns the bytes of its ids."""
    rng = np.random.default_rng(0)
    texts = [f"{row} {rng.bytes(rng.integers(20, 80)).hex()}" for row in range(rows)]
    with hub.Dataset(tag, schema={"text": Text()}, tokenizer=letters) as ds:
        ds.extend({"text": texts})
    return 2 * sum(map(len, texts))


def epoch(tag, **options):
    loader = hub.load_dataset(tag).loader(64, shuffle=True, **options)
    return [int(bytes(row.tolist()).split()[0]) for batch in loader for row in batch["text"]]


def downloaded(relay):
    return sum(request.bytes for request in relay.log if "/pieces/" in request.path)


def cache_bytes():
    return sum(path.stat().st_blocks * 512 for path in Path(os.environ["HUB_CACHE"]).rglob("*") if path.is_file())


def test_opening_and_one_row_take_few_requests(bucket, relay, tmp_path, monkeypatch):
    monkeypatch.setattr(transaction, "MAX_ENTRY_EDITS", 8)
    corpus(tmp_path / "ds")
    ds = hub.Dataset(tmp_path / "ds", tokenizer=letters)
    for commits in (0, 60):
        for _ in range(commits):
            ds.append({"text": "more"})
            ds.commit()
        ds.copy(f"{bucket}/ds")
        cache.flush()
        shutil.rmtree(os.environ["HUB_CACHE"], ignore_errors=True)
        relay.reset()
        remote = hub.load_dataset(f"{bucket}/ds")
        assert len(relay.log) <= 3
        for view in (remote["text", 12_345], remote["text", 777].text()):
            relay.reset()
            assert len(view.compute()) > 20
            assert len(relay.log) <= 3
            assert downloaded(relay) < 100_000


def test_an_epoch_downloads_the_ids_once_and_no_text(bucket, relay):
    ids = corpus(f"{bucket}/ds")
    relay.reset()
    assert sorted(epoch(f"{bucket}/ds")) == list(range(20_000))
    assert ids <= downloaded(relay) <= 1.05 * ids
    assert not [request for request in relay.log if "/text" in request.path]
    relay.reset()
    assert sorted(epoch(f"{bucket}/ds", seed=1)) == list(range(20_000))
    assert downloaded(relay) == 0
    for path in list(Path(os.environ["HUB_CACHE"], "chunks").glob("*-*"))[:3]:
        path.write_bytes(b"\1" + path.read_bytes()[:-1])
    assert sorted(epoch(f"{bucket}/ds")) == list(range(20_000))
    assert 0 < downloaded(relay) < 200_000


def test_batches_by_tokens_are_fetched_a_window_at_a_time(bucket, relay, monkeypatch):
    monkeypatch.setattr(order, "BLOCK_ROWS", order.BLOCK_ROWS // 128)
    monkeypatch.setattr(piece, "CHUNK_BYTES", piece.CHUNK_BYTES // 128)
    monkeypatch.setattr(feeder, "READ_ROWS", feeder.READ_ROWS // 128)
    ids = corpus(f"{bucket}/ds", 16_384)
    loader = hub.load_dataset(f"{bucket}/ds").loader(max_tokens=4096, shuffle=True)
    relay.reset()
    batches = iter(loader)
    first = [next(batches) for _ in range(20)]
    assert downloaded(relay) < 0.4 * ids  # two of the eight windows
    rows = [int(bytes(row.tolist()).split()[0]) for batch in (*first, *batches) for row in batch["text"]]
    assert sorted(rows) == list(range(16_384))
    assert downloaded(relay) <= 1.05 * ids
    assert len(relay.log) <= 2.5 * 16_384 / order.BLOCK_ROWS  # Its blocks are half as large.


def test_prefetched_rows_need_no_further_request(bucket, relay, monkeypatch):
    monkeypatch.setattr(piece, "CHUNK_BYTES", 1024)
    store, lengths = resolve(f"{bucket}/ds"), np.arange(2000) % 5
    written = piece.write_piece(store, 2000, {"values": Ragged(np.arange(lengths.sum()), offsets_of(lengths))})
    reader = Reader(store).part(written, "values")
    for rows in (np.r_[0:300, 900:1000], np.array([1200, 1900])):
        prefetch_offsets([(reader, rows)])
        relay.reset()
        assert reader.places(rows)[1].tolist() == lengths[rows].tolist()
        assert not relay.log


def test_eight_ranks_share_the_download(bucket, relay, monkeypatch, tmp_path):
    # Blocks and chunks at a thirty-second of their size, so that this much data is several windows.
    monkeypatch.setattr(order, "BLOCK_ROWS", order.BLOCK_ROWS // 32)
    monkeypatch.setattr(piece, "CHUNK_BYTES", piece.CHUNK_BYTES // 32)
    ids = corpus(f"{bucket}/ds", 32_000)
    relay.reset()
    seen = []
    for rank in range(8):
        monkeypatch.setenv("HUB_CACHE", str(tmp_path / str(rank)))
        seen += epoch(f"{bucket}/ds", rank=rank, world_size=8)
    assert sorted(seen) == list(range(32_000))
    assert downloaded(relay) <= 1.4 * ids


@pytest.mark.parametrize("usable", [True, False])
def test_an_epoch_finishes_with_a_small_or_broken_cache(bucket, monkeypatch, usable):
    limit = corpus(f"{bucket}/ds") // 4
    monkeypatch.setenv("HUB_CACHE_SIZE", str(limit))
    if not usable:
        Path(os.environ["HUB_CACHE"]).write_text("not a folder")
    assert sorted(epoch(f"{bucket}/ds")) == list(range(20_000))
    assert not usable or 0 < cache_bytes() <= limit


@pytest.mark.parametrize("fault", ["cut_every", "fail_every", "stall_every"])
def test_faults_on_the_wire_are_retried(bucket, relay, monkeypatch, fault):
    monkeypatch.setattr("hub.storage.stores.bucket.TIMEOUT", 1)
    setattr(relay, fault, 13 if fault == "stall_every" else 4)
    with hub.Dataset(f"{bucket}/ds", schema={"s": str}) as ds:
        for row in range(5):
            ds.append({"s": str(row) * 9000})
            ds.commit()
    assert hub.load_dataset(f"{bucket}/ds")["s"].compute() == [str(row) * 9000 for row in range(5)]


@needs_minio
def test_eight_appenders_land_once_while_replies_are_cut(bucket, relay, run):
    script = """
        import multiprocessing, sys, hub

        def work(number):
            with hub.Dataset(sys.argv[1], schema={"n": int}) as ds:
                for step in range(4):
                    ds.append({"n": 8 * step + number})
                    ds.commit()

        with multiprocessing.get_context("fork").Pool(8) as pool:
            pool.map(work, range(8), 1)
    """
    relay.cut_every = 7
    run(script, f"{bucket}/ds")
    assert sorted(hub.load_dataset(f"{bucket}/ds")["n"]) == list(range(32))


def test_a_server_that_ignores_conditions_is_refused(bucket, relay):
    relay.ignore_conditions = True
    ds = hub.Dataset(f"{bucket}/ds", schema={"n": int})
    with pytest.raises(hub.StorageError, match="ignores If-None-Match"):
        ds.commit()
    ds.discard()
    assert hub.list_datasets(bucket) == []


def test_a_server_that_ignores_conditions_is_refused_before_any_data(bucket, relay):
    relay.ignore_conditions = True
    with pytest.raises(hub.StorageError, match="ignores If-None-Match"):
        piece.write_piece(resolve(f"{bucket}/ds"), 1, {"values": Ragged.from_bytes([b"row"])})
    assert not [request for request in relay.log if "/pieces/" in request.path]


def test_a_directory_bucket_is_refused_by_its_name(monkeypatch):
    root = "s3://fast--usw2-az1--x-s3"
    monkeypatch.setattr(s3.S3Store, "_connect", lambda store: pytest.fail("no request is needed"))
    monkeypatch.setenv("HUB_ROOT", root)
    for call in (
        lambda: hub.Dataset(f"{root}/ds", schema={"n": int}),
        lambda: hub.load_dataset("ds"),
        hub.list_datasets,
    ):
        with pytest.raises(hub.UsageError, match="directory bucket"):
            call()


@needs_minio
def test_writes_carry_an_md5_and_work_under_object_lock(bucket):
    name, session, sent = f"{bucket.removeprefix('s3://')}-locked", boto3.Session(), {}
    client = session.client("s3")
    client.create_bucket(Bucket=name, ObjectLockEnabledForBucket=True)
    rule = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}}
    client.put_object_lock_configuration(Bucket=name, ObjectLockConfiguration=rule)

    def note(request, **_):
        if request.method in ("PUT", "POST"):
            body = request.body if isinstance(request.body, bytes) else request.body.getvalue()
            right = request.headers.get("Content-MD5") == base64.b64encode(hashlib.md5(body).digest())
            sent.setdefault(request.method, set()).add(right and not any("checksum" in key for key in request.headers))

    session.events.register("before-send.s3", note)
    for value in (1, 2):  # The second dataset takes keys that have delete markers.
        ds = hub.Dataset(f"s3://{name}/ds", schema={"n": int}, mode="x", storage_options={"session": session})
        ds.append({"n": value})
        ds.commit()
        assert list(hub.load_dataset(ds.url)["n"]) == [value]
        ds.delete()
        assert hub.list_datasets(f"s3://{name}") == []
    assert sent == {"PUT": {True}, "POST": {True}}


def test_a_process_stopped_inside_the_cache_holds_up_no_other(run):
    script = """
        import os, signal, sys
        from hub.storage.read import cache

        def stop(*_):
            os.kill(os.getpid(), signal.SIGSTOP)

        stopped = []
        for step in ("scandir", "replace"):
            if not (child := os.fork()):
                setattr(os, step, stop)
                cache.DiskCache()._write({"0" * 32 + "-1": b"x"})
                os._exit(1)
            stopped.append(child)
            assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
        try:
            cache.DiskCache().put({"1" * 32 + "-1": b"kept"})
            print(cache.DiskCache().get("1" * 32 + "-1"))
        finally:
            for child in stopped:
                os.kill(child, signal.SIGKILL)
    """
    assert run(script).stdout == "b'kept'\n"


def test_the_cache_keeps_its_bound_and_its_newest(monkeypatch):
    monkeypatch.setenv("HUB_CACHE_SIZE", "200KB")
    for number in range(100):
        if number == 60:
            Path(os.environ["HUB_CACHE"], "chunks", "tally").unlink()
        cache.DiskCache().put({f"{number:032x}-1": bytes([number]) * 8000})
        assert cache.DiskCache().get(f"{number:032x}-1") == bytes([number]) * 8000
        assert cache_bytes() <= 200_000
    assert cache_bytes() > 150_000


def test_a_server_that_stays_down_raises(bucket, relay):
    relay.fail_every = 1
    with pytest.raises(hub.StorageError, match="503 SlowDown"):
        hub.load_dataset(f"{bucket}/ds")


def test_a_missing_bucket_is_named(bucket):
    with pytest.raises(hub.DatasetNotFoundError, match="no bucket 'no-such-bucket'"):
        hub.load_dataset("s3://no-such-bucket/ds")


def allow_anyone(bucket, *actions):
    name = bucket.removeprefix("s3://")
    statements = [
        {
            "Effect": "Allow",
            "Principal": {"AWS": ["*"]},
            "Action": [action],
            "Resource": [f"arn:aws:s3:::{name}" + ("" if action == "s3:ListBucket" else "/*")],
        }
        for action in actions
    ]
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    boto3.Session().client("s3").put_bucket_policy(Bucket=name, Policy=policy)


@needs_minio
def test_a_denied_request_names_the_missing_permission(bucket):
    hub.Dataset(f"{bucket}/ds", schema={"n": int}).append({"n": 1})

    def use():
        ds = hub.Dataset(f"{bucket}/ds", storage_options={"anonymous": True})
        assert ds["n", 0].compute() == 1
        try:
            ds["n", 0] = 1
            ds.vacuum(timedelta(0))
        finally:
            ds.discard()

    granted = []
    for permission in ("s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject"):
        with pytest.raises(PermissionError, match=f"Grant {permission}"):
            use()
        granted.append(permission)
        allow_anyone(bucket, *granted)
    use()


@needs_minio
def test_wrong_or_missing_keys_get_a_message_without_them(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(hub.AccessDeniedError, match="rejected the credentials") as raised:
        hub.load_dataset(f"{bucket}/ds")
    assert "wrong-secret" not in str(raised.value)
    assert ACCESS_KEY not in str(raised.value)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(hub.AccessDeniedError, match="anonymous"):
        hub.load_dataset(f"{bucket}/ds")
    for url, options in [("s3://key:hunter2@bucket/ds", None), (f"{bucket}/ds", {"secret": "hunter2"})]:
        with pytest.raises(hub.UsageError) as raised:
            hub.load_dataset(url, storage_options=options)
        assert "hunter2" not in str(raised.value)


def test_a_profiles_expiring_credentials_are_renewed(bucket, s3_endpoint, tmp_path, monkeypatch):
    expiry = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
    keys = {"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Expiration": expiry}
    (tmp_path / "keys").write_text(json.dumps(keys))
    (tmp_path / "config").write_text(
        f"[profile team]\ncredential_process = sh -c 'echo >> {tmp_path}/asked; cat {tmp_path}/keys'\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    ds = hub.Dataset(
        f"{bucket}/ds", schema={"n": int}, storage_options={"profile": "team", "endpoint_url": s3_endpoint}
    )
    before = len((tmp_path / "asked").read_text())
    ds.commit()
    assert len((tmp_path / "asked").read_text()) > before


def test_a_pickle_carries_neither_keys_nor_data(bucket):
    session = boto3.Session(ACCESS_KEY, SECRET_KEY)
    ds = hub.Dataset(f"{bucket}/ds", schema={"s": str}, storage_options={"session": session})
    ds.extend({"s": ["private words"] * 1000})
    data = pickle.dumps(ds[::2])
    assert len(data) < 2000
    assert not any(secret.encode() in data for secret in (ACCESS_KEY, SECRET_KEY, "private"))
    ds["s", 0] = "later"
    ds.commit()
    assert plain(pickle.loads(data)["s", 0].compute()) == "private words"
    assert all(SECRET_KEY.encode() not in resolve(ds.url).get(each.key) for each in resolve(ds.url).list())


def test_a_sessions_region_signs_the_requests_of_its_workers_too(bucket):
    session = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name="eu-north-1")
    store = resolve(f"{bucket}/ds", {"session": session})
    assert {each.client.meta.region_name for each in (store, pickle.loads(pickle.dumps(store)))} == {"eu-north-1"}
    assert resolve(bucket, {"session": session, "region": "sa-east-1"}).client.meta.region_name == "sa-east-1"


def test_every_request_says_that_the_requester_pays(bucket):
    store = pickle.loads(pickle.dumps(resolve(f"{bucket}/ds", {"requester_pays": True})))
    sent = set()
    store.client.meta.events.register(
        "before-send.s3",
        lambda request, event_name, **_: sent.add((event_name, request.headers.get("x-amz-request-payer"))),
    )
    store.put({"a": b"x"})
    store.delete([each.key for each in store.list() if store.get(each.key)])
    calls = ("PutObject", "ListObjectsV2", "GetObject", "DeleteObjects")
    assert sent == {(f"before-send.s3.{call}", b"requester") for call in calls}
    with pytest.raises(hub.UsageError, match="needs an account"):
        resolve(bucket, {"requester_pays": True, "anonymous": True})


@pytest.mark.parametrize("proxied", [False, True])
def test_later_requests_go_past_boto3_with_the_same_outcomes(bucket, relay, monkeypatch, proxied):
    if proxied:
        monkeypatch.setenv("http_proxy", relay.endpoint)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
    store = resolve(f"{bucket}/a b+é~%41", {"requester_pays": True})
    store.put({"first": b"x"})
    store.get("first")
    through_boto3, signed = [], []
    store.client.meta.events.register("before-send.s3", lambda request, **_: through_boto3.append(request))
    store.client.meta.events.register("before-sign.s3", lambda request, **_: signed.append(request.headers))
    relay.reset()
    key = "a/b c+ü?#&=%20"
    assert (store.create(key, b"0123456789"), store.create(key, b"other")) == (True, False)
    store.put({"empty": b"", "error": b"<Error><Code>SlowDown</Code></Error>"})
    assert [store.get(key, *span) for span in [(), (2, 5), (8, 99), (10,)]] == [b"0123456789", b"234", b"89", b""]
    assert (store.get("empty"), store.get("error")[:7]) == (b"", b"<Error>")
    with pytest.raises(hub.CorruptDataError, match="absent is missing"):
        store.get("absent")
    assert not through_boto3
    assert [headers["x-amz-request-payer"] for headers in signed] == ["requester"] * 11
    assert sum("Content-MD5" in headers for headers in signed) == 4
    assert {request.path.startswith("http://") for request in relay.log} == {proxied}
    assert key in [each.key for each in store.list()]


@needs_minio
def test_access_that_is_lost_after_the_first_request_is_named(bucket):
    resolve(f"{bucket}/ds").put({"a": b"x"})
    allow_anyone(bucket, "s3:GetObject")
    store = resolve(f"{bucket}/ds", {"anonymous": True})
    assert store.get("a") == store.get("a") == b"x"
    allow_anyone(bucket, "s3:ListBucket")
    with pytest.raises(PermissionError, match="Grant s3:GetObject"):
        store.get("a")


def test_commits_join_small_pieces_in_a_bucket(bucket):
    rows = np.arange(34 * 4096).reshape(34, -1)
    with hub.Dataset(f"{bucket}/ds", schema={"n": int}) as ds:
        for some in rows:
            ds.extend({"n": some})
            ds.commit()
    assert len(ds._handle.snapshot.table.pieces()) == 3
    assert np.array_equal(hub.load_dataset(f"{bucket}/ds")["n"].compute(), rows.ravel())
