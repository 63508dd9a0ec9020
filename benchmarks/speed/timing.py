"""Clocks for calls and for whole commands."""

import os
import subprocess
import time


def time_call(action, rounds=1):
    """Return the least time of some rounds, and the last result."""
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        result = action()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def time_command(command, env):
    """Return a command's seconds, and its peak memory in MiB."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), env=env, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{command}: {process.stderr.read().decode()}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
