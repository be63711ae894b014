"""How well a large ingest divides among cores, and what its processes take together."""

import os
import resource
import threading
from contextlib import suppress

import psutil

from benchmarks import writing
from benchmarks.inputs import import_hub, load_tokenizer, source_file
from benchmarks.trial import Trial, tag_for

COPIES = 10


def held_to_one_core(trial: Trial, name: str) -> float:
    """Its rate times the number of cores, which is what perfect scaling would give."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])  # before hub and the tokenizers count them
    return len(cores) * writing.hub_ingest(trial, name=name, copies=COPIES)


def _cpu_seconds(who: int) -> float:
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def driver_share(trial: Trial) -> float:
    """The percentage of the processor time that is spent outside the workers."""
    source, hub, tokenizer = source_file(trial, "mixed", copies=COPIES), import_hub(), load_tokenizer(trial, "gpt2")
    sides = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    before = list(map(_cpu_seconds, sides))
    with trial.timed():
        hub.ingest(source, tag_for(trial.scratch, "local"), tokenizer=tokenizer)
    driver, workers = (_cpu_seconds(who) - start for who, start in zip(sides, before))
    return 100 * driver / (driver + workers)


def total_memory(trial: Trial) -> float:
    """The peak of all processes' proportional set sizes together, in MB."""
    totals, ended, driver = [], threading.Event(), psutil.Process()

    def watch() -> None:
        while not ended.wait(0.1):
            with suppress(psutil.Error):
                totals.append(sum(each.memory_full_info().pss for each in [driver, *driver.children(recursive=True)]))

    threading.Thread(target=watch, daemon=True).start()
    writing.hub_ingest(trial, copies=COPIES)
    ended.set()
    return max(totals) / 1e6
