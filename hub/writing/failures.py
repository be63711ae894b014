"""Notices that the job which opened a dataset with mode="w" has failed, so that it replaces nothing.

A `with` is told of an error. Without one, the commit comes when the handle is dropped or Python exits, and by then a
sys.exit() or an error that someone caught has left no trace. So errors are watched while a replacement is open.
"""

import dis
import sys
import traceback
from collections.abc import Iterable
from types import CodeType, FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hub.writing.handle import Handle

TOOL = 4  # an id of sys.monitoring that is set aside for no kind of tool
EVENTS = sys.monitoring.events

# For each handle, the code that was running when it was opened.
_openers: dict[Handle, set[CodeType]] = {}
# And the error that was being handled then, which is no failure of this job.
_earlier: dict[Handle, BaseException | None] = {}


def watch(handle: Handle) -> None:
    if sys.monitoring.get_tool(TOOL) != "hub":
        sys.monitoring.use_tool_id(TOOL, "hub")
    sys.monitoring.register_callback(TOOL, EVENTS.RAISE, _raised)
    sys.monitoring.register_callback(TOOL, EVENTS.PY_UNWIND, _unwound)
    _openers[handle] = {frame.f_code for frame, _ in traceback.walk_stack(sys._getframe(1))}
    _earlier[handle] = sys.exception()
    sys.monitoring.set_events(TOOL, EVENTS.RAISE | EVENTS.PY_UNWIND)


def forget(handle: Handle) -> None:
    _earlier.pop(handle, None)
    if _openers.pop(handle, None) and not _openers:
        sys.monitoring.set_events(TOOL, EVENTS.NO_EVENTS)


def unwinding(handle: Handle) -> bool:
    """Whether this runs in a `finally`, or another clause that will raise its error again."""
    error = sys.exception()
    if error is None or error is _earlier.get(handle) or not _is_failure(error) or error.__traceback__ is None:
        return False
    frame = error.__traceback__.tb_frame
    following = (each.opname for each in dis.get_instructions(frame.f_code) if each.offset > frame.f_lasti)
    return next((name for name in following if name in ("POP_EXCEPT", "RERAISE", "RAISE_VARARGS")), "") != "POP_EXCEPT"


def terminated(frame: FrameType | None) -> None:
    """The process was told to end while it ran this frame. A job that was still under way has failed."""
    running = [each for each, _ in traceback.walk_stack(frame)] if frame else []
    for handle, openers in list(_openers.items()):
        handle.failed |= _held(handle, (each for each in running if each.f_code in openers))


def _raised(code: CodeType, offset: int, error: BaseException) -> None:
    """Before the first write, any error in the opening code counts: nothing is lost by keeping the old contents."""
    for handle, openers in list(_openers.items()):
        if not handle.written and code in openers and _is_failure(error):
            handle.failed = True


def _unwound(code: CodeType, offset: int, error: BaseException) -> None:
    """An error leaves a function. If that opened a handle and holds it, or is the whole program, the job has failed."""
    frame = sys._getframe(1)
    program = frame.f_back is None and not hasattr(sys, "ps1")  # At a prompt, no error ends the program.
    for handle, openers in list(_openers.items()):
        if (program or code in openers) and _is_failure(error):
            frames = (each for each, _ in traceback.walk_tb(error.__traceback__))
            handle.failed |= program or code.co_qualname == "BaseProcess.run" or _held(handle, frames)


def _is_failure(error: BaseException) -> bool:
    if isinstance(error, SystemExit):
        return bool(error.code)
    return not isinstance(error, StopIteration | StopAsyncIteration | GeneratorExit)


def _held(handle: Handle, frames: Iterable[FrameType]) -> bool:
    """Whether a variable of one of these frames is the handle, or its Dataset."""
    values = (value for frame in frames for value in list(frame.f_locals.values()))
    # Going by the type first, since a user's object may run code for any attribute.
    return any(
        value is handle or (hasattr(type(value), "_attach") and vars(value).get("_handle") is handle)
        for value in values
    )
