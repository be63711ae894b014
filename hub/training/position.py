"""Where a loader stands, and where its next pass starts. Pure."""

from typing import NamedTuple


class Start(NamedTuple):
    epoch: int
    position: int = 0


class Progress:
    """Moves on as batches are handed out, since a trainer may never run a pass to its end.

    A pass left after one batch is a look, and the next pass starts where it did. A second in a row counts as a pass.
    """

    def __init__(self) -> None:
        self.epoch = self.position = 0  # after the last batch handed out
        self.latest_epoch = 0  # as `epoch`, but the end of a pass does not move it on
        self.next = Start(0)
        self.asked = False  # whether set_epoch chose `next`
        self.loaded: Start | None = None  # what a state or a seek chose, until a pass has taken it up
        self._looked = False

    def load(self, state: Start, finished: bool) -> None:
        """`finished` says that no step is left in the state's epoch."""
        self.loaded = state
        self._move(Start(state.epoch + 1) if finished else state, asked=False)

    def set_epoch(self, epoch: int) -> None:
        self._move(self.loaded if self.loaded and self.loaded.epoch == epoch else Start(epoch), asked=True)

    def hand_out(self, start: Start, position: int, first: bool) -> None:
        """Counts one batch of the pass that began at `start`."""
        self.epoch, self.position, self.latest_epoch = start.epoch, position, start.epoch
        if not first or self._looked:
            self._count(start)
        self._looked = first

    def finish(self, start: Start) -> None:
        self._count(start)
        self.epoch, self.position = self.next
        self._looked = False

    def _count(self, start: Start) -> None:
        if self.next is start:  # If not, this pass is counted already, or the caller has since chosen the next.
            self.next, self.asked, self.loaded = Start(start.epoch + 1), False, None

    def _move(self, start: Start, asked: bool) -> None:
        self.epoch, self.position = self.next = start
        self.latest_epoch, self.asked, self._looked = start.epoch, asked, False
