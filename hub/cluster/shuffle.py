"""Sorts records into partitions with Ray Data's shuffle, which spills to the nodes' disks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from hub.cluster.connect import connect
from hub.cluster.engine import own_errors, packed, unpacked

type Table = dict[str, np.ndarray]


def shuffled[T, R](
    read: Callable[[T], Iterable[np.ndarray]],
    tasks: Sequence[T],
    number_of: Callable[[np.ndarray], np.ndarray],
    count: int,
    reduce: Callable[[np.ndarray], R],
    workers: int | None,
) -> Iterator[R]:
    """reduce(records) of each of `count` partitions, in any order. read(task) gives tables, a line for each record."""
    ray = connect()
    from ray import data

    work = ray.put(packed((read, tasks)))

    def mapped(batch: Table) -> Iterator[Table]:
        import ray

        read, tasks = unpacked(ray.get(work))
        for index in batch["id"]:
            for records in read(tasks[index]):
                yield {"partition": number_of(records), **{str(at): each for at, each in enumerate(records.T)}}

    def reduced(group: Table) -> dict[str, Any]:
        return {"result": [packed(reduce(np.stack([group[str(at)] for at in range(len(group) - 1)], axis=-1)))]}

    pool = data.TaskPoolStrategy(size=workers)
    records = data.range(len(tasks), override_num_blocks=len(tasks)).map_batches(mapped, batch_size=None, compute=pool)
    results = records.groupby("partition", num_partitions=count).map_groups(reduced, batch_format="numpy", compute=pool)
    with own_errors():
        for row in results.iter_rows():
            yield ray.cloudpickle.loads(row["result"])
