"""The whole `penchant import` and `penchant export` commands on generated ratings: time and peak memory.

python -m benchmarks.importing [--millions 1 10]
"""

import argparse
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from tests.support.postgres import Postgres
from tests.support.servers import PENCHANT, Installation


def write_ratings(path, count):
    """Write dated ratings in the order of their times, as a log has them."""
    import duckdb

    from penchant.synthetic import generate

    data = generate(users=count // 50, items=count // 200, ratings=count).data
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register("ratings", {"u": data.users, "i": data.items, "rating": data.values})
        database.execute(f"""COPY (
            SELECT u AS user, i AS item, rating, 1500000000 + hash(u, i) % 200000000 AS timestamp
            FROM ratings ORDER BY timestamp) TO '{path}'""")


def generate_file(path, millions):
    # A child starts with its parent's peak memory, so the parent must stay small.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(write_ratings, path, round(millions * 1e6)).result()


def measure(installation, *arguments):
    """Return a command's seconds, its CPU seconds, and its peak memory in MiB."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([PENCHANT, *arguments], env=installation.env, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(process.stderr.read().decode())
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="+", default=[1, 10])
    sizes = parser.parse_args().millions
    print(f"{'':24}{'millions':>9}{'seconds':>9}{'x first':>9}{'CPU':>9}{'MiB':>9}")
    first = {}
    with tempfile.TemporaryDirectory() as scratch, Postgres(durable=True) as postgres:
        file = Path(scratch, "ratings.csv")
        commands = {"import": ["import", file], "import again": ["import", file], "export": ["export", "-"]}
        for millions in sizes:
            generate_file(file, millions)
            with postgres.database() as url:
                for database, database_url in ("SQLite", None), ("PostgreSQL", url):
                    installation = Installation(Path(scratch, f"{millions}"), database_url=database_url)
                    for name, arguments in commands.items():
                        seconds, cpu, memory = measure(installation, *arguments)
                        label = f"{database} {name}"
                        ratio = seconds / first.setdefault(label, seconds)
                        print(
                            f"{label:24}{millions:9g}{seconds:9.1f}{ratio:9.1f}{cpu:9.1f}{memory:9.0f}",
                            flush=True,
                        )


if __name__ == "__main__":
    main()
