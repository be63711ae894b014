"""Keeps a spreadsheet from running a CSV file's text as formulas, in a way that can be undone.

Such text gets an apostrophe in front, and so does text that already looks escaped. A file that is written this way
ends its header with CRLF and its rows with LF. Every parser takes that, and it tells hub's to undo the escaping.
"""

import csv
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

FORMULA = r"'*(?:[\t\r]|\s*[-=+@＝＋－＠])"
NUMBER = r"^[-+](?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|Infinity)$"
HEADER_END = b"\r\n"


def escape(texts: pa.Array) -> tuple[pa.Array, int]:
    """Also gives how many were changed."""
    risky = pc.match_substring_regex(texts, f"^{FORMULA}")
    if not risky.true_count:
        return texts, 0
    risky = pc.and_not(risky, pc.match_substring_regex(texts, NUMBER))
    return pc.if_else(risky, pc.binary_replace_slice(texts, 0, 0, "'"), texts), risky.true_count


def unescape(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(texts, f"^'{FORMULA}"), pc.utf8_slice_codeunits(texts, 1), texts)


def is_escaped(lines: Iterable[str]) -> bool:
    """From a file's lines, with their endings. It takes only those of the header and the first row."""
    taken: list[str] = []
    rows = csv.reader(taken.append(line) or line for line in lines)  # type: ignore[func-returns-value]
    try:
        if not next(rows, None) or not taken[0].startswith('"') or not taken[-1].endswith('"\r\n'):
            return False
        return next(rows, None) is None or (taken[-1].endswith("\n") and not taken[-1].endswith("\r\n"))
    except csv.Error:
        return False
