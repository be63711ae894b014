import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
import torch

import hub
from hub.schema import ClassLabel, Json, Tensor, Text
from hub.storage.read.reader import ColumnReader
from tests.plain import letters, plain

WORDS = ["pear", "Fig", "apple", "fig", None, "pear", "", "émile"]


@pytest.fixture
def ds():
    schema = {"word": Text(), "n": int, "kind": ClassLabel(["even", "odd"])}
    with hub.Dataset("ds", schema=schema, tokenizer=letters) as created:
        created.extend({"word": WORDS, "n": range(8), "kind": [0, 1] * 4})
    return hub.Dataset("ds", tokenizer=letters)


@pytest.fixture
def reads(monkeypatch):
    """Each (part, rows) that is read from storage."""
    seen, read = [], ColumnReader.read
    monkeypatch.setattr(
        ColumnReader, "read", lambda self, *args: seen.append((args[0], args[1].tolist())) or read(self, *args)
    )
    return seen


def test_slices_of_slices_agree_with_a_list(ds):
    bounds = [None, -9, -3, 0, 2, 9]
    slices = [slice(*each) for each in itertools.product(bounds, bounds, [None, 2, -1, -3])]
    for outer, inner in itertools.product(slices, slices[::7]):
        assert ds["n", outer][inner].compute().tolist() == list(range(8))[outer][inner]


def test_every_form_of_index(ds):
    assert ds["n", 3].compute() == ds[3, "n"].compute() == ds["n"][3].compute() == ds[np.int8(-5)]["n"].compute() == 3
    assert plain(ds[["kind", "n"]][[5, 1, -1]].compute()) == {"kind": [1, 1, 1], "n": [5, 1, 7]}
    assert list(ds[["kind", "n"]][0].compute()) == ["kind", "n"]
    assert (
        ds["n"][np.asarray(ds["n"]) > 5].compute().tolist()
        == ds["n", torch.tensor([6, 7])].compute().tolist()
        == [6, 7]
    )
    assert ds["word", 0, 1:3].compute().tolist() == letters("ea")
    assert plain(ds[[]].compute()) == {"word": [], "n": [], "kind": []}
    assert len(ds["word", 0]) == 4
    refused = {
        IndexError: [8, [0, 8], [True], 1.5, (0, 0), True],
        KeyError: ["nope", ["n", "nope"]],
        ValueError: [slice("a")],
    }
    for kind, key in [(kind, key) for kind, keys in refused.items() for key in keys]:
        with pytest.raises(kind) as raised:
            ds[key]
        assert isinstance(raised.value, hub.HubError)
    with pytest.raises(hub.UsageError, match="compute"):
        assert ds == 1


def test_a_batch_is_an_array_where_the_shape_is_declared_and_else_a_list():
    ds = hub.Dataset("shapes", schema={"n": "int8", "fixed": Tensor((2,)), "ragged": Tensor(), "s": str})
    ds.extend([{"n": 1, "fixed": [1, 2], "ragged": [1, 2], "s": "a"}] * 3)
    for batch in (ds.compute(), ds.numpy(), {name: ds[name].compute() for name in ds.columns}):
        assert [type(each) for each in batch.values()] == [np.ndarray, np.ndarray, list, list]
        assert (batch["n"].dtype, batch["fixed"].shape, batch["ragged"][0].dtype) == (np.int8, (3, 2), np.float32)
    assert type(ds[0].compute()) is dict


def test_indexing_reads_nothing(ds, reads):
    made = [ds[key] for key in ("n", ["n"], 3, slice(2, 9, 2), [5, 1], [True, False] * 4, ("word", 0, 1), (3, "n"))]
    assert reads == []
    assert (made[5].indices().tolist(), made[6].compute()) == ([0, 2, 4, 6], ord("e"))


def test_a_transform_gets_the_rows_asked_for_and_changes_nothing_stored(ds, reads):
    def reverse(batch):
        for ids in batch:
            ids[:] = ids[::-1]
        return batch

    assert plain(ds["word", 0:4].transform(reverse).compute()) == [letters(word[::-1]) for word in WORDS[:4]]
    assert {tuple(rows) for _, rows in reads} == {(0, 1, 2, 3), (0,)}  # The first row shows the schema.
    assert (ds["word", 0].compute().tolist(), ds.commit()) == (letters("pear"), 1)


def test_only_what_is_asked_for_is_read(ds, reads):
    calls = []
    view = ds.transform(lambda ids: calls.append(len(ids)) or ids, on="word").shuffle()[1:].zip(hub.View([0] * 7))
    narrow = ds.transform(lambda ids: 1 / 0, on="word")[2:][::2][:2]["n"]
    assert (reads, calls, len(view)) == ([], [], 7)
    assert narrow.compute().tolist() == [2, 4]
    assert reads == [("values", [2, 4])]
    reads.clear()
    ds.filter(lambda n: n > 5, on="n"), ds.lengths("word")
    assert reads == [("values", list(range(8)))]


def test_views_are_live_and_write_through(ds):
    view, chosen = ds[2:6], ds.filter(lambda row: row["n"] % 3 == 0)
    ds["n", 2] = 20
    view["word", 0] = "new"
    ds["word"][1] = "also"
    chosen["n"] = [-1, -2, -3]
    ds.text().sort("n")[0] = {"word": "least"}
    assert view["n"].compute().tolist() == [20, -2, 4, 5]
    assert ds["word"].text().compute() == ["pear", "also", "new", "fig", None, "pear", "least", "émile"]
    for other in (
        ds.map(dict),
        ds.batch(2),
        hub.concat([ds, ds]),
        hub.View([{"n": 1}]),
        pickle.loads(pickle.dumps(view)),
    ):
        with pytest.raises(hub.ReadOnlyError):
            other["n", 0] = 1
    del ds[chosen]
    assert ds["n"].compute().tolist() == [1, 20, 4, 5, 7]
    for use in (view.compute, view.indices, view[0].compute, view.to_pytorch, lambda: view.__setitem__(("n", 0), 1)):
        with pytest.raises(hub.StaleViewError):
            use()


def test_a_view_of_a_dropped_column_raises(ds):
    view = ds["n"]
    ds.rename_column("n", "m")
    assert view[1].compute() == 1
    ds.drop_column("m")
    for use in (view.compute, lambda: view.__setitem__(0, 1)):
        with pytest.raises(hub.ColumnNotFoundError, match="dropped"):
            use()


def test_transform_and_map(ds):
    assert ds["n"].transform(lambda n, by: n * by, by=2)[1:3].compute().tolist() == [2, 4]
    assert ds["n", 3].transform(lambda n: n + 1).compute() == ds["n"].transform()[4].compute() == 4
    assert plain(ds[:2].transform(lambda batch: {"sum": batch["n"] + batch["kind"]}).compute()) == {"sum": [0, 2]}
    assert ds.map(lambda row: {"size": len(row["word"])})["size", :3].compute().tolist() == [4, 3, 5]
    assert plain(ds[["n", "kind"]].map(lambda n: -n, on="n")[1].compute()) == {"n": -1, "kind": 1}
    assert ds.map(lambda row: (row["n"], "x"))[2].compute() == (2, "x")
    assert ds.map(lambda row: {"a": 1}).rename({"a": "b"}).columns == ["b"]
    ds.transform(lambda batch: batch["n"].fill(0) or batch).compute()
    assert ds["n"].compute().tolist() == list(range(8))
    with pytest.raises(KeyError, match="no column 'n'"):
        ds.map(lambda row: {"a": 1})["n"].compute()


def test_a_seeded_map_depends_on_seed_epoch_and_row_alone(ds):
    def noise(seed):
        return ds["n"].map(lambda _, rng: rng.random(), seed=seed)

    whole = noise(0).compute()
    assert len(set(whole)) == 8
    assert noise(0)[::-2].compute().tolist() == whole[::-2].tolist()
    loader = noise(0).loader(3)
    first, second = (np.concatenate(list(loader)) for _ in range(2))
    assert first.tolist() == whole.tolist()
    assert not {*second} & {*first, *noise(1).compute()}


def test_a_failing_function_is_named_with_its_rows(ds):
    def fragile(n):
        return 1 // int(n - 5)

    for use in (ds["n", 4:].map(fragile).compute, lambda: ds[4:].filter(fragile, on="n")):
        with pytest.raises(
            hub.TransformError, match=r"fragile failed on row 1 of the view \(5 in the dataset\)"
        ) as raised:
            use()
        assert isinstance(raised.value.__cause__, ZeroDivisionError)
    with pytest.raises(hub.TransformError, match=r"lambda.*rows 0, 1, 2.*row count from 3 to 2"):
        ds["n", :3].transform(lambda n: n[1:]).compute()
    with pytest.raises(hub.TransformError, match="returned None"):
        ds.transform(lambda batch: None).compute()


def test_text_and_tokens_go_back_and_forth(gpt2):
    ds = hub.Dataset("ds", schema={"s": Text(), "plain": Text(tokenizer=False)}, tokenizer="bert-base-uncased")
    ds.extend({"s": ["Café  Au Lait", "Two Words"], "plain": ["A b", None]})
    stored = plain(ds["s"].compute())
    assert plain(ds.text().shuffle().tokens().sort("s")["s"].compute()) == stored
    assert (
        plain(ds.text().map(lambda s: s[:3], on="s").tokens()["s"].compute())
        == ds.tokenizer(["Caf", "Two"], add_special_tokens=False)["input_ids"]
    )
    assert plain(ds.tokens(gpt2)[0].compute()) == {"s": gpt2.encode("Café  Au Lait"), "plain": gpt2.encode("A b")}
    assert ds.tokens(gpt2).text().compute() == ds.text().compute()
    assert ds["s"].map(lambda ids: ids[:2]).text().compute() == ["cafe au", "Two Words"]
    made = ds.text().map(lambda row: {"prompt": f"{row['s']}!"}).tokens(gpt2)
    assert plain(made["prompt", 1].compute()) == gpt2.encode("Two Words!")
    assert hub.View(["a b"]).tokens(gpt2).model_inputs("value").compute()["input_ids"].tolist() == [gpt2.encode("a b")]


def test_label_names(ds):
    assert ds.text("kind")["kind", :2].compute() == ds["kind", :2].text().compute() == ["even", "odd"]
    assert ds.text()["kind", 1].compute() == 1
    assert ds.map(dict).text("kind")["kind", 1].compute() == "odd"


def test_choosing_rows(ds):
    assert ds.drop_nulls().indices().tolist() == ds.map(dict).drop_nulls().indices().tolist() == [0, 1, 2, 3, 5, 6, 7]
    assert len(ds.drop_nulls("n")) == 8
    assert ds.unique("word").indices().tolist() == [0, 1, 2, 3, 4, 6, 7]
    assert ds.map(dict).unique("word").indices().tolist() == [0, 1, 2, 3, 4, 6, 7]
    assert ds.unique("kind").indices().tolist() == [0, 1]
    assert ds.sort("word")["word"].text().compute() == [*sorted(filter(lambda word: word is not None, WORDS)), None]
    assert ds.sort("kind", reverse=True).indices().tolist() == [1, 3, 5, 7, 0, 2, 4, 6]
    assert ds.text().lengths("word").tolist() == ds.lengths().tolist() == [len(word or "") for word in WORDS]
    assert [len(each) for each in (ds[:0].sort("n"), ds[:0].unique("n"), ds[:0].filter(bool), ds[:0].shuffle())] == [
        0
    ] * 4


def test_rows_are_chosen_by_one_scan_when_called(ds):
    seen = []
    chosen = [ds.filter(lambda n: seen.append(n) or n > 5, on="n"), ds.sort("n")[6:], ds.unique("n")[6:]]
    assert seen == list(range(8))
    ds["n", :] = [9] * 7 + [0]
    assert [each["n"].compute().tolist() for each in chosen] == [[9, 0]] * 3
    assert len(seen) == 8


def test_a_pickle_carries_the_chosen_rows_and_neither_data_nor_the_filter():
    ds = hub.Dataset("wide", schema={"s": str})
    ds.extend({"s": [f"private {n} " * 1000 for n in range(50)]})
    data = pickle.dumps(ds.filter(lambda s: "7" in s, on="s"))
    assert len(data) < 2000 and b"private" not in data
    assert pickle.loads(data)["s"].compute() == ds["s", 7::10].compute()


def test_a_split_is_a_tuple_of_parts_that_depend_on_the_seed_alone():
    view = hub.View(np.arange(100))
    default, same, other = view.split(0.8, 0.2), view.split(0.8, 0.2, seed=0), view.split(0.8, 0.2, seed=1)
    assert type(default) is tuple
    assert plain(list(default[1])) == plain(list(same[1])) not in (plain(list(other[1])), list(range(80, 100)))


def test_unique_tells_apart_long_and_nested_values():
    ds = hub.Dataset("ds", schema={"s": str, "j": Json(), "x": Tensor()})
    ds.extend(
        {
            "s": ["a" * 99, "a" * 98 + "b", "a" * 99],
            "j": [{"a": 1, "b": 2}, [1], {"b": 2, "a": 1}],
            "x": [[1], [1, 0], [1]],
        }
    )
    assert [ds.unique(name).indices().tolist() for name in ds.columns] == [[0, 1]] * 3


@pytest.mark.parametrize("size", [1, 2, 97, 20_011])
def test_shuffle_split_and_shard_cover_every_row_once(size):
    view = hub.View(np.arange(size))
    shuffled = view.shuffle(3).indices()
    assert sorted(shuffled) == list(range(size))
    assert [view.shuffle(3)[row].compute() for row in (0, size - 1)] == [shuffled[0], shuffled[-1]]
    if size > 2:
        assert abs(np.corrcoef(shuffled, view.shuffle(4).indices())[0, 1]) < 3 / size**0.5
        assert abs(np.corrcoef(shuffled[1:], shuffled[:-1])[0, 1]) < 3 / size**0.5
    parts = [part.indices().tolist() for part in view.split(0.7, 0.2, 0.1, seed=1)]
    assert sorted(itertools.chain(*parts)) == list(range(size))
    assert all(
        part == sorted(part) and abs(len(part) - share * size) < 1 for part, share in zip(parts, (0.7, 0.2, 0.1))
    )
    assert [row for index in range(7) for row in view.shard(index, 7).indices()] == list(range(size))
    with pytest.raises(hub.UsageError, match="add up to 1"):
        view.split(0.8)


def test_batch(ds):
    assert plain(list(ds["n"].batch(3))) == [[0, 1, 2], [3, 4, 5], [6, 7]]
    assert plain(ds.batch(3, drop_last=True).text()[-1].compute()) == {
        "word": WORDS[3:6],
        "n": [3, 4, 5],
        "kind": [1, 0, 1],
    }


def test_zip_and_concat(ds, gpt2):
    assert plain(ds["n"].zip(ds[::-1]["word"]).text()[0].compute()) == {"n": 0, "word": "émile"}
    assert hub.View([1, 2]).zip(["a", "b"])[1].compute() == (2, "b")
    with pytest.raises(ValueError, match="unequal length"):
        ds["n"].zip(ds["kind", 1:])
    with pytest.raises(ValueError, match="Both views have a column"):
        ds.zip(ds)
    joined = hub.concat([ds[6:], ds[:0], ds[3:5].map(dict)])
    assert joined.text()["word", ::-1].compute() == [None, "fig", "émile", ""]
    assert joined.indices().tolist() == [6, 7, 3, 4]
    for other in (ds.tokens(gpt2), ds.text()):
        with pytest.raises(hub.TokenizerMismatchError):
            hub.concat([ds, other])
        with pytest.raises(hub.TokenizerMismatchError):
            hub.mix([ds, other], [1, 1])
    with pytest.raises(hub.SchemaError, match="Select the same"):
        hub.concat([ds, ds[["n"]]])
    assert plain(hub.concat([ds.tokens(gpt2), ds.tokens(gpt2)])["word", 8].compute()) == gpt2.encode("pear")


def test_mix_keeps_shares_and_order_and_goes_on_next_epoch():
    views = [hub.View(list(range(start, start + size))) for start, size in [(0, 1000), (1000, 30), (2000, 500)]]
    mixed = hub.mix(views, [2, 1, 1], seed=1, length=400, sample=False)
    loader = mixed.loader(64)
    first, second = (np.concatenate(list(loader)) for _ in range(2))
    assert first[first < 1000].tolist() + second[second < 1000].tolist() == list(range(400))
    assert first[first // 1000 == 1].tolist() == [1000 + draw % 30 for draw in range(100)]
    assert all(abs(Counter(first[start : start + 40] // 1000)[0] - 20) <= 1 for start in range(0, 400, 40))
    assert len(set(first[::2] // 1000)) == 3
    assert mixed[::-1].compute().tolist() == first[::-1].tolist()
    assert hub.mix(views, [2, 1, 1], seed=2, length=400, sample=False).compute().tolist() != first.tolist()
    assert len(hub.mix(views, [1, 1, 0])) == 1530
    assert Counter(hub.mix(views, [2, 1, 1], length=10**12)[-4000:].compute() // 1000)[0] == 2000


def test_a_users_own_source():
    class Squares:
        def __len__(self):
            return 10**9

        def read(self, indices):
            return {"root": indices, "square": indices**2}

    assert plain(hub.View(Squares())[5:][:: 10**8]["square", :2].compute()) == [25, (10**8 + 5) ** 2]
    pairs = torch.utils.data.TensorDataset(torch.arange(6).reshape(3, 2), torch.arange(3))
    assert plain(next(iter(hub.View(pairs)[1:].loader(2)))) == [[[2, 3], [4, 5]], [1, 2]]
    rows = [{"x": np.zeros(2)}]
    hub.View(rows)[0].compute()["x"][:] = 1
    assert not rows[0]["x"].any()
    with pytest.raises(hub.UsageError, match="not a source"):
        hub.View(5)
