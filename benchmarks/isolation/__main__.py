"""Puts one worker under each heavy load, and checks that another caller and its memory hardly notice.

It generates its data, takes about four minutes, and reads the worker's peak memory from Linux's /proc.
"""

import argparse
import re
import tempfile
import time
from itertools import count, groupby
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.connection import Connection, Refused
from benchmarks.isolation.clients import Target, running_clients
from benchmarks.isolation.loads import LOADS
from benchmarks.report import print_header, print_row, rounded
from tests.support import servers

MOST_SLOWDOWN, MOST_GROWTH_MIB = 5, 100
# A median misses stalls that take up less than half of the time.
LONGEST_WAIT = 0.5
_PAUSE = 0.01


def waits(load, target, seconds):
    """Return how long the other caller waits, who would ask every 10 ms.

    A request that is held up stands for all those that fall due meanwhile. Otherwise a stall of
    seconds would be one sample among hundreds.
    """
    connection, end, found = Connection(target.port, target.key), time.monotonic() + seconds, []
    for turn in count():
        time.sleep(_PAUSE)
        found += np.arange(load.other_caller(connection, turn), 0, -_PAUSE).tolist()
        if time.monotonic() > end:
            break
    return found


def _memory_mib(process, figure):
    return int(re.search(rf"{figure}:\s*(\d+)", (process / "status").read_text())[1]) / 1024


def measure(name, target, process, seconds):
    """Print a load's row, and return whether it passes."""
    load = LOADS[name]
    waits(load, target, 0.2)
    # This sets the peak back to what the worker holds now.
    (process / "clear_refs").write_text("5")
    before = _memory_mib(process, "VmRSS")
    with running_clients(load.ordinary, load.clients, target) as statuses:
        usual = median(waits(load, target, seconds / 2))
    if set(statuses) != {200}:
        raise Refused(f"ordinary clients got {dict(statuses)}")
    for line in load.prelude:
        Connection(target.port, target.public_key).seconds_for(line)
    with running_clients(load.heavy, load.clients, target) as statuses:
        loaded = waits(load, target, seconds)
    slowdown, growth = median(loaded) / usual, _memory_mib(process, "VmHWM") - before
    is_prompt = slowdown <= MOST_SLOWDOWN and max(loaded) <= LONGEST_WAIT
    passes = is_prompt and growth < MOST_GROWTH_MIB and all(map(load.expects, statuses))
    figures = 1e3 * usual, 1e3 * median(loaded), slowdown, 1e3 * max(loaded), growth
    answers = ", ".join(f"{status}: {times:,}" for status, times in statuses.items())
    print_row(name, load.clients, *map(rounded, figures), answers or "none", "pass" if passes else "MISS")
    return passes


def misses_among(names, data, seconds):
    with tempfile.TemporaryDirectory() as folder, servers.Installation(Path(folder)) as installation:
        data.install(installation)
        public_key = installation.run("keys", "create", "visitors", "--right", "public").stdout.strip()
        for name in names:
            server = installation.serve("--no-trainer")
            target = Target(server.port, installation.key, public_key)
            try:
                if not measure(name, target, Path(f"/proc/{server.popen.pid}"), seconds):
                    yield name
            except (Refused, ConnectionError) as error:
                print_row(name, LOADS[name].clients, *5 * [""], error, "MISS")
                yield name
            server.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loads", nargs="+", default=list(LOADS), choices=LOADS)
    parser.add_argument("--seconds", type=float, default=10, help="how long each heavy load lasts")
    parser.add_argument("--penchant", type=Path, default=servers.PENCHANT, help="the command to measure")
    options = parser.parse_args()
    servers.PENCHANT = options.penchant.absolute()
    print_header(
        *("Load", "Clients", "Median beside ordinary ones, ms", "Beside heavy ones, ms", "Ratio"),
        *("Longest wait, ms", "Growth, MiB", "Heavy clients' answers", "Result"),
    )
    groups = groupby(options.loads, lambda name: LOADS[name].data)
    if misses := [miss for data, names in groups for miss in misses_among(names, data, options.seconds)]:
        raise SystemExit(f"Missed: {', '.join(misses)}.")


if __name__ == "__main__":
    main()
