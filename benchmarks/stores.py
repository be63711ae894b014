"""The processor time that each object store's client takes, against a server on loopback.

Run it with `python -m benchmarks.stores`. The servers are other processes, so their own speed is not counted.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import boto3
import numpy as np

import hub
from hub.storage.stores.store import open_store
from tests import emulators
from tests.servers import s3_environment, s3_server

TRIALS = 5
SERVERS = {"s3": s3_server, "gs": emulators.gcs_server, "az": emulators.azure_server}


@contextmanager
def new_bucket(scheme: str) -> Iterator[str]:
    with SERVERS[scheme]() as endpoint:
        if scheme == "s3":
            os.environ.update(s3_environment(endpoint))
            boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket="bench")
        else:
            os.environ.update(emulators.environment(scheme, endpoint))
            emulators.create_bucket(scheme, endpoint, "bench")
        yield f"{scheme}://bench"


def milliseconds(job: Callable[[int], object]) -> float:
    times = []
    for trial in range(TRIALS):
        start = time.process_time()
        job(trial)
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times)


def measure(url: str, folder: str) -> dict[str, float]:
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 1 << 16, (16_384, 1024), np.uint16)
    store = open_store(url)
    store.put({"in.jsonl": b"".join(b'{"s":"%s"}\n' % rng.bytes(500).hex().encode() for _ in range(32_000))})
    log = hub.Dataset(f"{url}/commits", schema={"n": int})

    def write(trial: int) -> None:
        with hub.Dataset(f"{url}/ds{trial}", schema={"ids": hub.schema.Tensor((1024,), "uint16")}) as ds:
            ds.extend({"ids": rows})

    def epoch(trial: int) -> None:
        loader = hub.load_dataset(f"{url}/ds{trial}").loader(256, shuffle=True)
        assert sum(len(batch["ids"]) for batch in loader) == len(rows)

    def commit(trial: int) -> None:
        for row in range(10):
            log.append({"n": row})
            log.commit()

    def ingest(trial: int) -> None:
        with hub.ingest(f"{url}/in.jsonl", f"{folder}/{store.url[:2]}{trial}", workers=1) as ds:
            assert len(ds) == 32_000

    return {
        "a read of 4 KB": milliseconds(lambda _: [store.get("in.jsonl", 0, 4096) for _ in range(20)]) / 20,
        "a commit of one row": milliseconds(commit) / 10,
        "writing 34 MB": milliseconds(write),
        "a shuffled epoch of it, with no cache": milliseconds(epoch),
        "ingesting 32 MB of JSON Lines into a folder": milliseconds(ingest),
    }


def main() -> None:
    os.environ["HUB_CACHE_SIZE"] = "0"
    with tempfile.TemporaryDirectory() as folder:
        results = []
        for scheme in SERVERS:
            with new_bucket(scheme) as url:
                results.append(measure(url, folder))
    for name in results[0]:
        print(f"| {name} |", *(f"{each[name]:.3g} |" for each in results))


if __name__ == "__main__":
    main()
