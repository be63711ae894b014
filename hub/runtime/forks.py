"""Tells a process that it was forked after obstore had started its threads, for which it would wait forever."""

import os
import sys
from contextlib import suppress

_started_in: int | None = None


def obstore_works() -> bool:
    """Call it before each request, since that starts the threads."""
    global _started_in
    _started_in = _started_in or os.getpid()
    return _started_in == os.getpid()


def _look_for_threads() -> None:
    """The program may have used obstore without hub, as through Zarr. Only Linux shows that."""
    if _started_in is None and "obstore" in sys.modules and os.path.isdir("/proc/self/task"):
        for thread in os.listdir("/proc/self/task"):
            with suppress(OSError), open(f"/proc/self/task/{thread}/comm", "rb") as name:
                if name.read().startswith(b"tokio-"):
                    obstore_works()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_look_for_threads)
