"""Commands that move data: ingest, copy and export."""

import json
import warnings
from pathlib import Path
from typing import Any

import click

import hub
from hub.cli import terminal
from hub.cli.looking import facts
from hub.cli.terminal import emit, examples, load, names, say
from hub.notebook.formatting import counted, printable
from hub.view import Format

SHOWN_SKIPPED = 20
ID_FORMATS = ("bin", "zarr", "megatron")


@click.command(
    epilog=examples(
        "hub ingest reviews.csv me/reviews --tokenizer bert-base-cased",
        "hub ingest 'crawl/*.jsonl.zst' s3://my-bucket/crawl --tokenizer gpt2 --on-error skip",
        "hub ingest photos/ me/photos",
    )
)
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.argument("tag")
@click.option("--tokenizer", metavar="NAME", help="A model name or a folder.")
@click.option("--tokenize", metavar="A,B", multiple=True, help="The columns to tokenize. By default, the text column.")
@terminal.only_columns
@click.option("--labels", metavar="A,B", multiple=True, help="Store these columns as classes.")
@click.option("--split", metavar="NAME", help="Of a folder with splits: train, validation, test, all or false.")
@click.option("--mode", type=click.Choice(["x", "a", "w"]), default="x", help="Create (default), append or replace.")
@terminal.on_branch
@click.option("--on-error", type=click.Choice(["raise", "skip"]), default="raise", help="Stop (default) or go on.")
@click.option("--format", metavar="NAME", help="Where the suffix does not say: csv, jsonl, text, bytes and so on.")
@click.option("--delimiter", metavar="CHARACTER", help=r"Between a table's columns, such as ';' or '\t'.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark. The other one groups thousands.")
@click.option("--encoding", metavar="NAME", help="Of text that is not UTF-8, such as cp1252.")
@click.option("--skip-rows", type=click.IntRange(0), help="Lines above a table's header.")
@click.option("--header", type=bool, metavar="yes|no", help="Whether a table's first line names its columns.")
@click.option("--quote", metavar="CHARACTER", help="Around a table's values, or '' where quotes are plain text.")
@click.option("--escape", metavar="CHARACTER", help="Before a quote inside a value, as Spark's backslash is.")
@click.option("--per", type=click.Choice(["file", "line", "paragraph"]), help="What makes a row of plain text.")
@click.option("--option", "more", metavar="NAME=VALUE", multiple=True, help="Any other option of a reader.")
@click.option("--engine", type=click.Choice(["local", "ray"]), default="local", help="Here (default) or on Ray.")
@click.option("--workers", type=click.IntRange(1), help="How many processes. By default, one for each core.")
@terminal.as_json
def ingest(
    sources: tuple[str, ...], tag: str, labels: tuple[str, ...], more: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Read files, folders, globs or URLs into a dataset.

    It commits once, at the end. After an interruption, the same command goes on from the finished work.
    """
    if Path(tag).is_file():
        raise click.UsageError(f"{tag} is a file, and the last argument is the dataset to write. Add its name.")
    options = {name: value for name, value in options.items() if value not in (None, ())} | dict(map(_option, more))
    options |= {name: names(options[name]) for name in ("tokenize", "columns") if name in options}
    if str(options.get("split")).lower() == "false":
        options["split"] = False
    if labels:
        options["schema"] = {name: hub.schema.ClassLabel() for name in names(labels)} | options.get("schema", {})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*listed in attrs\['skipped'\]")  # They are listed below.
        dataset = hub.ingest(list(sources), tag, **options)
    skipped = dataset.attrs.get("skipped")
    if skipped:
        for each in skipped["first"][:SHOWN_SKIPPED]:
            say(f"skipped {each['place']}: {each['problem']}")
        say(f"Skipped {skipped['count']:,} in all. 'hub info --json' lists {len(skipped['first']):,} of them.")
    emit(facts(dataset) | {"skipped": skipped}, as_json, lambda: str(dataset._summary()))


def _option(text: str) -> tuple[str, object]:
    """The value is JSON where it can be, and text otherwise."""
    name, equals, value = text.partition("=")
    if not equals:
        raise click.UsageError(f"--option takes NAME=VALUE, not {text!r}.")
    try:
        return name.replace("-", "_"), json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return name.replace("-", "_"), value


@click.command(epilog=examples("hub copy me/reviews s3://my-bucket/reviews"))
@click.argument("tag")
@click.argument("destination")
@terminal.as_json
def copy(tag: str, destination: str, as_json: bool) -> None:
    """Copy a dataset with its history and branches.

    After an interruption, the same command goes on.
    """
    copied = load(tag).copy(destination)
    emit(facts(copied), as_json, lambda: printable(f"Copied {counted(len(copied), 'row')} to {copied.url}."))


@click.command(
    epilog=examples(
        "hub export me/reviews reviews.parquet",
        "hub export me/reviews ids.jsonl --ids --columns text",
        "hub export me/crawl train.bin",
    )
)
@click.argument("tag")
@click.argument("path")
@click.option("--format", help="parquet, jsonl, csv, zarr, bin or megatron. By default, from the name.")
@click.option("--ids/--text", default=None, help="Token ids and class numbers, or text and class names.")
@terminal.only_columns
@terminal.at_version
@terminal.on_branch
@click.option("--overwrite", is_flag=True, help="Replace PATH if it exists.")
def export(
    tag: str,
    path: str,
    format: Format | None,
    ids: bool | None,
    columns: tuple[str, ...],
    version: str | None,
    branch: str,
    overwrite: bool,
) -> None:
    """Write a dataset to a file.

    By default Parquet, JSON Lines and CSV get the text, and the other formats get the ids.
    """
    view = terminal.select(load(tag, version, branch), columns)
    if ids is None:
        ids = (format or Path(path).suffix[1:]).lower() in ID_FORMATS
    (view if ids else terminal.as_written(view)).export(path, format, overwrite=overwrite)
    tokenized = any(field.ids for field in view._node.schema.values())
    how = "" if not tokenized else ", as token ids" if ids else ", as text (--ids gives token ids)"
    say(f"Wrote {counted(len(view), 'row')} to {path}{how}.")


COMMANDS = [ingest, copy, export]
