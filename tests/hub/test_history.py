from datetime import UTC, datetime

import pytest

import hub
from tests.plain import plain


def numbers(ds):
    return plain(ds["n"].compute())


def test_versions_open_by_number_and_name(three, tag):
    assert [(each.version, each.message) for each in three.log()] == [(3, "set 3"), (2, "set 2"), (1, "set 1")]
    assert three.name_version("best") == three.name_version("best") == 3
    assert three.restore(1) == 5
    assert (numbers(three), three.attrs["value"]) == ([1], 1)
    assert numbers(hub.load_dataset(tag, "best")) == [3]
    assert dict(hub.Dataset(tag, version=2).attrs) == {"value": 2}
    with pytest.raises(hub.ConflictError, match="already names version 3"):
        three.name_version("best")
    for missing in (0, 9, "worst"):
        with pytest.raises(hub.DatasetNotFoundError, match="It has 1 to 5, and the names 'best'"):
            hub.load_dataset(tag, missing)


def test_a_handle_keeps_its_version_until_it_refreshes(three, tag):
    reader = hub.load_dataset(tag)
    view = reader[:1]
    three.append({"n": 4})
    three.commit()
    assert numbers(reader) == [3]
    reader.refresh()
    assert (numbers(reader), numbers(view)) == ([3, 4], [3])
    del three[0]
    three.commit()
    reader.refresh()
    with pytest.raises(hub.StaleViewError):
        view.compute()


def test_attrs_hold_only_json():
    ds = hub.Dataset("ds", schema={"n": int})
    for bad in ({1: 2}, float("nan"), object(), b"x"):
        with pytest.raises(hub.SchemaError, match="attrs"):
            ds.attrs["key"] = bad
    ds.attrs.update(big=2**70, gone=1)
    del ds.attrs["gone"]
    assert hub.load_dataset("ds").attrs == {"big": 2**70}


def test_the_log_says_what_each_commit_was():
    ds, before = hub.Dataset("ds", schema={"n": int}), datetime.now(UTC)
    assert (ds.version, ds.log()) == (0, [])
    ds.append({"n": 1})
    assert ds.commit("first") == ds.version == 1
    ds.append({"n": 2})
    assert ds.flush() == ds.version == 2
    assert [(each.version, each.message, each.rows) for each in ds.log()] == [(2, "", 2), (1, "first", 1)]
    assert before <= ds.log()[1].time <= ds.log()[0].time <= datetime.now(UTC)
    assert (ds.log(1), ds.log(0)) == (ds.log()[:1], [])


def test_a_handle_moves_to_the_latest_version_when_it_commits(three, tag):
    other = hub.Dataset(tag)
    three.append({"n": 4})
    three.commit()
    other.append({"n": 5})
    assert (other.version, numbers(other)) == (3, [3, 5])
    assert (other.commit(), numbers(other), numbers(three)) == (5, [3, 4, 5], [3, 4])


def test_restoring_by_name_brings_back_the_columns_too(three):
    three.name_version("narrow")
    three.add_column("m", str, ["x"])
    three.drop_column("n")
    three.restore("narrow")
    assert plain(three.compute()) == {"n": [3]}


def test_loading_and_opening_a_version_only_read(three, tag):
    for reader in (hub.load_dataset(tag), hub.Dataset(tag, version=3)):
        with pytest.raises(hub.ReadOnlyError, match="mode='a'"):
            reader["n", 0] = 9
    assert numbers(hub.load_dataset(tag)) == [3]


@pytest.mark.parametrize(
    ("method", "argument"),
    [("log", -1), ("log", "1"), ("restore", None), ("restore", 1.5), ("commit", 5), ("name_version", "7")],
)
def test_a_bad_argument_commits_nothing(method, argument):
    ds = hub.Dataset("ds", schema={"n": int})
    with pytest.raises(hub.UsageError):
        getattr(ds, method)(argument)
    assert ds.version == 0
