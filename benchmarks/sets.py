"""The public rating sets that benchmarks read from a data folder. None of them ships with the project."""

import argparse
import tempfile
from pathlib import Path

from penchant.files.importing import Import
from penchant.settings import Settings
from penchant.store.datasets import load_interactions
from penchant.store.opening import open_store
from penchant.trainer.evaluation.splits import split_rounds
from penchant.trainer.options import Split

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


def load(folder, name):
    """Return a set's ratings as a training gets them after `penchant import`."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_store(Settings(data_dir=scratch, database_url=None)) as store,
    ):
        Import(folder / FILES[name]).run(store)
        return load_interactions(store)[0]


def split(data, share=0.2, seed=0):
    """Return the training ratings and the test ratings of `penchant evaluate`."""
    return next(split_rounds(data, Split.RANDOM, share, 0, seed))


def _columns(data):
    return {"user": data.users, "item": data.items, "rating": data.values}


def frame(data):
    import pandas as pd

    return pd.DataFrame(_columns(data))


def write_csv(data, path):
    import duckdb

    with duckdb.connect() as connection:
        connection.register("ratings", _columns(data)).table("ratings").write_csv(str(path))
    return path
