"""Joins a Ray cluster or starts a private one, and checks that its nodes see the same folders."""

import atexit
import os
import shutil
import site
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from hub.columns.snapshot import Snapshot
from hub.errors import HubError, UsageError, import_extra
from hub.ingesting.files.listing import Entry
from hub.ingesting.sources.scanned import Scannable
from hub.storage.format.layout import entry_key, new_name
from hub.storage.stores.store import Store
from hub.views.node import Node
from hub.views.tree import walk

LOOPBACK = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # At 0, on any system, Ray listens on loopback alone.


def connect() -> ModuleType:
    """Ray, on the cluster that this process is already on, else the one at RAY_ADDRESS, else a new local one."""
    ray = import_extra("ray", "ray")
    if not ray.is_initialized():
        if os.environ.get("RAY_ADDRESS", "") not in ("", "local"):
            ray.init()
        else:
            _start(ray)
    return ray


def _start(ray: ModuleType) -> None:
    """Nobody asked for a server, so it has no dashboard, takes no outside connection and contacts no other host."""
    from ray._private import ray_constants

    # Without this file in its home, Ray asks the clouds' metadata services where it runs, even with reports off.
    home = tempfile.mkdtemp(prefix="hub-ray-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    ray_constants.ENABLE_RAY_CLUSTER = False  # It read the variable when it was imported.
    private = {"HOME": home, "PYTHONUSERBASE": site.getuserbase(), "RAY_USAGE_STATS_ENABLED": "0", LOOPBACK: "0"}
    # Workers get the real home back, for ~/.aws, and so must be told where Ray keeps this cluster's token.
    workers = {"env_vars": {"HOME": str(Path.home())}}
    if not any(name.startswith("RAY_AUTH_TOKEN") for name in os.environ):
        workers["env_vars"]["RAY_AUTH_TOKEN_PATH"] = os.path.join(home, ".ray", "auth_token")
    before = {name: os.environ[name] for name in private if name in os.environ}
    os.environ.update(private)
    try:
        ray.init("local", include_dashboard=False, runtime_env=workers)
    finally:
        for name in private:
            del os.environ[name]
        os.environ.update(before)


def _on_each_node(ray: ModuleType, check: Callable[..., str | None], *arguments: object) -> Mapping[str, str | None]:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On

    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    remote = ray.remote(check)
    asked = [
        remote.options(num_cpus=0, scheduling_strategy=On(node["NodeID"], False)).remote(*arguments) for node in nodes
    ]
    return {
        f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})": found for node, found in zip(nodes, ray.get(asked))
    }


def _unseen(marked: Sequence[tuple[Store, str]], entries: Sequence[Entry]) -> str | None:
    for store, key in marked:
        try:
            store.get(key, 0, 1)
        except HubError:
            return store.url
    return next((entry.url for entry in entries if entry.bucket is None and not os.path.lexists(entry.url)), None)


def _check(marked: Sequence[tuple[Store, str]], entries: Sequence[Entry]) -> None:
    for node, unseen in _on_each_node(connect(), _unseen, marked, entries).items():
        if unseen:
            way = "Give the nodes its endpoint and credentials" if "://" in unseen else "Use s3:// or a shared mount"
            raise UsageError(f"The Ray node {node} cannot see {unseen}. {way}.")


def check_target(store: Store) -> None:
    """A node's own disk may have a folder of the same name, so each must find an object that is written just now."""
    connect()
    store.put({(marker := f"tmp/{new_name()}"): b"hub"})
    try:
        _check([(store, marker)], [])
    finally:
        with suppress(HubError):  # Writers need not be allowed to delete.
            store.delete([marker])


def check_inputs(entries: Sequence[Entry]) -> None:
    _check([], [entries[0], entries[-1]])


def check_sources(pinned: Node) -> None:
    sources = [getattr(node, "source", None) for node in walk(pinned)]
    stored = [each for each in sources if isinstance(each, Snapshot) and each.entry.version]
    marked = {each.url: (each.reader.log, entry_key(each.entry.version)) for each in stored}
    _check(list(marked.values()), [each.entry for each in sources if isinstance(each, Scannable)])
