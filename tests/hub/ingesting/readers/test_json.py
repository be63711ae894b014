import json
import math

import pytest

import hub
from hub.ingesting.readers import json as reader
from tests.hub.ingesting.helpers import jsonl, rows_of, write

ROWS = [{"text": 'é \u2028 "quoted" ]}, \\' * number, "n": 10**number} for number in range(12)]


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("a.jsonl", b"\xef\xbb\xbf" + jsonl(ROWS).replace(b"\n", b"\r\n\r\n").rstrip(), {}),
        ("a.ndjson", jsonl(ROWS).decode().encode("utf-16"), {"encoding": "utf-16"}),
        ("a.json", jsonl(ROWS), {}),
        ("a.json", "\ufeff" + json.dumps(ROWS, indent=2, ensure_ascii=False), {}),
        ("a.json", json.dumps({"version": [1], "data": ROWS, "more": 2}), {"key": "data"}),
    ],
)
def test_forms(tmp_path, ingest, monkeypatch, name, data, options):
    monkeypatch.setattr(reader, "STEP", 7)
    assert rows_of(ingest(write(tmp_path / name, data), **options)) == ROWS


def test_the_nan_that_python_writes(tmp_path, ingest):
    assert math.isnan(ingest(write(tmp_path / "a.jsonl", jsonl([{"x": math.nan}])))["x", 0].compute())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"a": "cut', "not JSON"),
        (b"[1]", "an object"),
        (b'{"a": "\xe9"}', "encoding="),
        (b'{"a": "\\ud800"}', "surrogate"),
    ],
)
def test_a_broken_line_is_named_or_skipped(tmp_path, ingest, line, message):
    path = write(tmp_path / "a.jsonl", b'{"a": "x"}\n\n' + line + b'\n{"a": "y"}\n')
    with pytest.raises(hub.HubError, match=rf"a\.jsonl, line 3: .*{message}"):
        ingest(path)
    with pytest.warns(UserWarning, match="line 3"):
        assert rows_of(ingest(path, on_error="skip")["a"]) == ["x", "y"]


@pytest.mark.parametrize("end", ["", "\n", "\n\n"])
@pytest.mark.parametrize("blanks", [0, 1, 2])
def test_a_value_that_does_not_fit_is_named_by_its_line(tmp_path, ingest, blanks, end):
    path = write(tmp_path / "a.jsonl", '{"a": 1}\n' * 50 + "\n" * blanks + '{"a": "x"}' + end)
    with pytest.raises(hub.SchemaError, match=rf"a\.jsonl, line {51 + blanks}: "):
        ingest(path, schema={"a": int})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"a": 1},\n{"a": }]', "line 2"),
        ('[{"a": 1}', "the end"),
        ('{"data": [{"a": 1}]}', "key='data'"),
        ("[1]", "an object"),
    ],
)
def test_a_broken_array(tmp_path, ingest, text, message):
    with pytest.raises(hub.InputError, match=rf"a\.json.*{message}"):
        ingest(write(tmp_path / "a.json", text))


def test_zstd_with_a_long_window(tmp_path, ingest):
    data = b'{"text": "ash"}\n'
    frame = b"\x28\xb5\x2f\xfd\x00" + bytes([(31 - 10) << 3])  # a window of 2**31, which one raw block follows
    path = write(tmp_path / "a.jsonl.zst", frame + (len(data) << 3 | 1).to_bytes(3, "little") + data)
    assert ingest(path)["text"].compute() == ["ash"]
