import hub
from tests.plain import plain


def test_opening_to_append_writes_nothing(tmp_path):
    def files():
        return {path: path.stat().st_mtime_ns for path in [tmp_path, *tmp_path.rglob("*")]}

    hub.Dataset(tmp_path, schema={"n": int}).append({"n": 1})
    before = files()
    with hub.Dataset(tmp_path, schema={"n": int}) as ds:
        assert ds["n", 0].compute() == 1
    assert files() == before


def test_shape_is_only_the_starting_row_count():
    for value in (1, 2):
        with hub.Dataset("ds", shape=(2,), schema={"n": int}) as ds:
            ds.append({"n": value})
    assert (ds.shape, plain(ds["n"].compute())) == ((4,), [0, 0, 1, 2])
