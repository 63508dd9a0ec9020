"""What the machine can do at all: the limits that the hot paths are held against."""

import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

import numpy as np

from benchmarks.report import print_header, print_row
from benchmarks.speed.timing import time_call


def measure():
    # A command starts with its parent's peak memory, so this process must stay small.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(_print).result()


def _print():
    from threadpoolctl import threadpool_limits

    print_header("Limit, on one core", "")
    print_row("Syncs of a 4 KiB append, a second", f"{1 / _sync_seconds():,.0f}")
    large = np.ones(1 << 28, np.float32)
    print_row("Reading memory in order, GB/s", f"{large.nbytes / time_call(large.max, 3)[0] / 1e9:.0f}")
    rows, order = (
        large.reshape(-1, 32)[: 1 << 20],
        np.random.default_rng(0).integers(1 << 20, size=(2000, 2000)),
    )
    seconds = time_call(lambda: [rows.take(part, axis=0).size for part in order], 3)[0]
    print_row("Fetching a random 128-byte row from 128 MiB, ns", f"{1e9 * seconds / order.size:.1f}")
    square = large[: 2048**2].reshape(2048, 2048)
    with threadpool_limits(1):
        print_row(
            "Multiplying matrices, GFLOP/s",
            f"{2 * 2048**3 / time_call(lambda: square @ square, 3)[0] / 1e9:.0f}",
        )


def _sync_seconds():
    seconds = []
    with tempfile.TemporaryFile(buffering=0) as file:
        for _ in range(500):
            start = time.perf_counter()
            file.write(bytes(4096))
            os.fdatasync(file.fileno())
            seconds.append(time.perf_counter() - start)
    return median(seconds)
