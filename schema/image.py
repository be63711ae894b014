"""Pictures."""

from typing import Any

from hub.schema.tensor import Tensor


class Image(Tensor):
    """A picture in each row, as an array of height, width and channels."""

    def __init__(self, shape: Any = (None, None, 3), dtype: Any = "uint8", max_shape: Any = None) -> None:
        super().__init__(shape, dtype, max_shape)
