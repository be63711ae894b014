"""Results as Markdown."""

import os
import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from benchmarks.cases import BRIEF_REPEATS, Case, Suite
from tests.servers import find_minio

PACKAGES = ["hub-datasets", "datasets", "datatrove", "litdata", "pylance", "ray", "torch", "transformers"]
PACKAGES += ["tokenizers", "fastokens", "gigatoken", "numpy", "pyarrow", "zarr"]


class Measurement(NamedTuple):
    figure: float
    memory: float


Result = Measurement | str  # or why it failed


def machine(repeats: int) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    versions = [f"Python {platform.python_version()}"]
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    return (
        f"{models[0]}, {len(os.sched_getaffinity(0))} cores, {memory / 1e9:.0f} GB. "
        f"S3 is {'MinIO' if find_minio() else 'moto'} on loopback. Runs for each figure: {repeats} (the median), "
        f"or {BRIEF_REPEATS * repeats} in a brief case.\n"
        f"{', '.join(versions)}."
    )


def heading(name: str, suite: Suite) -> str:
    memory = "peak memory added" if suite.forked else "peak memory"
    columns = ["case", "hub", "peers", "hub ÷ best peer", "target", "met", f"{memory}, MB"]
    return f"\n## {name}\n\n{suite.about}\n\n{_line(columns)}\n{_line(['---'] * len(columns))}"


def row(name: str, case: Case, results: dict[str, Result]) -> str:
    measured = {side: result for side, result in results.items() if isinstance(result, Measurement)}
    peers = [side for side in case.sides if not side.startswith("hub")]
    hub = measured["hub"].figure if "hub" in measured else None
    figures = [measured[side].figure for side in peers if side in measured]
    ratio = hub / (max if case.is_rate else min)(figures) if hub is not None and figures else None

    target = met = ""
    if case.ratio:
        target = f"{'≥' if case.is_rate else '≤'} {case.ratio:g}×"
        if ratio is not None and len(figures) == len(peers):  # a missing peer might have been the best
            met = "yes" if (ratio >= case.ratio if case.is_rate else ratio <= case.ratio) else "**no**"
    elif case.limit:
        target = f"≤ {_cell(Measurement(case.limit, 0), case.unit)}"
        if hub is not None:
            met = "yes" if hub <= case.limit else "**no**"
    if target and isinstance(results.get("hub"), str):
        met = "**no**"

    cells = {side: f"{side} {_cell(result, case.unit)}" for side, result in results.items()}
    return _line(
        [
            name,
            "; ".join(cell.removeprefix("hub").strip(" -") for side, cell in cells.items() if side not in peers),
            "; ".join(cell for side, cell in cells.items() if side in peers),
            "" if ratio is None else f"{_number(ratio)}×",
            target,
            met,
            "; ".join(f"{side} {result.memory / 1e6:,.0f}" for side, result in measured.items() if result.memory),
        ]
    )


def _cell(result: Result, unit: str) -> str:
    if isinstance(result, str):
        return "failed: " + " ".join(result.split())[:200].replace("|", "\\|")
    if unit == "s" and result.figure < 1:
        return f"{_number(result.figure * 1e3)} ms"
    return f"{_number(result.figure)} {unit}"


def _number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
