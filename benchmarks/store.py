"""The store's own costs on generated ratings, without HTTP or a model.

python -m benchmarks.store [RATINGS] [EMPTY_POSTGRESQL_URL]
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from penchant.settings import Settings
from penchant.snapshots.archive import Archive
from penchant.snapshots.format import Snapshot
from penchant.store import events, feed, ratings, tables
from penchant.store.datasets import load_dataset
from penchant.store.opening import open_store
from penchant.store.roster import Roster
from penchant.store.sets import upsert
from penchant.synthetic import generate


def fill(store, data):
    with store.change() as change:
        for table, size in ((tables.users, data.user_count), (tables.items, data.item_count)):
            roster = Roster(change, table, [])
            for key in range(size):
                roster.touch(str(key))
            roster.save()
        for start in range(0, len(data), 100_000):
            columns = (
                column[start : start + 100_000].tolist() for column in (data.users, data.items, data.values)
            )
            rows = [(*row, change.now, 0) for row in zip(*columns, strict=True)]
            upsert(change.connection, tables.ratings, tables.ratings.c.keys(), rows)
        change.count_events(len(data))


def measure(name, call, rounds, prepare=lambda: None):
    walls, processors = [], []
    for _ in range(rounds):
        prepare()
        wall, processor = time.perf_counter(), time.process_time()
        call()
        walls.append(time.perf_counter() - wall)
        processors.append(time.process_time() - processor)
    print(f"{name:40}{1000 * median(walls):12.3f}{1000 * median(processors):12.3f}")


def run(settings, size):
    data = generate(max(size // 150, 100), max(size // 300, 100), size).data
    random = np.random.default_rng(0)

    def rate(requests):
        pairs = random.integers([data.user_count, data.item_count], size=(requests, 2)).tolist()
        events.write(store, [[events.Rating(str(user), str(item), 3.0)] for user, item in pairs])

    def catch_up():
        nonlocal state
        state = feed.poll(store, state).state

    with open_store(settings, timeout=settings.database_timeout) as store:
        fill(store.patient(), data)
        state = store.state()
        print(f"{f'{len(data):,} ratings, median milliseconds':40}{'elapsed':>12}{'own CPU':>12}")
        measure("load every rating", lambda: load_dataset(store, fresh_after=1), 3)
        measure("load every user and item", lambda: feed.poll(store, None), 3)
        measure("poll, nothing new", lambda: feed.poll(store, state), 1000)
        measure("poll, 64 new ratings", catch_up, 100, prepare=lambda: rate(64))
        for requests in (1, 64, 10_000):
            measure(
                f"commit {requests:,} single ratings", lambda n=requests: rate(n), 3 + 1000 // (requests + 9)
            )
        measure("one user's history", lambda: ratings.histories(store, [int(random.integers(100))]), 200)
        measure("a page of a user's ratings", lambda: ratings.user_ratings(store, 50, None, 100), 200)
        measure("a page of an item's ratings", lambda: ratings.item_ratings(store, 50, None, 20), 3)
        measure("recent counts", lambda: ratings.recent_counts(store, 0), 3)

    archive, saved = Archive(settings), []
    snapshot = Snapshot({str(name): random.random(6_250_000, np.float32) for name in range(8)}, {})
    measure("write a snapshot of 200 MB", lambda: saved.append(archive.save("epoch", snapshot)), 3)
    measure("verify and map it", lambda: archive.load(saved[0].path, saved[0].checksum), 3)


if __name__ == "__main__":
    size, url = [*sys.argv[1:], None, None][:2]
    with tempfile.TemporaryDirectory() as folder:
        run(Settings(data_dir=Path(folder), database_url=url, snapshot_url=None), int(size or 1_000_000))
