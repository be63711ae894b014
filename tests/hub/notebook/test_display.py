import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hub
from hub.schema import Bytes, Chat, ClassLabel, Json, Tensor, Text
from hub.storage.read import shard
from tests.conftest import pretrained
from tests.hub.notebook.pages import Page

TEXTS = ["Tokenization is unbelievable.", "日本語 🙂 ok", "third\nrow"]
CHAT = [{"role": "user", "content": "What is 2+2?"}, {"role": "assistant", "content": "It is four 🙂"}]


def texts(tag, tokenizer, values=TEXTS, **options):
    ds = hub.Dataset(tag, schema={"text": Text(**options)}, tokenizer=tokenizer)
    ds.extend({"text": values})
    return ds


@pytest.fixture
def loaded(monkeypatch):
    """The decoded size of each run of chunks that is read."""
    sizes, load = [], shard.load

    def counting(wanted):
        wanted = list(wanted)
        sizes.extend(len(chunks) * each.stride for each, chunks in wanted)
        load(wanted)

    monkeypatch.setattr(shard, "load", counting)
    return sizes


def test_the_plain_repr_says_what_it_is_and_reads_nothing(tmp_path, bert):
    texts(tmp_path / "ds", bert).close()
    shutil.rmtree(tmp_path / "ds" / "pieces")
    shutil.rmtree(tmp_path / "ds" / "tokenizers")
    ds = hub.load_dataset(tmp_path / "ds")
    assert f"Dataset {ds.url}\n3 rows, 1 column, version 1, " in repr(ds)
    assert "text  Text()  ids by bert-base-cased" in repr(ds)
    assert "2 rows" in repr(ds[1:]) and repr(ds["text", 0]).startswith("Row of ")
    assert "transformed" in repr(ds.map(lambda row: 1 / 0))
    assert ds._ipython_key_completions_() == ["text"]


def test_a_damaged_stale_or_failing_view_says_so(tmp_path, bert):
    ds = texts(tmp_path / "ds", bert)
    assert "division by zero" in Page(ds.map(lambda row: 1 / 0)).texts("hub-problem")[0]
    stale = ds[1:]
    del ds[0]
    assert "deleted or moved" in repr(stale) and "deleted or moved" in Page(stale).text
    ds.close()
    shutil.rmtree(tmp_path / "ds" / "pieces")
    page = Page(hub.load_dataset(tmp_path / "ds"))
    assert "2 rows" in page.text and "missing" in page.texts("hub-problem")[0]


def test_showing_commits_nothing(tag, bert):
    ds = texts(tag, bert)
    for view in (ds, ds.shuffle(), ds.model_inputs("text"), ds.search("row"), hub.concat([ds, ds]), ds.batch(2)):
        assert "uncommitted writes" in repr(view)
        assert not Page(view).texts("hub-problem")
        assert view.describe() and repr(view.show())
    assert ds.version == 0


@pytest.mark.parametrize("name", ["bert-base-cased", "gpt2", "t5-small"])
@pytest.mark.parametrize("keep_text", [True, False])
def test_chips_hold_the_stored_ids_and_whole_characters(tmp_path, name, keep_text):
    ds = texts(tmp_path / "ds", pretrained(name), keep_text=keep_text)
    buffered = Page(ds)
    ds.commit()
    page = Page(ds)
    assert page.chips == buffered.chips
    assert [each for _, ids in page.chips for each in ids] == np.concatenate(ds["text"].compute()).tolist()
    expected = TEXTS if keep_text else ds["text"].text().compute()
    shown = [each.removeprefix("·") for each in page.texts("hub-tokens")]  # a token that decodes to nothing
    assert shown == [each.replace("\n", "↵") for each in expected]
    assert "\ufffd" not in page.text
    assert name != "gpt2" or any(len(ids) > 1 for _, ids in page.chips)
    assert name != "bert-base-cased" or not keep_text or "🙂" in page.texts("hub-unknown")


def test_truncated_text_is_struck_out(tmp_path, bert):
    ds = texts(tmp_path / "ds", bert, ["one two three four"], max_shape=(2,), overflow="truncate")
    assert Page(ds).texts("s") == [" three four"]


def test_a_function_tokenizer_shows_text_and_ids(tmp_path):
    texts(tmp_path / "ds", lambda text: list(text.encode()), ["ab"]).close()
    assert Page(hub.load_dataset(tmp_path / "ds")).texts("hub-tokens") == ["ab97 98 "]


def test_a_chat_marks_the_tokens_that_carry_loss(tmp_path):
    ds = hub.Dataset(
        tmp_path / "ds", schema={"chat": Chat()}, tokenizer=pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    )
    ds.extend({"chat": [CHAT, [{"role": "user", "content": "word " * 900}, CHAT[1]]]})
    ds.commit()
    for view in (ds, ds.model_inputs("chat")):
        assert "".join(Page(view).texts("hub-loss")) == "It is four 🙂<|im_end|>" * 2
    assert Page(ds[:1].text()).texts("hub-role") == ["user", "assistant"]
    assert Page(ds[1:].search("four")).texts("mark") == ["four"]


def test_packed_rows_show_their_documents(tmp_path, gpt2):
    page = Page(texts(tmp_path / "ds", gpt2).pack(64))
    assert page.texts("hub-document") == [each.replace("\n", "↵") + "<|endoftext|>" for each in TEXTS]
    assert "64 tokens, 3 documents, " in page.text


@pytest.mark.parametrize("tokenized", [True, False])
def test_matches_are_highlighted_even_far_into_a_text(tmp_path, gpt2, tokenized):
    values = ["nothing", "an unbelievable tale", "filler " * 900 + "I believe it", "x " * 40_000 + "believe"]
    ds = texts(tmp_path / "ds", gpt2 if tokenized else None, values)
    page = Page(ds.search("beli.v", regex=True).shuffle()[["text"]])
    assert "".join(page.texts("mark")) == "believ" * 2
    assert page.text.count("further on") == 1


def test_each_type_has_a_cell(tag):
    schema = {"label": ClassLabel(["no", "yes"]), "x": "float32", "when": "datetime64[s]", "json": Json()}
    schema |= {"bytes": Bytes(), "grid": Tensor((None, None), "int16"), "pair": Tensor((2,))}
    ds = hub.Dataset(tag, schema=schema)
    row = ["yes", 1.5, np.datetime64("2020-01-02T03:04:05"), {"a": [1]}, b"\0b", np.arange(12).reshape(3, 4), [1, 2]]
    ds.extend([dict(zip(schema, row)), dict.fromkeys(schema)])
    ds.resize(3)
    ds.commit()
    first = ["yes", "1.5", "2020-01-02T03:04:05", '{"a": [1]}', r"b'\x00b'2 B"]
    first += ["[0, 1, 2, 3, 4, 5, 6, 7, …]int16[3, 4]", "[1, 2]float32[2]"]
    assert Page(ds).texts("td") == first + ["null"] * 7 + ["unwritten"] * 7
    assert Page(ds[:2].map(lambda row: row)).texts("td") == first + ["null"] * 7
    assert Page(hub.View([{"a": 1, "b": "two"}])).texts("td") == ["1", "two"]


def test_a_scanned_file_is_shown_and_described(tmp_path):
    pq.write_table(pa.table({"n": [1, 2], "text": ["one", None]}), tmp_path / "a.parquet")
    view = hub.scan(tmp_path / "a.parquet")
    assert Page(view).texts("td") == ["1", "one", "2", "null"]
    assert view.describe()["text"]["nulls"] == 1


def test_a_loader_shows_its_next_rows_and_stays_where_it_is(tmp_path):
    ds = hub.Dataset(tmp_path / "ds", schema={"n": "int64"})
    ds.extend({"n": range(100)})
    for view in (ds, hub.mix([ds[:50], ds[50:]], [1, 3], length=40)):
        loader = view.loader(4, shuffle=True, rank=1, world_size=2)
        loader.set_epoch(2)
        next(iter(loader))
        state = loader.state_dict()
        shown = Page(loader).texts("td")
        assert "epoch 2 at row 8" in repr(loader) and "rank 1 of 2" in repr(loader)
        assert loader.state_dict() == state
        assert shown == [str(each) for each in next(iter(loader))["n"]]


def test_show_pages(tmp_path, bert):
    ds = texts(tmp_path / "ds", bert, [f"row {number}" for number in range(50)])
    assert (
        repr(ds.show(2, start=10)) == "    text\n10  row 10\n11  row 11\nRows 10 to 11 of 50. Next: show(2, start=12)."
    )
    assert Page(ds.show(start=45)).texts("hub-tokens") == [f"row {number}" for number in range(45, 50)]
    assert Page(ds.show(start=-1)).texts("hub-tokens") == ["row 49"]
    assert "No rows" in repr(ds.show(start=99)) and "No rows" in Page(ds[:0]).text
    with pytest.raises(hub.UsageError, match="n is a whole number"):
        ds.show(-1)


def test_users_text_stays_text(tmp_path, bert):
    evil = '"><script>alert(1)</script>\x1b[2J\x9b\u202e'
    ds = hub.Dataset(tmp_path / "ds", schema={'<script>"': Text(), "label": ClassLabel([evil]), "json": Json()})
    ds.append({'<script>"': evil, "label": evil, "json": {evil: evil}})
    ds.commit(evil)
    for shown in (ds, ds.tokens(bert), ds.search(evil), ds.describe(), ds.show(), ds[["label"]].loader(1)):
        page = Page(shown)
        assert not page.texts("script") and not page.texts("hub-problem")
        assert not set("\x1b\x9b\u202e") & set(page.html + repr(shown))
    assert Page(ds).text.count('"><script>alert(1)</script>\\x1b[2J') >= 3


def test_a_huge_cell_is_read_only_in_part(tag, gpt2, loaded, request):
    schema = {"text": Text(), "plain": Text(tokenizer=False), "json": Json(), "bytes": Bytes(), "array": Tensor()}
    noise = np.random.default_rng(0).bytes(25_000_000)
    with hub.Dataset(tag, schema=schema, tokenizer=gpt2) as ds:
        huge = {"text": np.arange(25_000_000) % 50_000, "plain": noise.hex(), "json": [noise.hex()], "bytes": noise * 2}
        ds.append(huge | {"array": np.zeros(12_500_000, np.float32)})
    relay = request.getfixturevalue("relay") if tag.startswith("s3:") else None
    ds = hub.load_dataset(tag)
    for view in (ds, ds.text(), hub.concat([ds, ds]).shuffle(), ds["plain", 0]):
        page = Page(view)
        assert "50.0 MB" in page.text and len(page.html) < 50_000
    assert "25,000,000 tokens" in Page(ds).text and len(repr(ds.show())) < 1000
    assert 0 < sum(loaded) < 1_000_000
    if relay:
        stored = sum(each.size for each in ds._handle.store.list("tokenizers/"))
        assert 0 < sum(each.bytes for each in relay.log) - stored < 1_000_000


def test_a_wide_dataset_gives_a_small_page(tmp_path):
    ds = hub.Dataset(tmp_path / "ds", schema={f"column {number}": Text() for number in range(500)})
    ds.extend([dict.fromkeys(ds.columns, "word " * 200)] * 5)
    ds["column 499", 3] = "needle"
    page = Page(ds)
    assert len(page.html) < 60_000 and "488 more columns" in page.text and "500 columns" in page.text
    assert len(repr(ds)) < 2000 and len(ds.describe()._repr_html_()) < 60_000
    assert Page(ds.search("needle", on="column 499")).texts("mark") == ["needle"]
    ds.discard()


def test_a_column_is_shown_by_its_field_whatever_its_name(tmp_path, gpt2):
    packed = texts(tmp_path / "ds", gpt2).pack(64)
    renamed = packed.rename({"input_ids": "a", "labels": "b", "position_ids": "c"})
    assert len(Page(packed).texts("hub-document")) == 3
    assert Page(renamed).texts("td") == Page(packed).texts("td")
    assert Page(renamed).texts("hub-no-loss") == Page(packed).texts("hub-no-loss")


def test_only_a_chat_column_is_shown_as_messages(tmp_path):
    ds = hub.Dataset(tmp_path / "ds", schema={"chat": Chat(), "json": Json()})
    ds.append({"chat": CHAT, "json": CHAT})
    for view in (ds, ds.map(lambda row: row)):
        assert Page(view).texts("hub-role") == ["user", "assistant"]
        assert Page(view).texts("td")[1].startswith('[{"role": "user"')


@pytest.mark.filterwarnings("error")
def test_lists_of_ids_and_nulls_inside_a_batch(tmp_path, gpt2):
    ds = hub.Dataset(tmp_path / "ds", schema={"text": Text(), "x": "float32"}, tokenizer=gpt2)
    ds.extend({"text": ["one two three", ""], "x": [1.5, None]})
    cut = ds[["text"]].map(lambda ids: ids.tolist()[:2], on="text")
    assert Page(cut).texts("hub-tokens") == ["one two", ""]
    assert cut.describe()["text"]["lengths"]["unit"] == "tokens"
    assert Page(ds["x"].batch(2)).texts("td") == ["[1.5, null]float32[2]"]
