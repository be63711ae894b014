import json

import numpy as np
import pytest

import hub
from hub.notebook import mixture

SCHEDULE = {0: [3, 1], 80: [1, 3]}


@pytest.fixture
def corpora(ingest, gpt2):
    return [
        ingest([{"text": "a" + " b" * (n % 7), "source": number} for n in range(count)], tokenizer=gpt2)
        for number, count in enumerate((200, 12))
    ]


@pytest.mark.parametrize("rows", [slice(None), slice(33, 101)])
def test_each_source_has_its_rows_tokens_and_repeats_by_stage(corpora, rows):
    view = hub.mix(corpora, SCHEDULE, length=120)[rows]
    which, sizes = view["source"].compute(), view.lengths("text")
    sources, cut = view.describe().sources, 80 - (rows.start or 0)
    assert json.loads(json.dumps(sources)) == sources
    for number, (ds, source) in enumerate(zip(corpora, sources, strict=True)):
        assert (source["source"], source["available"], source["estimated"]) == (ds.url, len(ds), False)
        assert [stage["first_row"] for stage in source["stages"]] == [0, cut]
        for found, part in zip([source, *source["stages"]], [slice(None), slice(cut), slice(cut, None)], strict=True):
            mine = sizes[part][which[part] == number]
            assert (found["rows"], found["tokens"], found["repeats"]) == (len(mine), mine.sum(), len(mine) / len(ds))


def test_it_shows_as_text_and_in_a_notebook(corpora):
    described = hub.mix([ds.pack(10, "text") for ds in corpora], SCHEDULE, length=120).describe()
    for shown in (repr(described), described._repr_html_()):
        assert all(words in shown for words in ("70 (58.3%)", "700 (58.3%)", "from row 80", "8.333× its 6"))


def test_it_looks_through_what_keeps_the_draws(corpora):
    view = hub.mix(corpora, [1, 1], length=40)
    for over in (view.model_inputs("text"), view.pack(8, "text"), view.shuffle(), view.map(lambda row: row)):
        assert over.describe().sources == view.describe().sources
    assert [source["tokens"] for source in view["source"].describe().sources] == [None, None]
    assert "tokens" not in repr(view["source"].describe())
    assert not view[::2].describe().sources
    assert not corpora[0].describe().sources


def test_trillions_of_rows_with_nulls(corpora):
    corpora[1]["source", :6] = [None] * 6
    view = hub.mix(corpora, [1, 1], length=12 * 10**12)
    described = view.describe()
    assert described.sources[1]["tokens"] == 5 * 10**11 * corpora[1].lengths("text").sum()
    assert described["source"]["rows"] == len(view)
    assert described["source"]["nulls"] == pytest.approx(len(view) / 4, rel=0.01)
    assert {"nulls", "classes"} <= described["source"]["sampled"].keys()


def test_many_draws_are_estimated(monkeypatch):
    monkeypatch.setattr(mixture, "SAMPLE_ROWS", 512)
    sizes = np.arange(20_000) // 1000 + 1
    texts = hub.View([str(size) for size in sizes]).tokens(lambda text: [1] * int(text) if text.isdigit() else [])
    described = hub.mix([texts], [1], length=10_000).describe()
    assert described.sources[0]["estimated"]
    assert described.sources[0]["tokens"] == pytest.approx(10_000 * sizes.mean(), rel=0.05)
    assert "* from a sample" in repr(described)


def test_a_tiny_share_of_a_source_has_no_exponent():
    assert "<0.001× its 100,000" in repr(hub.mix([hub.View(range(100_000))], [1], length=9).describe())
