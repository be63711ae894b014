import shutil

import datasets
import pytest

import hub
from hub.errors import InputError


def saved(texts):
    features = datasets.Features({"text": datasets.Value("string"), "mood": datasets.ClassLabel(names=["sad", "glad"])})
    return datasets.Dataset.from_dict({"text": texts, "mood": [1] * len(texts)}, features)


def test_only_the_data_files_are_read(tmp_path, ingest):
    saved(["old"] * 3).save_to_disk(folder := tmp_path / "saved", num_shards=3)
    saved(["ash", "elm"]).save_to_disk(folder, num_shards=2)
    datasets.load_from_disk(folder).map(lambda row: {"text": "cached"}).shuffle()
    for source in (folder, *(shutil.make_archive(folder, kind, tmp_path, "saved") for kind in ("zip", "gztar"))):
        ds = ingest(source)
        assert ds["text"].compute() == ["ash", "elm"] and "skipped" not in ds.attrs
        assert ds.schema["mood"].names == ["sad", "glad"]
    with pytest.raises(InputError, match=r"Arrow stream.*hub.ingest"):
        hub.scan(folder)
    (folder / "data-00001-of-00002.arrow").unlink()
    with pytest.raises(InputError, match="which is missing"):
        ingest(folder)


def test_splits_go_by_their_own_names(tmp_path, ingest):
    datasets.DatasetDict(stale=saved(["old"])).save_to_disk(folder := tmp_path / "saved")
    datasets.DatasetDict(train=saved(["ash"]), held_out=saved(["elm"]), empty=saved([])).save_to_disk(folder)
    for source in (folder, shutil.make_archive(folder, "zip", folder)):
        with pytest.raises(InputError, match="splits train, held_out"):
            ingest(source)
        assert ingest(source, split="held_out")["text"].compute() == ["elm"]
        assert ingest(source, split="all")["split"].compute() == ["held_out", "train"]
    with pytest.raises(InputError, match="no rows"):
        ingest(folder / "empty")
