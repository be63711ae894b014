import numpy as np
import pyarrow as pa
import pytest

from hub.ragged import Ragged, Strings, expand, gather, runs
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


@pytest.mark.parametrize("indices", [[], [4], [0, 1, 2], [1, 2, 5, 7, 8, 3]])
def test_runs_is_the_reverse_of_expand(indices):
    assert expand(*runs(np.array(indices, np.int64))).tolist() == indices


def test_strings_cross_to_arrow_and_back():
    texts = ["skipped", "é", None, "", "日本"]
    strings = Strings.from_arrow(pa.chunked_array([texts[:2], texts[2:]])[1:])
    assert strings.to_list() == strings.to_arrow().to_pylist() == texts[1:]
