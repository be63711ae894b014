import pyarrow as pa
import pytest

import hub


@pytest.fixture
def corpora(ingest, gpt2):
    return [
        ingest([{"text": f"{name} {n}" + " and" * (n % 5), "n": n} for n in range(count)], tokenizer=gpt2)
        for name, count in (("web", 60), ("code", 9))
    ]


def texts(table):
    """Each row's documents, fetched from where the table says that they are."""
    found = {}
    for line in table.to_pylist():
        ds = hub.load_dataset(line["dataset"], version=line["version"])
        found.setdefault(line["row"], []).append(ds["text"].text()[line["source_row"]].compute())
    return found


def test_it_sees_through_mixes_concats_and_filters(corpora):
    web, code = corpora
    view = hub.concat([hub.mix([web.filter(lambda n: n % 2, on="n"), code], [1, 1], length=30), code[::-2]]).shuffle()
    assert view.sources().column_names == ["row", "dataset", "version", "source_row"]
    assert texts(view.sources()) == {row: [text] for row, text in enumerate(view["text"].text())}
    assert view[3].sources().to_pylist() == [view.sources().to_pylist()[3] | {"row": 0}]
    assert view[:0].sources().schema == view.sources().schema


def test_a_packed_row_lists_its_documents_in_order(corpora, gpt2):
    packed = hub.mix(corpora, [1, 3], length=50).pack(64, "text", strategy="best_fit")
    shown = [[each for each in text.split(gpt2.eos_token) if each] for text in packed["input_ids"].text()]
    assert texts(packed.sources()) == dict(enumerate(shown))
    assert len(packed.sources()) == 50


@pytest.mark.parametrize("epoch", [0, 2])
def test_a_steps_rows_show_and_name_the_documents_that_it_trained_on(corpora, gpt2, epoch):
    packed = [ds.pack(16, "text", strategy="best_fit") for ds in corpora]
    loader = hub.mix(packed, {0: [3, 1], 4: [1, 1]}, length=12).loader(3, shuffle=True)
    loader.set_epoch(epoch)
    for batch in loader:
        step, decoded = loader.rows(loader.step - 1), gpt2.batch_decode(batch["input_ids"])
        assert step.text().compute()["input_ids"] == decoded
        documents = [[each for each in text.split(gpt2.eos_token) if each] for text in decoded]
        assert texts(step.sources()) == dict(enumerate(documents))


def test_a_document_that_is_cut_is_in_both_rows(corpora):
    table = corpora[1][:3].pack(5, "text").sources()  # With their end tokens, they have 3, 4 and 5.
    assert (table["row"].to_pylist(), table["source_row"].to_pylist()) == ([0, 0, 1, 1, 2], [0, 1, 1, 2, 2])


def test_columns_side_by_side_name_a_document_once(corpora):
    code = corpora[1][:3]
    assert code[["text"]].zip(code[["n"]]).sources()["source_row"].to_pylist() == [0, 1, 2]
    assert code[["text"]].zip(code[["n"]][::-1]).sources()["source_row"].to_pylist() == [0, 2, 1, 2, 0]


def test_the_version_is_one_that_has_the_rows(corpora, tmp_path):
    ds = hub.Dataset(tmp_path / "ds", schema={"text": str})
    ds.append({"text": "new"})
    assert texts(ds.sources()) == {0: ["new"]}
    packed = corpora[1].pack(8, "text")
    corpora[1].append({"text": "later", "n": 0})
    assert set(packed.sources()["version"].to_pylist()) == {corpora[1].commit() - 1}


def test_files_have_no_version_and_lists_no_dataset(tmp_path):
    hub.View({"n": [1, 2]}).export(path := tmp_path / "rows.parquet")
    table = hub.concat([hub.scan(path)[1:], hub.View({"n": [7]})]).sources()
    assert isinstance(table, pa.Table)
    assert table.drop_columns("row").to_pylist() == [
        {"dataset": str(path), "version": None, "source_row": 1},
        {"dataset": None, "version": None, "source_row": 0},
    ]
