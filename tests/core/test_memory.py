"""The limit on memory is the least one on the path of the process's own cgroup."""

from types import SimpleNamespace

import psutil
import pytest

from surefit.core.sources import memory

FREE, NONE = 10_000, 9223372036854771712  # The second is what version 1 writes for no limit.
TWO = "30 23 0:26 / {}/unified rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
ONE = "40 36 0:36 / {}/memory rw - cgroup cgroup rw,memory"
# For each: the process's groups, the mounts, the files, and the limit.
CASES = {
    "a service": (["0::/a/b.service"], [TWO], {"unified/a/b.service/memory.max": 700}, 700),
    "a slice above it": (["0::/a/b"], [TWO], {"unified/a/memory.max": 500, "unified/a/b/memory.max": 700}, 500),
    "a throttle": (["0::/a"], [TWO], {"unified/a/memory.max": "max", "unified/a/memory.high": 600}, 600),
    "another job's": (["0::/a"], [TWO], {"unified/a/memory.max": "max", "unified/b/memory.max": 1}, FREE),
    "a container": (["0::/"], [TWO], {"unified/memory.max": 800}, 800),
    "a colon in the name": (["0::/a:b"], [TWO], {"unified/a:b/memory.max": 800}, 800),
    "Slurm on version 1": (
        ["5:cpu,cpuacct:/other", "4:memory:/slurm/job/step", "0::/"],
        [TWO, ONE],
        {
            "memory/memory.limit_in_bytes": NONE,
            "memory/other/memory.limit_in_bytes": 1,
            "memory/slurm/job/memory.limit_in_bytes": 400,
            "memory/slurm/job/step/memory.limit_in_bytes": NONE,
        },
        400,
    ),
    "a container on version 1": (
        ["4:memory:/docker/abc"],
        [ONE.replace(" / ", " /docker/abc ")],
        {"memory/memory.limit_in_bytes": 300},
        300,
    ),
    "a job in such a container": (
        ["4:hugetlb,memory:/docker/abc/job"],
        [ONE.replace(" / ", " /docker/abc ")],
        {"memory/memory.limit_in_bytes": 300, "memory/job/memory.limit_in_bytes": 200},
        200,
    ),
    "a group outside the mount": (["0::/x"], [TWO.replace(" / ", " /y ")], {"unified/memory.max": 800}, 800),
    "files of another form": (["?"], ["?"], {}, FREE),
    "no such files": (None, None, {}, FREE),
}


@pytest.mark.parametrize("name", CASES)
def test_the_least_limit_counts(name, tmp_path, monkeypatch):
    groups, mounts, files, limit = CASES[name]
    if groups:
        mounts = ["22 1 8:1 / / rw - ext4 /dev/sda1 rw", *(mount.format(tmp_path) for mount in mounts)]
        files = files | {"cgroup": "\n".join(groups), "mountinfo": "\n".join(mounts)}
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=FREE))
    assert memory.free_memory() == limit
