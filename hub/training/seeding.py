"""Seeds a worker's global generators: those of `random`, numpy and torch."""

import random
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np


class Seeder:
    """It never imports torch. As an import hook, it seeds torch when a function imports it in the middle of a batch."""

    def __init__(self) -> None:
        self._torch_seed = 0
        sys.meta_path.insert(0, self)
        if torch := sys.modules.get("torch"):
            self._adopt(torch)

    def seed(self, key: Sequence[int]) -> None:
        # All three are Mersenne Twisters, which would draw the same numbers from the same seed.
        words = np.random.SeedSequence(key).generate_state(3, np.uint64)
        random.seed(int(words[0]))
        np.random.seed(words[1:2].view(np.uint32))
        self._torch_seed = int(words[2])
        if torch := sys.modules.get("torch"):
            torch.manual_seed(self._torch_seed)

    def _adopt(self, torch: ModuleType) -> None:
        torch.set_num_threads(1)  # The workers share the cores between them.
        torch.manual_seed(self._torch_seed)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "torch":
            return None
        found = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, found), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == "torch":
                    self._adopt(module)

            spec.loader.exec_module = execute_and_seed
        return spec
