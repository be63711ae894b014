"""What is shown of one cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hub.columns.tokenizer import ColumnTokenizer


@dataclass(frozen=True)
class Cell:
    kind: Literal["missing", "value", "label", "text", "tokens", "messages", "image", "audio"]
    text: str = ""
    note: str = ""  # its size or shape
    complete: bool = True  # False where `text` is only the beginning
    messages: Sequence[tuple[str, str]] = ()  # role and content
    url: str = ""  # a picture or a sound, as a data: URL
    ids: np.ndarray | None = None  # the first of its `tokens`
    tokens: int = 0
    tokenizer: ColumnTokenizer | None = None
    trained: np.ndarray | None = None  # which ids carry loss
    starts: np.ndarray | None = None  # where each packed document begins
    chat: bool = False
