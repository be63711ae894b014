"""What a reader holds open: bounded however many files it touches, and right after an interrupt."""

import itertools
import sys
import weakref

import numpy as np
import pytest

import hub
from hub.arrays.ragged import Ragged, joined
from hub.storage.format import piece
from hub.storage.read import array, directory, gathering
from hub.storage.read.memory import Budget
from hub.storage.read.reader import ColumnReader, Reader
from hub.storage.read.shard import Shard
from hub.storage.stores.local import LocalStore
from tests.plain import letters, plain
from tests.storage.format.test_piece import column_of


@pytest.fixture
def few_maps(monkeypatch):
    """Fails the map that would be the 25th alive, as Linux fails the 65,531st."""
    alive, original = weakref.WeakValueDictionary(), Shard._map

    def limited(*arguments):
        assert len(alive) < 24
        data = original(*arguments)
        alive[id(data)] = data
        return data

    monkeypatch.setattr(Shard, "_map", limited)
    monkeypatch.setattr(array, "BUDGET", Budget(4 * array.MIN_SHARD_BYTES))
    monkeypatch.setattr(array, "MAX_READ_PIECES", 3)
    monkeypatch.setattr(piece, "CHUNK_BYTES", 32)


def test_every_read_may_touch_more_files_than_can_be_mapped(tmp_path, few_maps):
    texts = [f"{row} " + "ab" * (row % 5) for row in range(1200)]
    with hub.Dataset(tmp_path, schema={"text": str, "n": int}, tokenizer=letters) as ds:
        for start in range(0, 1200, 30):
            ds.extend({"text": texts[start : start + 30], "n": range(start << 32, (start + 30) << 32, 1 << 32)})
            ds.commit()
    assert len(list((tmp_path / "pieces").iterdir())) >= 80
    ids = [list(text.encode()) for text in texts]
    for rows in (np.arange(1200), np.arange(0, 1200, 30), np.random.default_rng(0).integers(0, 1200, 9000)):
        ds = hub.load_dataset(tmp_path)
        for _ in range(2):  # The second time, through a directory.
            assert plain(ds["text"][rows].compute()) == [ids[row] for row in rows]
            assert plain(ds["n"][rows].compute()) == (rows << 32).tolist()
    batches = list(hub.load_dataset(tmp_path).loader(400, shuffle=True))
    found = [pair for batch in batches for pair in zip(plain(batch["n"]), plain(batch["text"]))]
    assert sorted((n >> 32, [id for id in row if id]) for n, row in found) == list(enumerate(ids))
    packed = hub.load_dataset(tmp_path)["text"].pack(64, separator=1)
    whole = [id for row in ids for id in (*row, 1)]
    expected = [(whole[start : start + 64] + [0] * 64)[:64] for start in range(0, len(whole), 64)]
    assert plain(packed[::-1].compute()["input_ids"]) == expected[::-1]
    column = ds._handle.snapshot.column_reader(ds._handle.columns["text"])
    for rows in (np.arange(0, 1200, 30), np.arange(1200)[::-1]):
        ones = np.ones(len(rows), np.int64)
        assert joined(column.stretches("values", rows, rows, ones, ones)).tolist() == [ids[row][1] for row in rows]


def interrupted(call, at, modules=("hub.storage",)):
    """Raises KeyboardInterrupt at the `at`th line that the call runs in these modules. Says whether there was one."""
    count = itertools.count()

    def trace(frame, event, _):
        if not frame.f_globals.get("__name__", "").startswith(modules):
            return None
        if event == "line" and next(count) == at:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        next(call() for _ in [0])  # A generator has its own sys.exception(), which this can leave set.
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@pytest.mark.parametrize(("compress", "chosen"), [((), [3, 9, 0] * 3), (("values",), [7])])
def test_an_interrupted_read_leaves_right_values(tmp_path, monkeypatch, compress, chosen):
    monkeypatch.setattr(piece, "CHUNK_BYTES", 32)
    monkeypatch.setattr(gathering, "FEW_RANGES", 8)
    monkeypatch.setattr(directory, "cost", lambda _: 2)
    rows = [np.arange(row, 2 * row + 3, dtype=np.uint16) for row in range(12)]
    store = LocalStore(str(tmp_path))
    ranges = column_of(store, [Ragged.from_rows(rows[:6]), Ragged.from_rows(rows[6:])], compress)[0].ranges
    modules = [module for name, module in sys.modules.items() if name.startswith("hub.storage.read.")]
    shared = [(each, *item) for each in modules for item in vars(each).items() if isinstance(item[1], Budget)]
    shared = [each for each in shared if each[2] is not array.BUDGET]
    for at in itertools.count():
        # Unlike a signal, this can come just before a `with` releases its lock, so no shared budget may be used.
        monkeypatch.setattr(array, "BUDGET", Budget(3 * array.MIN_SHARD_BYTES))
        for module, name, budget in shared:
            monkeypatch.setattr(module, name, Budget(budget.limit))
        column = ColumnReader(Reader(store), ranges)
        if not interrupted(lambda column=column: column.read("values", np.array(chosen)), at):
            break
        for some in (chosen, range(12)):
            assert plain(column.read("values", np.array(some)).to_list()) == [rows[row].tolist() for row in some]
    assert at > 100


def test_an_interrupted_write_leaves_an_object_whole_or_absent(tmp_path):
    for at in itertools.count():
        store = LocalStore(str(tmp_path / str(at)))
        if not interrupted(lambda store=store: store.create("log/entry", b"whole"), at):
            break
        store.create("log/entry", b"whole")
        assert store.get("log/entry") == b"whole"
    assert at > 20


def test_a_shard_that_is_closed_in_mid_read_gives_right_values(tmp_path, tiny, monkeypatch):
    values = np.arange(1000, 1040, dtype=np.uint16)
    store = LocalStore(str(tmp_path))
    written = piece.write_piece(store, 1, {"values": Ragged.from_rows([values])}, ("values",))
    monkeypatch.setattr(array.OpenShards, "keep", lambda self, shard: shard)  # as if evicted at once
    assert Reader(store).part(written, "values").values.slice(9, 12).tolist() == [1009, 1010, 1011]
