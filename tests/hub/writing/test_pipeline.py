"""Pieces that are stored in the background."""

import threading

import pytest

import hub
from hub.writing import pipeline

SCHEMA = {"a": int, "b": int}
GOOD, BAD = {"a": 1, "b": 1}, {"a": 1, "b": "no number"}
WRITES = {
    "columns": lambda ds: ds.extend({"a": [1] * 9, "b": ["no number"] * 9}),
    "rows": lambda ds: ds.extend(iter([GOOD] * 90 + [BAD])),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_failed_write_stores_nothing_after_it_raised(tiny, monkeypatch, name):
    raised, late, write_piece = threading.Event(), [], pipeline.write_piece
    submit, futures = pipeline.threads.stages.submit, []

    def slow(*arguments):
        late.append(raised.wait(0.2))
        return write_piece(*arguments)

    monkeypatch.setattr(pipeline, "write_piece", slow)
    monkeypatch.setattr(pipeline.threads.stages, "submit", lambda *call: futures.append(submit(*call)) or futures[-1])
    with hub.Dataset("ds", schema=SCHEMA) as ds:
        with pytest.raises(hub.SchemaError):
            WRITES[name](ds)
        raised.set()
        for future in futures:
            future.wait()
        assert futures and not any(late) and len(ds) == 0
