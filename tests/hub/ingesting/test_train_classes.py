import pytest

import hub
from hub.schema import ClassLabel
from tests.hub.ingesting.helpers import jsonl, picture, pixels, tarred, write


def table(suffix, labels):
    if suffix == "jsonl":
        return jsonl({"n": n, "label": label} for n, label in enumerate(labels))
    return "n,label\n" + "".join(f"{n},{label}\n" for n, label in enumerate(labels))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "png", "txt"])
@pytest.mark.parametrize(
    ("train", "test", "names"),
    [("a b c", "b c", "a b c"), ("b c d", "a d", "b c d a"), ("1 2 10", "10 2", "1 2 10")],
)
def test_every_split_numbers_classes_as_train_does(tmp_path, ingest, suffix, train, test, names):
    for split, labels in {"train": train.split(), "test": test.split()}.items():
        if suffix in ("csv", "jsonl"):
            write(tmp_path / f"in/{split}.{suffix}", table(suffix, labels))
            continue
        for label in labels:
            write(tmp_path / f"in/{split}/{label}/0.{suffix}", picture(pixels(0)) if suffix == "png" else "words")
    options = {"schema": {"label": ClassLabel()}} if suffix in ("csv", "jsonl") else {}
    for split, expected, labels in [("train", train, train), ("test", names, test)]:
        views = [ingest(tmp_path / "in", split=split, **options)]
        for view in views + ([hub.scan(tmp_path / "in", split=split)] if suffix == "png" else []):
            assert view.schema["label"].names == expected.split()
            assert sorted(view["label"].text()) == sorted(labels.split())


def test_a_split_keeps_its_own_classes_where_there_is_no_train(tmp_path, ingest):
    write(tmp_path / "in/validation.csv", table("csv", "abc"))
    write(tmp_path / "in/test.csv", table("csv", "cb"))
    assert ingest(tmp_path / "in", split="test", schema={"label": ClassLabel()}).schema["label"].names == ["b", "c"]


def test_an_error_in_train_says_why_that_was_read(tmp_path, ingest):
    write(tmp_path / "in/train.jsonl", "{")
    write(tmp_path / "in/test.jsonl", table("jsonl", "cb"))
    with pytest.raises(hub.InputError, match=r"train.jsonl, line 1.*ClassLabel\(names\) avoids that"):
        ingest(tmp_path / "in", split="test", schema={"label": ClassLabel()})
    assert len(ingest(tmp_path / "in", split="test", schema={"label": ClassLabel(["b", "c"])})) == 2


@pytest.mark.parametrize("packed", [False, True])
def test_the_classes_of_a_metadata_table_or_a_shard(tmp_path, ingest, packed):
    for split, labels in {"train": "abc", "test": "c"}.items():
        files = {f"{label}.png": picture(pixels(0)) for label in labels}
        if packed:
            files |= {f"{label}.txt": label.encode() for label in labels}
            write(tmp_path / f"in/{split}-0.tar", tarred(dict(sorted(files.items()))))
            continue
        files["metadata.jsonl"] = jsonl({"file_name": f"{label}.png", "txt": label} for label in labels)
        for name, data in files.items():
            write(tmp_path / "in" / split / name, data)
    assert list(ingest(tmp_path / "in", split="test", schema={"txt": ClassLabel()})["txt"]) == [2]
