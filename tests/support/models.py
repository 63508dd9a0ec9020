"""Generated ratings, and models trained on them in this process."""

from functools import cache

import numpy as np

from penchant.interactions import Interactions, Kind
from penchant.items import Item, ItemColumns
from penchant.model.item_graph import TOGETHER
from penchant.model.terms import MOST_TERMS, Terms, add_items
from penchant.model.trends import DatedEvents
from penchant.scale import Scale
from penchant.synthetic import dated, generate
from penchant.times import UNDATED
from penchant.trainer.options import TrainingOptions, TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import open_workers


def dataset(rows, scale=None, **more):
    """Make interactions of (user, item, rating) rows."""
    return Interactions.of(*np.array(rows, float).T, scale=scale or Scale(1, 5), **more)


def with_rows(data, users, items, values=np.nan, kind=Kind.RATING, scale=None, times=UNDATED):
    """Add events of new pairs, which are then the only fresh ones."""
    added = np.broadcast_arrays(np.atleast_1d(users), items, values, kind, times)
    columns = list(map(np.append, (data.users, data.items, data.values, data.kinds, data.times), added))
    return Interactions.of(
        *columns,
        fresh=np.arange(len(columns[0])) >= len(data),
        scale=scale or data.scale,
        user_count=max(data.user_count, int(columns[0].max()) + 1),
        item_count=max(data.item_count, int(columns[1].max()) + 1),
    )


def as_seen(data, chosen=True):
    """Turn the chosen ratings into seen events."""
    values, kinds = np.where(chosen, np.nan, data.values), np.where(chosen, Kind.SEEN, data.kinds)
    sizes = {"user_count": data.user_count, "item_count": data.item_count}
    return Interactions.of(data.users, data.items, values, kinds, data.times, scale=data.scale, **sizes)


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


@cache
def dated_events():
    """Return just enough dated events for a training to rehearse. One in seven has no rating."""
    data = dated(generate(250, 240, 6000)).data
    return as_seen(data, np.arange(len(data)) % 7 == 0)


@cache
def dated_training():
    return trained(dated_events(), sweeps=6)


def catalogue_of(data):
    """Return items that only events have named."""
    return [ItemColumns.of_items(Item.blank(key, str(key), 0) for key in range(data.item_count))]


def links_of(graph, kind=TOGETHER):
    """Return one kind's weights and support as matrices by rank."""
    count = len(graph.ranks)
    offsets = graph.offsets[kind * count : (kind + 1) * count + 1]
    links, found = slice(offsets[0], offsets[-1]), np.zeros((2, count, count))
    found[:, np.repeat(np.arange(count), np.diff(offsets)), graph.targets[links]] = (
        graph.weights[links],
        graph.support[links],
    )
    return found


def events_of(rows):
    """Return a reader for `LivePopularity.gather`, of (item, user, rating, time) rows."""
    events = DatedEvents.of(*np.array(rows, float).reshape(-1, 4).T)
    return lambda items, after: events.take(np.isin(events.items, items) & (events.times > after))


def terms_of(described):
    """Take each item's set of term numbers."""
    rows = np.array([[len(own), *own, *[0] * (MOST_TERMS - len(own))] for own in described], np.int32)
    count, postings = rows[:, 1:].max() + 1, np.zeros(4 * rows[:, 0].sum(), np.int32)
    log_size = float(np.log(np.count_nonzero(rows[:, 0])))
    terms = Terms(
        np.tile(0 * rows, 2), np.zeros((count, 4), np.int32), np.zeros(count, np.float32), postings, log_size
    )
    assert add_items(terms, 0, np.arange(len(rows), dtype=np.int32), rows)[0] == len(rows)
    return terms


def rmse(model, data):
    return float(np.sqrt(np.mean((model.predict_many(data.users, data.items)[:, 0] - data.values) ** 2)))


def same_model(first, second):
    (arrays, numbers), (other_arrays, other_numbers) = first.pack(), second.pack()
    return numbers == other_numbers and all(
        np.array_equal(arrays[name], other_arrays[name], equal_nan=True) for name in arrays
    )
