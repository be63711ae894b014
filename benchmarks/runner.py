"""Runs each trial in a new process."""

import multiprocessing
import os
import signal
import statistics
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks import inputs, operations, targets
from benchmarks.cases import BRIEF_REPEATS
from benchmarks.report import Measurement, Result
from benchmarks.trial import BUCKET, RestartError, Trial
from tests.servers import Relay, s3_environment, s3_server

SUITES = {"targets": targets.TARGETS, "corpora": targets.CORPORA, "operations": operations.OPERATIONS}

_PRELOADED = [__name__, *inputs.HUB_IMPORTS, "datasets", "torch", "transformers.models.auto.tokenization_auto"]
_PRELOADED += [f"datasets.io.{name}" for name in ("csv", "json", "parquet")]


@dataclass
class Runner:
    corpora: Path
    shared: Path
    slow_endpoint: str
    timeout: float
    verbose: bool

    def measure(self, suite: str, case: str, sides: list[str], repeats: int) -> dict[str, Result]:
        """Each side's median, or why it failed. Sides take turns, so that a slow minute hits them all."""
        runs: dict[str, list[Measurement]] = {side: [] for side in sides}
        failures: dict[str, str] = {}
        for side in sides * repeats * (BRIEF_REPEATS if SUITES[suite].cases[case].brief else 1):
            if side in failures:
                continue
            while (result := self._run(suite, case, side)) is None:
                pass
            if isinstance(result, str):
                failures[side] = result
            else:
                runs[side].append(result)
        return {side: failures.get(side) or Measurement(*map(statistics.median, zip(*runs[side]))) for side in sides}

    def _run(self, suite: str, case: str, side: str) -> Result | None:
        context = multiprocessing.get_context("forkserver" if SUITES[suite].forked else "spawn")
        receiver, sender = context.Pipe(duplex=False)
        with tempfile.TemporaryDirectory(dir=self.shared, ignore_cleanup_errors=True) as scratch, receiver:
            trial = Trial(self.corpora, self.shared, Path(scratch), self.slow_endpoint)
            process = context.Process(target=_work, args=(suite, case, side, trial, sender, self.verbose))
            process.start()
            sender.close()
            try:
                return receiver.recv() if receiver.poll(self.timeout) else f"no result in {self.timeout:g} s"
            except EOFError:
                process.join()
                return f"its process ended with code {process.exitcode}"
            finally:
                # The whole group, so that no worker of this trial competes with the next.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.join()


@contextmanager
def start_runner(corpora: Path, timeout: float, verbose: bool) -> Iterator[Runner]:
    import boto3

    multiprocessing.set_forkserver_preload(_PRELOADED)
    with (
        # Beside the corpora, since the system's temporary folder may be in memory.
        tempfile.TemporaryDirectory(dir=corpora, prefix="run-") as shared,
        s3_server() as endpoint,
        Relay(endpoint, delay=0.03, bandwidth=90e6) as relay,
    ):
        os.environ.update(s3_environment(endpoint), LITDATA_DISABLE_VERSION_CHECK="1", RAY_USAGE_STATS_ENABLED="0")
        boto3.client("s3").create_bucket(Bucket=BUCKET)
        yield Runner(corpora, Path(shared), relay.endpoint, timeout, verbose)


def _work(suite: str, case: str, side: str, trial: Trial, sender: Connection, verbose: bool) -> None:
    os.setpgid(0, 0)
    multiprocessing.set_start_method(None, force=True)  # a DataLoader's workers start as they would in a script
    os.environ.update(HUB_CACHE=str(trial.scratch / "cache"), HUB_ROOT=str(trial.scratch / "root"))
    tempfile.tempdir = str(trial.scratch)
    if not verbose:
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        figure = SUITES[suite].cases[case].sides[side](trial)
        sender.send(Measurement(figure, trial.peak - trial.baseline if SUITES[suite].forked else trial.peak))
    except RestartError:
        sender.send(None)
    except Exception as error:
        traceback.print_exc()
        sender.send(f"{type(error).__name__}: {error}")
