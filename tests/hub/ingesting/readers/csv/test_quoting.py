import csv
import random

import pytest

import hub
from tests.hub.ingesting.helpers import rows_of, write


@pytest.mark.parametrize(
    ("delimiter", "words"),
    [("\t", ["said", '"', "go", '"', "."]), (",", ["said", '"', "go", '"']), ("\t", ['"Hi"', 'a 5" nail', "x"])],
)
def test_quotes_that_may_be_plain_text_are_asked_about(tmp_path, ingest, delimiter, words):
    path = write(tmp_path / "a.csv", "".join(f"{word}{delimiter}tag\n" for word in words))
    with pytest.raises(hub.InputError, match="quote=''"):
        ingest(path, names=["word", "tag"], delimiter=delimiter)
    assert ingest(path, names=["word", "tag"], delimiter=delimiter, quote="")["word"].compute() == words


@pytest.mark.parametrize("delimiter", ",\t;")
@pytest.mark.parametrize("escape", ["", "\\"])
def test_any_text_comes_back(tmp_path, ingest, delimiter, escape):
    rng, path = random.Random(0), tmp_path / "a.csv"
    texts = ["".join(rng.choices('ab ,;\t\n"\\', k=rng.randrange(1, 9))) for _ in range(300)]
    with path.open("w", newline="") as file:
        style = {"escapechar": escape, "doublequote": False, "quoting": csv.QUOTE_ALL} if escape else {}
        csv.writer(file, delimiter=delimiter, **style).writerows([("n", "text"), *enumerate(texts)])
    assert ingest(path, escape=escape)["text"].compute() == texts


def test_sparks_escapes(tmp_path, ingest):
    path = write(tmp_path / "a.csv", 'n,text\n1,"say \\"hi\\", ok"\n2,C:\\data\n3,"a,\\\\"\n')
    with pytest.raises(hub.InputError, match=r"line 2.*escape="):
        ingest(path)
    assert [row["text"] for row in rows_of(ingest(path, escape="\\"))] == ['say "hi", ok', "C:\\data", "a,\\"]
