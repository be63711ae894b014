"""A description as text, and as a table with plots."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice, pairwise

from hub.notebook.figures import Figures
from hub.notebook.formatting import clip, counted, share, size, table
from hub.notebook.markup import element, escape, framed, note

MAX_COLUMNS = 40
MAX_SOURCES, MAX_STAGES = 100, 10
SHOWN_CLASSES = 8


def _number(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _repeats(times: float) -> str:
    return "<0.001" if 0 < times < 0.001 else _number(times)


def _spread(figures: Figures) -> str:
    shown = size if figures.get("unit") == "bytes" else _number
    names = {"min": "min", "p50": "median", "p90": "p90", "p99": "p99", "max": "max"}
    if figures["min"] == figures["max"]:
        return f"always {shown(figures['min'])}"
    return ", ".join(f"{label} {shown(figures[name])}".replace(" ", "\xa0") for name, label in names.items())


def _kind(figures: Figures) -> str:
    return (figures["type"] or "").partition("(")[0]


def _lines(figures: Figures, plotted: bool) -> list[tuple[str, str]]:
    """Each figure's label and its words."""
    lines = []

    def add(figure: str, label: str, words: str) -> None:
        sampled = figures["sampled"].get(figure)
        lines.append((label + " *" * bool(sampled), words))

    for name in ("nulls", "unwritten"):
        if figures[name]:
            add(name, name, f"{figures[name]:,} ({share(figures[name] / figures['rows'])})")
    if not lines:
        add("nulls", "missing", "none")
    if "tokenizer" in figures:
        add("tokenizer", "tokenizer", f"{clip(figures['tokenizer'], 80)} (engine: {figures['engine']})")
    if lengths := figures.get("lengths"):
        add("lengths", f"{lengths['unit']} a row", _spread(lengths))
        if "lengths" not in figures["sampled"]:
            shown = size if lengths["unit"] == "bytes" else _number
            add("lengths", f"{lengths['unit']} in all", shown(lengths["total"]))
    if "learned" in figures:
        add("learned", "learned", f"{share(figures['learned'])} of tokens")
    if figures.get("nothing_to_learn"):
        add("learned", "nothing to learn", f"{share(figures['nothing_to_learn'])} of rows")
    if "padding" in figures:
        add("padding", "padding", f"{share(figures['padding'])} of tokens")
    if any((shares := figures.get("batch_padding", {})).values()):
        words = ", ".join(f"{share(each)} in batches of {rows}" for rows, each in shares.items())
        add("batch_padding", "padding", words)
    for limit, cut in figures.get("cut", {}).items():
        if not cut["rows"]:
            add("cut", f"max_length={limit}", "cuts nothing")
            break
        words = f"cuts {share(cut['rows'])} of rows, {share(cut['tokens'])} of tokens"
        if emptied := cut.get("nothing_to_learn"):
            words += f"; leaves {share(emptied)} of rows with nothing to learn"
        add("learned" if emptied and "learned" in figures["sampled"] else "cut", f"max_length={limit}", words)
    if "unknown_rate" in figures:
        add("unknown_rate", "unknown tokens", share(figures["unknown_rate"]))
    if "values" in figures:
        add("values", "values", _spread(figures["values"]))
        add("values", "mean", f"{_number(figures['values']['mean'])} (std {_number(figures['values']['std'])})")
    if figures.get("not_finite"):
        add("not_finite", "NaN or infinite", f"{figures['not_finite']:,}")
    if "first" in figures:
        add("first", "times", f"{figures['first']} to {figures['last']}")
    axes = ("height", "width") if _kind(figures) in ("Image", "Mask") else ("axis 0", "axis 1")
    for figure, label in zip(("first_axis", "second_axis"), axes):
        if figure in figures:
            add(figure, label, _spread(figures[figure]))
    for figure in ("classes", "shapes"):
        if counts := figures.get(figure):
            total, some = sum(counts.values()), list(islice(counts.items(), 4))
            words = ", ".join(f"{clip(name, 30)} {share(count / total)}" for name, count in some)
            words += f" and {len(counts) - len(some):,} more" * (len(counts) > len(some))
            add(figure, figure, some[0][0] if len(counts) == 1 else f"{len(counts):,}" if plotted else words)
    return lines


def _sampled(figures: Figures) -> str:
    rows = sorted(set(figures["sampled"].values()))
    return f"* from a sample of {' and '.join(f'{each:,}' for each in rows)} rows" if rows else ""


def _footer(description: Mapping[str, Figures]) -> str:
    hidden = len(description) - MAX_COLUMNS
    rows = counted(next((figures["rows"] for figures in description.values()), 0), "row")
    return f"{rows}." + f" {counted(hidden, 'more column')}: look them up by name." * (hidden > 0)


def _source_lines(sources: Sequence[Figures]) -> list[list[str]]:
    """A table with its head: a line for each source of a mix, and then the same for each stage."""

    def lines(title: str, shares: Sequence[Figures]) -> list[list[str]]:
        rows, tokens = (sum(each[key] or 0 for each in shares) or 1 for key in ("rows", "tokens"))
        found = [[title, "rows", "tokens", "repeats"]]
        for number, (source, each) in enumerate(islice(zip(sources, shares), MAX_SOURCES)):
            name = source["source"] if len(source["source"]) <= 60 else "…" + source["source"][-59:]
            found.append(
                [
                    f"{number}: {name}",
                    f"{each['rows']:,} ({share(each['rows'] / rows)})",
                    f"{each['tokens'] or 0:,} ({share((each['tokens'] or 0) / tokens)})" + " *" * each["estimated"],
                    f"{_repeats(each['repeats'])}× its {source['available']:,}",
                ]
            )
        return found if sources[0]["tokens"] is not None else [[*line[:2], line[3]] for line in found]

    stages = list(zip(*(source["stages"] for source in sources)))
    found = lines("source", sources)
    for shares in stages[:MAX_STAGES] if len(stages) > 1 else ():
        found += lines(f"from row {shares[0]['first_row']:,}", shares)
    return found


def _source_notes(sources: Sequence[Figures]) -> str:
    cut = len(sources) > MAX_SOURCES or len(sources[0]["stages"]) > MAX_STAGES
    notes = ["* from a sample."] * any(source["estimated"] for source in sources)
    return " ".join(notes + ["The rest is in describe().sources."] * cut)


def text(description: Mapping[str, Figures], sources: Sequence[Figures] = ()) -> str:
    blocks = [f"{table(_source_lines(sources))}\n{_source_notes(sources)}".rstrip() + "\n"] if sources else []
    for name, figures in islice(description.items(), MAX_COLUMNS):
        blocks.append(table([(clip(str(name), 80), clip(figures["type"] or "", 120))]))
        blocks.append(table([("", *line) for line in _lines(figures, False)]).replace("\xa0", " "))
        blocks += [f"  {_sampled(figures)}"] * bool(figures["sampled"])
    return "\n".join([*blocks, _footer(description)])


def _sources_html(sources: Sequence[Figures]) -> str:
    rows = []
    for line in _source_lines(sources):
        cells = (element("b", escape(cell)) if line[1] == "rows" else escape(cell) for cell in line)
        rows.append(element("tr", "".join(element("td", cell) for cell in cells)))
    notes = _source_notes(sources)
    foot = element("div", escape(notes), "foot") if notes else ""
    return element("div", element("table", element("tbody", "".join(rows))), "rows") + foot


def html(description: Mapping[str, Figures], sources: Sequence[Figures] = ()) -> str:
    rows = []
    for name, figures in islice(description.items(), MAX_COLUMNS):
        title = element("div", element("b", escape(clip(str(name), 80))) + note(_kind(figures)), "name")
        lines = "".join(element("span", escape(each)) for line in _lines(figures, True) for each in line)
        columns = (
            title,
            element("div", lines, "figures") + note(_sampled(figures)),
            element("div", _plot(figures), "plot"),
        )
        rows.append(element("tr", "".join(element("td", each) for each in columns)))
    title = element("b", "Statistics", "kind") + _footer(description).removesuffix(".")
    head = element("div", element("div", title, "title"), "head") + (_sources_html(sources) if sources else "")
    return framed(head + element("div", element("table", element("tbody", "".join(rows))), "rows"))


def _plot(figures: Figures) -> str:
    if counts := figures.get("classes") or (len(figures.get("shapes", ())) > 1 and figures["shapes"]):
        return _bars(counts)
    spread = figures.get("lengths") or figures.get("values")
    return _histogram(spread) if spread and spread["min"] < spread["max"] else ""


def _bars(counts: Mapping[str, int]) -> str:
    most, total = max(counts.values()), sum(counts.values())
    bars = "".join(
        element("span", escape(clip(name, 60)))
        + f'<div style="width:{100 * count / most:.1f}%" title="{count:,}"></div>'
        + element("span", escape(share(count / total)))
        for name, count in islice(counts.items(), SHOWN_CLASSES)
    )
    hidden = len(counts) - SHOWN_CLASSES
    return element("div", bars, "bars") + note(f"and {hidden:,} more" * (hidden > 0))


def _histogram(spread: Figures) -> str:
    edges, counts = spread["histogram"]["edges"], spread["histogram"]["counts"]
    heights = counts
    if spread["histogram"]["logarithmic"]:  # Edges are whole numbers, so the first bins are unevenly wide.
        heights = [count / math.log((high + 1) / (low + 1)) for (low, high), count in zip(pairwise(edges), counts)]
    bars = "".join(
        f'<div style="height:{max(100 * height / max(heights), 3 * bool(count)):.0f}%" '
        f'title="{_number(low)} to {_number(high)}: {count:,}"></div>'
        for (low, high), count, height in zip(pairwise(edges), counts, heights)
    )
    middle = spread.get("unit", "") + ", log scale" * spread["histogram"]["logarithmic"]
    labels = (_number(spread["min"]), middle.removeprefix(", "), _number(spread["max"]))
    return element("div", bars, "histogram") + element("div", "".join(element("span", each) for each in labels), "axis")
