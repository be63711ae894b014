"""A mode="w" that fails keeps the old contents."""

import pickle
from contextlib import closing

import pytest

import hub
from tests.plain import plain


@pytest.fixture
def old(tmp_path):
    return hub.ingest({"n": [1, 2]}, tmp_path / "ds").url


def stored(tag):
    return plain(hub.load_dataset(tag)["n"].compute())


MEANWHILE = {
    "a loader": lambda ds: plain([batch["n"] for batch in ds.loader(8)]) == [[7]],
    "a pickle": lambda ds: plain(pickle.loads(pickle.dumps(ds))["n"].compute()) == [7],
    "a pickled view": lambda ds: plain(pickle.loads(pickle.dumps(ds["n"])).compute()) == [7],
    "an export": lambda ds: ds.to_arrow()["n"].to_pylist() == [7],
    "a copy of its rows": lambda ds: len(ds.store(ds.url + "-rows")) == 1,
    "a look at the old rows": lambda ds: stored(ds.url) == [1, 2],
    "another handle": lambda ds: len(hub.Dataset(ds.url)) == 2,
}


@pytest.mark.parametrize("name", MEANWHILE)
@pytest.mark.parametrize("fails", [True, False])
def test_nothing_that_hub_does_meanwhile_replaces(old, name, fails):
    try:
        with hub.Dataset(old, "w", schema={"n": int}) as ds:
            ds.append({"n": 7})
            assert MEANWHILE[name](ds)
            if fails:
                raise RuntimeError
    except RuntimeError:
        pass
    assert stored(old) == ([1, 2] if fails else [7])


def test_a_loaders_state_from_before_the_commit_resumes_after_it(old):
    with hub.Dataset(old, "w", schema={"n": int}) as ds:
        ds.extend({"n": range(6)})
        first = ds.loader(2)
        next(iter(first))
        state = first.state_dict()
    second = hub.load_dataset(old).loader(2)
    second.load_state_dict(state)
    assert plain([batch["n"] for batch in second]) == [[2, 3], [4, 5]]


def test_an_error_that_is_caught_outside_the_job_replaces_nothing(old):
    def job():
        ds = hub.Dataset(old, "w", schema={"n": int})
        ds.append({"n": 7})
        raise RuntimeError

    with pytest.raises(RuntimeError):
        job()
    assert stored(old) == [1, 2]


def test_closing_on_the_way_out_of_an_error_replaces_nothing(old):
    ds = hub.Dataset(old, "w", schema={"n": int})
    with pytest.raises(RuntimeError):
        try:
            ds.append({"n": 7})
            raise RuntimeError
        finally:
            ds.close()
    assert stored(old) == [1, 2]
    with pytest.raises(RuntimeError), closing(hub.Dataset(old, "w", schema={"n": int})) as ds:
        ds.append({"n": 7})
        raise RuntimeError
    assert stored(old) == [1, 2]


def test_closing_where_an_error_is_handled_replaces(old):
    ds = hub.Dataset(old, "w", schema={"n": int})
    try:
        ds.append({"n": 7})
        raise EOFError
    except EOFError:
        ds.close()
    assert stored(old) == [7]


def test_an_error_that_the_job_handles_is_no_failure(old):
    def job():
        ds = hub.Dataset(old, "w", schema={"n": int})
        for value in (7, "bad", 8, "bad"):
            try:
                ds.append({"n": value})
            except hub.SchemaError:
                continue

    job()
    assert stored(old) == [7, 8]


@pytest.mark.parametrize(("ending", "expected"), [("sys.exit(3)", [1, 2]), ("sys.exit(0)", [7]), ("1 / 0", [1, 2])])
def test_a_script_replaces_only_if_it_ends_well(run, old, ending, expected):
    script = f"""
        import sys, hub
        try:
            hub.load_dataset("absent")
        except hub.HubError:
            ds = hub.Dataset(sys.argv[1], "w", schema={{"n": int}})
        ds.append({{"n": 7}})
        {ending}
    """
    run(script, old, check=False)
    assert stored(old) == expected


def test_errors_are_watched_only_while_a_replacement_is_open(old, run):
    script = """
        import sys, hub
        with hub.Dataset(sys.argv[1], "w", schema={"n": int}):
            print(bool(sys.monitoring.get_events(hub.writing.failures.TOOL)))
        print(bool(sys.monitoring.get_events(hub.writing.failures.TOOL)))
    """
    assert run(script, old).stdout.split() == ["True", "False"]
