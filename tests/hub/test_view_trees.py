"""However a view was built, every way of reading it shows what a model in plain lists does."""

import pickle
import tempfile
from dataclasses import replace
from itertools import batched
from pathlib import Path

import cloudpickle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hub
from tests.hub.view_trees import encode, make_roots, trees
from tests.plain import plain


def table(tree):
    return {name: tree.values(name) for name in tree.columns}


def padded(cells, pad):
    width = max(map(len, cells), default=0)
    return [cell + [pad] * (width - len(cell)) for cell in cells]


def check_compute(tree):
    assert len(tree.view) == len(tree.rows)
    assert tree.view.columns == list(tree.columns)
    batch = plain(tree.view.compute())
    assert list(batch) == list(tree.columns)
    for name, column in tree.columns.items():
        cells = tree.values(name)
        right = [cells, padded(cells, column.pad)] if column.padded else [cells]
        assert batch[name] in right
        assert plain(tree.view[name].compute()) in right


def check_rows(tree):
    expected = [dict(zip(tree.columns, cells)) for cells in zip(*table(tree).values())]
    assert plain(list(tree.view)) == expected
    assert [plain(tree.view[index].compute()) for index in range(len(expected))] == expected


def check_schema(tree):
    assert list(tree.view.schema) == list(tree.columns)
    assert tree.view[:0].schema == tree.view[-1:].schema == tree.view.schema
    for name in tree.names("number", "array", "tokens", "inputs"):
        assert tree.view[name].dtype == tree.columns[name].dtype
    for name in tree.names("tokens"):
        assert tree.view[name].tokenizer.encode("c A", add_special_tokens=False).ids == encode("c A")


def check_batch(batch, columns, expected):
    masks = {f"{name}_mask": column.mask for name, column in columns.items() if column.mask is not False}
    assert set(batch) == set(columns) | {name for name, always in masks.items() if always or name in batch}
    for name, column in columns.items():
        cells = expected[name]
        if column.pad is not None:
            if f"{name}_mask" in batch:
                assert plain(batch[f"{name}_mask"]) == padded([[1] * len(cell) for cell in cells], 0)
            cells = padded(cells, column.pad)
        assert plain(batch[name]) == cells
        assert column.dtype is None or batch[name].dtype == column.dtype


def check_loader(tree):
    if any(None in row.values() for row in tree.rows):
        with pytest.raises(hub.HubError, match="drop_nulls"):
            list(tree.view.loader(2))
        return
    keys = set()
    for size in (1, 4):
        for batch, rows in zip(tree.view.loader(size), batched(tree.rows, size, strict=False), strict=True):
            check_batch(batch, tree.columns, table(replace(tree, rows=rows)))
            keys.add(tuple(batch))
    assert len(keys) <= 1


def check_arrow(tree):
    arrow = tree.view.to_arrow()
    assert arrow.to_pydict() == table(tree)
    assert tree.view[:1].to_arrow().schema == tree.view[:0].to_arrow().schema == arrow.schema


def check_store(tree):
    with tempfile.TemporaryDirectory() as folder:
        tree.view.store(Path(folder, "ds")).close()
        stored = hub.load_dataset(Path(folder, "ds"))
        for name in tree.names("tokens", "text"):
            assert stored[name].text().compute() == [row[name] for row in tree.rows]
        for name in tree.names("tokens"):
            assert stored[name].tokenizer.encode("c A", add_special_tokens=False).ids == encode("c A")
        strings = tree.names("text")
        # A function's arrays that all have one shape are stored with it, and then need no mask.
        columns = {
            name: replace(each, mask=None) if each.dtype == "int16" else each for name, each in tree.columns.items()
        }
        copy = replace(tree, view=stored.text(*strings) if strings else stored, columns=columns)
        check_compute(copy)
        check_loader(copy)


def check_sources(tree):
    lines = tree.view.sources().to_pydict()
    assert lines["row"] == sorted(lines["row"])
    assert set(lines["row"]) == set(range(len(tree.rows)))
    if not any(call in tree.code for call in (".pack(", ".zip(")):
        assert lines["source_row"] == [tree.view[row].sources()["source_row"][0].as_py() for row in lines["row"]]
        assert len(set(lines["dataset"])) > 1 or lines["source_row"] == tree.view.indices().tolist()


def check_pickle(tree):
    copy = replace(tree, view=pickle.loads(cloudpickle.dumps(tree.view)))
    check_compute(copy)
    check_loader(copy)


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    return make_roots(tmp_path_factory.mktemp("roots"))


@pytest.mark.parametrize(
    "check",
    [check_compute, check_rows, check_schema, check_loader, check_arrow, check_store, check_sources, check_pickle],
)
@settings(max_examples=200)
@given(data=st.data())
def test_a_tree_of_views_equals_its_model(roots, check, data):
    check(data.draw(trees(roots)))
