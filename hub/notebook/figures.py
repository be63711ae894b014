"""Statistics of values in memory, as plain JSON values."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hub.arrays.ragged import Ragged
from hub.batches.field import Field
from hub.columns.tokenizer import ColumnTokenizer
from hub.notebook.learned import Learned

Figures = dict[str, Any]

BINS = 32
FEW_CLASSES = 20
BATCH_SIZES = (8, 32)


def _widened(values: np.ndarray) -> Iterator[np.ndarray]:
    """A stretch at a time, since pixels grow eightfold."""
    return (values[start : start + (1 << 18)].astype(np.float64) for start in range(0, len(values), 1 << 18))


def distribution(values: np.ndarray) -> Figures:
    """Of finite numbers. Percentiles are values that occur."""
    low, high = values.min().item(), values.max().item()
    scale = max(abs(low), abs(high)) if max(abs(low), abs(high)) > 1e100 else 1  # Squares would overflow.
    mean = sum(float((some / scale).sum()) for some in _widened(values)) / len(values)
    variance = sum(float(np.square(some / scale - mean).sum()) for some in _widened(values)) / len(values)
    result = {"min": low, "mean": mean * scale, "std": variance**0.5 * scale}
    ranks = {f"p{percent}": -(-len(values) * percent // 100) - 1 for percent in (50, 90, 99)}
    ordered = np.partition(values, list(ranks.values()))
    result |= {name: ordered[rank].item() for name, rank in ranks.items()} | {"max": high}
    integers = values.dtype.kind in "iu"
    logarithmic = low >= 0 and integers and high > max(20 * result["p50"], 4 * BINS)
    if logarithmic:  # A long tail would leave all the rest in one bar.
        edges = np.unique(np.rint(np.geomspace(low + 1.0, high + 2.0, BINS + 1)) - 1)
    elif integers:
        step = -(-(high - low + 1) // BINS)
        edges = float(low) + float(step) * np.arange(-(-(high - low + 1) // step) + 1)
    else:
        edges = np.unique(np.linspace(low / scale, high / scale, BINS + 1) * scale)
        edges = edges if len(edges) > 1 else edges.repeat(2)
    counts = np.zeros(len(edges) - 1, np.int64)
    for some in _widened(values):
        counts += np.bincount(edges[1:-1].searchsorted(some, "right"), minlength=len(counts))
    return result | {"histogram": {"edges": edges.tolist(), "counts": counts.tolist(), "logarithmic": logarithmic}}


def of_lengths(lengths: np.ndarray, unit: str) -> Figures:
    return {"unit": unit, "total": int(lengths.sum()), **distribution(lengths)}


def of_token_lengths(lengths: np.ndarray, field: Field, limits: Sequence[int]) -> Figures:
    """A max_length counts special tokens, as that of model_inputs() does."""
    assert field.tokenizer is not None
    template = field.tokenizer.profile.single
    specials = len(template) - 1 if template and not field.has_special_tokens else 0
    cut = {}
    for limit in limits:
        over = np.maximum(lengths - max(limit - specials, 0), 0)
        cut[limit] = {"rows": float((over > 0).mean()), "tokens": int(over.sum()) / max(int(lengths.sum()), 1)}
    padding = {} if field.packed else of_padding(lengths + specials, lengths + specials, field.multiple)
    return {"lengths": of_lengths(lengths, "tokens"), "cut": cut} | padding


def of_padding(lengths: np.ndarray, widths: np.ndarray, multiple: int = 0) -> Figures:
    """The expected share of padding in batches of rows drawn at random. A batch is as wide as its greatest width."""
    step, total = max(multiple, 1), len(widths)
    values, counts = np.unique(-(-widths // step) * step, return_counts=True)
    shares = {}
    for size in BATCH_SIZES:
        drawn = np.arange(min(size, total))
        at_most = (np.maximum(counts.cumsum()[:, None] - drawn, 0) / (total - drawn)).prod(axis=1)
        width = float(values @ np.diff(at_most, prepend=0))
        shares[size] = max(0.0, round(1 - float(lengths.mean()) / width, 9)) if width else 0.0
    return {"batch_padding": shares}


def of_learned(rows: Learned, side: str, limits: Sequence[int], padding: int = 0) -> Figures:
    """Truncation takes from this `side`. The `padding` is no part of the share."""
    skipped, empty = rows.before if side == "right" else rows.after, rows.counts == 0
    return {
        "learned": int(rows.counts.sum()) / max(int(rows.lengths.sum()) - padding, 1),
        "nothing_to_learn": float(empty.mean()),
        "cut": {limit: {"nothing_to_learn": float((empty | (skipped >= limit)).mean())} for limit in limits},
    }


def unknown_id(tokenizer: ColumnTokenizer | None) -> int | None:
    """Byte-level tokenizers have none, though they may give that name to their end token."""
    profile = tokenizer.profile if tokenizer else None
    return profile.unk_id if profile and profile.unk_id != profile.end_id else None


def of_unknown(ids: Ragged, field: Field) -> Figures:
    unknown = unknown_id(field.tokenizer)
    return {} if unknown is None else {"unknown_rate": int((ids.values == unknown).sum()) / max(len(ids.values), 1)}


def of_classes(values: np.ndarray, names: Sequence[str] | None) -> dict[str, int]:
    """Commonest first. A named class that never occurs is listed too."""
    counts = dict.fromkeys(names or (), 0)
    for value, count in zip(*(each.tolist() for each in np.unique(values, return_counts=True))):
        counts[names[value] if names and 0 <= value < len(names) else str(value)] = count
    return dict(sorted(counts.items(), key=lambda pair: -pair[1]))


def of_numbers(values: np.ndarray, classes: bool = True) -> Figures:
    if values.dtype.kind == "M":
        times = values[~np.isnat(values)]
        return {"first": str(times.min()), "last": str(times.max())} if len(times) else {}
    if values.dtype.kind not in "iuf":
        return {}
    finite = values[np.isfinite(values)]
    result: Figures = {"not_finite": len(values) - len(finite)} if values.dtype.kind == "f" else {}
    if len(finite):
        result["values"] = spread = distribution(finite)
        if classes and values.dtype.kind != "f" and spread["max"] - spread["min"] < min(FEW_CLASSES, len(values) / 2):
            result["classes"] = of_classes(values, None)
    return result


def of_shapes(shapes: Sequence[tuple[int, ...]]) -> Figures:
    counts = Counter("×".join(map(str, shape)) for shape in shapes)
    result: Figures = {"shapes": dict(counts.most_common())}
    if len(counts) > 1 and min(map(len, shapes)) >= 2:
        result["first_axis"], result["second_axis"] = map(distribution, np.array([each[:2] for each in shapes]).T)
    return result


def of_arrays(arrays: Sequence[np.ndarray]) -> Figures:
    lengths = np.array([len(each) for each in arrays])
    ragged = all(each.ndim == 1 for each in arrays) and lengths.min() < lengths.max()
    result = {"lengths": of_lengths(lengths, "values")} if ragged else of_shapes([each.shape for each in arrays])
    return result | of_numbers(np.concatenate([each.ravel() for each in arrays]), classes=False)


def of_media(measured: Sequence[tuple[tuple[int, ...] | None, int]]) -> Figures:
    """From each cell's shape, where that is known without decoding, and its stored bytes."""
    shapes = [shape for shape, _ in measured if shape and len(shape) > 1]
    sizes = {"lengths": of_lengths(np.array([nbytes for _, nbytes in measured]), "bytes")}
    return sizes | (of_shapes(shapes) if shapes else {})
