"""What each source of a mix gives in an epoch, in all and in each stage."""

from itertools import pairwise

import numpy as np

from hub.batches.field import Field
from hub.notebook.figures import Figures
from hub.notebook.sampling import SAMPLE_ROWS, spread
from hub.views import tree
from hub.views.lengths import lengths
from hub.views.node import FIRST_EPOCH
from hub.views.ops.mix import Mix
from hub.views.ops.take import take
from hub.views.projection import one_column

EXACT_DRAWS = 1 << 20  # of stored ids, for one source in one stage. Beyond it, their tokens are estimated.


def of_sources(mix: Mix, rows: range) -> list[Figures]:
    """For a run of the mix's rows. Stages are cut to it, and their first rows count from its start."""
    cuts = [rows.start, *(cut for cut in mix.cuts if rows.start < cut < rows.stop), rows.stop]
    stages = [(start - rows.start, mix.draws(range(start, stop))) for start, stop in pairwise(cuts)]
    found = []
    for part, (node, available) in enumerate(zip(mix.parts, mix.lengths)):
        each = [{"first_row": first} | _of_draws(mix, part, draws[part]) for first, draws in stages]
        count, tokens = sum(stage["rows"] for stage in each), [stage["tokens"] for stage in each]
        found.append(
            {
                "source": node.place,
                "available": available,
                "rows": count,
                "tokens": None if None in tokens else sum(tokens),
                "repeats": count / max(1, available),
                "estimated": any(stage["estimated"] for stage in each),
                "stages": each,
            }
        )
    return found


def _of_draws(mix: Mix, part: int, draws: range) -> Figures:
    counts = [_tokens(mix, part, name, draws) for name, field in mix.schema.items() if _is_input(field)]
    return {
        "rows": len(draws),
        "tokens": sum(count for count, _ in counts) if counts else None,
        "repeats": len(draws) / max(1, mix.lengths[part]),
        "estimated": any(estimated for _, estimated in counts),
    }


def _is_input(field: Field) -> bool:
    return field.ids and field.role != "labels"


def _tokens(mix: Mix, part: int, name: str, draws: range) -> tuple[int, bool]:
    """The tokens in one column of these draws, and whether that is an estimate."""
    if not draws:
        return 0, False
    column = one_column(mix.parts[part], name)
    own = column.known_schema.only
    if own.basis == "declared" and own.shape and own.shape[0] is not None:
        return len(draws) * own.shape[0], False
    # Draws go round the source, so one round stands for all of them.
    rounds, rest = divmod(len(draws), len(column))
    distinct, most = min(len(draws), len(column)), EXACT_DRAWS if tree.is_stored(column) else SAMPLE_ROWS
    some = np.arange(distinct) if distinct <= most else spread(distinct, max(SAMPLE_ROWS, most // 16))
    rows = mix.drawn_rows(part, draws.start + some, FIRST_EPOCH)
    order = rows.argsort()
    sizes = lengths(take(column, rows[order]), name)
    if len(some) < distinct:
        return round(sizes.mean() * len(draws)), True
    return rounds * int(sizes.sum()) + int(sizes[some[order] < rest].sum()), False
