import json
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hub
from tests.conftest import ROOT

PACKAGES = ["@tensorflow/tfjs-core@4.22.0", "@tensorflow/tfjs-backend-cpu@4.22.0"]
# Decodes the weights on stdin, and prints their values with its own encoding of them.
SCRIPT = """
const tf = require("@tensorflow/tfjs-core");
require("@tensorflow/tfjs-backend-cpu");
tf.enableProdMode();
const given = JSON.parse(require("fs").readFileSync(0, "utf8"));
const tensors = tf.io.decodeWeights(Uint8Array.from(given.data).buffer, given.specs);
const values = Object.fromEntries(Object.entries(tensors).map(([name, each]) => [name, [...each.dataSync()]]));
tf.io.encodeWeights(tensors).then(({ data, specs }) => {
    console.log(JSON.stringify({ values, specs, data: [...new Uint8Array(data)] }));
});
"""
FLOATS = np.random.default_rng(0).normal(size=(5, 7)).astype(np.float32)
NAMED = {
    "flags": np.array([True, False, True]),
    "kernel": FLOATS.T,
    "words": np.array([["naïve", ""], ["日本語", "zero\0"]], object),
    "step": np.int64(-7),
    "phase": np.array([1 + 2j, -0.5j], np.complex64),
    "none": np.zeros((0, 3), np.float32),
}


@pytest.fixture(scope="module")
def tfjs():
    if not shutil.which("node"):
        pytest.skip("node is not installed, so TensorFlow.js cannot run")
    folder = ROOT / ".tools" / "tfjs"
    if not (folder / "node_modules" / "@tensorflow" / "tfjs-backend-cpu").exists():
        options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", *options, *PACKAGES], check=True, timeout=240)

    def run(data, specs):
        given = json.dumps({"data": list(data), "specs": specs})
        done = subprocess.run(["node", "-e", SCRIPT], input=given, cwd=folder, capture_output=True, encoding="utf-8")
        assert not done.returncode, done.stderr
        return json.loads(done.stdout)

    return run


def test_both_directions(tfjs):
    weights = hub.encode_weights(NAMED)
    theirs = tfjs(*weights)
    flat = {name: np.ravel(each).tolist() for name, each in NAMED.items()}
    assert theirs["values"] == flat | {"phase": [1, 2, 0, -0.5]}
    assert (bytes(theirs["data"]), theirs["specs"]) == weights
    for name, array in hub.decode_weights(bytes(theirs["data"]), theirs["specs"]).items():
        assert_array_equal(array, NAMED[name])
        assert array.shape == NAMED[name].shape and array.flags.writeable


@pytest.mark.parametrize(("to", "size", "error"), [("uint8", 1, 1e-2), ("uint16", 2, 1e-4), ("float16", 2, 1e-3)])
def test_quantized(tfjs, to, size, error):
    named = {"kernel": np.append(FLOATS, 0), "same": np.full(3, 0.25), "steps": np.array([1, 70000])}
    weights = hub.encode_weights(named, quantize=to)
    assert len(weights.data) == 39 * size + 8
    theirs, ours = tfjs(*weights)["values"], hub.decode_weights(weights.data, weights.specs)
    assert theirs == {name: array.tolist() for name, array in ours.items()}
    assert ours["kernel"][-1] == 0
    for name in named:
        assert_allclose(ours[name], named[name], atol=error)


def test_quantized_integers_round_as_javascript_does(tfjs):
    specs = [{"name": "n", "shape": [8], "dtype": "int32", "quantization": {"dtype": "uint8", "min": -2, "scale": 0.5}}]
    assert hub.decode_weights(bytes(range(8)), specs)["n"].tolist() == tfjs(bytes(range(8)), specs)["values"]["n"]
    assert hub.decode_weights(*hub.encode_weights({"n": [-3, 0, 99]}, {"n": "uint8"}))["n"].tolist() == [-3, 0, 99]


@pytest.mark.parametrize(
    ("value", "quantize"),
    [
        ([2**40], None),
        ([1e300], None),
        (["a", 1], None),
        ([1, "a"], None),
        ([None], None),
        ([np.nan], "uint8"),
        ([1e6], "float16"),
        ([1.0], "int4"),
    ],
)
def test_encoding_errors_name_the_tensor(value, quantize):
    with pytest.raises(hub.SchemaError, match="tensor 'bad'"):
        hub.encode_weights({"bad": value}, quantize)


@pytest.mark.parametrize(
    "spec",
    [
        {"dtype": "float32", "shape": [3]},
        {"dtype": "string", "shape": [10**12]},
        {"dtype": "string", "shape": []},
        {"dtype": "uint8", "shape": [1]},
        {"dtype": "float32", "shape": [-1]},
        {"dtype": "float32", "shape": [1], "quantization": {"dtype": "uint8"}},
        {"dtype": "int32", "shape": [1], "quantization": {"dtype": "float16"}},
    ],
)
def test_decoding_errors_name_the_tensor(spec):
    with pytest.raises(hub.SchemaError, match="tensor 'bad'"):
        hub.decode_weights(b"12345678", [{"name": "bad", **spec}])
