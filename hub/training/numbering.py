"""An epoch's steps by their numbers. Pure."""

import numpy as np

from hub.arguments import whole_number
from hub.errors import UsageError
from hub.training.length_order import AnySteps


class Numbering:
    """Steps are counted at the present batch size and ranks. Those after a resume begin where its state stood."""

    def __init__(self, whole: AnySteps, resumed: AnySteps, position: int) -> None:
        self._whole, self._resumed, self._position = whole, resumed, position
        self._first = whole.count_before(position)

    def step_at(self, position: int) -> int:
        if position <= self._position:
            return self._whole.count_before(position)
        return self._first + self._resumed.count_before(position)

    def find(self, step: int) -> tuple[AnySteps, np.ndarray]:
        """The steps that hold this one, and the positions at which it begins and ends."""
        step, count = whole_number("step", step, 0), self._first + len(self._resumed)
        if step >= count:
            raise UsageError(f"There is no step {step:,}: this epoch has {count:,}, counted from 0.")
        steps, index = (self._whole, step) if step < self._first else (self._resumed, step - self._first)
        return steps, steps.bounds(index, index + 1)

    def start_of(self, step: int) -> int:
        """The step after the last starts where that ends."""
        if step and step == self._first + len(self._resumed):
            return int(self.find(step - 1)[1][1])
        return int(self.find(step)[1][0])
