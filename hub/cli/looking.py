"""Commands that only read: ls, info, head and log."""

import json
import tempfile
from pathlib import Path
from typing import TextIO

import click

import hub
from hub import locations
from hub.cli import terminal
from hub.cli.terminal import emit, examples, load, say
from hub.errors import HubError
from hub.notebook import display, summary
from hub.notebook.formatting import clip, size, table, terminal_width
from hub.notebook.markup import document
from hub.runtime import threads

LOCAL_TIME = "%Y-%m-%d %H:%M:%S"
MAX_ATTRS = 20
REPORT_ROWS = 10


def facts(dataset: hub.Dataset) -> dict[str, object]:
    snapshot = dataset._handle.snapshot
    return {
        "url": dataset.url,
        "version": dataset.version,
        "time": snapshot.entry.time,
        "rows": len(dataset),
        "bytes": summary.stored_bytes(snapshot),
    }


@click.command(epilog=examples("hub ls", "hub ls s3://my-bucket --json"))
@click.argument("root", required=False)
@terminal.as_json
def ls(root: str | None, as_json: bool) -> None:
    """List the datasets under a folder or a bucket's URL.

    ROOT is HUB_ROOT unless given.
    """
    place = root or locations.default_root()

    def look(name: str) -> tuple[dict[str, object], list[str]]:
        """A dataset's JSON, and its line."""
        url = f"{place.rstrip('/')}/{name}"
        try:
            dataset = hub.load_dataset(url if "://" in url else Path(url))
            snapshot = dataset._handle.snapshot
            changed = snapshot.entry.time.astimezone().strftime(LOCAL_TIME)
            line = [name, f"{len(dataset):,}", size(summary.stored_bytes(snapshot)), str(dataset.version), changed]
            return {"name": name, **facts(dataset)}, line
        except HubError as error:
            return {"name": name, "error": str(error)}, [name, "", "", "", f"cannot be opened: {error}"]

    listed = threads.stages.map(look, hub.list_datasets(place))
    if not listed:
        say(f"There are no datasets under {place}.")
    lines = [["name", "rows", "size", "version", "changed"], *(line for _, line in listed)]
    emit([each for each, _ in listed], as_json, lambda: table(lines) if listed else "")


@click.command(
    epilog=examples("hub info me/reviews", "hub info me/reviews --stats", "hub info me/reviews --html a.html")
)
@click.argument("tag")
@terminal.at_version
@terminal.on_branch
@click.option("--stats", is_flag=True, help="Also read statistics: lengths, classes, nulls and so on.")
@click.option("--max-length", type=click.IntRange(1), help="With the statistics, what this many tokens would cut.")
@click.option("--html", type=click.File("w", "utf-8", atomic=True), help="Write rows and statistics as one page.")
@terminal.as_json
def info(
    tag: str, version: str | None, branch: str, stats: bool, max_length: int | None, html: TextIO | None, as_json: bool
) -> None:
    """Show a dataset's size, version and columns."""
    dataset = load(tag, version, branch)
    described = dataset.describe(max_length) if stats or max_length or html else None
    if html and described is not None:
        rows = display.repr_html(dataset._summary, lambda: display.first_rows_html(dataset._node, REPORT_ROWS))
        html.write(document(dataset.url, rows + described._repr_html_()))
        if html.name not in ("-", "<stdout>"):
            say(f"Wrote {html.name}.")
        if not as_json:
            return
    columns = {
        name: column.type.to_json() | {"tokenizer": column.tokenizer and column.tokenizer.profile.name}
        for name, column in dataset._handle.columns.items()
    }
    data = facts(dataset) | {"columns": columns, "attrs": dict(dataset.attrs)}

    def words() -> str:
        attrs = [("", key, clip(json.dumps(value, ensure_ascii=False), 200)) for key, value in dataset.attrs.items()]
        blocks = [str(dataset._summary()), *["attrs", table(attrs[:MAX_ATTRS], terminal_width())] * bool(attrs)]
        return "\n".join(blocks + [f"\n{described!r}"] * (described is not None))

    emit(data | ({} if described is None else {"stats": described}), as_json, words)


@click.command(epilog=examples("hub head me/reviews", "hub head me/reviews -n 3 --ids", "hub head me/reviews --json"))
@click.argument("tag")
@click.option("-n", "--rows", type=click.IntRange(0), default=10, show_default=True, help="How many rows.")
@click.option("--start", type=click.IntRange(0), default=0, help="The first row's number.")
@terminal.only_columns
@click.option("--ids", is_flag=True, help="Show token ids instead of text.")
@terminal.at_version
@terminal.on_branch
@click.option("--json", "as_json", is_flag=True, help="Print each row whole, as a line of JSON.")
def head(
    tag: str,
    rows: int,
    start: int,
    columns: tuple[str, ...],
    ids: bool,
    version: str | None,
    branch: str,
    as_json: bool,
) -> None:
    """Show the first rows."""
    view = terminal.select(load(tag, version, branch), columns)
    if not as_json:
        click.echo(display.Page(view._node, rows, start, media_bytes=0).text(ids))
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        (view if ids else terminal.as_written(view))[start : start + rows].export(path)
        with path.open("rb") as lines:
            for line in lines:
                terminal.print_json(line.decode().removesuffix("\n"))


@click.command(epilog=examples("hub log me/reviews", "hub log me/reviews -n 1 --json"))
@click.argument("tag")
@click.option("-n", "--limit", type=click.IntRange(0), help="Only this many.")
@terminal.on_branch
@terminal.as_json
def log(tag: str, branch: str, limit: int | None, as_json: bool) -> None:
    """List a dataset's versions, newest first."""
    commits = load(tag, branch=branch).log(limit)
    lines = [
        [
            str(each.version),
            each.time.astimezone().strftime(LOCAL_TIME),
            f"{each.rows:,}",
            ", ".join(each.names + ["(vacuumed)"] * each.vacuumed),
            clip(each.message, 200),
        ]
        for each in commits
    ]
    heading = ["version", "time", "rows", "names", "message"]
    emit([each._asdict() for each in commits], as_json, lambda: table([heading, *lines]))


COMMANDS = [ls, info, head, log]
