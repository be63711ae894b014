"""The names under which column types are stored."""

import json
from pathlib import Path

import pytest

import hub
from hub.schema import Bytes, Text

V1 = Path(__file__).parents[1] / "formats" / "v1"


def stored_tags(folder):
    tags = set()

    def note(document):
        tags.update([document["type"]] if isinstance(document.get("type"), str) else [])
        return document

    for entry in Path(folder, "log").iterdir():
        json.loads(entry.read_text(), object_hook=note)
    return tags


def test_types_are_written_under_the_tags_of_format_1(tmp_path):
    old = hub.load_dataset(V1)
    hub.Dataset(tmp_path, schema=old.schema, tokenizer=old.tokenizer).close()
    expected = {"Audio", "Bytes", "Chat", "ClassLabel", "Image", "Json", "Scalar", "Tensor", "Text", "Video"}
    assert stored_tags(tmp_path) == expected
    assert {type(each) for each in old.schema.values()} == {getattr(hub.schema, name) for name in expected}


def test_a_subclass_and_its_namesake_each_keep_their_columns(tmp_path):
    class Bytes(hub.schema.Bytes):
        def capture(self, value):
            return super().capture(value.upper())

    with hub.Dataset(tmp_path, schema={"ours": hub.schema.Bytes(), "theirs": Bytes()}) as ds:
        ds.append({"ours": b"a", "theirs": b"a"})
    ds = hub.load_dataset(tmp_path)
    assert [type(each) for each in ds.schema.values()] == [hub.schema.Bytes, Bytes]
    assert ds[0].compute() == {"ours": b"a", "theirs": b"A"}
    assert type(hub.load_dataset(V1).schema["blob"]) is hub.schema.Bytes


def test_a_new_type_is_stored_under_its_class_name_and_can_be_renamed(tmp_path):
    class Digest(Bytes):
        pass

    hub.Dataset(tmp_path, schema={"x": Digest()}).close()
    assert stored_tags(tmp_path) == {"Digest"}

    class Checksum(Bytes):
        tag = "Digest"

    assert type(hub.load_dataset(tmp_path).schema["x"]) is Checksum


def test_a_tag_that_is_taken_is_refused():
    with pytest.raises(hub.SchemaError, match="'Json'"):

        class Notes(Text):
            tag = "Json"
