"""The package as users install it, run outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT

JOB = """
import pathlib, sys
import hub
from hub.schema import Text

home = pathlib.Path(hub.__file__).parent
assert home.parent == pathlib.Path(sys.argv[1]) and (home / "py.typed").exists()
with hub.Dataset("me/reviews", shape=(1,), schema={"text": Text()}, mode="w", tokenizer="gpt2") as ds:
    ds["text", 0] = "Hello world"
assert "Hello" in ds._repr_html_()
print(next(iter(hub.load_dataset("me/reviews").model_inputs("text").loader(1)))["input_ids"].tolist())
"""


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(tmp_path, monkeypatch, way):
    checkout, site = tmp_path / "checkout", tmp_path / "site"
    checkout.mkdir()
    for name in ("hub", "schema", "storage"):
        shutil.copytree(ROOT / name, checkout / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, checkout)
    monkeypatch.delenv("PYTHONPATH")
    if way == "wheel":
        call(sys.executable, "-m", "build", "--no-isolation", checkout)  # an sdist, and the wheel from that
        [source] = checkout.glob("dist/*.whl")
    else:
        git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for command in (["init"], ["add", "."], ["commit", "-m", "All of it"]):
            call(*git, *command)
        source = f"git+file://{checkout}"
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, source)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"hub", "bin"}
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert call(sys.executable, "-c", JOB, site, cwd=tmp_path) == "[[15496, 995]]\n"
    assert "me/reviews" in call(site / "bin/hub", "ls", cwd=tmp_path)
