import dataclasses
import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hub
from hub.schema import Chat, ClassLabel, Image, Json, Tensor, Text
from tests.conftest import pretrained
from tests.hub.ingesting.helpers import jsonl, picture, pixels, rows_of, write

ROWS = [{"text": f"Row {number}, with ünïcode and <|endoftext|>.", "n": number} for number in range(50)]


def ids(tokenizer, texts):
    return tokenizer(list(texts), add_special_tokens=False)["input_ids"]


def test_json_lines_are_tokenized_and_committed_once(tmp_path, tag, gpt2, tiny, small_blocks):
    hub.ingest(write(tmp_path / "a.jsonl", jsonl(ROWS[:9])), tag, tokenizer=gpt2)
    ds = hub.load_dataset(tag)
    assert ds.version == 1 and ds.verify() == []
    assert rows_of(ds["text"]) == ids(gpt2, (row["text"] for row in ROWS[:9]))
    assert rows_of(ds.text()) == ROWS[:9]


def test_a_large_input_takes_the_fast_engine_and_keeps_its_order(ingest, gpt2):
    texts = [f"{number} " + "the quick brown fox " * (number % 40) for number in range(24_000)]
    ds = ingest(({"text": text} for text in texts), tokenizer=gpt2)
    assert ds["text"].text().compute() == texts
    assert rows_of(ds["text", ::97]) == ids(gpt2, texts[::97])


def test_which_column_is_tokenized(ingest, bert):
    def tokenized(row, **options):
        ds = ingest([row], tokenizer=bert, **options)
        return [name for name, value in ds[0].compute().items() if isinstance(value, np.ndarray)]

    assert tokenized({"id": "a", "text": "b"}) == ["text"]
    assert tokenized({"n": 1, "body": "b"}) == ["body"]
    assert tokenized({"q": "a", "a": "b", "id": "c"}, tokenize=["q", "a"]) == ["q", "a"]
    with pytest.raises(hub.UsageError, match=r"'q', 'a'.*tokenize="):
        tokenized({"q": "a", "a": "b"})
    with pytest.raises(hub.ColumnNotFoundError, match="txet"):
        tokenized({"text": "a"}, tokenize="txet")
    with pytest.raises(hub.SchemaError, match="not text"):
        tokenized({"n": 1}, tokenize="n")


def test_a_dataset_with_untokenized_text_reopens_with_its_tokenizer(tmp_path, bert):
    hub.ingest([{"id": "a", "text": "b"}], tmp_path / "ds", tokenizer=bert)
    ds = hub.Dataset(tmp_path / "ds", tokenizer=bert)
    ds.append({"id": "c", "text": "d"})
    assert rows_of(ds) == [{"id": "a", "text": ids(bert, "b")[0]}, {"id": "c", "text": ids(bert, "d")[0]}]


def test_chats_are_recognised(ingest):
    tokenizer = pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    ds = ingest([{"messages": chat}], tokenizer=tokenizer)
    assert ds.schema == {"messages": Chat()}
    assert ds["messages", 0].compute().tolist() == tokenizer.apply_chat_template(chat)["input_ids"]


def test_schema_overrides_just_what_it_names(ingest):
    rows = [{"a": 1, "b": "dog", "c": {"x": 1}, "d": 10}, {"a": 2, "b": "cat", "c": {"y": 2}, "d": 9}]
    ds = ingest(rows, schema={"b": ClassLabel(), "c": Json(), "d": ClassLabel()})
    assert ds.schema == {"a": "int64", "b": ClassLabel(["cat", "dog"]), "c": Json(), "d": ClassLabel(["9", "10"])}
    assert rows_of(ds) == [{"a": 1, "b": 1, "c": {"x": 1}, "d": 1}, {"a": 2, "b": 0, "c": {"y": 2}, "d": 0}]
    with pytest.raises(hub.ColumnNotFoundError, match="typo"):
        ingest(rows, schema={"typo": "int8"})


def test_columns_chooses_and_orders(ingest):
    rows = [{"a": 1, "b": {"x": 2, "y": 3}, "c": object()}]
    assert list(rows_of(ingest(rows, columns=["b/y", "a"]))[0].items()) == [("b/y", 3), ("a", 1)]
    with pytest.raises(hub.ColumnNotFoundError, match="'z'"):
        ingest(rows, columns=["a", "z"])


def test_modes(tmp_path, bert, gpt2):
    tag = tmp_path / "ds"
    hub.ingest(ROWS[:2], tag, tokenizer=bert, mode="a")
    with pytest.raises(hub.DatasetExistsError):
        hub.ingest(ROWS, tag)
    ds = hub.ingest([{"text": "no number"}], tag, mode="a")
    assert rows_of(ds.text()) == [*ROWS[:2], {"text": "no number", "n": None}]
    assert ds["text", 2].compute().tolist() == ids(bert, ["no number"])[0]
    with pytest.raises(hub.TokenizerMismatchError):
        hub.ingest(ROWS, tag, mode="a", tokenizer=gpt2)
    with pytest.raises(hub.SchemaError, match=r"'other'.*add_column"):
        hub.ingest([{"other": 1}], tag, mode="a")
    with pytest.raises(hub.SchemaError, match=r"row 1: column 'n': 0\.5"):
        hub.ingest([{"n": 1}, {"n": 0.5}], tag, mode="a")
    assert rows_of(hub.ingest([{"x": 1}], tag, mode="w")) == [{"x": 1}]
    assert len(hub.load_dataset(tag, version=2)) == 3


def test_a_folder_of_someone_elses_files_is_left_alone(tmp_path):
    write(tmp_path / "mine" / "notes.txt", "x")
    with pytest.raises(hub.DatasetExistsError):
        hub.ingest(ROWS, tmp_path / "mine", mode="w")
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["notes.txt"]


def test_a_failure_commits_nothing_even_at_exit(tmp_path, run):
    hub.ingest(ROWS, tmp_path / "old")
    run(
        """
        import sys, hub
        def rows():
            yield {"a": 1}
            raise KeyError
        for name in ("old", "new"):
            try:
                hub.ingest(rows(), f"{sys.argv[1]}/{name}", mode="w")
            except KeyError:
                pass
        """,
        tmp_path,
    )
    assert hub.list_datasets(tmp_path) == ["old"] and rows_of(hub.load_dataset(tmp_path / "old")) == ROWS


def test_rows_that_do_not_fit_are_skipped_in_every_column(ingest):
    rows = [{"a": "x" * (number % 5), "b": 300 if number % 7 == 0 else number, "c": number} for number in range(200)]
    with pytest.warns(UserWarning, match="skipped") as caught:
        ds = ingest(rows, schema={"a": Text(max_shape=(3,)), "b": "uint8"}, on_error="skip")
    bad = [number for number in range(200) if number % 5 == 4 or number % 7 == 0]
    assert rows_of(ds) == [row for row in rows if row["c"] not in bad] and len(caught) == 1
    assert [each["place"] for each in ds.attrs["skipped"]["first"]] == [f"row {number}" for number in bad]


def test_the_list_of_skips_is_bounded(ingest):
    with pytest.warns(UserWarning):
        ds = ingest([{"a": number} for number in range(3000)], schema={"a": "uint8"}, on_error="skip")
    assert (len(ds), ds.attrs["skipped"]["count"], len(ds.attrs["skipped"]["first"])) == (256, 2744, 1000)


def test_a_generator_may_reuse_its_row(ingest):
    def rows():
        row = {"a": np.zeros(2, np.int16), "b": []}
        for number in range(3):
            row["a"][:], row["n"] = number, number
            row["b"].append(number)
            yield row

    ds = ingest(rows())
    assert rows_of(ds) == [{"a": [n, n], "b": list(range(n + 1)), "n": n} for n in range(3)]
    assert ds.schema["a"] == Tensor((2,), "int16")


def test_nothing_to_ingest(ingest):
    with pytest.raises(hub.InputError, match="schema="):
        ingest([])
    assert ingest([], schema={"a": "int8"}).schema == {"a": "int8"}


def test_a_data_frame(ingest):
    frame = pd.DataFrame(
        {
            "f": [1.5, 2.5],
            "i": pd.array([2**62 + 1, None], "Int64"),
            "s": ["NA", None],
            "c": pd.Categorical(["x", "y"]),
            "t": pd.to_datetime(["2024-01-01T02:00+02:00", None], utc=True).as_unit("us"),
            "o": [1, "a"],
            "v": [np.ones(2), np.zeros(2)],
        },
        pd.Index([7, 8], name="id"),
    )
    first = {"id": 7, "f": 1.5, "i": 2**62 + 1, "s": "NA", "c": "x", "t": datetime.datetime(2024, 1, 1), "o": 1}
    second = {"id": 8, "f": 2.5, "i": None, "s": None, "c": "y", "t": None, "o": "a"}
    assert rows_of(ingest(frame)) == [first | {"v": [1, 1]}, second | {"v": [0, 0]}]


def test_tables_columns_and_other_rows(ingest):
    expected = [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]
    table, row = pa.Table.from_pylist(expected), dataclasses.make_dataclass("Row", "ab")
    for source in (table, table.to_reader(), table.to_pydict(), [row(**each) for each in expected], hub.View(expected)):
        assert rows_of(ingest(source)) == expected
    assert rows_of(ingest(iter(["a", "b"]))) == [{"text": "a"}, {"text": "b"}]
    with pytest.raises(hub.InputError, match="'a' has 2, 'b' has 1"):
        ingest({"a": [1, 2], "b": [1]})


def test_a_torch_dataset(ingest):
    import torch

    x, y = torch.arange(6.0).reshape(3, 2), torch.tensor([0, 1, 0])
    ds = ingest(torch.utils.data.TensorDataset(x, y))
    assert ds.schema == {"0": Tensor((2,), "float32"), "1": "int64"}
    assert np.array_equal(ds["0"].compute(), x) and np.array_equal(ds["1"].compute(), y)


def test_a_hugging_face_dataset_keeps_its_classes_and_pictures(ingest, tmp_path):
    import datasets

    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=["z", "a"]))
    images = [picture(pixels(0)), str(write(tmp_path / "b.png", picture(pixels(1))))]
    source = datasets.Dataset.from_dict({"image": images, "label": [1, -1]}, features)
    for each in (source, source.to_iterable_dataset()):
        ds = ingest(each)
        assert ds.schema == {"image": Image(), "label": ClassLabel(["z", "a"])}
        assert rows_of(ds) == [{"image": pixels(0).tolist(), "label": 1}, {"image": pixels(1).tolist(), "label": None}]
    assert rows_of(ingest(source.select([1, 0]), columns="label")) == [{"label": None}, {"label": 1}]
    with pytest.raises(hub.UsageError, match="train"):
        ingest(datasets.DatasetDict(train=source))


@pytest.mark.parametrize(
    "options", [{"mode": "r"}, {"on_error": "x"}, {"engine": "x"}, {"delimeter": ";"}, {"workers": 0}]
)
def test_bad_arguments(ingest, options):
    with pytest.raises(hub.UsageError, match=next(iter(options))):
        ingest(ROWS, **options)
