import pickle

import numpy as np
import pytest
from torch.utils.data import DataLoader, Dataset

import hub
from tests.plain import letters, plain

ROWS = [{"word": word, "n": n} for n, word in enumerate(["b", "aa", "b", "c"])]


class Batches:
    def __init__(self, rows):
        self.rows, self.asked = rows, []

    def __len__(self):
        return len(self.rows)

    def read(self, indices):
        self.asked.append(len(indices))
        return {name: [self.rows[index][name] for index in indices] for name in ("word", "n")}


class MapStyle(Dataset):
    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index]


@pytest.mark.parametrize("kind", [list, Batches, MapStyle])
def test_any_source_gets_all_of_a_view(kind):
    view = hub.View(kind(ROWS))
    chosen = view.unique("word").sort("word").filter(lambda n: n < 3, on="n")
    for each in (chosen, chosen.store("ds"), pickle.loads(pickle.dumps(chosen))):
        assert plain(list(each)) == each.to_arrow().to_pylist() == [ROWS[1], ROWS[0]]
    assert view.search("b").indices().tolist() == [0, 2]
    assert view.lengths("word").tolist() == [1, 2, 1, 1]
    ids = chosen.tokens(letters)
    assert plain(ids.pack(5, "word", separator=0)["input_ids"].compute()) == [[97, 97, 0, 98, 0]]
    padded = {"word": [[97, 97], [98, 0]], "n": [1, 0], "word_mask": [[1, 1], [1, 0]]}
    assert plain(list(ids.loader(2))) == plain(list(DataLoader(ids.to_pytorch(), 2))) == [padded]


def test_an_in_memory_source_travels_whole_to_a_spawned_worker(run, tmp_path):
    (tmp_path / "view").write_bytes(pickle.dumps(hub.View(ROWS)[::-2]))
    script = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))['word'].compute())"
    assert run(script, tmp_path / "view").stdout == "['c', 'aa']\n"


def test_iterating_reads_in_batches_and_no_further_than_it_must():
    source = Batches(ROWS * 25_000)
    rows = iter(hub.View(source))
    next(rows)
    assert sum(source.asked) < 10_000
    assert np.sum([row["n"] for row in rows]) == 6 * 25_000
    assert len(source.asked) < 1000


def test_a_list_of_integers_and_floats_gives_floats_in_every_batch():
    for view in (hub.View([0, 0.5, 1]), hub.View([{"x": x} for x in (0, 0.5, 1)]).map(dict)["x"]):
        assert [(batch.dtype, *batch) for batch in view.loader(1)] == [("float64", x) for x in (0, 0.5, 1)]
