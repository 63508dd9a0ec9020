"""One worker under wrk, with one thread and 64 connections: peak rates, and latency at half the peak."""

import json
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import cycle
from statistics import median
from typing import NamedTuple

from benchmarks.speed.inputs import RARE_CATEGORY
from tests.support.servers import wait_for

RATES, LATENCY = "Requests a second", "`/recommend` at half its peak"
ROUNDS = 3
# The tail is the noisiest figure, and a training has several stages.
LATENCY_ROUNDS = 5
CONNECTIONS = 64
_SCRIPT = """
local paths, users, items, n = {%s}, {%s}, {%s}, 0
request = function()
  n = n %% #paths + 1
  if math.random() >= %f then return wrk.format("GET", paths[n]) end
  local rating = '{"user": "%%d", "item": "%%d", "rating": 4}'
  local body = rating:format(users[math.random(#users)], items[math.random(#items)])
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


def run_wrk(url, key, data, paths, write_share=0.0, rate=None, seconds=2):
    """Ask for the paths in turn, as fast as they are answered or at about `rate` a second.

    Writes rate a random one of the sampled items, as one of the users who are asked about.
    """
    lists = (",".join(map(json.dumps, values)) for values in (paths, data.users, data.items))
    script = _SCRIPT % (*lists, write_share)
    if rate:
        script += f"delay = function() return math.random(0, {round(2000 * CONNECTIONS / rate) - 1}) end"
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=60s"]
    headers = [f"-HAuthorization: Bearer {key}", "-HContent-Type: application/json"]
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        print(script, file=file, flush=True)
        report = subprocess.check_output(["wrk", *options, "-s", file.name, *headers, url], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(report)
    latencies = re.search(r"latency\s+(\d+)\s+(\d+)", report).groups()
    return Load(float(re.search(r"Requests/sec:\s+(\S+)", report)[1]), *map(int, latencies))


def _lists(data, options=""):
    return [f"/recommend/{user}{options}" for user in data.users]


def measure(installation, baseline, data, record):
    server = installation.serve("--no-trainer")
    ask = partial(run_wrk, server.url, installation.key, data)

    def peak(label, paths, write_share=0.0, against=None):
        """The services take turns, and each keeps its best. A first round also fills the caches."""
        server.ok("GET", paths[0])
        urls = [server.url, against.url] if against else [server.url]
        rounds = [
            [run_wrk(url, installation.key, data, paths, write_share).rate for url in urls]
            for _ in range(ROUNDS if against else 2)
        ]
        ours, *theirs = map(max, zip(*rounds, strict=True))
        record(RATES, label, ours)
        if against:
            against.record(RATES, label, theirs[0])
        return ours

    peak("An empty route", ["/health/live"])
    pairs = zip(data.users, cycle(data.items))
    peak("`/predict`", [f"/predict/{user}/{item}" for user, item in pairs], against=baseline)
    half = peak("`/recommend`", _lists(data), against=baseline) / 2
    peak("… `k=1000`", _lists(data, "?k=1000"))
    peak("… in a rare category", _lists(data, f"?category={RARE_CATEGORY}"))
    for start in range(0, len(data.items), 10_000):
        ratings = [{"user": "avid", "item": item, "rating": 4} for item in data.items[start : start + 10_000]]
        server.ok("POST", "/ratings", ratings)
    peak("… for a user who rated 20,000 items, or all", ["/recommend/avid"])
    _latencies(installation, server, partial(ask, _lists(data), rate=half), record)
    peak("… with one write in ten", _lists(data), 0.1)
    peak("`POST /ratings`", _lists(data), 1, against=baseline)
    server.stop()


def _latencies(installation, server, ask, record):
    def typical():
        _, medians, tails = zip(*(ask() for _ in range(LATENCY_ROUNDS)), strict=True)
        return median(medians), median(tails)

    middle, tail = typical()
    server.ok("POST", "/admin/train")
    trainer = installation.start("trainer")
    wait_for(lambda: (status := server.ok("GET", "/status"))["training"] or not status["training_requested"])
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(typical)
        # Each request makes the trainer start again a second after it has finished.
        while not wait([loading], 0.5).done:
            server.ok("POST", "/admin/train")
    trainer.kill()
    record(LATENCY, "Median, µs", middle)
    record(LATENCY, "p99, µs", tail)
    record(LATENCY, "p99 over the median", tail / middle)
    record(LATENCY, "p99 during a training, over p99", loading.result()[1] / tail)
