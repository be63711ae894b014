import numpy as np
import pytest
import torch

import hub
from hub.schema import Image, Tensor


def test_a_tensor_takes_array_likes_and_torch_tensors_and_is_a_ragged_float32_by_default():
    ds = hub.Dataset("ds", schema={"x": Tensor()})
    for value in ([1], (1, 2), range(3), np.ones(4, np.int8), torch.ones(5, requires_grad=True)):
        ds.append({"x": value})
    expected = [[1], [1, 2], [0, 1, 2], [1] * 4, [1] * 5]
    for found, values in zip(hub.load_dataset("ds")["x"], expected, strict=True):
        np.testing.assert_array_equal(found, np.array(values, np.float32), strict=True)


@pytest.mark.parametrize("kind", [Tensor, Image])
def test_max_shape_is_a_limit_and_never_padding(kind):
    ds = hub.Dataset("ds", schema={"x": kind((None, None, 3), "uint8", max_shape=(4, 5, 3))})
    ds.extend({"x": [np.ones(shape, np.uint8) for shape in [(4, 5, 3), (1, 2, 3)]]})
    for shape in [(5, 1, 3), (1, 6, 3)]:
        with pytest.raises(hub.SchemaError, match="max_shape"):
            ds["x", 1] = np.ones(shape, np.uint8)
    assert [each.shape for each in hub.load_dataset("ds")["x"]] == [(4, 5, 3), (1, 2, 3)]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex128", "int64", "uint64"])
def test_arrays_keep_every_bit(dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(16_000), dtype).reshape(10, -1)
    hub.Dataset("ds", schema={"x": Tensor(values.shape[1:], np.dtype(dtype))}).extend({"x": values})
    assert hub.load_dataset("ds")["x"].compute().tobytes() == values.tobytes()
