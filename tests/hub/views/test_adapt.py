"""Ids, text and classes keep their meaning from one column to another, whatever a view does in between."""

import itertools
import pickle
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
import torch

import hub
from hub.schema import Chat, ClassLabel, Json, Tensor, Text
from tests.conftest import pretrained
from tests.plain import letters, plain

names = (f"ds{number}" for number in itertools.count())


def make(schema, data=None, tokenizer=None):
    ds = hub.Dataset(next(names), schema=schema, tokenizer=tokenizer)
    ds.extend(data or {})
    return ds


def texts(tokenizer, *values, **options):
    return make({"text": Text(**options)}, {"text": values}, tokenizer)


@pytest.mark.parametrize("count", [1, 100])
def test_text_of_other_tokenizers_is_tokenized_again(bert, gpt2, count):
    views = [texts(each, *["Good morning"] * count).text() for each in (gpt2, bert, None)]
    expected = [gpt2.encode("Good morning")] * 3 * count
    for joined in (hub.concat(views), hub.mix(views, [1, 1, 1])):
        target = texts(gpt2)
        target.extend(joined)
        for result in (joined.store(next(names)), joined.tokens(gpt2), target):
            assert plain(result["text"].compute()) == expected


def test_ids_of_another_tokenizer_go_by_their_text(bert, gpt2):
    target, expected = texts(gpt2, ""), gpt2.encode("Good morning")
    bare, kept = texts(bert, "Good morning", keep_text=False), texts(bert, "Good morning")
    target["text", 0] = bare["text", 0]
    target.append(kept.map(dict)[0])
    target.extend(hub.View([{"text": "Good morning"}]).tokens(bert))
    target.add_column("more", Text(), hub.concat([bare] * 3)["text"])
    target.add_column("numbers", Tensor(dtype="int64"), target["text"])
    assert plain(target.compute()) == dict.fromkeys(target.columns, [expected] * 3)


def test_assigned_and_truncated_ids_stay_as_they_are(gpt2):
    source = texts(gpt2, [1544, 297, 78], "one two three four five", max_shape=(3,), overflow="truncate")
    stored = plain(source["text"].compute())
    assert plain(source.text().map(lambda row: row | {"y": 2}).tokens()["text"].compute()) == stored
    target = texts(gpt2, "")
    target[0] = source[0]
    assert plain(target["text"].compute()) == stored[:1]


def test_the_text_survives_functions_and_renaming():
    ds = make({"text": Text(), "y": int}, {"text": ["Hi", "hi", "HI"], "y": [1, 2, 3]}, "bert-base-uncased")
    renamed = ds.map(abs, on="y").rename({"text": "t"})
    assert renamed.text()["t"].compute() == renamed.store("stored").text()["t"].compute() == ["Hi", "hi", "HI"]
    assert len(ds.map(dict).unique("text")) == 3
    ds.extend(ds.map(lambda row: row | {"y": 2}))
    assert ds["text"].text().compute() == ["Hi", "hi", "HI"] * 2


def test_lazy_ids_of_a_list_remember_their_tokenizer(bert, gpt2):
    view = hub.View([{"text": "Hello"}])
    assert plain(view.tokens(gpt2).tokens(bert).compute()) == {"text": [bert.encode("Hello")[1:-1]]}
    assert view.tokens(bert).text().compute() == {"text": ["Hello"]}
    with pytest.raises(hub.TokenizerMismatchError):
        hub.concat([view.tokens(gpt2), view.tokens(bert)])


def test_classes_never_flip():
    one, other = (make({"l": ClassLabel(order)}, {"l": ["neg", "pos"]}) for order in (["neg", "pos"], ["pos", "neg"]))
    mapped = one.map(dict)
    for use in (
        lambda: other.extend(mapped),
        lambda: hub.concat([mapped, other]),
        lambda: mapped.store("stored", schema=other.schema),
    ):
        with pytest.raises(hub.SchemaError, match=r"\.text\('l'\)"):
            use()
    other.extend(mapped.text("l"))
    assert other["l"].text().compute() == ["neg", "pos"] * 2
    one.add_column("number", "int64", one["l"])
    assert plain(one["number"].compute()) == [0, 1]


def test_a_chats_mask_is_never_put_on_other_ids():
    tokenizer = pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    chat = [{"role": "user", "content": "Sum?"}, {"role": "assistant", "content": "It is four"}]
    ds, text = make({"c": Chat()}, {"c": [chat]}, tokenizer), make({"c": Text()}, {"c": ["Plain"]}, tokenizer)
    labels = ds.map(lambda ids: ids[:-3], on="c").pack(64)["labels"].compute()
    assert tokenizer.decode(labels[labels != -100]) == "It is"
    for view in (
        ds.map(lambda ids: ids[3:], on="c"),
        ds.map(lambda ids: np.append(ids, 5), on="c"),
        ds.map(lambda row: {"d": row["c"]}),
        hub.mix([text, ds], [1, 1]),
        hub.concat([ds, text]),
    ):
        with pytest.raises(hub.HubError, match="assistant's tokens"):
            view.pack(64).compute()
    assert len(hub.mix([text.pack(64), ds.pack(64)], [1, 1]).compute()["labels"]) == 2


def test_special_tokens_are_added_once(bert):
    assert texts(bert, "a").model_inputs("text").pack(3)["input_ids", 0].compute().tolist() == bert.encode("a")


def test_labels_of_a_fixed_shape_stay_so_after_a_function(bert):
    ds = make({"text": Text(), "y": Tensor((2,), "int8")}, {"text": ["a b"], "y": [[1, 0]]}, bert)
    assert ds.map(dict).model_inputs("text", labels="y")["labels"].compute().tolist() == [[1, 0]]


def test_a_choice_among_a_mixs_rows_holds_in_every_epoch():
    mixed = hub.mix([hub.View(np.arange(100)), hub.View(np.arange(100, 200))], [1, 3], length=121)
    for view in (mixed.split(0.8, 0.2)[0], mixed.filter(lambda n: n % 2 == 0)):
        loader = view.loader(200)
        assert [plain(list(loader)) for _ in range(3)] == [[view.compute().tolist()]] * 3


def test_del_takes_only_a_view_of_its_own_rows():
    ds, other = (make({"x": int}, {"x": [5, 6, 1]}) for _ in range(2))
    for view in (ds["x"].filter(lambda x: x == 1), other[:1], pickle.loads(pickle.dumps(ds[:1]))):
        with pytest.raises(hub.UsageError, match="indices"):
            del ds[view]
    assert len(ds) == 3


def test_numbers_are_not_changed_on_the_way():
    big, floats = make({"x": int}, {"x": [2**53 + 1, None]}), make({"x": "float32"}, {"x": [0.5]})
    with pytest.raises(hub.SchemaError, match="Convert one"):
        hub.concat([big, floats])
    assert plain(hub.concat([big[:1].map(dict), floats]).compute()) == {"x": [2**53 + 1, 0.5]}
    for view in (big["x"], big["x", 1]):
        with pytest.raises(hub.SchemaError, match="drop_nulls"):
            np.asarray(view)
    assert hub.View(range(10**9)).shard(np.int32(3), torch.tensor(8))[0].compute() == 375_000_000


def test_nested_and_json_columns_come_back_from_a_table():
    ds = make({"m": {"a": "int8"}, "j": Json()}, {"m": [{"a": 1}, None], "j": [{"k": 1}, None]})
    ds.extend(ds.to_arrow())
    ds.extend(pa.table({"m": [{"a": 1}, None], "j": [{"k": 1}, None]}))
    ds.add_column("g", {"p": int}, [{"p": row} for row in range(6)])
    assert plain(ds.drop_nulls("m").compute()) == {"m/a": [1] * 3, "j": [{"k": 1}] * 3, "g/p": [0, 2, 4]}


def test_a_view_replaces_its_own_dataset_only_at_the_latest_version():
    ds = make({"x": int}, {"x": [1, 2]})
    ds.attrs["note"] = "kept"
    rival = hub.Dataset(ds.url)
    rival.append({"x": 3})
    with pytest.raises(hub.ConflictError, match="version 1"):
        ds[1:].store(ds.url, mode="w")
    stored = hub.Dataset(ds.url)[1:].store(ds.url, mode="w")
    assert (plain(stored["x"].compute()), stored.attrs) == ([2, 3], {"note": "kept"})


def test_no_version_is_committed_without_its_pieces(run):
    ds = make({"x": int}, {"x": [1]})
    ds.commit()
    ds["x", 0] = 2
    ds.name_version("named")
    ds.vacuum(timedelta(0))
    with pytest.raises(hub.DatasetNotFoundError, match="dropped it"):
        hub.load_dataset(ds.url, "named").copy("copy").restore(1)
    spilled = make({"x": int}, {"x": range(40_000)})
    run("import hub, sys; hub.Dataset(sys.argv[1], schema={'x': int}).delete()", spilled.url)
    with pytest.raises(hub.ConflictError, match="was deleted"):
        spilled.commit()
    spilled.discard()


def test_rivals_and_the_whole_dataset():
    make_one = make({"x": int}, {"x": [0]})
    one, other = hub.Dataset(make_one.url), hub.Dataset(make_one.url)
    one.append({"x": 1})
    other.append({"x": 2})
    one.commit()
    assert plain(list(other["x"].loader(3))) == [[0, 1, 2]]
    one.add_column("m", int)
    other.add_column("m", {"k": int})
    one.commit()
    with pytest.raises(hub.ConflictError):
        other.commit()
    other.discard()


def test_a_function_that_tokenizes_travels_in_a_pickle():
    view = texts(letters, "a").text().map(str.upper, on="text").tokens()
    assert plain(pickle.loads(pickle.dumps(view)).compute()) == {"text": [[65]]}


def test_loops_stay_cheap(tmp_path):
    source, ds = make({"x": int}, {"x": range(3)}), hub.Dataset(tmp_path / "ds", schema={"x": int})
    source.commit()
    joined = source[:0]
    for step in range(500):
        joined = hub.concat([joined, source[1:2]])
        ds.extend(source[1:2])
        ds.attrs["done"] = step
    assert plain(joined.compute()) == plain(ds.compute()) == {"x": [1] * 500}
    assert not (tmp_path / "ds").exists()


def test_misuse_gets_hubs_own_errors(gpt2):
    ds, sizes = texts(gpt2, "a b c", "d"), itertools.count(1)
    for use in (
        lambda: ds.sort(["text"]),
        lambda: ds.drop_nulls(["text"]),
        lambda: ds.batch(2).pack(4),
        lambda: ds["text"].map(len).search("a"),
        lambda: ds["text", 0, 0].text().compute(),
        lambda: ds["text"].map(lambda _: [1] * next(sizes)).pack(4).compute(),
        lambda: ds.extend(hub.View(range(99)).transform(lambda n: {"text": ["a"] * len(n)} if n[0] else {})),
    ):
        with pytest.raises(hub.HubError):
            use()
