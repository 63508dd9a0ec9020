"""One worker under wrk, on both databases: peak rates, and latency at half the peak."""

import json
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import sets
from penchant.synthetic import generate
from tests.support.postgres import Postgres
from tests.support.servers import Installation

CONNECTIONS, SECONDS = 64, 3
SCRIPT = """
local paths, n = {%s}, 0
request = function()
  n = n %% #paths + 1
  if math.random() >= %f then return wrk.format("GET", paths[n]) end
  local rating = '{"user": "%%d", "item": "%%d", "rating": 4}'
  local body = rating:format(math.random(900), math.random(900))
  return wrk.format("POST", "/ratings", nil, body)
end
done = function(summary, latency)
  print("latency", latency:percentile(50), latency:percentile(99))
end
"""


class Load(NamedTuple):
    rate: float
    median: int  # microseconds
    p99: int


def throughput(server, key, paths, write_share=0.0, rate=None):
    """Ask for the paths in turn, as fast as they are answered or at about `rate` a second."""
    script = SCRIPT % (",".join(map(json.dumps, paths)), write_share)
    if rate:
        script += f"delay = function() return math.random(0, {round(2000 * CONNECTIONS / rate) - 1}) end"
    headers = [f"-HAuthorization: Bearer {key}", "-HContent-Type: application/json"]
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        print(script, file=file, flush=True)
        command = ["wrk", "-t1", "--timeout", "10s", f"-c{CONNECTIONS}", f"-d{SECONDS}s", "-s", file.name, *headers, server.url]
        report = subprocess.check_output(command, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(report)
    latencies = re.search(r"latency\s+(\d+)\s+(\d+)", report).groups()
    return Load(float(re.search(r"Requests/sec:\s+(\S+)", report)[1]), *map(int, latencies))


def measure(installation, data):
    installation.run("import", sets.write_csv(data, installation.folder / "ratings.csv"))
    installation.run("train")
    server = installation.serve()
    users = np.random.default_rng(0).permutation(np.unique(data.users))[:10_000]
    lists = [f"/recommend/{user}" for user in users]

    def load(paths=lists, **options):
        return throughput(server, installation.key, paths, **options)

    def peak(paths=lists, **options):
        return f"{max(load(paths, **options).rate for _ in range(2)):,.0f}"

    found = {
        "An empty route, a second": peak(["/health/live"]),
        "`/predict`": peak([f"/predict/{user}/7" for user in users]),
        "`/recommend`": peak(),
        "`/recommend?k=1000`": peak([f"{path}?k=1000" for path in lists]),
    }
    half = float(found["`/recommend`"].replace(",", "")) / 2
    found["At half the peak: median / p99, µs"] = "{0.median:,} / {0.p99:,}".format(load(rate=half))
    server.ok("POST", "/admin/train")
    time.sleep(1)
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load, rate=half)
        # Each request makes the trainer start again as soon as it has finished.
        while not wait([loading], 0.5).done:
            server.ok("POST", "/admin/train")
    found["The same during a training"] = "{0.median:,} / {0.p99:,}".format(loading.result())
    server.stop()

    server = installation.serve("--no-trainer")
    items = np.unique(data.items)[:20_000].tolist()
    for start in range(0, len(items), 10_000):
        server.ok(
            "POST",
            "/ratings",
            [{"user": "avid", "item": one, "rating": 4} for one in items[start : start + 10_000]],
        )
    found["`/recommend` for a user who rated up to 20,000 items"] = peak(["/recommend/avid"])
    found["`/recommend` with one write in ten"] = peak(write_share=0.1)
    found["`POST /ratings`"] = peak(write_share=1)
    return found


def main():
    parser = sets.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["ml-100k", "ml-1m", "epinions", "million-items"])
    parser.add_argument("--databases", nargs="+", default=["SQLite", "PostgreSQL"])
    options, columns = parser.parse_args(), {}
    with Postgres(durable=True) as postgres:
        for name in options.sets:
            is_generated = name == "million-items"
            data = (
                generate(100_000, 4_000_000, 5_000_000).data
                if is_generated
                else sets.load(options.data, name)
            )
            for database in options.databases:
                with (
                    tempfile.TemporaryDirectory() as folder,
                    postgres.database() as url,
                    Installation(
                        Path(folder), database_url=url if database == "PostgreSQL" else None
                    ) as installation,
                ):
                    columns[f"{name}, {database}"] = measure(installation, data)
    sets.print_header("", *columns)
    for row in next(iter(columns.values())):
        sets.print_row(row, *(column[row] for column in columns.values()))


if __name__ == "__main__":
    main()
