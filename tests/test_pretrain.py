"""examples/pretrain.py under the real torchrun."""

import os
import re
import runpy
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil

from tests.conftest import ROOT

SCRIPT, STEPS, LENGTH = ROOT / "examples/pretrain.py", 20, 8


@contextmanager
def torchrun(ranks):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = f"-m torch.distributed.run --nproc-per-node {ranks} --master-addr 127.0.0.1 --master-port {port}"
    options = f"--steps {STEPS} --length {LENGTH} --save-every 3"
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *launcher.split(), SCRIPT, *options.split()]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in [process, *process.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()


def steps(process):
    for line in process.stdout:
        if found := re.fullmatch(r"step (\d+): loss (\S+), batch (\d+)\n", line):
            yield int(found[1]), (float(found[2]), int(found[3]))


def test_a_killed_run_resumes_on_other_ranks_with_the_same_global_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with torchrun(2) as process:
        before = dict(step for _, step in zip(range(4), steps(process), strict=False))
    with torchrun(1) as process:
        after = dict(steps(process))
        assert process.wait() == 0

    rows = runpy.run_path(str(SCRIPT))["training_rows"](STEPS, LENGTH)
    expected = dict(enumerate((batch["input_ids"].sum() for batch in rows.loader(12, shuffle=True)), 1))
    assert list(before) == [1, 2, 3, 4]
    assert min(after) > 3
    assert list(after) == list(range(min(after), STEPS + 1))
    assert all(batch == expected[step] for run in (before, after) for step, (_, batch) in run.items())
    assert after[STEPS][0] < before[1][0] - 0.5
