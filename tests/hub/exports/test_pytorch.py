import multiprocessing
import pickle

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import BatchSampler, ConcatDataset, DataLoader, DistributedSampler, Subset, default_collate
from torch.utils.data._utils.collate import collate, default_collate_fn_map

import hub
from hub.schema import Text
from tests.plain import plain

PAD = 50256
PADDED = {"s": [[64, PAD], [64, 275]], "n": [0, 1], "s_mask": [[1, 0], [1, 1]]}


@pytest.fixture
def ds(gpt2):
    created = hub.Dataset("ds", schema={"s": Text(), "n": "uint16"}, tokenizer=gpt2)
    created.extend({"s": ["a", "a b", "a b c"], "n": range(3)})
    return created


def first(dataset, **options):
    return next(iter(DataLoader(dataset, batch_size=2, **options)))


def test_a_stock_dataloader_pads(ds):
    rows = ds.to_pytorch()
    wrapped = [rows, Subset(rows, [0, 1]), ConcatDataset([ds[:1].to_pytorch(), ds[1:].to_pytorch()])]
    for dataset in [*wrapped, pickle.loads(pickle.dumps(rows)), [rows[0], rows[1]]]:
        assert plain(first(dataset)) == PADDED
    assert {each.dtype for each in first(rows).values()} == {torch.int64}
    assert plain(next(iter(DataLoader(rows, None, sampler=BatchSampler(range(3), 2, False))))) == PADDED
    assert plain(list(rows)) == plain(list(DataLoader(rows, None))) == plain(list(ds))
    assert plain(first(ds["s"].to_pytorch())) == PADDED["s"]
    assert plain(first(ds["n"].to_pytorch())) == [0, 1]
    assert first(ds["s"].text().to_pytorch()) == ["a", "a b"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers(ds, tag, method):
    batch = first(ds.copy(tag).to_pytorch(), num_workers=2, multiprocessing_context=method)
    assert plain(batch) == PADDED


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (lambda row: row["s"], PADDED["s"]),
        (lambda row: torch.from_numpy(row["s"]), PADDED["s"]),
        (lambda row: row["s"].tolist(), PADDED["s"]),
        (lambda row: (row["s"], row["n"]), [PADDED["s"], [0, 1]]),
        (lambda row: {"input_ids": row["s"], "labels": row["s"], "attention_mask": [1] * len(row["s"])},
         {"input_ids": PADDED["s"], "labels": [[64, -100], [64, 275]], "attention_mask": PADDED["s_mask"]}),
        (lambda row: {"other": row["s"]}, {"other": PADDED["s"], "other_mask": PADDED["s_mask"]}),
    ],
)  # fmt: skip
def test_what_a_transform_returns_is_padded(ds, transform, expected):
    rows = ds.to_pytorch(transform)
    assert plain(first(rows)) == plain(first(ConcatDataset([rows]))) == expected


def test_a_custom_collate_gets_a_real_list_of_unpadded_rows(ds):
    rows, expected = ds.to_pytorch(), plain(list(ds[:2]))
    for look in (list, lambda batch: [] + batch, lambda batch: batch[:], lambda batch: sorted(batch, key=len)):  # noqa: RUF005
        assert plain(first(rows, collate_fn=look)) == expected
    assert first(rows, collate_fn=lambda batch: (len(batch), isinstance(batch, list), isinstance(batch[0], dict))) == (
        2,
        True,
        True,
    )
    assert plain(first(rows, collate_fn=lambda batch: batch, num_workers=1, multiprocessing_context="fork")) == expected
    assert first(ds["s"].to_pytorch(), collate_fn=lambda batch: pad_sequence(batch, True, PAD)).tolist() == PADDED["s"]

    def change_then_collate(batch):
        batch[0]["n"] = torch.tensor(9)
        return default_collate(batch)

    assert first(rows, collate_fn=change_then_collate)["n"].tolist() == [9, 1]


def test_a_seeded_map_follows_torchs_generator(ds):
    rows = ds["n"].map(lambda _, rng: rng.random(), seed=0).to_pytorch()
    loader = DataLoader(rows, batch_size=3, num_workers=1, persistent_workers=True)
    torch.manual_seed(0)
    one, other = (next(iter(loader)) for _ in range(2))
    torch.manual_seed(0)
    assert torch.equal(one, next(iter(DataLoader(rows, batch_size=3, num_workers=1))))
    assert not set(one.tolist()) & set(other.tolist())


def thirds():
    """A mix with four of twelve rows in each epoch."""
    return hub.mix([hub.View(np.arange(12))], [1], length=4).to_pytorch()


def passed(loader):
    return sorted(torch.cat(list(loader)).tolist())


@pytest.fixture
def epochs():
    loader = hub.mix([hub.View(np.arange(12))], [1], length=4).loader(4, output="torch")
    found = [passed(loader) for _ in range(3)]
    assert sorted(np.ravel(found)) == list(range(12))
    return found


@pytest.mark.parametrize("method", ["fork", "forkserver"])
def test_set_epoch_reaches_persistent_workers(epochs, method):
    rows = pickle.loads(pickle.dumps(thirds()))
    loader = DataLoader(rows, 2, num_workers=1, persistent_workers=True, multiprocessing_context=method)
    assert passed(loader) == epochs[0]
    for epoch in (2, 1, 1):
        rows.set_epoch(epoch)
        assert passed(loader) == epochs[epoch]


def test_another_rank_keeps_its_own_epoch():
    rows = thirds()
    rank = multiprocessing.get_context("fork").Process(target=rows.set_epoch, args=[2])
    rank.start()
    rank.join()
    assert (rank.exitcode, rows.epoch) == (0, 0)


def test_without_set_epoch_a_mix_follows_the_sampler(epochs):
    loader = DataLoader(thirds(), 1, shuffle=True)
    next(iter(loader))
    assert [passed(loader) for _ in range(3)] == epochs
    rows = thirds()
    loader = DataLoader(rows, 2, sampler=DistributedSampler(rows, 1, 0))
    loader.sampler.set_epoch(2)
    assert passed(loader) == epochs[2]
    loader.sampler.set_epoch(3)
    rows.set_epoch(1)
    assert passed(loader) == epochs[1]


def test_a_mix_that_no_epoch_reaches_raises(epochs):
    rows = thirds()
    loader = DataLoader(Subset(rows, range(4)), 2)
    with pytest.raises(hub.UsageError, match=r"Call set_epoch"):
        for _ in range(3):
            passed(loader)
    rows.set_epoch(0)
    assert [passed(loader) for _ in range(3)] == [epochs[0]] * 3


def test_unwritten_cells_and_nulls_are_refused(ds):
    ds.resize(4)
    for transform in (None, dict):
        with pytest.raises(hub.SchemaError, match="never written"):
            ds.to_pytorch(transform)
    ds[3] = {"s": None, "n": 3}
    with pytest.raises(hub.SchemaError, match="drop_nulls"):
        ds.to_pytorch()
    assert ds["s"].to_pytorch(lambda ids: np.zeros(1) if ids is None else ids)[3].tolist() == [0]


def test_a_collate_fn_map_gets_hubs_rows(ds):
    def padding(tensors, collate_fn_map):
        return pad_sequence(tensors, True, -1) if tensors[0].ndim else torch.stack(tensors)

    def collated(view, functions):
        return plain(first(view.to_pytorch(), collate_fn=lambda rows: collate(rows, collate_fn_map=functions)))

    assert collated(ds, dict(default_collate_fn_map)) == PADDED
    for functions in ({torch.Tensor: padding}, default_collate_fn_map | {torch.Tensor: padding}):
        assert collated(ds, functions) == {"s": [[64, -1], [64, 275]], "n": [0, 1]}
        assert collated(ds["s"], functions) == [[64, -1], [64, 275]]
    named = ds.map(lambda row: row | {"name": f"row {row['n']}"})
    joining = default_collate_fn_map | {str: lambda texts, collate_fn_map: ", ".join(texts)}
    assert collated(named, joining) == PADDED | {"name": "row 0, row 1"}


def test_rows_that_a_collate_function_changed_are_not_cast_back(ds):
    batch = first(ds.to_pytorch(), collate_fn=lambda rows: ds.collate([row | {"n": row["n"] / 2} for row in rows]))
    assert plain(batch) == PADDED | {"n": [0, 0.5]}


def test_nested_arrays_become_tensors(ds):
    view = ds.map(lambda row: {"target": {"boxes": np.ones((row["n"], 4)), "parts": [np.arange(2), "text"]}})
    rows = view.to_pytorch()
    for target in (
        rows[1]["target"],
        first(rows)["target"][1],
        next(iter(view.loader(2, output="torch")))["target"][1],
    ):
        assert torch.equal(target["boxes"], torch.ones((1, 4), dtype=torch.float64))
        assert torch.equal(target["parts"][0], torch.arange(2))
        assert target["parts"][1] == "text"


def test_masks_and_dtypes_do_not_depend_on_the_rows(ds):
    rows = ds.map(lambda row: {"x": [0.5] if row["n"] == 0 else [1, 2], "y": 0.5 if row["n"] == 0 else 1}).to_pytorch()
    for dataset in (Subset(rows, [0, 1]), Subset(rows, [1, 2]), [rows[1], rows[2]]):
        dtypes = {name: each.dtype for name, each in first(dataset).items()}
        assert dtypes == {"x": torch.float64, "y": torch.float64, "x_mask": torch.int64}


def test_collate_reads_rows_that_were_indexed(ds):
    assert plain(ds.collate([ds[0], ds[1]])) == PADDED
    assert plain(ds["s"].collate((ds["s", 0], ds["s", 1]))) == PADDED["s"]
