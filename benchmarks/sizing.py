"""Seconds and bytes at several sizes of generated ratings, with 50 ratings a user and 200 an item."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.importing import generate_file, measure
from benchmarks.load import throughput
from benchmarks.sets import print_header, print_row
from tests.support.servers import Installation

# Above this many millions the search for settings is left out, by fixing all that it would try.
MOST_TUNED = 10
UNTUNED = [
    "algorithm=dwbmf",
    "rank=30",
    "hints=true",
    "patience=20",
    "link_penalty=3000",
    "disliked=0.75",
    "tail=1",
]
UNTUNED += ["pickiness=0.7", "popularity=0.03"]


def mebibytes(paths):
    return sum(path.stat().st_size for path in paths) / 2**20


def measure_size(folder, millions):
    generate_file(folder / "ratings.csv", millions)
    found = {}
    with Installation(folder) as installation:
        commands = {
            "Import": ["import", folder / "ratings.csv"],
            "First training": ["train"],
            "Retraining": ["train"],
        }
        if millions > MOST_TUNED:
            commands = {
                "Import": commands["Import"],
                "Retraining": ["train", *(f"--set={one}" for one in UNTUNED)],
            }
        for name, arguments in commands.items():
            seconds, _, memory = measure(installation, *arguments)
            found |= {f"{name}, s": seconds, f"{name}, peak MiB": memory}
        found["SQLite file, MiB"] = mebibytes(installation.data_dir.glob("penchant.db*"))
        found["One snapshot, MiB"] = mebibytes(installation.data_dir.rglob("*.npy")) / (len(commands) - 1)
        started = time.perf_counter()
        server = installation.serve("--no-trainer")
        found["Start until ready, s"] = time.perf_counter() - started
        users = range(0, round(millions * 20_000), max(round(millions), 1))
        for route, path in (("/predict", "/predict/{}/7"), ("/recommend", "/recommend/{}")):
            found[f"`{route}` a second"] = throughput(server, installation.key, map(path.format, users)).rate
        memory = psutil.Process(server.popen.pid).memory_info()
        found["A worker's own memory, MiB"] = (memory.rss - memory.shared) / 2**20
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="+", default=[1, 10, 50])
    sizes, columns = parser.parse_args().millions, []
    for millions in sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure_size(Path(folder), millions))
        print(millions, columns[-1], file=sys.stderr)
    print_header("Millions of ratings", *(f"{millions:g}" for millions in sizes))
    for name in columns[0]:
        print_row(name, *(f"{one[name]:,.{int(one[name] < 100)}f}" if name in one else "" for one in columns))


if __name__ == "__main__":
    main()
