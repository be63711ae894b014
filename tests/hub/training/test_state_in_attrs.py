import pytest

import hub
from tests.plain import plain


def test_a_state_outlives_commits_of_attrs_and_upkeep_but_not_of_rows():
    ds = hub.Dataset("ds", schema={"n": int})
    for start in (0, 2):
        ds.extend({"n": [start, start + 1]})
        ds.commit()
    loader = ds["n"].loader(2)
    next(iter(loader))
    ds.attrs["loader"] = loader.state_dict()
    ds.compact()
    ds.attrs["step"] = 1
    resumed = ds["n"].loader(2)
    resumed.load_state_dict(ds.attrs["loader"])
    assert plain(list(resumed)) == [[2, 3]]
    ds.attrs["step"], ds["n", 3] = 2, 9
    with pytest.raises(hub.UsageError, match="other data"):
        ds["n"].loader(2).load_state_dict(ds.attrs["loader"])


def test_a_refused_state_names_the_version_of_each_dataset():
    parts = [hub.ingest({"n": [1, 2]}, name) for name in "abc"]
    parts[2].append({"n": 3})
    state = hub.concat(parts).loader(1).state_dict()
    parts[0].append({"n": 4})
    with pytest.raises(hub.UsageError, match=r"version 1 of \S+a, 1 of \S+b, 2 of \S+c\. "):
        hub.concat(parts).loader(1).load_state_dict(state)
