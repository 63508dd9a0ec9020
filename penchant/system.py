"""What Penchant asks of the operating system: processors, memory, the disk, and when it was launched."""

import ctypes
import math
import os
import time
from contextlib import suppress
from pathlib import Path

# The files with the quota and its period, in the second and the first version of control groups.
_QUOTAS = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
# Where the system does not say, this is close: starting Python is nearly all work for the processor.
_ESTIMATED_LAUNCH = time.monotonic() - time.process_time()


def usable_processors(control_group: Path = Path("/sys/fs/cgroup")) -> int:
    """Python's own count ignores a container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in _QUOTAS:
        # With no quota, the first number is "max" or -1.
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((control_group / file).read_text() for file in files).split())
            if quota > 0:
                count = min(count, math.ceil(quota / period))
    return count


def release_free_pages() -> None:
    """glibc keeps them, in a heap for each thread. Each heap thus stays as large as it has ever been."""
    if _malloc_trim:
        _malloc_trim(0)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def launched_at() -> float:
    """Return the launch, which is well before the first line runs, on the clock of `time.monotonic`."""
    with suppress(OSError):
        # Linux's 22nd field, in ticks since the boot. The second field is a name in parentheses.
        if ticks := int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19]):
            return (
                time.monotonic() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")
            )
    return _ESTIMATED_LAUNCH
