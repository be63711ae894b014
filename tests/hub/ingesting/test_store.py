import numpy as np
import pytest

import hub
from hub.schema import Chat, ClassLabel, Image, Json, Tensor, Text
from tests.conftest import pretrained
from tests.hub.ingesting.helpers import picture, pixels, rows_of

TEXTS = ["Hello  Wörld", "second\ttext", "", "A third one, and longer than the others."] * 10


@pytest.fixture
def ds(tmp_path):
    schema = {"text": Text(), "id": Text(tokenizer=False), "label": ClassLabel(["z", "a"]), "x": Tensor((2,), "uint8")}
    ds = hub.Dataset(tmp_path / "source", schema=schema, tokenizer=pretrained("bert-base-uncased"))
    ds.extend({"text": text, "id": str(n), "label": n % 2, "x": [n, n]} for n, text in enumerate(TEXTS))
    return ds


def test_stored_columns_are_copied_without_tokenizing(ds, tag, tiny, monkeypatch):
    ds.append({"text": None})
    ds.commit()
    monkeypatch.setattr(hub.tokenizing.Tokenizer, "encode", None)
    view = ds.shuffle(1)
    copy = view.store(tag)
    assert copy.schema == ds.schema and copy.tokenizer.get_vocab() == ds.tokenizer.get_vocab()
    assert rows_of(copy) == rows_of(view) and rows_of(hub.load_dataset(tag).text()) == rows_of(view.text())


def test_a_view_of_text_keeps_its_tokenizer(ds, tmp_path):
    assert rows_of(ds.text("text", "label").store(tmp_path / "a")) == rows_of(ds)
    longer = ds.text().map(lambda text: text + " more", on="text").store(tmp_path / "b")
    assert rows_of(longer["text"]) == ds.tokenizer([t + " more" for t in TEXTS], add_special_tokens=False)["input_ids"]


def test_ids_that_a_function_passed_through_keep_their_text(ds, tmp_path):
    def change(row):
        return {**row, "text": row["text"][:1] if row["id"] == "3" else row["text"], "new": len(row["text"]) / 2}

    copy = ds.map(change).store(tmp_path / "a")
    assert copy["text"].text().compute() == [*TEXTS[:3], "a", *TEXTS[4:]]
    assert copy.schema == ds.schema | {"new": "float64"}


def test_a_changed_column_is_inferred_where_it_stops_fitting(ds, tmp_path):
    def change(row):
        late = row["id"] == "39"
        return {"x": row["x"].astype(int) + 1000 * late, "label": 7 if late else row["label"], "text": len(row["text"])}

    view = ds.map(change)
    copy = view.store(tmp_path / "a")
    assert copy.schema == {"x": Tensor((2,), "int64"), "label": "int64", "text": "int64"}
    assert rows_of(copy) == rows_of(view)
    assert ds.transform(lambda x: x / 3, on="x").store(tmp_path / "b").schema["x"] == Tensor((2,), "float64")
    assert ds.transform(lambda x: x.astype(int) + 1, on="x").store(tmp_path / "c").schema == ds.schema


def test_a_new_tokenizer_starts_from_the_text(ds, tmp_path, gpt2):
    for name, view in {"a": ds, "b": ds.map(dict)}.items():
        copy = view.store(tmp_path / name, tokenizer=gpt2)
        assert rows_of(copy["text"]) == gpt2(TEXTS)["input_ids"] and rows_of(copy.text()) == rows_of(ds.text())
    assert rows_of(ds.tokens(gpt2)["text"].store(tmp_path / "c").text()["text"]) == TEXTS
    lazy = hub.View([{"new": text} for text in TEXTS]).tokens(gpt2).store(tmp_path / "e")
    assert rows_of(lazy["new"]) == gpt2(TEXTS)["input_ids"] and rows_of(lazy["new"].text()) == TEXTS
    assert rows_of(ds.store(tmp_path / "d", tokenizer=False)["text"]) == TEXTS


def test_schema_overrides(ds, tmp_path):
    schema = {"text": Text(max_shape=(2,), overflow="truncate"), "label": ClassLabel(["a", "z"]), "x": Json()}
    copy = ds.store(tmp_path / "a", schema=schema)
    assert rows_of(copy["text"]) == [ids[:2] for ids in rows_of(ds["text"])]
    assert rows_of(copy.text("text", "label")) == rows_of(ds.text("text", "label"))


def test_a_chat_keeps_its_mask(tmp_path):
    chats = [[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": f"Hello {n}"}] for n in range(3)]
    ds = hub.ingest(
        [{"chat": chat} for chat in chats], tmp_path / "ds", tokenizer="HuggingFaceTB/SmolLM2-135M-Instruct"
    )
    copy = ds.map(lambda row: {**row, "n": 1}).store(tmp_path / "a")
    assert copy.schema["chat"] == Chat() and copy["chat"].text().compute() == chats
    assert rows_of(copy.model_inputs("chat")) == rows_of(ds.model_inputs("chat"))
    cut = ds.map(lambda ids: ids[:4], on="chat")
    assert rows_of(cut.store(tmp_path / "b")) == rows_of(cut)


def test_packed_rows_and_model_inputs(ds, tmp_path):
    for name, view in {"a": ds.pack(8, "text"), "b": ds.model_inputs("text", labels="label")}.items():
        copy = view.store(tmp_path / name)
        assert rows_of(copy) == rows_of(view)
        stored, direct = next(iter(copy.loader(4))), next(iter(view.loader(4)))
        assert stored.keys() == direct.keys() and all(np.array_equal(stored[key], direct[key]) for key in direct)


def test_pictures_stay_files(tmp_path):
    file = picture(pixels(0), "JPEG")
    ds = hub.ingest([{"image": file}], tmp_path / "ds", schema={"image": Image()})
    for name, view in {"a": ds, "c": ds.map(lambda row: {**row, "n": 1})}.items():
        view.store(tmp_path / name)
        assert any(file in path.read_bytes() for path in (tmp_path / name).rglob("c.0"))
    assert ds.map(lambda image: image[:2], on="image").store(tmp_path / "b").schema == {"image": Image()}


def test_onto_its_own_dataset(ds):
    expected = rows_of(ds[::2].text())
    assert rows_of(ds[::2].store(ds.url, mode="w").text()) == expected
    again = hub.Dataset(ds.url)
    assert rows_of(again[:1].store(ds.url, mode="a").text()) == expected + expected[:1]


def test_a_failure_commits_nothing(ds, tmp_path):
    with pytest.raises(hub.TransformError):
        ds.map(lambda row: {"a": 1 / (39 - int(row["id"]))}).store(ds.url, mode="w")
    assert rows_of(hub.load_dataset(ds.url)["text"].text()) == TEXTS


def test_the_writes_of_a_conflicted_handle_can_be_saved(ds, tmp_path, run):
    ds.commit()
    ds["id", 0] = "mine"
    run("import hub, sys; hub.Dataset(sys.argv[1])['id', 0] = 'theirs'", ds.url)
    with pytest.raises(hub.ConflictError):
        ds.commit()
    assert ds.store(tmp_path / "saved")["id", 0].compute() == "mine"
    ds.discard()


def test_an_empty_view_keeps_the_schema(ds, tmp_path):
    copy = ds[:0].store(tmp_path / "a")
    assert len(copy) == 0 and copy.schema == ds.schema


def test_text_that_was_cleaned_stays_so_behind_another_function(ds, tmp_path):
    cleaned = ds.text().map(lambda text: text.replace("ö", "o"), on="text").tokens()
    assert rows_of(cleaned["text"]) == rows_of(ds["text"])  # The ids cannot tell.
    copy = cleaned.map(lambda row: row | {"n": len(row["text"])}).store(tmp_path / "a")
    assert copy["text"].text().compute() == [text.replace("ö", "o") for text in TEXTS]


def test_ids_become_plain_numbers_where_a_late_row_holds_others(ds, tmp_path):
    view = ds.map(lambda row: {"text": np.array([-1]) if row["id"] == "39" else row["text"]})
    copy = view.store(tmp_path / "a")
    assert copy.schema == {"text": Tensor((None,), "int64")} and rows_of(copy) == rows_of(view)


def test_a_column_that_only_late_rows_have_is_refused(ds, tmp_path):
    view = ds.transform(lambda batch: batch | ({} if batch["id"][0] == "0" else {"late": batch["id"]}))
    with pytest.raises(hub.TransformError, match="'late'"):
        view.store(tmp_path / "a")


def test_an_empty_view_has_the_columns_of_its_function(ds, tmp_path):
    for shard in (ds[:0], ds[:2]):
        copy = shard.map(lambda row: {"n": int(row["id"])}).store(tmp_path / "a", mode="a")
    assert rows_of(copy) == [{"n": 0}, {"n": 1}]


def test_unwritten_cells_stay_so_and_are_nulls_behind_a_function(tmp_path):
    ds = hub.Dataset(tmp_path / "source", shape=2, schema={"n": int})
    ds["n", 0] = 5
    copy = ds.store(tmp_path / "a")
    assert copy["n"].compute().tolist() == [5, 0] and len(copy.drop_nulls()) == 1
    assert rows_of(ds.map(dict).store(tmp_path / "b")) == [{"n": 5}, {"n": None}]


def test_a_role_is_stored_only_where_the_name_does_not_imply_it(tmp_path):
    def stored(name):
        copy = hub.load_dataset(tmp_path / name)
        padded = next(iter(copy.loader(2)))[copy.columns[0]]
        return copy._handle.snapshot.entry.format, padded.tolist()

    ds = hub.Dataset(tmp_path / "source", schema={"labels": Tensor((None,), "int64")})
    ds.extend({"labels": [[1, 2], [3]]})
    ds.store(tmp_path / "a")
    assert stored("a") == (1, [[1, 2], [3, -100]])
    ds.rename_column("labels", "y")
    ds.commit()
    ds.store(tmp_path / "b")
    assert stored("source") == stored("b") == (2, [[1, 2], [3, -100]])


def test_an_ingest_of_a_view_can_skip_rows(tmp_path):
    with pytest.warns(UserWarning, match="skipped 1"):
        copy = hub.ingest(hub.View({"n": [1, 300, 2]}), tmp_path / "a", schema={"n": "uint8"}, on_error="skip")
    assert copy["n"].compute().tolist() == [1, 2]
