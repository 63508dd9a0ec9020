"""The public rating sets that benchmarks read from a data folder. None of them ships with the project."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from penchant.files.importing import Import
from penchant.settings import Settings
from penchant.store.datasets import load_interactions
from penchant.store.opening import open_store
from penchant.trainer.evaluation.splits import random_part

FILES = {
    "ml-100k": "ml-100k/u.data",
    "ml-1m": "ml-1m/ratings.csv",
    "ml-latest-small": "ml-latest-small/ratings.csv",
    "jester": "jester-1/ratings.csv.gz",
    "movietweetings": "movietweetings-100k/ratings.dat",
    "epinions": "epinions/ratings.csv",
    "amazon": "amazon-electronics-part/ratings_Electronics.csv",
}


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder that holds the rating sets")
    return arguments


@contextmanager
def imported(*paths) -> Iterator:
    """Yield a throwaway store that holds the files' ratings."""
    with (
        tempfile.TemporaryDirectory() as folder,
        open_store(Settings(data_dir=folder, database_url=None)) as store,
    ):
        for path in paths:
            Import(path).run(store)
        yield store


def load(folder, name):
    with imported(folder / FILES[name]) as store:
        return load_interactions(store)[0]


def split(data, share=0.2, seed=0):
    """Return the training ratings and the test ratings."""
    test = random_part(len(data), int(share * len(data)), np.random.default_rng(seed))
    return data.take(~test), data.take(test)


def write_csv(data, path):
    import duckdb

    columns = {"user": data.users, "item": data.items, "rating": data.values}
    with duckdb.connect() as connection:
        connection.register("ratings", columns).table("ratings").write_csv(str(path))
    return path


def timed(action, rounds=1):
    """Return the least time of some rounds, and the last result."""
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        result = action()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def print_row(*cells):
    """Print a row of a Markdown table."""
    print(
        "|",
        " | ".join(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def print_header(*cells):
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
