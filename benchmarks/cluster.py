"""Two Ray nodes that share this machine's cores and reach nothing beyond loopback."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_OBJECT_STORE_BYTES = 2 << 30


@contextmanager
def two_ray_nodes() -> Iterator[None]:
    """Changes the environment for good, and must come before `import ray`."""
    # Not in the trial's folder: the paths of Ray's sockets may have at most 107 bytes.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        # Without this file Ray asks the clouds' metadata services where it runs, even with usage reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.pop("RAY_ADDRESS", None)
        os.environ.update(
            HOME=home,
            RAY_TMPDIR=home,
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # on any system: use loopback, and seek no route to a public address
        )
        import ray
        import ray.data

        cores = max(1, len(os.sched_getaffinity(0)) // 2)
        # A head node from `ray start` would report that its usage reports are off; one from `ray.init` does not.
        head = ray.init("local", num_cpus=cores, include_dashboard=False, object_store_memory=_OBJECT_STORE_BYTES)
        address = os.environ["RAY_ADDRESS"] = head.address_info["gcs_address"]
        options = [f"--address={address}", f"--num-cpus={cores}", f"--object-store-memory={_OBJECT_STORE_BYTES}"]
        second = subprocess.Popen([sys.executable, "-m", "ray.scripts.scripts", "start", "--block", *options])
        try:
            while len(ray.nodes()) < 2:
                if second.poll() is not None:
                    raise RuntimeError("the second Ray node did not start")
                time.sleep(0.1)
            yield
        finally:
            second.terminate()
            second.wait()
            ray.shutdown()
