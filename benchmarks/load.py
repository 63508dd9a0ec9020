"""One worker under wrk: peak rates, and latency at half the peak."""

from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import cycle
from statistics import median

from benchmarks import wrk
from benchmarks.inputs import RARE_CATEGORY
from benchmarks.rival import BASELINE
from tests.support.servers import wait_for

RATES, LATENCY = "Requests a second", "`/recommend` at half its peak"
ROUNDS = 3
# The tail is the noisiest figure, and a training has several stages.
LATENCY_ROUNDS = 5


def _lists(given, options=""):
    return [f"/recommend/{user}{options}" for user in given.users]


def measure(installation, rival, given, note):
    server = installation.serve("--no-trainer")
    ask = partial(wrk.ask, server.url, installation.key, given)

    def peak(label, paths, write_share=0.0, against=None):
        """The services take turns, and each keeps its best. A first round also fills the caches."""
        server.ok("GET", paths[0])
        urls = [server.url, against.url] if against else [server.url]
        rounds = [
            [wrk.ask(url, installation.key, given, paths, write_share).rate for url in urls]
            for _ in range(ROUNDS if against else 2)
        ]
        ours, *theirs = map(max, zip(*rounds, strict=True))
        note(RATES, label, ours)
        if against:
            note(BASELINE, f"{label}, a second", theirs[0])
        return ours

    peak("An empty route", ["/health/live"])
    pairs = zip(given.users, cycle(given.items))
    peak("`/predict`", [f"/predict/{user}/{item}" for user, item in pairs], against=rival)
    half = peak("`/recommend`", _lists(given), against=rival) / 2
    peak("… `k=1000`", _lists(given, "?k=1000"))
    peak("… in a rare category", _lists(given, f"?category={RARE_CATEGORY}"))
    for start in range(0, len(given.items), 10_000):
        ratings = [
            {"user": "avid", "item": item, "rating": 4} for item in given.items[start : start + 10_000]
        ]
        server.ok("POST", "/ratings", ratings)
    peak("… for a user who rated 20,000 items, or all", ["/recommend/avid"])
    _latencies(installation, server, partial(ask, _lists(given), rate=half), note)
    peak("… with one write in ten", _lists(given), 0.1)
    peak("`POST /ratings`", _lists(given), 1, against=rival)
    server.stop()


def _latencies(installation, server, ask, note):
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
    note(LATENCY, "Median, µs", middle)
    note(LATENCY, "p99, µs", tail)
    note(LATENCY, "p99 over the median", tail / middle)
    note(LATENCY, "p99 during a training, over p99", loading.result()[1] / tail)
