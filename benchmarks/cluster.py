"""Two Ray nodes that share this machine's cores and reach nothing beyond loopback."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
        from ray._private.node import Node
        from ray._private.parameter import RayParams

        size = {"num_cpus": max(1, len(os.sched_getaffinity(0)) // 2), "object_store_memory": 2 << 30}
        # Only a head from `ray.init` sends no usage report at all, so `ray.cluster_utils` will not do.
        head = ray.init("local", include_dashboard=False, **size)
        address = os.environ["RAY_ADDRESS"] = head.address_info["gcs_address"]
        ports = {"node_manager_port": 0, "min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": 0}
        second = Node(RayParams(gcs_address=address, include_log_monitor=False, **ports, **size), head=False)
        try:
            while len(ray.nodes()) < 2:
                time.sleep(0.1)
            yield
        finally:
            ray.shutdown()
            second.kill_all_processes(check_alive=False)
