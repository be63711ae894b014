"""Every code block of the manual runs, top to bottom, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import boto3
import pytest

import hub
from tests.conftest import ROOT, installed
from tests.plain import letters

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LIBRARIES = {"exports.md": ["tensorflow"], "scale.md": ["ray"]}
# The commands get the script's own warning filters.
SHELL = """
import os, subprocess, sys
subprocess.run(
    ["bash", "-eo", "pipefail", "-c", {!r}], check=True, env=os.environ | dict(PYTHONWARNINGS=",".join(sys.warnoptions))
)
"""


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    # `sh` is for installing and for make, which tests/test_packaging.py and CI itself run; `text` is output.
    assert {language for language, _ in found} <= {"python", "bash", "sh", "text"}
    return [(language, code) for language, code in found if language in languages]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python", "bash")], ids=lambda page: page.name)
def test_the_code_runs(page, request, tmp_path, monkeypatch, run):
    for name in LIBRARIES.get(page.name, ()):
        installed(name)
    if "my-bucket" in page.read_text():
        request.getfixturevalue("bucket")
        bucket = boto3.Session().resource("s3").Bucket("my-bucket")
        bucket.objects.delete() if bucket.creation_date else bucket.create()
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    run(
        "".join(
            code if language == "python" else SHELL.format(code) for language, code in blocks(page, "python", "bash")
        )
    )


@pytest.mark.parametrize("category", ["DeprecationWarning", "FutureWarning"])
def test_a_deprecated_call_fails_a_page(run, category):
    code = f"import warnings; warnings.warn('going away', {category})"
    for source in (code, SHELL.format(f'{sys.executable} -c "{code}"')):
        done = run(source, check=False)
        assert done.returncode and f"{category}: going away" in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _ in re.findall(r"\]\((?!http)([^)#]+)(#[^)]*)?\)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_reference_lists_every_public_name():
    page = (ROOT / "docs/api.md").read_text()
    owners = (hub, hub.Dataset, hub.Loader)
    names = [name for owner in owners for name in dir(owner)] + hub.schema.__all__ + hub.processing.__all__
    assert [name for name in names if not name.startswith("_") and not re.search(rf"`[^`]*\b{name}\b", page)] == []


def test_the_formats_reader_needs_only_zarr(tmp_path, tiny):
    """The function in docs/format.md, on a dataset that has been through every kind of edit."""
    namespace = {}
    exec(blocks(ROOT / "docs/format.md", "python")[1][1].partition("\nassert")[0], namespace)
    rows = [f"row {number}" * (number % 3) for number in range(12)]
    ds = hub.Dataset(tmp_path, shape=(2,), schema={"old": str, "gone": int}, tokenizer=letters)
    ds.extend({"old": rows})
    ds.commit()
    rows = ["", "", *rows]
    ds.rename_column("old", "text")
    ds.drop_column("gone")
    ds["text", 3:9:2] = rows[3:9:2] = ["é", "日本", "🙂"]
    del ds[4:12:3], rows[4:12:3]
    ds.append({"text": "last"})
    rows.append("last")
    for finish in (ds.commit, ds.compact):
        finish()
        assert [ids.tolist() for ids in namespace["read_part"](tmp_path, "text", "values")] == list(map(letters, rows))
        assert [text.tobytes().decode() for text in namespace["read_part"](tmp_path, "text", "text")] == rows


def test_the_demo_runs(tmp_path, python):
    done = subprocess.run([*python, ROOT / "examples/demo.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    ds = hub.load_dataset(tmp_path / "demo-data")
    assert f"tokens    {ds.lengths('text').sum():,}" in done.stdout
    assert (
        ds.filter(lambda path: path == "os.py", on="path")["text", 0].text().compute() == Path(os.__file__).read_text()
    )
