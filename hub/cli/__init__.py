"""The `hub` command."""

import os
import re
import shlex
import sys
import warnings
from typing import NoReturn

import click

import hub
from hub.cli import branching, looking, moving, upkeep
from hub.cli.terminal import examples, say
from hub.errors import HubError


@click.group(
    commands=[*moving.COMMANDS, *looking.COMMANDS, *branching.COMMANDS, *upkeep.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=examples(
        "hub ingest reviews.csv me/reviews --tokenizer bert-base-cased",
        "hub head me/reviews",
        "hub copy me/reviews s3://my-bucket/reviews",
    ),
)
@click.version_option(hub.__version__, prog_name="hub")
def commands() -> None:
    """Stores datasets for machine learning, tokenized as they are written.

    A TAG is a name or owner/name under HUB_ROOT, a folder that starts with ./ or /, or a bucket's URL.
    """


def main() -> NoReturn:
    """Every failure is one line on stderr. HUB_DEBUG=1 shows the traceback instead."""
    warnings.showwarning = _warn
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = commands.main(prog_name="hub", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        _fail(error.format_message() + (f" See '{context.command_path} --help'." if context else ""), error.exit_code)
    except click.Abort, KeyboardInterrupt:
        _fail("interrupted.", 130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit.
        status = 1
    except Exception as error:
        if os.environ.get("HUB_DEBUG"):
            raise
        expected = isinstance(error, HubError | OSError)
        _fail(_with_flags(str(error)) if expected else f"{type(error).__name__}: {error} (HUB_DEBUG=1 shows where)", 1)
    sys.exit(status or 0)


def _with_flags(message: str) -> str:
    """An error's way out names Python's arguments, as in "Pass skip_rows=2". Here they are flags."""
    names = "|".join(str(each.name) for command in [*moving.COMMANDS, branching.merge] for each in command.params)

    def flag(match: re.Match[str]) -> str:
        return f"--{match[1].replace('_', '-')}" + " " * bool(match[3])

    message = re.sub(r"(?<= )header=(?:(True)|False)", lambda match: f"--header {'yes' if match[1] else 'no'}", message)
    message = message.replace(" split=False", " --split false")
    others = r'(?<= )(names=\[\.\.\.\]|schema=\{"([^"\\]|\\.)*": "\w+"\})'
    message = re.sub(others, lambda match: f"--option {shlex.quote(match[0])}", message)
    return re.sub(rf"(?<=[ (])({names})=(True\b|(?=(['\"\d]))|(?=[ .,)]|$))", flag, message)


def _fail(message: str, status: int) -> NoReturn:
    say(f"hub: {message}")
    sys.exit(status)


def _warn(message: object, *details: object, **more: object) -> None:
    say(f"hub: warning: {message}")
