"""Real corpora, built from Debian packages.

short.jsonl      dictionary paragraphs                               253,000 rows, 43 MB
long.jsonl       whole kernel documents                              3,200 rows, 25 MB
world.jsonl      Japanese, Chinese, Russian and German man pages     51,000 rows, 32 MB
mixed.jsonl      those three, shuffled                               307,000 rows, 100 MB
joined.jsonl     long and then world, for the reads from S3          54,000 rows, 57 MB
glossary.jsonl   English-German entries, for `operations` alone
fashion/         Fashion-MNIST in its four idx.gz files              70,000 images
photos/          the JPEGs of OpenCV's manual                        600 files, 30 MB
"""

import gzip
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MAN_PAGES = {"manpages-ja": "ja", "manpages-zh": "zh_CN", "manpages-ru": "ru", "manpages-de": "de"}


def build_missing(folder: Path) -> None:
    recipes = {
        "short.jsonl": (["dict-gcide"], _short),
        "long.jsonl": (["linux-doc-6.1"], _long),
        "world.jsonl": (list(MAN_PAGES), _world),
        "mixed.jsonl": ([], lambda _, out: _mixed(folder, out)),
        "joined.jsonl": ([], lambda _, out: _joined(folder, out)),
        "glossary.jsonl": (["dict-freedict-eng-deu"], _glossary),
        "fashion": (["dataset-fashion-mnist"], lambda share, out: (share / "datasets/fashion-mnist").rename(out)),
        "photos": (["opencv-doc"], _photos),
    }
    missing = {name: recipe for name, recipe in recipes.items() if not (folder / name).exists()}
    if missing:
        folder.mkdir(parents=True, exist_ok=True)
        # Only root may do this; the lists that others have are usually recent enough.
        subprocess.run(["apt-get", "update", "-qq"], stdout=sys.stderr, check=False)
    for name, (packages, build) in missing.items():
        print(f"Building {folder / name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            for package in packages:
                subprocess.run(["apt-get", "download", "-qq", package], cwd=scratch, stdout=sys.stderr, check=True)
            for archive in Path(scratch).glob("*.deb"):
                subprocess.run(["dpkg-deb", "-x", archive, scratch], check=True)
            build(Path(scratch, "usr/share"), Path(scratch, name))
            Path(scratch, name).rename(folder / name)


def read_texts(path: Path) -> list[str]:
    with path.open("rb") as lines:
        return [json.loads(line)["text"] for line in lines]


def _write_texts(path: Path, texts: list[str]) -> None:
    path.write_text("".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts), "utf-8")


def _unzipped(path: Path) -> str:
    return gzip.decompress(path.read_bytes()).decode("utf-8", "replace")


def _paragraphs(path: Path) -> list[str]:
    return [part.strip() for part in re.split(r"\n\s*\n|\n\.PP\n", _unzipped(path)) if part.strip()]


def _short(share: Path, out: Path) -> None:
    _write_texts(out, _paragraphs(share / "dictd/gcide.dict.dz"))


def _long(share: Path, out: Path) -> None:
    _write_texts(out, [_unzipped(path) for path in sorted((share / "doc/linux-doc-6.1").rglob("*.rst.gz"))])


def _world(share: Path, out: Path) -> None:
    pages = [page for language in MAN_PAGES.values() for page in sorted((share / "man" / language).rglob("*.gz"))]
    _write_texts(out, [part for page in pages if not page.is_symlink() for part in _paragraphs(page)])


def _mixed(folder: Path, out: Path) -> None:
    texts = [text for name in ("short", "long", "world") for text in read_texts(folder / f"{name}.jsonl")]
    random.Random(0).shuffle(texts)
    _write_texts(out, texts)


def _joined(folder: Path, out: Path) -> None:
    out.write_bytes(b"".join((folder / f"{name}.jsonl").read_bytes() for name in ("long", "world")))


def _glossary(share: Path, out: Path) -> None:
    texts = _paragraphs(share / "dictd/freedict-eng-deu.dict.dz")
    random.Random(0).shuffle(texts)
    _write_texts(out, texts)


def _photos(share: Path, out: Path) -> None:
    out.mkdir()
    for number, photo in enumerate(sorted(path for path in share.rglob("*.jpg") if not path.is_symlink())):
        shutil.copy(photo, out / f"{number:04}.jpg")
