"""How many processors this process may use. Python's own count ignores a container's quota."""

import math
import os
from contextlib import suppress
from pathlib import Path

# The files with the quota and its period, in the second and the first version of control groups.
_QUOTAS = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def usable_processors(control_group: Path = Path("/sys/fs/cgroup")) -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in _QUOTAS:
        # With no quota, the first number is "max" or -1.
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((control_group / file).read_text() for file in files).split())
            if quota > 0:
                count = min(count, math.ceil(quota / period))
    return count
