import copy
import datetime
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import hub
from hub.schema import Chat, ClassLabel, Tensor, Text
from tests.conftest import pretrained
from tests.plain import letters, plain

SENTENCES = ["Hello, world!", "", "Ünïcödé  and\ttabs\n", "日本語の文。", "A [SEP] in the text", "🙂" * 9]


def ids(tokenizer, text):
    return tokenizer(text, add_special_tokens=False)["input_ids"]


@pytest.mark.parametrize("name", ["bert-base-cased", "gpt2"])
def test_strings_become_the_tokenizers_ids_and_come_back(tag, name):
    tokenizer = pretrained(name)
    schema = {"sentence": Text(shape=(None,), max_shape=(500,)), "label": "int64"}
    ds = hub.Dataset(tag, shape=(len(SENTENCES),), schema=schema, mode="w", tokenizer=tokenizer)
    for row, sentence in enumerate(SENTENCES):
        ds["sentence", row] = sentence
    ds["label", :] = range(len(SENTENCES))
    for each in (ds, hub.load_dataset(tag)):
        assert each["sentence", 0].compute().dtype == np.int64
        assert plain(each["sentence"].compute()) == [ids(tokenizer, text) for text in SENTENCES]
        assert each["sentence"].text().compute() == SENTENCES
        assert each["sentence", 2].text().compute() == SENTENCES[2]
        assert each["label"].numpy().tolist() == list(range(len(SENTENCES)))
    reopened = hub.Dataset(tag)
    reopened.append({"sentence": "More."})
    assert plain(reopened["sentence", -1].compute()) == ids(reopened.tokenizer, "More.") == ids(tokenizer, "More.")
    assert reopened.schema == schema
    assert reopened.shape == (len(SENTENCES) + 1,)


def test_each_column_can_have_its_own_tokenizer(bert, gpt2):
    schema = {"a": Text(), "b": Text(tokenizer=gpt2), "c": Text(tokenizer=False)}
    hub.Dataset("one", schema=schema, tokenizer=bert).append(dict.fromkeys("abc", "Some text"))
    first = hub.Dataset("one", schema=schema, tokenizer=bert)
    second = hub.Dataset("two", schema=first.schema, tokenizer=first.tokenizer)
    second.append(dict.fromkeys("abc", "Some text"))
    second.add_column("d", Text(), ["Some text"])
    second.close()
    expected = {"a": ids(bert, "Some text"), "b": ids(gpt2, "Some text"), "c": "Some text"}
    assert plain(first[0].compute()) == expected
    assert plain(hub.load_dataset("two")[0].compute()) == expected | {"d": expected["a"]}


def test_ids_can_be_assigned_and_text_left_out(bert):
    ds = hub.Dataset("ds", schema={"kept": Text(), "bare": Text(keep_text=False, compress_ids=True)}, tokenizer=bert)
    ds.extend({"kept": ["a  b", ids(bert, "c  d")], "bare": ["a  b", None]})
    for _ in range(2):
        assert ds.text().compute() == {"kept": ["a  b", "c d"], "bare": ["a b", None]}
        ds.commit()
    with pytest.raises(hub.SchemaError, match="run from 0 to 28995"):
        ds["kept", 0] = [28996]


def test_truncation_cuts_the_ids_and_keeps_the_text(gpt2):
    ds = hub.Dataset("ds", schema={"text": Text(max_shape=(3,), overflow="truncate")}, tokenizer=gpt2)
    ds.append({"text": "one two three four five"})
    assert plain(ds["text", 0].compute()) == ids(gpt2, "one two three")
    assert ds["text", 0].text().compute() == "one two three four five"


def test_a_vocabulary_past_16_bits_keeps_its_ids(tiny):
    ds = hub.Dataset("ds", schema={"text": Text()}, tokenizer=letters)
    for text in ["ab", "🙂c", "d"]:
        ds.append({"text": text})
        ds.commit()
    assert plain(ds["text", ::-1].compute()) == [letters(text) for text in ["d", "🙂c", "ab"]]


def test_a_chat_reads_as_the_templates_ids():
    tokenizer = pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    chat = [{"role": "user", "content": "Two plus two?"}, {"role": "assistant", "content": "Four."}]
    ds = hub.Dataset("ds", schema={"chat": Chat()}, tokenizer=tokenizer)
    ds.extend({"chat": [chat, None]})
    with pytest.raises(hub.SchemaError, match="row 0: message 0"):
        ds["chat", 0] = [{"from": "user"}]
    ds.commit()
    assert plain(ds["chat"].compute()) == [tokenizer.apply_chat_template(chat)["input_ids"], None]
    assert ds["chat"].text().compute() == [chat, None]
    other = copy.deepcopy(tokenizer)
    other.padding_side = "left"
    assert len(hub.Dataset("ds", tokenizer=other)) == 2
    other.chat_template = "{{ messages[0].content }}"
    with pytest.raises(hub.TokenizerMismatchError):
        hub.Dataset("ds", tokenizer=other)
    forgetful = hub.Dataset("forgetful", schema={"chat": Chat()}, tokenizer=other)
    for count in (2, 40_000):
        with pytest.raises(hub.SchemaError, match="row 1: the chat template drops the text of message 1"):
            forgetful.extend({"chat": [chat[:1], chat] + [None] * count})


BAD = [
    ("nope", 1, KeyError, "no column 'nope'.*'text', 'byte'"),
    ("pair", [1, 2, 3], ValueError, r"column 'pair', row 1: expected shape \(2,\), got \(3,\)"),
    ("byte", 3.7, ValueError, "row 1: 3.7 does not fit uint8"),
    ("byte", 300, ValueError, "row 1: 300 does not fit uint8"),
    ("byte", "3", ValueError, "expected uint8, got '3'"),
    ("text", "word " * 9, ValueError, "row 1: 10 tokens exceed the limit of 4"),
    ("text", "🙂🙂🙂", ValueError, "6 tokens exceed the limit of 4"),
    ("text", "a\ud800", ValueError, "row 1: character 1 is a lone surrogate"),
    ("text", 5, ValueError, "expected a str or a list of token ids"),
    ("label", "bird", ValueError, "'bird' is not a class name"),
    ("label", 2, ValueError, "outside 0 to 1"),
]


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(("column", "value", "kind", "message"), BAD)
def test_a_bad_value_raises_at_its_assignment_and_changes_nothing(request, gpt2, large, column, value, kind, message):
    if large:
        request.getfixturevalue("tiny")
    schema = {"text": Text(max_shape=(4,)), "byte": "uint8", "pair": Tensor((2,)), "label": ClassLabel(["cat", "dog"])}
    good = {"text": "fine", "byte": 7, "pair": [1.0, 2.0], "label": 1}
    ds = hub.Dataset("ds", schema=schema, tokenizer=gpt2)
    ds.extend([good] * 6)
    values = [good.get(column)] * 6
    values[1] = value
    for key, given in [((column, 1), value), ((column, slice(None)), values), (1, {"byte": 9, column: value})]:
        with pytest.raises(kind, match=message) as raised:
            ds[key] = given
        assert isinstance(raised.value, hub.HubError)
    for rows in ([good] * 40 + [{column: value}], {column: values}):
        with pytest.raises(kind):
            ds.extend(rows)
    assert plain(list(hub.load_dataset("ds").text())) == [good] * 6


def test_writing_past_the_end_names_append():
    ds = hub.Dataset("ds", shape=(2,), schema={"n": int})
    with pytest.raises(IndexError, match="append"):
        ds["n", 2] = 1
    with pytest.raises(ValueError, match=r"3 values for 2 rows.*append"):
        ds["n", 0:3] = [1, 2, 3]


def test_a_value_is_captured_when_assigned_and_results_are_copies():
    ds = hub.Dataset("ds", shape=(1,), schema={"x": Tensor((2,), "int64")})
    array = np.array([1, 2])

    def reused():
        for value in (5, 6):
            array[:] = value
            yield {"x": array}

    ds["x", 0] = array
    ds.extend(reused())
    for _ in range(2):
        ds["x", 0].compute()[:] = ds["x"].compute()[:] = array[:] = 0
        assert plain(ds["x"].compute()) == [[1, 2], [5, 5], [6, 6]]
        ds.commit()


@pytest.mark.parametrize("count", [3, 40_000])
def test_extend_takes_tables_frames_and_tensors(count):
    numbers, texts = list(range(count)), [None if n % 3 == 1 else str(n) for n in range(count)]
    lists = [[n] * (n % 3) for n in numbers]
    ds = hub.Dataset("ds", schema={"n": "int32", "s": str, "l": Tensor(dtype="int32")})
    batch = {"n": numbers, "s": texts, "l": lists}
    for given in (pa.table(batch), pd.DataFrame(batch), batch | {"n": torch.arange(count)}):
        ds.extend(given)
    assert plain(ds.compute()) == {name: values * 3 for name, values in batch.items()}


def test_extending_from_a_view_goes_by_text_and_class_names(bert, gpt2):
    one = hub.Dataset("one", schema={"text": Text(), "label": ClassLabel(["a", "b"])}, tokenizer=bert)
    one.append({"text": "Hello  there", "label": "a"})
    other = hub.Dataset("other", schema={"text": Text(), "label": ClassLabel(["b", "a"])}, tokenizer=gpt2)
    other.extend(one)
    other.append(one[0])
    other.append({})
    other["text", 2], other["label", 2:] = one["text", 0], one["label"]
    assert plain(list(other)) == [{"text": ids(gpt2, "Hello  there"), "label": 1}] * 3


def test_part_of_a_cell_can_be_read_and_written():
    ds = hub.Dataset("ds", shape=(2,), schema={"image": Tensor((4, 4, 3), "uint8")})
    ds["image", 1, 0:2, 0:2] = np.full((2, 2, 3), 9)
    expected = np.zeros((2, 4, 4, 3), np.uint8)
    expected[1, :2, :2] = 9
    with pytest.raises(hub.SchemaError, match="row 1: 300 does not fit uint8"):
        ds["image", 1, 0, 0] = 300
    with pytest.raises(IndexError, match="row 1"):
        ds["image", 1, 9] = 1
    np.testing.assert_array_equal(ds["image"], expected)
    np.testing.assert_array_equal(ds["image", :, 1:3, 0].compute(), expected[:, 1:3, 0])
    assert ds["image"][1][0, 0, 0].compute() == 9


def test_nested_columns():
    ds = hub.Dataset("ds", schema={"meta": {"year": "int16", "by": {"name": str}}, "n": int})
    ds.append({"meta": {"year": 2001, "by": {"name": "x"}}})
    ds.append({"meta/year": 2002, "meta": {"by": None}})
    ds["meta", 0] = {"year": 1999}
    assert list(ds.schema) == ["meta/year", "meta/by/name", "n"]
    assert plain(ds["meta"].compute()) == {"year": [1999, 2002], "by/name": ["x", None]}
    assert ds["meta"]["by", "name", 0].compute() == ds["meta/by/name", 0].compute() == "x"
    with pytest.raises(hub.SchemaError, match="both a column and the group"):
        ds.add_column("meta", int)


def test_nulls_and_unwritten_cells_differ():
    ds = hub.Dataset("ds", shape=(3,), schema={"n": "float32", "t": "datetime64"})
    east = datetime.timezone(datetime.timedelta(hours=2))
    ds[0] = {"n": None, "t": datetime.datetime(2020, 1, 1, 12, tzinfo=east)}
    ds["n", 1] = 0.5
    ds.commit()
    assert isinstance(ds["n"].compute(), np.ma.MaskedArray)
    assert plain(ds["n"].compute()) == [None, 0.5, 0]
    assert ds["n", 0].compute() is None
    assert ds["t", 0].compute() == np.datetime64("2020-01-01T10:00")


def test_a_billion_unwritten_rows_cost_nothing(tmp_path):
    with hub.Dataset(tmp_path / "ds", shape=(10**9,), schema={"x": Tensor((100,))}) as ds:
        ds["x", 10**8] = np.ones(100)
    assert hub.load_dataset(tmp_path / "ds")["x", 10**8 : 10**8 + 2].compute().sum(axis=1).tolist() == [100, 0]
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 10_000


def test_reading_between_writes_makes_no_piece_and_no_commit(tmp_path):
    ds = hub.Dataset(tmp_path / "ds", shape=(50,), schema={"text": Text()}, tokenizer=letters)
    for row in range(50):
        ds["text", row] = str(row)
        assert plain(ds["text", row].compute()) == letters(str(row))
    assert not (tmp_path / "ds").exists()


def test_modes(tag):
    with pytest.raises(FileNotFoundError):
        hub.Dataset(tag)
    with hub.Dataset(tag, "x", schema={"n": int}) as ds:
        ds.append({"n": 1})
    with pytest.raises(FileExistsError, match="mode='a'"):
        hub.Dataset(tag, "x", schema={"n": int})
    with pytest.raises(hub.SchemaError, match="'n' is int64 in the dataset and float64"):
        hub.Dataset(tag, schema={"n": float})
    reader = hub.Dataset(tag, "r")
    for write in (
        lambda: reader.append({"n": 2}),
        lambda: reader.__setitem__(("n", 0), 2),
        lambda: reader[:1].__setitem__(("n", 0), 2),
        lambda: reader.__delitem__(0),
        lambda: reader.resize(9),
        lambda: reader.drop_column("n"),
        lambda: reader.attrs.update(a=1),
        lambda: reader.name_version("a"),
        lambda: reader.restore(1),
        reader.compact,
        reader.vacuum,
        reader.delete,
        lambda: ds.append({"n": 2}),
    ):
        with pytest.raises(hub.ReadOnlyError):
            write()
    replacing = hub.Dataset(tag, "w", schema={"s": str})
    replacing.append({"s": "new"})
    reader.refresh()
    assert plain(reader.compute()) == {"n": [1]}
    assert replacing.commit() == 2
    assert hub.load_dataset(tag).compute() == {"s": ["new"]}
    assert plain(hub.load_dataset(tag, version=1).compute()) == {"n": [1]}


@pytest.mark.parametrize("mode", ["w", "a", "x"])
@pytest.mark.parametrize("name", ["thesis.docx", "log/notes.txt", "pieces/mine"])
def test_no_mode_touches_someones_files(tmp_path, mode, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    for place in (tmp_path, tmp_path / name):
        with pytest.raises(hub.DatasetExistsError):
            hub.Dataset(place, mode, schema={"n": int})
    assert sorted(tmp_path.rglob("*")) == before


def test_uncommitted_work_counts_as_empty(tag, tiny):
    abandoned = hub.Dataset(tag, "x", schema={"n": int})
    abandoned.extend({"n": range(99)})
    abandoned.discard()
    abandoned.close()
    assert len(hub.Dataset(tag, "x", schema={"s": str})) == 0


def test_another_tokenizer_is_refused_on_reopening(bert, gpt2):
    hub.Dataset("tokens", schema={"text": Text()}, tokenizer=bert).close()
    hub.Dataset("plain", schema={"text": Text()}).close()
    for name, arguments in [
        ("tokens", {"tokenizer": gpt2}),
        ("tokens", {"tokenizer": "bert-base-uncased"}),
        ("tokens", {"schema": {"text": Text(tokenizer=gpt2)}}),
        ("tokens", {"schema": {"text": Text(tokenizer=False)}}),
        ("plain", {"tokenizer": bert}),
    ]:
        with pytest.raises(hub.TokenizerMismatchError, match="column 'text'"):
            hub.Dataset(name, **arguments)
    assert len(hub.Dataset("tokens", tokenizer="bert-base-cased")) == 0


def test_a_function_has_to_be_passed_again_to_write():
    hub.Dataset("ds", schema={"text": Text()}, tokenizer=lambda text: letters(text)).append({"text": "a"})
    ds = hub.Dataset("ds")
    assert plain(pickle.loads(pickle.dumps(ds))["text"].compute()) == [[97]]
    with pytest.raises(hub.TokenizerMismatchError, match="pass it again"):
        ds.append({"text": "b"})
    with pytest.raises(hub.TokenizerMismatchError):
        hub.Dataset("ds", tokenizer=lambda text: [len(text)])
    hub.Dataset("ds", tokenizer=letters).append({"text": "b"})
    assert plain(hub.load_dataset("ds")["text"].compute()) == [[97], [98]]


def test_reading_ids_imports_nothing_heavy(run, tmp_path, bert):
    hub.Dataset(tmp_path / "ds", schema={"text": Text()}, tokenizer=bert).append({"text": "Hello"})
    script = """
        import sys, hub
        heavy = {"transformers", "tokenizers", "zarr", "boto3", "torch", "PIL", "pandas"}
        assert not (heavy | {"pyarrow"}) & set(sys.modules)
        print(next(iter(hub.load_dataset(sys.argv[1]).model_inputs("text").loader(1)))["input_ids"].tolist())
        assert not heavy & set(sys.modules)
    """
    assert run(script, tmp_path / "ds").stdout.strip() == str([bert("Hello")["input_ids"]])
