"""Commands for branches: branch, diff and merge."""

from typing import Literal

import click

from hub.cli import terminal
from hub.cli.terminal import confirm, edit, emit, examples, load, number_or_name
from hub.notebook.formatting import printable


@click.command(
    epilog=examples("hub branch me/reviews", "hub branch me/reviews cleaned", "hub branch me/reviews cleaned --drop")
)
@click.argument("tag")
@click.argument("name", required=False)
@click.option("--branch", "source", default="main", metavar="NAME", help="Start from this branch instead of main.")
@click.option("--drop", is_flag=True, help="Remove the branch, with whatever of it was not merged.")
@terminal.without_asking
@terminal.as_json
def branch(tag: str, name: str | None, source: str, drop: bool, yes: bool, as_json: bool) -> None:
    """List a dataset's branches, start one, or drop one."""
    if name is None:
        if drop:
            raise click.UsageError("--drop needs the branch's name.")
        names = load(tag).branches()
        emit(names, as_json, lambda: "\n".join(map(printable, names)))
        return
    dataset = edit(tag, source)
    if drop:
        version = load(tag, branch=name).version
        confirm(f"This drops the branch {name!r} of {dataset.url}, with whatever of it was not merged.", yes)
        dataset.drop_branch(name)
    else:
        version = dataset.branch(name).version
    done = f"{'Dropped' if drop else 'Started'} the branch {name!r} at version {version}."
    emit({"url": dataset.url, "branch": name, "version": version}, as_json, lambda: printable(done))


@click.command(epilog=examples("hub diff me/reviews 3", "hub diff me/reviews main cleaned -n 50"))
@click.argument("tag")
@click.argument("old")
@click.argument("new", required=False)
@terminal.on_branch
@click.option("-n", "--cells", type=click.IntRange(0), default=10, show_default=True, help="How many changed cells.")
@click.option("--start", type=click.IntRange(0), default=0, help="The first of them.")
@terminal.as_json
def diff(tag: str, old: str, new: str | None, branch: str, cells: int, start: int, as_json: bool) -> None:
    """Show what differs between two versions, names or branches.

    NEW is the latest version unless given.
    """
    found = load(tag, branch=branch).diff(number_or_name(old), None if new is None else number_or_name(new))
    if as_json:
        changed = {name: rows.tolist() for name, rows in found.changed.items()}
        rows = {"added": len(found.added), "removed": len(found.removed), "changed": changed}
        emit(rows | {"columns": found.columns._asdict(), "attrs": found.attrs._asdict()}, True, str)
    else:
        page = found.show(cells, start)
        click.echo(f"{page.text()}\n{page.footer('--start {stop}')}".rstrip())


@click.command(epilog=examples("hub merge me/reviews cleaned", "hub merge me/reviews main --branch cleaned"))
@click.argument("tag")
@click.argument("name")
@terminal.on_branch
@click.option(
    "--on-conflict",
    type=click.Choice(["raise", "ours", "theirs"]),
    default="raise",
    help="Stop (default), keep what is here, or take what NAME has.",
)
@terminal.as_json
def merge(tag: str, name: str, branch: str, on_conflict: Literal["raise", "ours", "theirs"], as_json: bool) -> None:
    """Bring in the changes of the branch NAME, as one commit."""
    dataset = edit(tag, branch)
    before, version = dataset.version, dataset.merge(name, on_conflict)
    done = f"Merged {name!r} as version {version}." if version != before else "There is nothing to merge."
    emit({"url": dataset.url, "version": version, "changed": version != before}, as_json, lambda: printable(done))


COMMANDS = [branch, diff, merge]
