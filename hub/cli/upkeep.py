"""Commands that look after a dataset: verify, compact, vacuum and rm."""

import re
from datetime import timedelta

import click

from hub.cli import terminal
from hub.cli.terminal import confirm, edit, emit, examples, load
from hub.notebook.formatting import counted, printable, size
from hub.storage.maintenance.vacuum import Freed, own_objects

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def duration(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?)([smhdw])", "0s" if text == "0" else text)
    if not match:
        raise ValueError(f"{text!r} is not a duration such as 30m, 12h, 7d or 0.")
    return timedelta(**{UNITS[match[2]]: float(match[1])})


@click.command(epilog=examples("hub verify s3://my-bucket/reviews"))
@click.argument("tag")
@terminal.at_version
@terminal.on_branch
@terminal.as_json
def verify(tag: str, version: str | None, branch: str, as_json: bool) -> None:
    """Check every stored byte against its checksum.

    Lists what is damaged, with its rows, and then exits with 1.
    """
    dataset = load(tag, version, branch)
    damage = dataset.verify()
    data = [each._asdict() | {"rows": [[rows.start, rows.stop] for rows in each.rows]} for each in damage]
    lines = [*map(str, damage)] or [f"{dataset.url} is intact at version {dataset.version}."]
    emit(data, as_json, lambda: "\n".join(map(printable, lines)))
    if damage:
        raise click.ClickException(
            f"{dataset.url} has {counted(len(damage), 'damaged object')}. Use an earlier version, or a copy."
        )


@click.command(epilog=examples("hub compact me/reviews"))
@click.argument("tag")
@terminal.on_branch
@terminal.as_json
def compact(tag: str, branch: str, as_json: bool) -> None:
    """Rewrite small and partly overwritten pieces as whole ones."""
    dataset = edit(tag, branch)
    before, version = dataset.version, dataset.compact()
    done = f"Compacted into version {version}. 'hub vacuum' frees the old pieces."
    data = {"url": dataset.url, "version": version, "changed": version != before}
    emit(data, as_json, lambda: done if version != before else "There is nothing to compact.")


@click.command(epilog=examples("hub vacuum me/reviews", "hub vacuum me/reviews --older-than 0 --yes"))
@click.argument("tag")
@click.option(
    "--older-than",
    type=duration,
    default="7d",
    show_default=True,
    metavar="AGE",
    help="Keep versions that were replaced more recently: 30m, 12h, 7d, or 0.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@terminal.without_asking
@terminal.as_json
def vacuum(tag: str, older_than: timedelta, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Delete old versions.

    Each branch's latest version and the named ones always stay.
    """

    def words(verb: str, freed: Freed) -> str:
        what = f"{counted(freed.versions, 'old version')} of {dataset.url}"
        return printable(f"{verb} {what}: {counted(freed.objects, 'object')}, {size(freed.bytes)}.")

    dataset = edit(tag)
    freed = dataset.vacuum(older_than, dry_run=True)
    if not dry_run:
        confirm(words("This deletes", freed), yes or not any(freed))
        freed = dataset.vacuum(older_than)
    done = words("Would delete" if dry_run else "Deleted", freed) if any(freed) else "There is nothing to delete."
    emit(freed._asdict(), as_json, lambda: done)


@click.command(epilog=examples("hub rm me/reviews", "hub rm s3://my-bucket/reviews --yes"))
@click.argument("tag")
@terminal.without_asking
@terminal.as_json
def rm(tag: str, yes: bool, as_json: bool) -> None:
    """Delete a dataset with all its versions and branches.

    Other files beside it stay.
    """
    dataset = edit(tag)
    objects = own_objects(dataset._handle.store)
    data = {"url": dataset.url, "objects": len(objects), "bytes": (nbytes := sum(each.size for each in objects))}
    what = (
        f"{dataset.url}: {counted(len(dataset), 'row')}, {counted(dataset.version, 'version')}, "
        f"{counted(len(objects), 'object')}, {size(nbytes)}."
    )
    confirm(f"This deletes {what}", yes)
    dataset.delete()
    emit(data, as_json, lambda: printable(f"Deleted {what}"))


COMMANDS = [verify, compact, vacuum, rm]
