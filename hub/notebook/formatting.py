"""Formats numbers and tables as plain text, with control characters escaped."""

import re
import shutil
from collections.abc import Sequence

# Control characters, line separators, overrides of the writing direction, and lone surrogates.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with control characters written as Python escapes."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def size(nbytes: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if nbytes < 999.5 or unit == "TB":
            break
        nbytes /= 1000
    return f"{nbytes:.{int(unit != 'B' and nbytes < 99.95)}f} {unit}"


def share(fraction: float) -> str:
    """A percentage that is 0% or 100% only when it is exactly that."""
    if 0 < fraction < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < fraction < 1 else f"{100 * fraction:.1f}".removesuffix(".0") + "%"


def width(text: str) -> int:
    """In a terminal's columns."""
    if text.isascii():
        return len(text)
    import wcwidth

    return wcwidth.width(text)


def terminal_width() -> int:
    return shutil.get_terminal_size((120, 0)).columns


def table(rows: Sequence[Sequence[str]], most: int | None = None) -> str:
    """Aligned columns. With `most`, the widest are cut until a line fits."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*rows)]
    while most and widths and sum(widths) + 2 * (len(widths) - 1) > most and max(widths) > 12:
        widths[widths.index(max(widths))] -= 1
    return "\n".join("  ".join(map(_fitted, row, widths, strict=False)).rstrip() for row in rows)


def _fitted(text: str, room: int) -> str:
    if width(text) > room:
        import wcwidth

        text = wcwidth.clip(text, 0, room - 1) + "…"
    return text + " " * (room - width(text))
