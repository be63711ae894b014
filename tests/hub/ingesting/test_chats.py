import copy
import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hub
from hub.processing import text as processing
from hub.schema import Chat, Json
from tests.conftest import pretrained
from tests.hub.ingesting.helpers import jsonl, rows_of, write
from tests.schema.test_messages import ANSWER, ASK, TIDE, WIND, calling

TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson(sort_keys=true) }}<|im_end|>{% endif %}{{ mood }}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% if m.tool_calls %}{{ m.tool_calls | tojson(sort_keys=true) }}{% endif %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SYSTEM, RESULT = {"role": "system", "content": "Be brief."}, {"role": "tool", "content": "12"}
OPENAI = [
    {"messages": [ASK, {**ANSWER, "weight": 0}, ASK, ANSWER]},
    {"messages": [ASK, calling("tide", port="Ys"), RESULT, ANSWER], "tools": [TIDE]},
    {
        "messages": [ASK, calling("wind", day="3")],
        "tools": [WIND],
        "chat_template_kwargs": {"mood": "calm", "terse": False},
    },
]
STORED = [OPENAI[0]["messages"], *OPENAI[1:]]
TURNS = [{"from": "human", "value": "Tide?"}, {"from": "gpt", "value": "Noon."}]
CALL = [
    {"from": "function_call", "value": '{"name": "tide", "arguments": {"port": "Ys"}}'},
    {"from": "observation", "value": "12"},
]
SHAREGPT = [
    {"id": "a", "conversations": TURNS, "system": "Be brief.", "tools": ""},
    {"id": "b", "conversations": [TURNS[0], *CALL, TURNS[1]], "system": "", "tools": json.dumps([TIDE["function"]])},
]


@pytest.fixture(scope="module")
def tokenizer():
    tokenizer = copy.deepcopy(pretrained("HuggingFaceTB/SmolLM2-135M-Instruct"))
    tokenizer.chat_template = TEMPLATE
    return tokenizer


@pytest.fixture(params=["rows", "jsonl", "json", "parquet", "pandas", "scan", "datasets", "datasets' parquet"])
def travelled(request, tmp_path):
    def travel(rows):
        if request.param == "rows":
            return rows
        if request.param == "json":
            return write(tmp_path / "a.json", json.dumps(rows))
        path = write(tmp_path / "a.jsonl", jsonl(rows))
        if request.param == "jsonl":
            return path
        parquet = tmp_path / "a.parquet"
        if request.param.startswith("datasets"):
            import datasets

            loaded = datasets.Dataset.from_json(str(path), cache_dir=str(tmp_path / "cache"))
            return loaded if request.param == "datasets" else loaded.to_parquet(parquet) and parquet
        table = pa.Table.from_struct_array(pa.array(rows))
        pq.write_table(table, parquet)
        return {"parquet": parquet, "pandas": table.to_pandas(), "scan": hub.scan(parquet)}[request.param]

    return travel


def test_openai_rows_give_the_prompt_that_transformers_gives(ingest, travelled, tokenizer):
    ds = ingest(travelled(OPENAI), tokenizer=tokenizer)
    assert rows_of(ds["messages"].text()) == STORED
    assert rows_of(ds["messages"]) == [
        tokenizer.apply_chat_template(row["messages"], tools=row.get("tools"), **row.get("chat_template_kwargs", {}))[
            "input_ids"
        ]
        for row in OPENAI
    ]


def test_sharegpt_rows_keep_their_system_prompt_and_tools(ingest, travelled, tokenizer):
    ds = ingest(travelled(SHAREGPT), tokenizer=tokenizer)
    assert rows_of(ds["id"]) == ["a", "b"]
    assert rows_of(ds["conversations"].text()) == [[SYSTEM, ASK, ANSWER], STORED[1]]
    assert "Be brief." in tokenizer.decode(ds["conversations", 0].compute())


def test_tools_that_first_appear_late_reach_their_chat(ingest, tmp_path, small_blocks):
    ds = ingest(write(tmp_path / "a.jsonl", jsonl(OPENAI[:1] * 200 + OPENAI)))
    assert ds.schema == {"messages": Chat()}
    assert rows_of(ds["messages"]) == STORED[:1] * 200 + STORED


def test_an_append_takes_tools_too(tag):
    hub.ingest(OPENAI[:1], tag)
    assert rows_of(hub.ingest(OPENAI[1:], tag, mode="a")["messages"]) == STORED


def test_stored_tools_go_into_their_chats_when_those_are_tokenized(tag, ingest, tokenizer):
    ds = hub.Dataset(tag, schema={"messages": Chat(), "tools": Json()})
    ds.append(OPENAI[1])
    assert rows_of(ingest(ds)) == [OPENAI[1]]
    assert rows_of(ingest(ds, tokenizer=tokenizer)["messages"].text()) == [STORED[1]]


def test_a_csv_of_json_text(ingest, tmp_path):
    with (path := tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        lines = [
            [json.dumps(row["messages"]), json.dumps(row["tools"]) if "tools" in row else ""] for row in OPENAI[:2]
        ]
        csv.writer(file).writerows([["messages", "tools"], *lines])
    assert rows_of(ingest(path, schema={"messages": Chat()})) == [{"messages": chat} for chat in STORED[:2]]


def test_pairs_get_the_tools_in_each_column_and_the_system_prompt_once(ingest, travelled):
    row = {"prompt": [ASK], "rejected": [ANSWER], "tools": [TIDE], "system": "Be brief."}
    answers = [calling("tide", port="Ys"), calling("wind", day="3")]
    ds = ingest(travelled([{**row, "chosen": [answer]} for answer in answers]))
    assert rows_of(ds[["prompt", "chosen", "rejected"]]) == [
        {
            name: {"messages": messages, "tools": [TIDE]}
            for name, messages in {"prompt": [SYSTEM, ASK], "chosen": [answer], "rejected": [ANSWER]}.items()
        }
        for answer in answers
    ]


def test_columns_that_only_share_a_name_or_have_no_chat_stay(ingest):
    rows = [{"messages": [ASK], "tools": ["saw"]}]
    assert rows_of(ingest(rows)) == rows
    rows = [{"messages": None, "system": "Be brief."}, {"messages": [ASK], "system": None}]
    assert rows_of(ingest(rows)) == rows
    assert rows_of(ingest(OPENAI[1:2], schema={"messages": Json()})) == OPENAI[1:2]
    assert rows_of(ingest(OPENAI[1:2], columns="messages")) == [{"messages": OPENAI[1]["messages"]}]


@pytest.mark.parametrize(
    ("row", "tokenized"),
    [
        ({"id": "a", "prompt": "Tide?", "messages": [ASK, ANSWER]}, ["messages"]),
        ({"text": "Tide?", "messages": [ASK, ANSWER]}, ["text"]),
        ({"id": "a", "prompt": "Tide?", "completion": " Noon."}, ["prompt", "completion"]),
        ({"prompt": "Tide?", "chosen": "Noon.", "rejected": "No.", "source": "x"}, ["prompt", "chosen", "rejected"]),
        ({"chosen": [ASK, ANSWER], "rejected": [ASK, ANSWER], "messages": [ASK]}, ["chosen", "rejected"]),
        ({"prompt": [ASK], "completion": [ANSWER]}, ["prompt"]),
        ({"sentence": "High tide is at noon.", "tags": ["sea"]}, ["sentence"]),
    ],
)
def test_the_columns_that_are_tokenized(ingest, tokenizer, row, tokenized):
    for source in ([row], hub.View([row])):
        [stored] = rows_of(ingest(source, tokenizer=tokenizer))
        assert [name for name in row if stored[name] != row[name]] == tokenized


@pytest.mark.parametrize(
    "row",
    [{"id": "a long identifier", "n": 1}, {"source": "web", "dialog": [{"speaker": "Ada", "says": "Tide?"}]}],
)
def test_a_side_column_is_not_tokenized_unasked(ingest, tokenizer, row):
    for source in ([row], hub.View([row])):
        with pytest.raises(hub.UsageError, match="Which column"):
            ingest(source, tokenizer=tokenizer)


@pytest.mark.parametrize("bad", [{"messages": [ASK, {"role": "assistant"}]}, {"messages": [ASK], "tools": "[{"}])
def test_a_bad_chat_is_reported_at_its_line(ingest, tmp_path, tokenizer, bad):
    path = write(tmp_path / "a.jsonl", jsonl([{"id": "a", **row} for row in (OPENAI[0], bad)]))
    with pytest.raises(hub.SchemaError, match="line 2: column 'messages'"):
        ingest(path, tokenizer=tokenizer)
    with pytest.warns(UserWarning, match="skipped 1"):
        assert len(ingest(path, tokenizer=tokenizer, on_error="skip")) == 1


def test_chats_with_tools_are_searched_changed_and_exported(ingest, tmp_path, tokenizer):
    ds = hub.ingest(OPENAI, tmp_path / "source", tokenizer=tokenizer)
    assert ds.search("Noon").indices().tolist() == [0, 1]
    assert ds.search("Ys").indices().tolist() == [1]
    assert ds.text().describe()["messages"]["lengths"]["total"] == 10
    assert "2 messages, 1 tool" in ds.text()._repr_html_()
    lowered = ingest(ds.text().transform(processing.lowercase).tokens())
    assert lowered.schema == ds.schema
    assert lowered["messages", 2].text().compute() == {
        **STORED[2],
        "messages": [{**ASK, "content": "tide?"}, OPENAI[2]["messages"][1]],
    }
    ds.text().export(tmp_path / "a.jsonl")
    ds.text().export(tmp_path / "a.parquet")
    for source in (tmp_path / "a.jsonl", tmp_path / "a.parquet", ds.text().to_huggingface(), ds.text().to_pandas()):
        assert rows_of(ingest(source, tokenizer=tokenizer)) == rows_of(ds)
