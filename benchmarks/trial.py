"""What a side is given, in its own process: files, a clock and a gauge of memory."""

import gc
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

BUCKET = "benchmarks"

# A command's peak memory is never below its parent's size, so its parent must be small.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL).returncode and sys.exit(1)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


class RestartError(Exception):
    """This process prepared files, so it is too warm to be timed."""


@dataclass
class Trial:
    corpora: Path
    shared: Path  # lasts for one run of the benchmarks
    scratch: Path  # lasts for this trial
    slow_endpoint: str  # the S3 server, at the distance of a real one
    seconds: float = 0
    peak: float = 0  # bytes resident while timed
    baseline: float = 0  # bytes resident when the clock started

    def corpus(self, name: str) -> Path:
        return self.corpora / f"{name}.jsonl"

    def prepared(self, build: Callable[..., object], *args: object, by: str | None = None) -> Path:
        """The folder that `build(trial, folder, *args)` fills, made only once.

        It is kept between runs for each version of the package `by`. hub's own files name none, since hub changes.
        """
        name = "-".join([build.__name__.strip("_"), *map(str, args)]).replace("/", "-")
        folder = self.corpora / "prepared" / f"{by}-{version(by)}" / name if by else self.shared / name
        done = folder.with_name(f"{name}.done")
        if done.exists():
            return folder
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(self, folder, *args)
        done.touch()
        raise RestartError

    @contextmanager
    def timed(self) -> Iterator[None]:
        gc.collect()
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        self.baseline = _memory("VmRSS")
        started = time.perf_counter()
        yield
        self.seconds = time.perf_counter() - started
        self.peak = _memory("VmHWM")

    def time_python(self, *args: object) -> float:
        """Times a whole `python` command, start-up included."""
        command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, args)]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode:
            raise RuntimeError(finished.stderr.strip().rpartition("\n")[2])
        self.seconds, self.peak = map(float, finished.stdout.split())
        return self.seconds


def tag_for(folder: Path, store: str) -> str:
    """Where hub's dataset goes: in `folder`, or under the same name on S3."""
    return f"s3://{BUCKET}/{folder.name}/dataset" if store == "s3" else str(folder / "dataset")


def expect(what: str, got: float, wanted: float, tolerance: float = 0) -> None:
    if abs(got - wanted) > tolerance * wanted:
        raise AssertionError(f"{got:,} {what}, not {wanted:,}")


def _memory(key: str) -> int:
    return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
