import pickle
import zlib
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pytest

import hub
from hub.schema import ClassLabel, Image, Json, Text
from hub.views.permutation import Permutation, key_of
from tests.formats.make_v1_orders import numbers

KEYS = list(range(-60, 60))
WORDS = [f"é {n}" for n in KEYS]


@pytest.mark.parametrize("total", [1, 100, 16_385, 90_007])
@pytest.mark.parametrize("shares", [(0.995, 0.005), (0.1, 0.7, 0.2), (0.5, 0, 0.5), (1,)])
def test_a_part_is_a_stretch_of_places_in_a_random_order(total, shares):
    places, start = Permutation(total, key_of(3, "split"))[np.arange(total)], 0
    for part in numbers(total).split(*shares, seed=3):
        assert np.array_equal(part.indices(), np.flatnonzero((places >= start) & (places < start + len(part))))
        start += len(part)
    assert start == total


def test_a_split_of_ten_billion_rows_is_quick_and_pickles_small():
    train, test = numbers(10**10).split(0.99999, 0.00001)
    assert max(len(pickle.dumps(part)) for part in (train, test, train.shard(3, 8))) < 2000
    held = test.indices()
    assert (Permutation(10**10, key_of(0, "split"))[held] >= len(train)).all()
    around = held[-1] - len(held) + 1  # the position of the first row after the last that is held out
    assert pickle.loads(pickle.dumps(train))[around - 1 : around + 1].compute().tolist() == [held[-1] - 1, held[-1] + 1]
    numbers(10**10).split(0.99999, 0.00001)[0].loader(2).load_state_dict(train.loader(2).state_dict())


def parts(view, seed=0):
    return [part.indices().tolist() for part in view.split(0.2, 0.5, 0.3, by="key", seed=seed)]


def stored(type, values, **options):
    ds = hub.Dataset("ds", schema={"key": type}, mode="w", **options)
    ds.extend({"key": values})
    return ds


def by_hand(codes, seed=0):
    """The rule, in plain integers. It must never change."""
    found = [[], [], []]
    for row, code in enumerate(codes):
        mixed = (code * 0x9E3779B97F4A7C15 + key_of(seed, "split by")) % 2**64
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            mixed = (mixed ^ mixed >> shift) * factor % 2**64
        share = (mixed ^ mixed >> 31) / 2**64
        found[(share >= 0.2) + (share >= 0.7)].append(row)
    return found


@pytest.mark.parametrize("type", ["int8", "int32", "int64", "float16", "float64", Json()])
def test_a_number_has_one_part_in_any_type(type):
    assert parts(stored(type, KEYS)) == by_hand(KEYS)


def test_large_numbers_and_fractions():
    large = [2**63 + 4096 * n for n in range(50)]
    assert parts(stored("uint64", large)) == parts(stored("float64", large)) == by_hand(large)
    halves = np.arange(50) + 0.5
    assert (
        parts(stored("float32", halves))
        == parts(stored(Json(), halves.tolist()))
        == by_hand(halves.view("u8").tolist())
    )


def test_text_has_one_part_however_it_is_stored():
    expected = by_hand([zlib.crc32(word.encode()) for word in WORDS], seed=4)
    assert parts(stored(Text(), WORDS), 4) == expected != parts(stored(Text(), WORDS), 5)
    assert parts(stored(Text(), WORDS, tokenizer=lambda text: [1]), 4) == expected
    assert parts(stored(ClassLabel(WORDS[::-1]), WORDS), 4) == expected
    assert parts(stored(Json(), WORDS), 4) == expected
    assert parts(stored(bytes, [word.encode() for word in WORDS]), 4) == expected
    assert parts(hub.View([{"key": word} for word in WORDS]), 4) == expected


def test_text_that_was_not_kept_is_decoded(gpt2):
    assert parts(stored(Text(keep_text=False), WORDS, tokenizer=gpt2)) == parts(stored(Text(), WORDS))


def test_a_time_has_one_part_in_any_unit_and_zone():
    days = np.array(KEYS, "M8[D]")
    expected = by_hand([n * 86_400 * 10**9 for n in KEYS])
    zone = timezone(timedelta(hours=2))
    for keys in (
        *(days.astype(f"M8[{unit}]") for unit in ("D", "s", "ns")),
        [date(1970, 1, 1) + timedelta(n) for n in KEYS],
        [(datetime(1970, 1, 1, tzinfo=UTC) + timedelta(n)).astimezone(zone) for n in KEYS],
    ):
        assert parts(hub.View([{"key": key} for key in keys])) == expected
    assert parts(stored("datetime64[ms]", days)) == expected


def test_the_order_of_json_keys_does_not_matter():
    expected = by_hand([zlib.crc32(b'{"a":%d,"b":[1]}' % n) for n in KEYS])
    assert parts(stored(Json(), [{"b": [1.0], "a": n} for n in KEYS])) == expected


def test_equal_values_stay_together_and_rows_stay_as_the_dataset_grows():
    keys = np.random.default_rng(0).integers(30_000, size=200_000)
    ds = stored("int32", keys[:90_000])
    before = parts(ds)
    ds.extend({"key": keys[90_000:]})
    after = parts(ds)
    assert [[row for row in part if row < 90_000] for part in after] == before
    assert sorted(row for part in after for row in part) == list(range(200_000))
    assert sum(len(set(keys[part])) for part in after) == len(set(keys))
    assert [len(part) / 200_000 for part in after] == pytest.approx([0.2, 0.5, 0.3], abs=0.01)
    assert [len(part) for part in ds.split(0, 1, 0, by="key")] == [0, 200_000, 0]
    assert parts(ds[:0]) == [[], [], []]


@pytest.mark.parametrize(("type", "values"), [(int, [1, None]), (str, ["a", None]), (float, [1, np.nan]), (int, [1])])
def test_a_row_without_a_key_is_refused(type, values):
    ds = stored(type, values)
    ds.resize(2)
    with pytest.raises(hub.UsageError, match=r"column 'key', row 1 is null or NaN.*drop_nulls\('key'\)"):
        parts(ds)


def test_what_is_no_key_is_refused():
    for view in (stored(Image(), [np.zeros((2, 2, 3), np.uint8)]), hub.View([{"key": object()}])):
        with pytest.raises(hub.UsageError, match="split cannot go by column 'key'"):
            parts(view)
    with pytest.raises(hub.ColumnNotFoundError):
        parts(hub.View({"id": [1]}))
    with pytest.raises(hub.UsageError, match="the name of one column"):
        hub.View({"a": [1], "b": [1]}).split(1, by=["a", "b"])
