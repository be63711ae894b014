"""The rows that each rank sees under Lightning, accelerate and transformers' Trainer. trainers.py does the training."""

import json
import os
import subprocess
import sys
from itertools import batched, chain

import pytest

import hub
from hub.schema import Tensor, Text
from tests.plain import letters

pytestmark = [pytest.mark.timeout(600), pytest.mark.parametrize("world_size", [1, 2])]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """For each world size, what each rank wrote down."""
    folder = tmp_path_factory.mktemp("trainers")
    with hub.Dataset(folder / "root/plain", schema={"input_ids": Tensor((4,), "int64")}) as plain:
        plain.extend({"input_ids": [[row] * 4 for row in range(32)]})
    with hub.Dataset(folder / "root/texts", schema={"text": Text()}, tokenizer=letters) as texts:
        texts.extend({"text": [chr(65 + text) for text in range(32)]})  # Two of these fill a packed row.
    done = subprocess.run(
        [sys.executable, "-m", "tests.trainers", folder],
        env=os.environ | {"HUB_ROOT": str(folder / "root")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-5000:]
    return {size: [json.loads((folder / f"{size}/{rank}.json").read_text()) for rank in range(size)] for size in (1, 2)}


def check_epochs(ranks, kind):
    """Each rank took its equal share of three whole epochs, each in another order."""
    steps = 8 // len(ranks)
    assert [[len(batch) for batch in seen] for seen in ranks] == [[2] * 3 * steps] * len(ranks)
    epochs = [list(chain(*chain(*epoch))) for epoch in batched(zip(*ranks), steps, strict=True)]
    assert len(set(map(tuple, epochs))) == 3
    if kind == "mix":  # The small view comes whole in each epoch, and the large one a third at a time.
        assert [sorted(epoch)[:8] for epoch in epochs] == [list(range(8))] * 3
        assert sorted(row for epoch in epochs for row in sorted(epoch)[8:]) == list(range(8, 32))
    else:
        assert list(map(sorted, epochs)) == [list(range(16) if kind == "plain" else range(65, 97, 2))] * 3


@pytest.mark.parametrize("kind", ["plain", "packed", "mix"])
@pytest.mark.parametrize("trainer", ["lightning", "accelerate", "transformers"])
def test_three_epochs_and_their_resumption(results, world_size, trainer, kind):
    check_epochs([rank[f"{trainer} {kind} None"]["seen"] for rank in results[world_size]], kind)
    steps = 8 // world_size
    for rank in results[world_size]:
        for step in (steps + 1, steps + 2, 2 * steps):
            assert rank[f"{trainer} {kind} {step}"]["seen"] == rank[f"{trainer} {kind} None"]["seen"][step:], step


def test_lightning_validates_on_every_row_after_its_sanity_check(results, world_size):
    ranks = [
        batched(rank["lightning plain None"]["validated"], 16 // world_size, strict=True)
        for rank in results[world_size]
    ]
    assert [sorted(chain(*epoch)) for epoch in zip(*ranks, strict=True)] == [list(range(16))] * 3


@pytest.mark.parametrize("run", ["lightning dataloader", "transformers workers"])
def test_a_mix_goes_on_where_nothing_calls_set_epoch(results, world_size, run):
    check_epochs([rank[run]["seen"] for rank in results[world_size]], "mix")


def test_the_rank_is_found_late_or_in_a_group(results, world_size):
    for number, rank in enumerate(results[world_size]):
        share = [row for row in range(16) if row // 2 % world_size == number]
        assert rank["early"] == share
        assert world_size == 1 or rank["groups"] == [list(range(16)), list(range(16)), share, share]


def test_accelerate_splits_only_a_loader_that_is_not_split_yet(results, world_size):
    assert sorted(row for rank in results[world_size] for row in rank["wrapped whole"]) == list(range(16))
    for rank in results[world_size]:
        assert rank["wrapped"] == list(range(16)) if world_size == 1 else "Pass the loader itself" in rank["wrapped"]
