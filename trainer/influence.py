"""Bounds on what one account, or a few, can teach a model about everybody else.

The priors are averages over items, so an account that invents most of the items decides them. Its footprint
measures that: each item counts as one, split evenly among the accounts that rated it.
"""

from dataclasses import replace

import numpy as np

from penchant.arrays import Keys, Mask
from penchant.interactions import Interactions, Kind
from penchant.model.kernels.vectors import kernel

# An account is outsized if its footprint is above all of these: a number of items, a share of all smaller
# footprints together, and a multiple of the median one.
_LEAST_ITEMS, _SHARE, _MEDIANS = 500, 0.1, 20


def bounded(data: Interactions) -> Interactions:
    """Return the data to learn from. Ordinary data is returned as it is."""
    ratings = data.ratings
    if len(ratings) and (kept := _within_bounds(ratings.users, ratings.items)) is not None:
        data = data.without(~kept)
    ratings, seen = data.ratings, data.seen
    if np.bincount(seen.users).max(initial=0) > _LEAST_ITEMS:
        kept = _within_bounds(np.append(seen.users, ratings.users), np.append(seen.items, ratings.items))
        if kept is not None:
            data = data.without(~kept[: len(seen)], Kind.SEEN)
    if not len(ratings):
        return data
    used = data.used_scale
    if ratings.values.min() < used.at(-1) or ratings.values.max() > used.at(2):
        data = replace(data, values=data.values.clip(used.at(-1), used.at(2)))
    return data


def _within_bounds(users: Keys, items: Keys) -> Mask | None:
    """Keep an outsized account's events only for items that ordinary accounts know.

    It keeps those for the most popular items, and no more than the busiest ordinary account has.
    """
    if not len(outsized := _outsized(_footprints(users, items))):
        return None
    kept = ~np.isin(users, outsized)
    popularity, most = np.bincount(items[kept], minlength=items.max() + 1), np.bincount(users[kept]).max()
    shared = np.flatnonzero(~kept & (popularity[items] > 0))
    shared = shared[np.lexsort((-popularity[items[shared]], users[shared]))]
    ranks = np.arange(len(shared)) - np.searchsorted(users[shared], users[shared])
    kept[shared[ranks < most]] = True
    return kept


def _outsized(footprints: np.ndarray) -> np.ndarray:
    sizes = np.sort(footprints[footprints > 0])
    bounds = np.maximum(_SHARE * (sizes.cumsum() - sizes), max(_LEAST_ITEMS, _MEDIANS * np.median(sizes)))
    # Several outsized accounts would hide each other, so all above the smallest are outsized too.
    return np.flatnonzero(footprints >= sizes[sizes > bounds].min(initial=np.inf))


@kernel
def _footprints(users: Keys, items: Keys) -> np.ndarray:
    last_user = last_item = 0
    for n in range(len(users)):
        last_user, last_item = max(last_user, users[n]), max(last_item, items[n])
    counts, footprints = np.zeros(last_item + 1, np.int32), np.zeros(last_user + 1)
    for n in range(len(users)):
        counts[items[n]] += 1
    for n in range(len(users)):
        footprints[users[n]] += 1 / counts[items[n]]
    return footprints
