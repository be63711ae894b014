import numpy as np
import pyarrow as pa
import pytest

from hub.arrays.ragged import Ragged, Scattered, Strings, expand, gather, inserter, joined, offsets_of, runs, slices
from tests.plain import plain


@pytest.mark.parametrize("longest", [3, 2000])
@pytest.mark.parametrize("count", [0, 1, 5, 300])
def test_take_cut_and_slice_agree_with_lists(longest, count):
    rng = np.random.default_rng(count)
    rows = [rng.integers(0, 999, rng.integers(longest)).astype(np.uint16) for _ in range(200)]
    ragged, model = Ragged.from_rows(rows), plain(rows)
    for chosen in (rng.integers(0, 200, count), np.unique(rng.integers(0, 200, count))):
        assert plain(ragged.take(chosen).to_list()) == [model[row] for row in chosen]
        joined = gather(ragged.values, ragged.offsets[chosen], ragged.lengths[chosen])
        assert joined.tolist() == [value for row in chosen for value in model[row]]
    keep = np.minimum(ragged.lengths, count)
    assert plain(ragged.cut(keep).to_list()) == [row[:count] for row in model]
    assert plain(ragged.cut(keep, "left").to_list()) == [row[len(row) - kept :] for row, kept in zip(model, keep)]
    assert plain(Ragged.concat([ragged.slice(7, 9), ragged.slice(0, 0), ragged.slice(1, 4)]).to_list()) == (
        model[7:9] + model[1:4]
    )


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int64", "datetime64[s]", "complex128"])
def test_scattered_ranges_agree_with_slices(dtype):
    rng, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    arrays = [rng.integers(0, 250, count).astype(dtype) for count in (1, 5, 300, 0)]
    which = rng.integers(0, len(arrays), 400)
    starts = np.array([rng.integers(len(arrays[each]) + 1) for each in which])
    lengths = np.array([rng.integers(min(20, len(arrays[each]) - at) + 1) for each, at in zip(which, starts)])
    found = Scattered([each.view(np.uint8) for each in arrays], which, starts * size, lengths * size, np.dtype(dtype))
    model = np.concatenate([arrays[each][at : at + count] for each, at, count in zip(which, starts, lengths)])
    assert joined(found).tolist() == model.tolist()
    assert joined(found).flags.writeable
    bounds = np.sort(rng.choice(offsets_of(lengths), 200))
    expected = [each.tolist() for each in np.split(model, bounds)[1:-1]]
    for values in (found, model):
        assert [each.tolist() for each in slices(values, bounds)] == expected


@pytest.mark.parametrize(("start", "length"), [(-1, 2), (0, 101), (100, 1), (5, -1)])
def test_a_range_outside_its_buffer_is_refused(start, length):
    with pytest.raises(IndexError):
        Scattered.of(np.arange(100), np.array([0, start]), np.array([50, length]))


@pytest.mark.parametrize("places", [[], [0], [5], [0, 0, 0], [2, 2, 5]])
def test_insert_agrees_with_numpy(places):
    values, places = np.arange(1, 6, dtype=np.uint16), np.array(places, np.int64)
    insert = inserter(places, len(values), np.array([999], np.uint16))
    assert insert(values).tolist() == np.insert(values, places, 999).tolist()


@pytest.mark.parametrize("indices", [[], [4], [0, 1, 2], [1, 2, 5, 7, 8, 3]])
def test_runs_is_the_reverse_of_expand(indices):
    assert expand(*runs(np.array(indices, np.int64))).tolist() == indices


def test_strings_cross_to_arrow_and_back():
    texts = ["skipped", "é", None, "", "日本"]
    strings = Strings.from_arrow(pa.chunked_array([texts[:2], texts[2:]])[1:])
    assert strings.to_list() == strings.to_arrow().to_pylist() == texts[1:]
