"""What the commands share: their common options, their output and their questions."""

import json
import re
import sys
from collections.abc import Callable
from datetime import datetime

import click

import hub
from hub.notebook.formatting import UNPRINTABLE, printable
from hub.views.text import readable

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
at_version = click.option("--version", metavar="NUMBER|NAME", help="Read this version instead of the latest.")
on_branch = click.option("--branch", default="main", metavar="NAME", help="On this branch instead of main.")
only_columns = click.option("--columns", metavar="A,B", multiple=True, help="Only these columns.")
without_asking = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def names(given: tuple[str, ...]) -> list[str]:
    """From an option that can be repeated, and that takes commas."""
    return [name for each in given for name in each.split(",")]


def number_or_name(version: str) -> int | str:
    return int(version) if version.isdecimal() else version


def load(tag: str, version: str | None = None, branch: str = "main") -> hub.Dataset:
    return hub.load_dataset(tag, None if version is None else number_or_name(version), branch=branch)


def edit(tag: str, branch: str = "main") -> hub.Dataset:
    return hub.Dataset(tag, "a", branch=branch)


def select(dataset: hub.Dataset, columns: tuple[str, ...]) -> hub.View:
    """A name that has a comma in it is not split."""
    chosen = [name for each in columns for name in ([each] if each in dataset.columns else names((each,)))]
    return dataset[chosen] if chosen else dataset


def as_written(view: hub.View) -> hub.View:
    """With text instead of ids where that can be had, and with the names of classes."""
    view = view._over(readable)
    fields = view._node.schema.items()
    rest = [name for name, field in fields if field.ids and field.tokenizer and field.tokenizer.profile.stored]
    return view.text(*rest) if rest else view


def say(message: str) -> None:
    """One line for the person, apart from the data."""
    click.echo(printable(message), err=True)


def emit(value: object, as_json: bool, words: Callable[[], str]) -> None:
    """`words` gives text that is already printable."""
    if as_json:
        print_json(json.dumps(value, ensure_ascii=False, default=datetime.isoformat))
    elif text := words():
        click.echo(text)


def print_json(line: str) -> None:
    """JSON lets some control characters stand as they are. Here those are escaped, as is what stdout cannot encode."""
    unsafe = UNPRINTABLE if "utf" in (sys.stdout.encoding or "").lower() else re.compile(r"[^ -~]")
    click.echo(unsafe.sub(lambda match: json.dumps(match[0])[1:-1], line))


def confirm(what: str, yes: bool) -> None:
    """Says what would be deleted, and goes on only after a yes."""
    if yes:
        return
    say(what)
    click.echo("Go on? [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty() or not answer:
        click.echo(err=True)
    if answer.strip().lower() not in ("y", "yes"):
        raise click.ClickException("nothing was deleted." + " To go on without a question, pass --yes." * (not answer))
