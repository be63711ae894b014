import numpy as np
import pytest

import hub
from hub.schema import Tensor

CHANGES = {
    "a cell": lambda ds: ds.__setitem__(("n", 500), 1),
    "a row": lambda ds: ds.__setitem__(500, {"n": 1, "x": np.ones((8, 8))}),
    "part of a cell": lambda ds: ds.__setitem__(("x", 500, 0), np.ones(8)),
    "append": lambda ds: ds.append({"n": 1}),
    "extend": lambda ds: ds.extend({"n": [1, 2]}),
    "growing": lambda ds: ds.resize(10**6),
    "shrinking": lambda ds: ds.resize(500),
    "del": lambda ds: ds.__delitem__(0),
    "add_column": lambda ds: ds.add_column("more", Tensor((100,))),
    "rename_column": lambda ds: ds.rename_column("x", "y"),
    "drop_column": lambda ds: ds.drop_column("n"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_small_change_to_a_large_dataset_writes_little(tmp_path, change):
    def files():
        return {path: path.stat() for path in tmp_path.rglob("*") if path.is_file()}

    rng = np.random.default_rng(0)
    ds = hub.Dataset(tmp_path, schema={"n": "int64", "x": Tensor((8, 8))})
    ds.extend({"n": rng.integers(2**62, size=10_000), "x": rng.random((10_000, 8, 8), np.float32)})
    ds.commit()
    before = files()
    CHANGES[change](ds)
    assert ds.commit() == 2
    written = [
        now for path, now in files().items() if path not in before or before[path].st_mtime_ns != now.st_mtime_ns
    ]
    assert sum(each.st_size for each in written) < 10_000 < sum(each.st_size for each in before.values()) / 200
