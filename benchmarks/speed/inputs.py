"""The files that one set's speed is measured on: its ratings, and a generated catalogue."""

import csv
import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import duckdb
import numpy as np

from benchmarks import sets
from penchant.synthetic import generate

REAL = ["ml-100k", "ml-1m", "epinions"]
# Users, items that may be drawn, and ratings.
GENERATED = {
    "1m": (20_000, 5_000, 1_000_000),
    "10m": (200_000, 50_000, 10_000_000),
    "50m": (1_000_000, 250_000, 50_000_000),
    "million-items": (100_000, 3_000_000, 4_500_000),
}
NAMES = [*REAL, *GENERATED]
RARE_CATEGORY, COMMON_WORD = "rare", "love"
_SAMPLE = 20_000


@dataclass(frozen=True)
class SpeedData:
    name: str
    ratings: Path  # 99% of them
    later: Path  # the rest, which a retraining follows
    catalogue: Path
    # Random samples of those in `ratings`.
    users: list[int]
    items: list[int]
    bestseller: int

    @property
    def is_real(self):
        return self.name in REAL

    @property
    def has_baseline(self):
        """On the two largest sets, the baseline's training takes many minutes."""
        return self.name not in ("50m", "million-items")


def prepare(name, data_folder, scratch):
    # A command starts with its parent's peak memory, so this process must stay small.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_write, name, data_folder, scratch).result()


def _write(name, data_folder, scratch):
    data = sets.load(data_folder, name) if name in REAL else generate(*GENERATED[name]).data
    first, later = sets.split(data, 0.01)
    paths = [scratch / f"{part}.csv" for part in ("ratings", "later", "catalogue")]
    for part, path in zip((first, later), paths, strict=False):
        if name in REAL:
            sets.write_csv(part, path)
        else:
            _write_as_log(part, path)
    users, items = (np.flatnonzero(np.bincount(keys)).tolist() for keys in (first.users, first.items))
    rng = random.Random(0)
    _write_catalogue(items, paths[2], rng)
    samples = (rng.sample(keys, min(len(keys), _SAMPLE)) for keys in (users, items))
    return SpeedData(name, *paths, *samples, int(np.bincount(first.items).argmax()))


def _write_as_log(data, path):
    """Write dated ratings in the order of their times."""
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.register("ratings", {"u": data.users, "i": data.items, "rating": data.values})
        database.execute(f"""COPY (
            SELECT u AS user, i AS item, rating, 1500000000 + hash(u, i) % 200000000 AS timestamp
            FROM ratings ORDER BY timestamp) TO '{path}'""")


def _write_catalogue(items, path, rng):
    """A title of four words, a category, a group of three and a price. The rare category has 20 items."""
    words = [COMMON_WORD, *(f"word{number}" for number in range(min(len(items), 20_000)))]
    rare = set(rng.sample(items, 20))
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["item", "title", "categories", "group", "price"])
        for item in items:
            category = RARE_CATEGORY if item in rare else f"category-{rng.randrange(200)}"
            title = " ".join(rng.choices(words, k=4))
            writer.writerow([item, title, category, f"group-{item // 3}", rng.randint(1, 100)])
