"""Which files of a Hugging Face repository are its data, by the configs that its card declares."""

import glob
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence

import msgspec

from hub.errors import InputError
from hub.ingesting.layouts.splits import WORD

FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\r?\n(.*?)\r?\n---", re.DOTALL)
# What a repository holds for people, beside its data.
LITTER = re.compile(r"[^/]*\.(py|ipynb|sh|cff|bib)|(CITATION|NOTICE|CHANGELOG|CONTRIBUTING|requirements)(\.\w+)?")
METADATA = re.compile(r"(.*/)?metadata\.(csv|jsonl|parquet)")
TABLE = re.compile(r"\.(parquet|arrow|jsonl?|csv|tsv|txt)(\.\w+)?$")
SHOWN_CONFIGS = 8

type Patterns = str | list[str]
type Files = list[tuple[str, str | None]]  # each with the split that the card gives it


class SplitFiles(msgspec.Struct):
    split: str
    path: Patterns


class Config(msgspec.Struct):
    config_name: str | int | bool = "default"  # YAML reads the names 2020 and no as other things.
    data_files: str | list[str | SplitFiles] | dict[str, Patterns] | None = None
    data_dir: str | None = None
    default: bool = False

    def patterns(self) -> list[tuple[str, str | None]]:
        given = self.data_files or "**"
        if isinstance(given, dict):
            given = [SplitFiles(*each) for each in given.items()]
        pairs = [
            (each, None) if isinstance(each, str) else (each.path, each.split)
            for each in ([given] if isinstance(given, str) else given)
        ]
        return [
            (posixpath.normpath(posixpath.join(self.data_dir or "", pattern)), split)
            for patterns, split in pairs
            for pattern in ([patterns] if isinstance(patterns, str) else patterns)
        ]

    def files(self, paths: Collection[str]) -> Files:
        found: Files = []
        for pattern, split in self.patterns():
            # The Hub takes **.csv for **/*.csv.
            matcher = re.compile(glob.translate(re.sub(r"\*\*(?=[^/])", "**/*", pattern), recursive=True, seps="/"))
            found += [(path, split) for path in filter(matcher.match, paths)]
        return list(dict.fromkeys(found))


class Card(msgspec.Struct):
    configs: list[Config] | None = None


def configs_of(repository: str, card: Mapping[str, object] | str) -> list[Config]:
    """From a README, or from its metadata."""
    try:
        if isinstance(card, str):
            matter = FRONT_MATTER.match(card)
            card = (msgspec.yaml.decode(matter[1]) if matter else None) or {}
        return msgspec.convert(card, Card).configs or []
    except msgspec.MsgspecError as error:
        raise InputError(
            f"{repository}/README.md: cannot read its configs ({' '.join(str(error).split())[:200]}). "
            f"Name the files with a glob, such as {repository}/data/*.parquet."
        ) from None


def data_files(repository: str, folder: str, paths: Sequence[str], configs: Sequence[Config]) -> Files:
    """Those of a folder's files that make up one config."""
    paths = [path for path in paths if not LITTER.fullmatch(path)]
    held = [(config, files) for config in configs if (files := config.files(paths))]
    if not held:
        _refuse_folders(repository, folder, paths)
        return [(path, None) for path in paths]
    defaults = [each for each in held if each[0].default] or [each for each in held if each[0].config_name == "default"]
    everything = {path for _, files in held for path, _ in files}
    whole = [each for each in held if len(dict(each[1])) == len(everything)] if folder or len(configs) == 1 else []
    # The default config stands for the repository, and not for a folder that it has only a share in.
    if not (chosen := whole or (defaults if not folder else []) or (held if len(held) == 1 else [])):
        raise _which(repository, {str(config.config_name): _address(config, files) for config, files in held})
    files = chosen[0][1]
    return files + _metadata(paths, files)


def _metadata(paths: Sequence[str], files: Files) -> Files:
    """The tables that describe media files, which a card need not name."""
    if any(TABLE.search(path) for path, _ in files):
        return []
    tables = [match for path in paths if (match := METADATA.fullmatch(path))]
    return [(match[0], None) for match in tables if any(path.startswith(match[1] or "") for path, _ in files)]


def _address(config: Config, files: Files) -> str:
    return posixpath.commonpath([path for path, _ in files]) or config.patterns()[0][0]


def _refuse_folders(repository: str, folder: str, paths: Sequence[str]) -> None:
    """Without a card, folders that each hold splits are configs, as in the Hub's conversions to Parquet."""
    inside = (path.removeprefix(folder).partition("/") for path in paths if TABLE.search(path))
    names = {name for name, _, rest in inside if WORD.search(rest) and not WORD.search(name) and "=" not in name}
    if len(names) > 1:
        raise _which(repository, {name: folder + name for name in sorted(names)})


def _which(repository: str, addresses: Mapping[str, str]) -> InputError:
    shown = [f"{name} ({path})" for name, path in addresses.items()][:SHOWN_CONFIGS]
    more = f" and {len(addresses) - len(shown):,} more" if len(addresses) > len(shown) else ""
    return InputError(
        f"{repository} has the configs {', '.join(shown)}{more}. Give the folder or the files of one, as in "
        f"{repository}/{next(iter(addresses.values()))}, or a glob that matches all that you want together."
    )
