import struct

import numpy as np
import pytest

import hub
from tests.plain import plain

DOCUMENTS = [[[5, 6], [7, 50256]], [], [[50256]], [[9] * 20]]
ROWS = [[token for sequence in document for token in sequence] for document in DOCUMENTS]


def save(prefix, dtype="<u2", code=8):
    """The layout of Megatron-LM's IndexedDatasetBuilder, with several sequences in a document."""
    lengths = [len(sequence) for document in DOCUMENTS for sequence in document]
    prefix.with_suffix(".bin").write_bytes(np.array([token for row in ROWS for token in row], dtype).tobytes())
    prefix.with_suffix(".idx").write_bytes(
        b"MMIDIDX\0\0"
        + struct.pack("<QBQQ", 1, code, len(lengths), len(DOCUMENTS) + 1)
        + np.array(lengths, "<i4").tobytes()
        + (np.cumsum([0, *lengths[:-1]]) * np.dtype(dtype).itemsize).tobytes()
        + np.cumsum([0, *map(len, DOCUMENTS)]).tobytes()
    )


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "corpus").mkdir()
    save(folder / "a")
    return folder


@pytest.mark.parametrize("names", [["a.bin"], ["a.idx"], ["a"], ["a.bin", "a.idx"], ["a.*"], [""]])
def test_any_name_for_the_pair_gives_each_document_once(ingest, folder, gpt2, names):
    assert plain(ingest([folder / name for name in names], tokenizer=gpt2).compute()) == {"text": ROWS}


def test_several_pairs_of_other_widths_and_hubs_own_export(ingest, folder, gpt2):
    save(folder / "b", "<i4", 4)
    ds = ingest(folder, tokenizer=gpt2)
    assert ds.text()["text"].compute() == gpt2.batch_decode(ROWS * 2)
    ds.export(folder.parent / "again", format="megatron")
    assert plain(ingest(folder.parent / "again", tokenizer=gpt2)["text"].compute()) == ROWS * 2


def test_it_needs_a_tokenizer_that_has_its_ids(ingest, folder, bert):
    with pytest.raises(hub.UsageError, match="the tokenizer that made them"):
        ingest(folder)
    with pytest.raises(hub.SchemaError, match=r"document 1.*token ids run from 0 to"):
        ingest(folder, tokenizer=bert)


@pytest.mark.parametrize("name", ["a.bin", "a.idx"])
def test_a_file_that_was_cut_short_is_refused(ingest, folder, gpt2, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-2])
    with pytest.raises(hub.InputError, match=r"a\.bin.*Copy both files again"):
        ingest(folder / "a.bin", tokenizer=gpt2)
