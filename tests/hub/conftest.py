import pytest

import hub


@pytest.fixture
def three(tag):
    """A dataset whose versions 1 to 3 hold [1], [2] and [3]."""
    ds = hub.Dataset(tag, shape=(1,), schema={"n": int})
    for value in (1, 2, 3):
        ds["n", 0] = ds.attrs["value"] = value
        assert ds.commit(f"set {value}") == value
    return ds
