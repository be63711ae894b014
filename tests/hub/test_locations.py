import os
import sys
from pathlib import Path

import boto3
import pytest

import hub
from tests.plain import plain
from tests.servers import ACCESS_KEY, SECRET_KEY


@pytest.mark.parametrize("remote", [False, True])
def test_names_live_under_the_root(request, monkeypatch, remote):
    if remote:
        monkeypatch.setenv("HUB_ROOT", request.getfixturevalue("bucket") + "/root")
    for name in ("me/reviews", "solo"):
        assert hub.Dataset(name, schema={"n": int}).url == f"{os.environ['HUB_ROOT']}/{name}"
    assert hub.list_datasets() == hub.list_datasets(os.environ["HUB_ROOT"]) == ["me/reviews", "solo"]
    with pytest.raises(
        hub.DatasetNotFoundError, match=r"Did you mean 'me/reviews'.*hub ingest hf://datasets/me/revews"
    ):
        hub.load_dataset("me/revews")
    for bad in ("a/b/c", "a/../b", "", "a//b", "ftp://bucket/x"):
        with pytest.raises(hub.UsageError):
            hub.Dataset(bad, schema={"n": int})


def test_a_name_that_is_also_a_folder_here_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    hub.Dataset("./me/ds", schema={"n": int}).close()
    with pytest.raises(hub.UsageError, match=f"{tmp_path}/me/ds or the name {os.environ['HUB_ROOT']}/me/ds"):
        hub.load_dataset("me/ds")
    assert hub.load_dataset("~/me/ds").url == hub.load_dataset(f"../{tmp_path.name}/me/ds").url


@pytest.mark.skipif(sys.platform != "linux", reason="each system has its own data folder")
def test_names_live_in_the_users_data_folder_by_default(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("HUB_ROOT")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    hub.Dataset("me/ds", schema={"n": int}).close()
    assert hub.list_datasets() == hub.list_datasets(tmp_path / ".local/share/hub") == ["me/ds"]


def test_a_path_is_a_folder_even_where_it_looks_like_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub.Dataset(Path("me/ds"), schema={"n": int}).close()
    assert (hub.list_datasets(), hub.list_datasets(tmp_path)) == ([], ["me/ds"])


def test_a_dataset_inside_another_is_listed(tag):
    names = ["reviews", "reviews/tmp", "reviews/train", "someone/log"]
    for name in names:
        with hub.Dataset(f"{tag}/{name}", schema={"n": int}) as ds:
            ds.append({"n": 1})
    assert hub.list_datasets(tag) == names


@pytest.mark.parametrize("place", [5, b"ds", "a\0b", Path("s3://bucket/ds")])
def test_what_is_no_place_is_refused(place):
    for use in (hub.load_dataset, hub.list_datasets):
        with pytest.raises(hub.UsageError, match="Pass"):
            use(place)


def test_storage_options_stand_in_for_the_environment_in_every_call(bucket, s3_endpoint, relay, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    given = {"storage_options": {"endpoint_url": s3_endpoint, "session": boto3.Session(ACCESS_KEY, SECRET_KEY)}}
    with hub.Dataset(f"{bucket}/written", schema={"n": int}, **given) as ds:
        ds.append({"n": 1})
    ds.store(f"{bucket}/stored", **given)
    ds.copy(f"{bucket}/copied", **given)
    hub.ingest([{"n": 1}], f"{bucket}/ingested", **given)
    found = {name: hub.load_dataset(f"{bucket}/{name}", **given) for name in hub.list_datasets(bucket, **given)}
    assert list(found) == ["copied", "ingested", "stored", "written"]
    assert [plain(each.compute()) for each in found.values()] == [{"n": [1]}] * 4
    assert not relay.log
