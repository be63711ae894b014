"""Runs each notebook from top to bottom, in an empty folder."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

from tests.conftest import ROOT

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
LEARNED = r"epoch 4: test accuracy ([7-9]\d|100)%"
PRINTED = {
    "1_tokenize_and_train": LEARNED,
    "2_prepare_a_corpus": "same rows in the same order: True",
    "3_images": LEARNED,
    "4_s3_and_versions": r"damaged objects: \[\]",
    "5_curate_a_corpus": r"(?s)near copies: [1-9].*leaks: [1-9].*leaks left: 0\ntopics on both sides: 0",
}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_is_stored_without_outputs_and_runs(path, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert re.search(PRINTED[path.stem], "".join(output.get("text", "") for output in outputs))
    pages = [page for output in outputs if (page := output.get("data", {}).get("text/html"))]
    assert len(pages) >= 3
    assert not any('class="hub-problem"' in page for page in pages)
