import datasets
import numpy as np

from hub.schema import Image
from tests.hub.exports.samples import PIXELS, VALUES, every_type, sentences
from tests.schema.media_samples import column, saved


def test_every_type_keeps_its_values(tmp_path):
    every_type().to_huggingface().save_to_disk(tmp_path / "saved")
    found = datasets.load_from_disk(tmp_path / "saved")[:]
    found["image"] = [picture and np.array(picture).tolist() for picture in found["image"]]
    assert found == VALUES


def test_features_match_its_own(bert):
    ds, texts = sentences(bert)
    label = datasets.ClassLabel(names=["even", "odd"])
    assert ds.to_huggingface().features == {"text": datasets.List(datasets.Value("int64")), "label": label}
    own = datasets.Dataset.from_dict({"text": ["more"], "label": [1]}).cast_column("label", label)
    assert datasets.concatenate_datasets([ds.text().to_huggingface(), own])["text"] == [*texts, "more"]
    assert ds[:0].to_huggingface().features == ds.to_huggingface().features


def test_files_go_over_undecoded():
    found = column(Image(), jpeg := saved(PIXELS, "JPEG")).to_huggingface()
    assert found.features == {"x": datasets.Image("RGB")}
    assert found.data["x"][0]["bytes"].as_py() == jpeg
