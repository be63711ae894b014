"""What to tell someone whose function took a row for something else than it is."""

from collections.abc import Mapping

from hub.batches.guards import Ids
from hub.errors import brief


def advice_for(error: Exception, row: object) -> str:
    """A sentence, where the error is a usual one for such a row."""
    cells = list(row.values()) if isinstance(row, Mapping) else list(row) if isinstance(row, tuple) else [row]
    message = str(error)
    if isinstance(error, KeyError) and isinstance(row, Mapping) and len(error.args) == 1:
        group = f"{error.args[0]}/"
        if inside := [name for name in row if str(name).startswith(group)]:
            return f"A row has a group's columns by their whole names: {brief(inside)[1:-1]}."
    if "'NoneType'" in message and any(cell is None for cell in cells):
        return "The row holds a null. To leave such rows out, use drop_nulls() first."
    as_text = "'Ids'" in message or "invalid index to scalar" in message or "only integers, slices" in message
    if as_text and any(isinstance(cell, Ids) for cell in cells):
        return "A tokenized column gives ids. For its text or messages, use text() first."
    return ""
