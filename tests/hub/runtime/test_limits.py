import os

import pytest

from hub.runtime import limits


@pytest.mark.parametrize(
    ("membership", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "150000 100000", "memory.max": "4096"}, 2, 4096),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, None),
        ("0::/job/step", {"job/cpu.max": "300000 100000", "job/step/cpu.max": "max 100000"}, 3, None),
        ("0::/job/step", {"job/memory.max": "8192", "job/step/memory.max": "9999"}, 64, 8192),
        (
            "4:memory:/gone\n1:cpu,cpuacct:/gone",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "50000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "4096",
            },
            1,
            4096,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64, None),
        (None, {}, 64, None),
    ],
)
def test_a_cgroup_limits_the_machine(tmp_path, monkeypatch, membership, files, cores, memory):
    for name, text in (files | ({"membership": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    assert limits.cores() == cores
    assert limits.memory_bytes() == (memory or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))


def test_affinity_limits_the_cores(run):
    script = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import hub.runtime.threads as t"
    assert run(f"{script}; print(t.CORES)").stdout.strip() == "1"
