import os
import subprocess
import sys

import pytest

from hub.cluster.connect import LOOPBACK
from tests.conftest import installed
from tests.servers import s3_environment

NODES = """
import os, sys
from benchmarks.cluster import two_ray_nodes
with two_ray_nodes():
    print("ready", os.environ["RAY_ADDRESS"], os.environ["HOME"], flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="session")
def two_nodes(s3_endpoint):
    """The variables that join a cluster of two nodes, which reach nothing beyond loopback."""
    installed("ray")
    command, environment = [sys.executable, "-c", NODES], os.environ | s3_environment(s3_endpoint)
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as nodes:
        _, address, home = next(line for line in nodes.stdout if line.startswith("ready")).split()
        yield {
            "RAY_ADDRESS": address,
            "RAY_TMPDIR": home,
            "RAY_AUTH_TOKEN_PATH": f"{home}/.ray/auth_token",
            LOOPBACK: "0",
        }
        if ray := sys.modules.get("ray"):
            ray.shutdown()


@pytest.fixture
def ray(two_nodes, monkeypatch):
    for name, value in two_nodes.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("hub.ingesting.job.workload.MOST_TASK_BYTES", 4000)
    import ray

    monkeypatch.setattr(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False)
    return ray
