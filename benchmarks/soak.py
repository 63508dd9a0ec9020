"""Mixed requests against two workers and a busy trainer. Memory, handles and disk have to stay flat.

    python -m benchmarks.soak [SECONDS]

Users and items come from a fixed set, so whatever grows is a leak and not data.
"""

import argparse
import random
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.report import print_header, print_row
from benchmarks.sets import write_csv
from penchant.synthetic import generate
from tests.support.servers import Installation, wait_for

USERS, ITEMS, RATINGS = 2_000, 1_000, 50_000
CLIENTS = 4
SAMPLES = 60
# The first third fills the caches and the kept snapshots. The last may exceed the second by this share.
TOLERANCES = {"Memory (MiB)": 0.01, "Own memory (MiB)": 0.01, "File handles": 0.1, "Disk (MiB)": 0.1}


def requests(rng, pairs):
    """Return one visit's requests."""
    user, item = rng.choice(pairs)
    other, rating = rng.randrange(ITEMS), {"item": item, "rating": rng.randint(1, 5)}
    visit = [
        ("GET", f"/recommend/{user}?k={rng.randint(1, 50)}", None),
        ("GET", f"/predict/{user}/{other}", None),
        ("GET", f"/predict/unknown-{rng.random()}/{other}", None),
        ("POST", "/ratings", {"user": user} | rating),
    ]
    rarer = [
        ("GET", f"/similar/{item}", None),
        ("GET", f"/explain/{user}/{other}", None),
        ("GET", f"/users/{user}/ratings", None),
        ("GET", f"/popular?category=genre-{other % 10}", None),
        ("GET", "/metrics", None),
        ("POST", "/recommend", {"ratings": [rating]}),
        ("GET", f"/latest?where=price<{rng.random()}", None),
        ("GET", f"/items?q={other}", None),
        ("PATCH", f"/items/{item}", entry(rng, item)),
    ]
    if rng.random() < 0.01:
        edited = {item for _, item in rng.sample(pairs, rng.randint(1, ITEMS))}
        visit.append(("PATCH", "/items", [{"item": item} | entry(rng, item) for item in edited]))
    return [*visit, rng.choice(rarer)]


def entry(rng, item):
    """Always new words, categories and values, and always as many."""
    label = f"{rng.getrandbits(40):010x}"
    attributes = {"price": rng.random(), "label": label}
    return {"title": f"Title {label}", "categories": [f"genre-{item % 10}", label], "attributes": attributes}


def drive(server, key, pairs, seed, done):
    rng, statuses = random.Random(seed), Counter()
    with server.client(key) as http:
        while not done.is_set():
            # Now and then a new connection, which may reach the other worker.
            headers = {"Connection": "close"} if rng.random() < 0.05 else {}
            for method, path, body in requests(rng, pairs):
                statuses[http.request(method, path, json=body, headers=headers).status_code] += 1
    return statuses


def measure(server, folder):
    parent = psutil.Process(server.popen.pid)
    family, size = [parent, *parent.children()], 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    memories = [one.memory_info() for one in family]
    return {
        "Memory (MiB)": sum(one.rss for one in memories) / 2**20,
        # The kernel may drop the libraries' pages at any time, which would hide growth in the figure above.
        "Own memory (MiB)": sum(one.rss - getattr(one, "shared", 0) for one in memories) / 2**20,
        "File handles": sum(one.num_fds() for one in family),
        "Disk (MiB)": size / 2**20,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seconds", type=float, nargs="?", default=600)
    seconds = parser.parse_args().seconds
    data = generate(USERS, ITEMS, RATINGS).data
    pairs = list(zip(data.users.tolist(), data.items.tolist(), strict=True))
    samples, done = [], threading.Event()
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder), keep_versions=2) as installation:
        installation.run("import", write_csv(data, Path(folder) / "ratings.csv"))
        server = installation.serve("--workers", 2)
        wait_for(lambda: server.ok("GET", "/status")["model_version"])
        with ThreadPoolExecutor(CLIENTS) as threads:
            clients = [
                threads.submit(drive, server, installation.key, pairs, n, done) for n in range(CLIENTS)
            ]
            try:
                for _ in range(SAMPLES):
                    time.sleep(seconds / SAMPLES)
                    samples.append(measure(server, installation.data_dir))
            finally:
                done.set()
        statuses = sum((client.result() for client in clients), Counter())
        versions = server.ok("GET", "/admin/models")["versions"][0]["version"]

    print(f"{statuses.total():,} requests and {versions} versions in {seconds:g} s: {dict(statuses)}")
    print_header("Median", "First third", "Second third", "Last third")
    faults = [] if set(statuses) == {200} else ["failed requests"]
    for name in samples[0]:
        values, third = [sample[name] for sample in samples], SAMPLES // 3
        medians = [statistics.median(values[start : start + third]) for start in range(0, SAMPLES, third)]
        print_row(name, *(f"{median:.1f}" for median in medians))
        if medians[2] > (1 + TOLERANCES[name]) * medians[1]:
            faults.append(f"{name} grew")
    if faults:
        raise SystemExit(f"Not steady: {', '.join(faults)}.")


if __name__ == "__main__":
    main()
