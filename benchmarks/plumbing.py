"""What each of the service's own pieces of plumbing saves, against the library's way of doing the same.

Times are a worker's processor time for each `GET /predict`. It takes two minutes, and needs wrk and Linux.
"""

import logging
import multiprocessing
import os
import re
import subprocess
import tempfile
import time
import timeit
from bisect import bisect_left
from pathlib import Path
from types import SimpleNamespace

import psutil
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from benchmarks.report import print_header, print_row
from penchant.service.app import create_app
from penchant.service.monitoring.counters import Counters
from penchant.service.monitoring.requests import LATENCY_BOUNDS
from penchant.service.routes import health, predictions
from penchant.service.server import protocol, workers
from penchant.service.state import ServerConfig
from penchant.settings import Settings
from penchant.store.opening import open_store
from penchant.trainer.background.job import train_once
from tests.support.sockets import LIVE, Wire, memory_growth
from tests.support.stored import write_planted

API_KEY = "plumbing"
ROUNDS = 7


def with_fastapis_routing():
    def create_plain_app(config):
        app, plain = create_app(config), FastAPI(openapi_url=None)
        plain.include_router(predictions.router)
        plain.include_router(health.router)

        async def dispatch(scope, receive, send):
            plain.worker = app.worker
            await plain(scope, receive, send)

        # The innermost, so that the same monitor and guard come first.
        app.user_middleware.append((lambda inner: by_type(dispatch, inner), (), {}))
        return app

    def by_type(http, other):
        return lambda scope, *channels: (http if scope["type"] == "http" else other)(scope, *channels)

    workers.create_app = create_plain_app


def with_uvicorns_protocol():
    workers.Protocol = lambda _, **options: HttpToolsProtocol(**options)


def with_separate_writes():
    protocol.PairedWrites = lambda transport, _: transport


WAYS = {
    "Penchant": None,
    "with FastAPI's routing, dependencies and encoding": with_fastapis_routing,
    "with uvicorn's protocol, which bounds nothing": with_uvicorns_protocol,
    "with a response's head and body written apart": with_separate_writes,
}


def serve(change, config, listener):
    logging.disable()
    if change:
        change()
    workers.run_server(config, listener, 1, {}, lambda: None)


def microseconds_a_request(process, port):
    url, worker = f"http://127.0.0.1:{port}/predict/u1/i1", psutil.Process(process.pid)
    before = sum(worker.cpu_times()[:2])
    command = ["wrk", "-t1", "-c64", "-d2s", "--timeout=60s", f"-HAuthorization: Bearer {API_KEY}", url]
    report = subprocess.check_output(command, text=True)
    if "Non-2xx" in report:
        raise SystemExit(report)
    answered = int(re.search(r"(\d+) requests in", report)[1])
    return 1e6 * (sum(worker.cpu_times()[:2]) - before) / answered if answered else None


def mebibytes_for_unread_responses(process, port):
    server = SimpleNamespace(popen=process, port=port)
    with memory_growth(server) as growth, Wire(server) as wire:
        wire.offer(100_000 * LIVE, 0.5)
        time.sleep(2)
    return growth.mebibytes


def compare_servers(folder):
    settings, servers = Settings.model_construct(data_dir=folder), {}
    with open_store(settings, upgrade=True) as store:
        write_planted(store)
        train_once(store, settings)
    try:
        for name, change in WAYS.items():
            listener = workers.listen("127.0.0.1", 0)
            config = ServerConfig(settings, API_KEY, folder / f"metrics-{len(servers)}")
            process = multiprocessing.get_context("spawn").Process(
                target=serve, args=(change, config, listener)
            )
            process.start()
            servers[name] = process, listener.getsockname()[1]
            while process.is_alive() and not microseconds_a_request(*servers[name]):
                pass
        rounds = [[microseconds_a_request(*one) for one in servers.values()] for _ in range(ROUNDS)]
        held = [mebibytes_for_unread_responses(*one) for one in servers.values()]
    finally:
        for process, _ in servers.values():
            process.terminate()
            process.join()
    print_header("A worker", "µs a request", "MiB for one client that reads nothing")
    for name, figures, mebibytes in zip(WAYS, zip(*rounds, strict=True), held, strict=True):
        print_row(name, f"{min(figures):.0f}", f"{mebibytes:.0f}")


def compare_counters(folder):
    """Count a request, its time and its source. The library's labels are looked up beforehand."""
    from prometheus_client import Counter, Histogram, values

    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
    values.ValueClass = values.get_value_class()
    counts, seconds = Counters(folder).counts, 0.00005
    series = {
        ("GET", "/predict", 200): (Counter("requests", ""), Histogram("seconds", "", buckets=LATENCY_BOUNDS)),
        ("/predict", "personal"): Counter("answers", ""),
    }

    def ours(method="GET", route="/predict"):
        counts["requests", method, route, 200, bisect_left(LATENCY_BOUNDS, seconds)] += 1
        counts["seconds", method, route] += seconds
        counts["answers", route, "personal"] += 1

    def theirs(method="GET", route="/predict"):
        requests, latency = series[method, route, 200]
        requests.inc()
        latency.observe(seconds)
        series[route, "personal"].inc()

    print_header("Counting", "µs a request")
    for name, count in (("Penchant", ours), ("prometheus-client's multiprocess mode", theirs)):
        print_row(name, f"{10 * min(timeit.repeat(count, timer=time.process_time, number=100_000)):.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare_servers(Path(scratch))
        compare_counters(Path(scratch))
