"""The readers that make no Python object for each row, beside plain ones."""

import json
import random
import sys

import pytest

import hub
from hub.errors import HubError
from hub.ingesting import block
from hub.ingesting.readers import jsonl, lines
from hub.ingesting.readers.jsonl_strings import string_columns

TEXTS = [
    "",
    "a",
    "2020-01-02",
    "2020-01-02T03:04:05",
    "NaN",
    "null",
    "1",
    "é東🙂",
    '"}\n{\\',
    "\0\x1f\x7f",
    "\u2028\ufeff",
]
ODD_VALUES = [
    *b'null true 1 -0 1.0 1e400 NaN Infinity 18446744073709551616 [] {} ["a"] {"a":"b"} [{"role":"user"}]'.split(),
    *rb'"\ud800" "\udc00" "\ud800\u0041" "\ud800\ud800" "\ud83d\ude42" "\u00" "\x41" "\/" "\u0000" "\U0041"'.split(),
    *[b'"%s"' % each for each in (b"\xff", b"\xc3", b"\xed\xa0\x80", b"\xc0\x80", b"\xf4\x90\x80\x80", b"\t", b"}\n")],
]
ODD_PARTS = [
    *(bytes([each]) for each in b'\0\t\n\r\x0b\x0c ,:"\\{}[]/\xa0\xef'),
    b"\xef\xbb\xbf",
    b"/**/",
    b"null",
    b"{}",
]


def random_lines(rng):
    keys = rng.sample(["text", "id", "é", "a/b", ""], rng.randint(1, 3))

    def dumps(value):
        return json.dumps(value, ensure_ascii=rng.random() < 0.5).encode()

    def line():
        pairs = [[dumps(key), dumps(rng.choice(TEXTS))] for key in rng.sample(keys, len(keys))]
        match rng.randrange(40):
            case 0 | 1 | 2:
                rng.choice(pairs)[1] = rng.choice(ODD_VALUES)
            case 3:
                pairs.append([dumps(rng.choice([*keys, "other"])), rng.choice([b'"again"', b"null"])])
            case 4:
                pairs.pop()
        return b"{%s}" % b", ".join(map(b": ".join, pairs)) + rng.choice([b"\n", b"\r\n"])

    data = b"".join(line() for _ in range(rng.randint(1, 5)))
    for _ in range(rng.choice([0, 0, 1, 2])):
        at = rng.choice([rng.randrange(len(data)), rng.choice([0, *lines.line_ends(data)]) + rng.randint(0, 1)])
        data = data[:at] + rng.choice(ODD_PARTS) + data[at + rng.randint(0, 1) :]
    return data


def test_string_columns_are_what_python_reads():
    rng, taken = random.Random(0), 0
    for _ in range(4000):
        data = random_lines(rng)
        if columns := string_columns(data, lines.line_ends(data)):
            rows = [json.loads(line.decode()) for line in data.split(b"\n")[:-1]]
            assert all(row.keys() == columns.keys() for row in rows), data
            expected = [(key, [row[key] for row in rows]) for key in rows[0]]
            assert [(key, column.to_list()) for key, column in columns.items()] == expected, data
            taken += 1
    assert 1200 < taken < 2800


def outcome(source, target, **options):
    try:
        ds = hub.ingest(source, target, **options)
    except HubError as error:
        return type(error), str(error)
    return ds.schema, repr(ds.to_arrow().to_pylist())


@pytest.mark.filterwarnings("ignore")
def test_json_lines_give_the_same_rows_types_and_errors_either_way(tmp_path, monkeypatch):
    monkeypatch.setattr(block, "BLOCK_BYTES", 64)
    monkeypatch.setattr("hub.ingesting.files.layers.File.chunks", lambda file: iter(file.stream.readline, b""))
    rng, source, schema = random.Random(1), tmp_path / "rows.jsonl", hub.schema
    types = [schema.Json(), schema.Bytes(), schema.Scalar("int64"), schema.Scalar("datetime64[s]"), schema.Chat()]
    for trial in range(80):
        source.write_bytes(random_lines(rng))
        options = {
            "on_error": rng.choice(["raise", "skip"]),
            "schema": {"text": rng.choice(types)} if trial % 2 else None,
        }
        found = []
        for least in (1, sys.maxsize):
            monkeypatch.setattr(jsonl, "COLUMNS_FROM_BYTES", least)
            found.append(outcome(source, tmp_path / f"{trial}-{least}", **options))
        assert found[0] == found[1], source.read_bytes()


@pytest.mark.filterwarnings("ignore")
def test_text_lines_are_those_that_python_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(block, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(lines, "STEP_BYTES", 100)
    rng, source = random.Random(0), tmp_path / "lines.txt"
    blanks = [char for char in map(chr, range(0x3001)) if char.isspace()]
    parts = [*blanks, *"\n" * 30, "\r\n", "a", "é東", "\0", "\u180e", "\u200b", "\ufeff", "\udcff"]
    source.write_bytes(("first" + "".join(rng.choices(parts, k=8000)) + "last").encode(errors="surrogateescape"))
    every = source.read_text("utf-8", "surrogateescape").split("\n")
    ds = hub.ingest(source, tmp_path / "good", on_error="skip")
    assert ds.to_arrow()["text"].to_pylist() == [each for each in every if each.strip() and "\udcff" not in each]
    bad = next(number for number, each in enumerate(every, 1) if "\udcff" in each)
    with pytest.raises(HubError, match=f"line {bad}: it is not UTF-8"):
        hub.ingest(source, tmp_path / "bad")
