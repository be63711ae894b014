import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hub
from hub.processing import resize
from hub.schema import Image, Tensor
from tests.conftest import library
from tests.hub.exports.samples import VALUES, every_type, sentences
from tests.schema.media_samples import column, noise

tf, keras = library("tensorflow"), library("keras")


def shapes(dataset):
    return {name: spec.shape.as_list() for name, spec in dataset.element_spec.items()}


@pytest.mark.parametrize("inputs", [False, True])
def test_each_epoch_is_the_loaders(bert, inputs):
    ds = sentences(bert)[0]
    view = ds.model_inputs("text", labels="label") if inputs else ds
    dataset, loader = view.to_tensorflow(16, shuffle=True, seed=3), view.loader(16, shuffle=True, seed=3)
    assert len(dataset) == 3
    for _ in range(2):
        for found, expected in zip(dataset.as_numpy_iterator(), loader, strict=True):
            np.testing.assert_equal(found, expected)


def test_rows_come_unpadded(bert):
    ds, texts = sentences(bert)
    dataset = ds.model_inputs("text", pad_to_multiple_of=8).to_tensorflow()
    assert [row["input_ids"].tolist() for row in dataset.as_numpy_iterator()] == bert(texts).input_ids
    assert [text.decode() for text in ds.text()["text"].to_tensorflow().as_numpy_iterator()] == texts


def test_every_type_has_a_signature():
    ds = every_type()
    dataset = ds[[0, 2]].to_tensorflow()
    expected = {"int": [], "text": [], "fixed": [2, 2], "ragged": [None], "image": [None, None, 3], "json": []}
    assert expected.items() <= shapes(dataset).items()
    first, last = dataset.as_numpy_iterator()
    assert (first["int"], first["bytes"], json.loads(last["json"])) == (2**62 + 1, b"\0\xff\0", "text")
    assert first["image"].tolist() == VALUES["image"][0]
    assert ds[:0].to_tensorflow().element_spec == dataset.element_spec
    assert list(ds[:0].to_tensorflow(4)) == []
    with pytest.raises(hub.SchemaError, match="drop_nulls"):
        ds.to_tensorflow(2)


def test_a_functions_shapes_are_found_from_rows():
    pictures = column(Image(), noise(4, 5, 3), noise(6, 5, 3))
    assert shapes(pictures.transform(resize, on="x", size=(2, 3)).to_tensorflow(2)) == {"x": [None, 2, 3, 3]}
    view = hub.View([{"x": np.ones(length)} for length in (2, 2, 1, 3)])
    assert [batch["x_mask"].numpy().tolist() for batch in view.to_tensorflow(2)] == [[[1, 1]] * 2, [[1, 0, 0], [1] * 3]]


def test_a_late_float_is_not_cut_to_an_integer():
    with pytest.raises(tf.errors.OpError, match=r"column 'x'.* 0\.5 does not fit"):
        list(hub.View(range(100)).map(lambda row: {"x": 0.5 if row == 1 else row}).to_tensorflow(10))


def test_x_and_y(bert):
    ds = sentences(bert)[0]
    inputs, label = ds.to_tensorflow(4, x=["text", "text_mask"], y="label").element_spec
    assert (list(inputs), label) == (["text", "text_mask"], tf.TensorSpec([None], tf.int64))
    assert ds.to_tensorflow(4, y="label").element_spec == (inputs, label)
    with pytest.raises(KeyError, match="no column 'nope'"):
        ds.to_tensorflow(4, x="nope")


def test_keras_fits():
    features = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    ds = hub.Dataset("points", schema={"x": Tensor((4,)), "y": "int64"})
    ds.extend({"x": features, "y": features[:, 0] > 0})
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.Dense(2)])
    model.compile(keras.optimizers.SGD(0.5), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    losses = model.fit(ds.to_tensorflow(32, x="x", y="y", shuffle=True), epochs=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    assert_array_equal(
        model.predict(ds.to_tensorflow(32, x="x"), verbose=0).argmax(1), model(features).numpy().argmax(1)
    )
