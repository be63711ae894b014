import pickle

import pytest

import hub
from hub.schema import ClassLabel
from tests.hub.ingesting.helpers import rows_of
from tests.hub.view_trees import encode, make_tokenizer

ROWS = [{"text": " ".join(["A", "SECRET", "b"][: n % 4]), "title": f"C {n}", "kind": "xy"[n % 2]} for n in range(300)]


@pytest.fixture
def ds(tmp_path):
    options = {"tokenizer": make_tokenizer(), "tokenize": ["text", "title"], "schema": {"kind": ClassLabel(["x", "y"])}}
    return hub.ingest(ROWS, tmp_path / "ds", **options)


def texts(ds):
    return rows_of(ds.text(*[name for name in ds.columns if name != "n"]))


@pytest.mark.parametrize("workers", [None, 2])
def test_one_columns_values_with_the_others_repeated(ds, tmp_path, workers):
    words = ds.text("text").flat_map(str.split, on="text").store(tmp_path / "words", workers=workers)
    expected = [row | {"text": word} for row in ROWS for word in row["text"].split()]
    assert texts(words) == expected and words.schema == ds.schema and words.columns == ds.columns
    assert rows_of(words["text"]) == [encode(row["text"]) for row in expected]


def test_ids_that_come_back_unchanged_keep_their_text(ds, tmp_path):
    def twice(row):
        for n in range(2):
            row["n"] = n
            yield row

    assert texts(ds.flat_map(twice).store(tmp_path / "twice")) == [row | {"n": n} for row in ROWS for n in range(2)]
    cut = ds[2:4].flat_map(lambda ids: [ids, ids[:1]], on="text").store(tmp_path / "cut")
    assert list(cut["text"].text()) == ["A SECRET", "a", "A SECRET b", "a"]


def test_chats_keep_their_messages_and_masks(tmp_path):
    from transformers import PreTrainedTokenizerFast

    template = "{% for m in messages %}{{ m.role }} {{ m.content }} [SEP] {% endfor %}"
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=make_tokenizer(), chat_template=template, eos_token="[SEP]")
    chat = [{"role": "user", "content": "A"}, {"role": "assistant", "content": "B c"}]
    ds = hub.ingest([{"chat": chat}], tmp_path / "ds", tokenizer=tokenizer)
    twice = ds.flat_map(lambda row: [row, row]).store(tmp_path / "twice")
    assert list(twice["chat"].text()) == [chat, chat] and rows_of(twice) == rows_of(ds) * 2


@pytest.mark.parametrize("tokenizer", [None, make_tokenizer()])
def test_results_that_begin_late(tmp_path, tokenizer):
    late = hub.View(range(1000)).flat_map(lambda n: [{"text": "a B", "n": n}] * int(n > 997))
    stored = hub.ingest(late, tmp_path / "late", tokenizer=tokenizer)
    assert rows_of(stored.text()) == list(late) == [{"text": "a B", "n": 998}, {"text": "a B", "n": 999}]
    assert (stored.tokenizer is None) == (tokenizer is None)


def test_no_results(ds, tmp_path):
    assert list(ds.flat_map(lambda row: [])) == []
    assert len(ds.flat_map(lambda row: []).store(ds.url, mode="a")) == len(ROWS)
    with pytest.raises(hub.InputError, match="no rows"):
        hub.View([1]).flat_map(lambda n: []).store(tmp_path / "none")


@pytest.mark.parametrize(
    "ask", [len, lambda v: v[0], lambda v: v["text"], lambda v: v.shuffle(), lambda v: v.loader(2), hub.View]
)
def test_a_count_or_a_number_names_store(ds, ask):
    with pytest.raises(hub.UsageError, match=r"flat_map\(\) have no count .* store\(tag\)"):
        ask(ds.flat_map(lambda row: [row]))


def test_it_has_a_repr_and_a_pickle(ds):
    view = ds.text()["text"][:4].flat_map(str.split)
    assert repr(view).startswith("flat_map of ") and "flat_map" in view._repr_html_() and not hasattr(view, "keys")
    assert list(pickle.loads(pickle.dumps(view))) == ["A", "A", "SECRET", "A", "SECRET", "b"]


@pytest.mark.parametrize("result", [None, "word", {"n": 1}, 5])
def test_a_result_that_is_no_list_of_rows(result, tmp_path):
    with pytest.raises(hub.TransformError, match=r"failed on row 20: it returned .* Return a list of rows"):
        hub.View(range(30)).flat_map(lambda n: result if n == 20 else [n]).store(tmp_path / "ds")
    assert hub.list_datasets(tmp_path) == []


def test_a_value_that_does_not_fit_names_the_row_it_came_from(tmp_path):
    with pytest.raises(hub.HubError, match="a result of row 26"):
        hub.View(range(30)).flat_map(lambda n: [{"n": 5 * n}] * 3).store(tmp_path / "ds", schema={"n": "int8"})


def test_a_column_that_only_later_results_have_is_refused(ds, tmp_path):
    with pytest.raises(hub.TransformError, match="columns"):
        ds.with_indices().flat_map(lambda row: [row | ({"new": 1} if row["row"] > 15 else {})]).store(tmp_path / "new")
