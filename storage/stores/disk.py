"""What differs between file systems: making a write durable, and taking a file name only if it is free."""

import errno
import glob
import os
import sys
import time
from collections.abc import Collection
from contextlib import suppress

from hub.storage.format.layout import new_name

if sys.platform != "win32":
    import fcntl

UNSUPPORTED = {errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.ENOTTY}
NO_LINKS = UNSUPPORTED | {errno.EPERM}
LOCK_SECONDS = 5.0


def sync_files(paths: Collection[str]) -> None:
    _sync(paths, os.O_WRONLY, ())


def sync_folders(paths: Collection[str]) -> None:
    if sys.platform != "win32":  # Windows cannot open a folder, and some CIFS and Ceph mounts cannot sync one.
        _sync(paths, os.O_RDONLY, UNSUPPORTED)


def _sync(paths: Collection[str], mode: int, harmless: Collection[int]) -> None:
    for count, path in enumerate(paths, 1):
        descriptor = os.open(path, mode)
        try:
            os.fsync(descriptor)
            if count == len(paths):
                _flush_drive(descriptor)
        except OSError as error:
            if error.errno not in harmless:
                raise
        finally:
            os.close(descriptor)


def _flush_drive(descriptor: int) -> None:
    """On macOS, fsync leaves data in the drive's cache. One slow call flushes that for every file."""
    if sys.platform != "win32" and (command := getattr(fcntl, "F_FULLFSYNC", None)):
        try:
            fcntl.fcntl(descriptor, command)
        except OSError as error:
            if error.errno not in UNSUPPORTED:  # SMB has only fsync.
                raise


def can_claim(folder: str) -> bool:
    """Whether claim() can work in a folder. Where nothing can be written, the first write will say why."""
    probe = os.path.join(folder, f".hub-{new_name()}")
    try:
        with suppress(OSError):
            open(probe, "xb").close()
            try:
                os.link(probe, f"{probe}-link")
            except OSError as error:
                return error.errno not in NO_LINKS or _can_lock(probe, error)
        return True
    finally:
        for path in (probe, f"{probe}-link"):
            with suppress(OSError):
                os.unlink(path)


def claim(staged: str, path: str, lock: str) -> bool:
    """Gives a file the name `path`, unless that is taken."""
    try:
        os.link(staged, path)
        return True
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno not in NO_LINKS or not _can_lock(staged, error):
            raise
    with open(lock, "ab") as file:
        try:
            _lock(file.fileno())
            if os.path.exists(path):
                return False
            os.rename(staged, path)
            return True
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough if another thread has forked meanwhile.


def _can_lock(path: str, no_link: OSError) -> bool:
    """A lock holds on one machine, so it can stand in for links only on that machine's own disk, such as exFAT."""
    # ENOSYS comes from a FUSE program, whose files could be anywhere.
    return no_link.errno != errno.ENOSYS and is_on_disk(path)


def is_on_disk(path: str) -> bool:
    """Whether a file is on a block device, which no bucket mount or network share is."""
    device = os.stat(path).st_dev
    if sys.platform == "darwin":
        return any(os.stat(disk).st_rdev == device for disk in glob.glob("/dev/disk*"))
    return sys.platform == "linux" and os.major(device) != 0


def _lock(descriptor: int) -> None:
    """The lock is held for one rename, so a long wait means that its holder was stopped."""
    deadline = time.monotonic() + LOCK_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.002)
    raise TimeoutError(errno.ETIMEDOUT, "another process, probably a stopped one, holds log/lock")
