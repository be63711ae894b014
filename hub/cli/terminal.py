"""What the commands share: their common options, their output and their questions."""

import base64
import json
import math
import sys
from collections.abc import Callable
from datetime import datetime
from typing import Any

import click
import numpy as np

import hub
from hub.notebook.plain import UNPRINTABLE, printable
from hub.views.text import portable

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
at_version = click.option("--version", metavar="NUMBER|NAME", help="Read this version instead of the latest.")
only_columns = click.option("--columns", metavar="A,B", multiple=True, help="Only these columns.")
without_asking = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def names(given: tuple[str, ...]) -> list[str]:
    """From an option that can be repeated, and that takes commas."""
    return [name for each in given for name in each.split(",")]


def load(tag: str, version: str | None = None) -> hub.Dataset:
    return hub.load_dataset(tag, int(version) if version and version.isdecimal() else version)


def edit(tag: str) -> hub.Dataset:
    return hub.Dataset(tag, "a")


def select(dataset: hub.Dataset, columns: tuple[str, ...]) -> hub.View:
    """A name that has a comma in it is taken whole."""
    chosen = [name for each in columns for name in ([each] if each in dataset.columns else names((each,)))]
    return dataset[chosen] if chosen else dataset


def as_written(view: hub.View) -> hub.View:
    """With text instead of ids where that can be had, and with the names of classes."""
    view = view._over(portable)
    infos = view._node.columns.items()
    rest = [name for name, info in infos if info.ids and info.tokenizer and info.tokenizer.profile.stored]
    return view.text(*rest) if rest else view


def say(message: str) -> None:
    """One line for the person, apart from the data."""
    click.echo(printable(message), err=True)


def emit(value: Any, as_json: bool, words: Callable[[], str]) -> None:
    """`words` gives text that is already printable."""
    if as_json:
        click.echo(to_json(value))
    elif text := words():
        click.echo(text)


def to_json(value: Any) -> str:
    """One line. NaN is null, bytes are base64, and times are ISO 8601."""
    text = json.dumps(_plain(value), ensure_ascii="utf" not in (sys.stdout.encoding or "").lower())
    return UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = (value.astype(str) if value.dtype.kind in "Mc" else value).tolist()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime):
        return value.isoformat()
    return None if isinstance(value, float) and not math.isfinite(value) else value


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
