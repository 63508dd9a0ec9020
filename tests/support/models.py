"""Generated ratings, and models trained on them in this process."""

import numpy as np

from penchant.interactions import Interactions, Kind
from penchant.scale import Scale
from penchant.times import UNDATED
from penchant.trainer.options import TrainingOptions, TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import open_workers


def dataset(rows, scale=None, **more):
    """Make interactions of (user, item, rating) rows."""
    return Interactions.of(*np.array(rows, float).T, scale=scale or Scale(1, 5), **more)


def with_rows(data, users, items, values=np.nan, kind=Kind.RATING, scale=None):
    """Add events of new pairs, which are then the only fresh ones."""
    added = np.broadcast_arrays(np.atleast_1d(users), items, values, kind, UNDATED)
    columns = list(map(np.append, (data.users, data.items, data.values, data.kinds, data.times), added))
    return Interactions.of(
        *columns,
        fresh=np.arange(len(columns[0])) >= len(data),
        scale=scale or data.scale,
        user_count=max(data.user_count, int(columns[0].max()) + 1),
        item_count=max(data.item_count, int(columns[1].max()) + 1),
    )


def split(data, share=0.2, seed=0):
    test = np.random.default_rng(seed).random(len(data)) < share
    return data.take(~test), data.take(test)


# Every setting that tuning would try, so that a training is a single fit.
UNTUNED = {
    "rank": 14,
    "hints": True,
    "patience": 20,
    "link_penalty": 30,
    "disliked": 0.75,
    "tail": 1,
    "pickiness": 0.7,
    "popularity": 0.03,
    "sweeps": 20,
}


def trained(data, algorithm="dwbmf", preset="default", *, previous=None, seed=0, threads=2, **overrides):
    fixed = UNTUNED if preset == "default" else {}
    options = TrainingOptions(
        algorithm, preset, {name: str(value) for name, value in (fixed | overrides).items()}
    )
    with open_workers(threads) as workers:
        return train(data, TrainingRequest(options, seed), previous, workers)


def rmse(model, data):
    return float(np.sqrt(np.mean((model.predict_many(data.users, data.items)[:, 0] - data.values) ** 2)))


def same_model(first, second):
    (arrays, numbers), (other_arrays, other_numbers) = first.pack(), second.pack()
    return numbers == other_numbers and all(
        np.array_equal(arrays[name], other_arrays[name]) for name in arrays
    )
