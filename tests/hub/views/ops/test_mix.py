import pickle
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hub
from hub.views import indexes
from hub.views.stages import stage_cuts
from tests.formats.make_v1_orders import numbers

SCHEDULE = {0: [1, 0], 60: [0, 1]}


def epochs(view, count, **options):
    loader = view.loader(64, **options)
    return [np.concatenate(list(loader)).tolist() for _ in range(count)]


def two_stages():
    """Sixty rows under 1,000, and then forty over it."""
    return hub.mix([numbers(500), numbers(300, 1000)], SCHEDULE, length=100)


@settings(max_examples=60)
@given(st.data())
def test_shares_are_exact_and_no_row_repeats_before_its_source_is_used_up(data):
    sizes = data.draw(st.lists(st.sampled_from([1, 7, 100, 999]), min_size=1, max_size=3))
    length = data.draw(st.sampled_from([5, 100, 1500]))
    cuts = sorted({0, *data.draw(st.lists(st.integers(0, length - 1), max_size=2))})
    weights = st.lists(st.integers(0, 3), min_size=len(sizes), max_size=len(sizes)).filter(any)
    schedule = {cut: data.draw(weights) for cut in reversed(cuts)}
    sources = [numbers(size, 1000 * number) for number, size in enumerate(sizes)]
    sample = data.draw(st.booleans())
    view = hub.mix(sources, schedule, data.draw(st.integers(0, 9)), length, sample=sample)
    passes = epochs(view, 3)
    for start, stop in pairwise([*cuts, length]):
        counts = Counter(row // 1000 for row in passes[1][start:stop])
        for number, weight in enumerate(schedule[start]):
            assert abs(counts[number] - (stop - start) * weight / sum(schedule[start])) <= 1
    for number, size in enumerate(sizes):
        drawn = [row % 1000 for rows in passes for row in rows if row // 1000 == number]
        assert len(set(drawn[:size])) == len(drawn[:size])
        assert drawn[size:] == drawn[:-size]
        assert sample or drawn[:size] == list(range(len(drawn[:size])))
    shuffled = epochs(view, 1, shuffle=True)[0]
    assert all(sorted(shuffled[a:b]) == sorted(passes[0][a:b]) for a, b in pairwise([*cuts, length]))
    assert pickle.loads(pickle.dumps(view))[::-3].compute().tolist() == passes[0][::-3]


def test_a_source_gives_long_blocks_from_all_over_it():
    drawn = hub.mix([numbers(10**7)], [1], length=10**6).compute()
    assert np.bincount(drawn // 10**6).min() > 90_000
    assert (np.diff(drawn) != 1).sum() < 250
    assert not np.array_equal(drawn[:9], hub.mix([numbers(10**7)], [1], seed=1, length=10**6)[:9].compute())


def test_a_mix_of_trillions_is_small_and_keeps_its_shares():
    schedule = {0: [3, 1], 9 * 10**12: [1, 3]}
    view = hub.mix([numbers(10**10), numbers(10**13, 10**10)], schedule, length=10**13)
    assert len(pickle.dumps(view)) < 5000
    for rows, share in ((view[5 * 10**12 :][:4000].compute(), 3000), (view[-4000:].compute(), 1000)):
        assert abs((rows < 10**10).sum() - share) <= 1
        assert len(set(rows.tolist())) == 4000


def test_a_long_mix_in_order_has_the_rows_of_the_first_release(run_old):
    script = "import hub; print(hub.mix([range(7), range(9, 999), range(-50, 0)], [1, 2, 3.3], 4, 10**15 + 3)[::10**13].compute().tolist())"  # noqa: E501
    view = hub.mix([range(7), range(9, 999), range(-50, 0)], [1, 2, 3.3], 4, 10**15 + 3, sample=False)
    assert run_old(script).stdout.strip() == str(view[:: 10**13].compute().tolist())


@pytest.mark.parametrize(
    ("weights", "length", "words"),
    [
        ({5: [1, 1]}, 10, "starts with row 0"),
        ({}, 10, "starts with row 0"),
        ({0: [1, 1], 0.9: [1, 2]}, 10, "first_row is a whole number"),
        ({"web": 1, "code": 2}, 10, "first_row is a whole number"),
        ({0: [1, 1], 10: [1, 2]}, 10, "starts at row 10, but the mix has 10 rows"),
        ({0: [1, 1], 5: [1]}, 10, "2 views and 1 weights"),
        ({0: [1, 1], 5: [0, 0]}, 10, "weights from row 5"),
        ([1, 1], 2**63, "up to 2"),
    ],
)
def test_bad_schedules_are_refused(weights, length, words):
    with pytest.raises(hub.UsageError, match=words):
        hub.mix([numbers(5), numbers(5)], weights, length=length)


def test_a_schedule_inside_another_mix_is_refused():
    with pytest.raises(hub.UsageError, match="outermost"):
        hub.mix([two_stages(), numbers(5)], [1, 1])


STAGED = {
    "map": lambda view: view.map(lambda n: n + 1),
    "slice": lambda view: view[7:90:2],
    "shard": lambda view: view.shard(1, 2),
    "filter": lambda view: view.filter(lambda n: n % 3),
    "mask": lambda view: view[np.arange(100) % 4 > 0],
    "split": lambda view: view.split(0.9, 0.1)[0],
    "shuffle": lambda view: view.shuffle(3),
    "slice of a shuffle": lambda view: view.shuffle(3)[5:],
    "split of a shuffle": lambda view: view.shuffle(3)[2:].split(0.7, 0.3)[0][1:],
    "pickled shuffle": lambda view: pickle.loads(pickle.dumps(view.shuffle(3))),
    "zip": lambda view: view.zip({"other": np.arange(100)})["n"],
    "concat": lambda view: hub.concat([numbers(30), view, numbers(30, 2000)]),
}


@pytest.mark.parametrize("few_rows", [0, 1000])
@pytest.mark.parametrize("name", STAGED)
def test_a_shuffling_loader_keeps_stages_in_order(name, few_rows, monkeypatch):
    monkeypatch.setattr(indexes, "FEW_ROWS", few_rows)
    view = STAGED[name](two_stages())
    [rows] = epochs(view, 1, shuffle=True)
    stages = [row // 1000 for row in rows]
    assert stages == sorted(stages)
    assert {0, 1} <= set(stages)
    assert rows != list(view) == [view[row].compute() for row in range(len(view))]
    assert sorted(rows) == sorted(view)


def test_another_order_ends_the_stages():
    view = two_stages()
    for other in (view[::-1], view.sort(reverse=True), view[[99, 0, 70]], view[:60], view[:0]):
        assert stage_cuts(other._node) == [0, len(other)]


def test_stages_go_through_packing_and_model_inputs(gpt2):
    sources = [hub.View({"text": [f"{word} {word} {word}"] * 70}).tokens(gpt2) for word in ("a", "b")]
    view = hub.mix(sources, SCHEDULE, length=100)
    assert stage_cuts(view.model_inputs("text")._node) == [0, 60, 100]
    assert stage_cuts(view.pack(7)[["input_ids"]]._node) == [0, 35, 58]  # Row 34 has the end of document 59.
    assert stage_cuts(view.pack(8, strategy="best_fit")._node) == [0, 30, 50]
    assert stage_cuts(view.batch(7)._node) == [0, 9, 15]
    batches = view.model_inputs("text").loader(max_tokens=30, shuffle=True)
    assert [gpt2.decode(row[0]) for batch in batches for row in batch["input_ids"]] == ["a"] * 60 + ["b"] * 40


def test_best_fit_puts_no_two_stages_into_one_row(gpt2):
    sources = [hub.View({"text": [text] * 70}).tokens(gpt2) for text in ("a a a a", "b b")]  # They fill a row together.
    view = hub.mix(sources, SCHEDULE, length=100)
    packed = view.pack(8, strategy="best_fit")
    rows = [row for batch in packed.loader(7, shuffle=True) for row in batch["input_ids"]]
    words = [set(text.replace("a", " a").replace("b", " b").split()) for text in gpt2.batch_decode(rows, True)]
    assert words == [{"a"}] * 60 + [{"b"}] * 20
    assert packed.describe().sources == view.describe().sources


def test_a_lazy_datasets_selection_keeps_its_rows_and_its_shard_goes_on():
    lazy = hub.mix([{"n": np.arange(1000)}], [1], length=10).to_huggingface(lazy=True)

    def moves(some):
        first = some[:]["n"]
        some.set_epoch(1)
        return some[:]["n"] != first

    assert not any(map(moves, [lazy.take(8), lazy.skip(8), lazy.select([0] * 10)]))
    assert all(map(moves, [lazy.shuffle(0), lazy.shard(3, 1), lazy.shard(3, 1, contiguous=False)]))
    assert lazy.shard(3, 1)[:] == lazy[4:7]


def test_a_sample_downloads_little_more_than_its_share(bucket, relay):
    values = np.random.default_rng(0).integers(0, 256, (40_000, 1000), np.uint8)
    hub.View({"x": values}).store(f"{bucket}/ds").close()
    view = hub.mix([hub.load_dataset(f"{bucket}/ds")], [1], length=8000)
    relay.reset()
    assert sum(len(batch["x"]) for batch in view.loader(100, shuffle=True)) == 8000
    assert 8e6 <= sum(request.bytes for request in relay.log) < 1.5 * 8e6


def test_a_slice_keeps_its_rows_and_a_shard_goes_on():
    view = hub.mix([numbers(1000), numbers(1000, 1000)], [1, 1], length=200)
    for kept in (view[:150], view[[3, 1]], view.shuffle()[20:], view.split(0.5, 0.5)[0], view.shard(0, 2)[1:]):
        first, second = epochs(kept, 2)
        assert first == second == list(kept)
    for moving in (view.shard(0, 2), view[:], view[::-1], view.shuffle()):
        first, second = epochs(moving, 2)
        assert not set(first) & set(second)
    with pytest.raises(hub.UsageError, match="other data"):
        view[:100].loader(1).load_state_dict(view.shard(0, 2).loader(1).state_dict())


def test_split_refuses_a_mix_only_where_it_repeats_rows(gpt2):
    texts = [hub.View({"text": [f"{word} {n}" for n in range(count)]}) for word, count in (("a", 100), ("b", 10))]
    view = hub.mix(texts, [1, 1], length=100)
    packed, endless = view.tokens(gpt2).pack(4), hub.mix(texts, [1, 1], length=10**12)
    for repeating in (
        *(view, view[:22], view.shuffle(), view.shuffle()[:90], view.filter(lambda text: "b" in text, on="text")),
        *(packed, packed[1:], hub.concat([view, texts[0]]), hub.mix([view], [1]), endless, endless.shard(1, 2)),
    ):
        with pytest.raises(hub.UsageError, match="Split each view first"):
            repeating.split(0.5, 0.5)
    for distinct in (view[:20], view[60:80], view.unique("text"), view.filter(lambda text: "a" in text, on="text")):
        train, test = distinct["text"].split(0.5, 0.5)
        assert not set(train) & set(test)
    train, test = view["text"].split(0.5, 0.5, by="text")
    assert not set(train) & set(test)
    assert len(packed[:8].split(0.5, 0.5)[0]) == 4


def test_a_state_is_refused_for_another_schedule_or_sample():
    def loader(weights, **options):
        return hub.mix([numbers(500), numbers(300, 1000)], weights, length=100, **options).loader(4)

    with pytest.raises(hub.UsageError, match="sample=False"):
        loader([1, 1]).load_state_dict(loader([1, 1], sample=False).state_dict())
    with pytest.raises(hub.UsageError, match="other data"):
        loader({0: [1, 0], 50: [0, 1]}).load_state_dict(loader({0: [0, 1], 50: [1, 0]}).state_dict())


@pytest.mark.parametrize("length", [30, 100, 250])
@pytest.mark.parametrize("inner_length", [7, 50, 400])
def test_a_mix_inside_another_repeats_no_row_before_its_source_is_used_up(length, inner_length):
    inner = hub.mix([numbers(60), numbers(90, 1000)], [3, 1], length=inner_length).map(int)
    view = hub.mix([inner, numbers(40, 2000)], [1, 1], length=length)
    passes = epochs(view, 12)
    for number, size in enumerate([60, 90, 40]):
        drawn = [row for rows in passes for row in rows if row // 1000 == number]
        assert len(set(drawn[:size])) == len(drawn[:size])
        assert drawn[size:] == drawn[:-size]
    assert epochs(view[1:], 2) == [passes[0][1:]] * 2
    assert epochs(pickle.loads(pickle.dumps(view)), 2) == passes[:2]
