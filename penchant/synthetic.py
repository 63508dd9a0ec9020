"""Generated ratings with planted tastes and a long tail, for the demo, tests and benchmarks."""

from dataclasses import dataclass, replace

import numpy as np

from penchant.arrays import Keys
from penchant.interactions import Interactions
from penchant.scale import Scale
from penchant.times import DAY, HOUR

_CHUNK = 1 << 20


@dataclass(frozen=True, slots=True)
class Planted:
    data: Interactions
    item_genres: Keys


def generate(users: int, items: int, ratings: int, genres: int = 8, seed: int = 0) -> Planted:
    """Draw `ratings` whole-star ratings, or as many as half of all pairs if that is fewer.

    Each person likes or dislikes each genre, and picks mostly from the two that they like best.
    Item `k` is of genre `k % genres`, and low keys are the popular ones.
    """
    random = np.random.default_rng(seed)
    genres = min(genres, items)
    ratings = min(ratings, (users * items + 1) // 2)
    tastes = random.standard_normal((users, genres), np.float32)
    favourites = np.argsort(-tastes, axis=1)[:, :2]
    item_genres = (np.arange(items) % genres).astype(np.int32)
    traits = 0.12 * random.standard_normal((items, genres), np.float32)
    traits[np.arange(items), item_genres] += 0.6
    generosity, quality = random.normal(3.2, 0.35, users), random.normal(0, 0.45, items)
    activity = np.cumsum(random.lognormal(0, 0.9, users))

    def draw_pairs(count: int) -> np.ndarray:
        who = np.searchsorted(activity, np.sort(random.random(count)) * activity[-1])
        favourite = favourites[who, random.integers(favourites.shape[1], size=count)]
        genre = np.where(random.random(count) < 0.7, favourite, random.integers(genres, size=count))
        # A rank within the genre, with a chance that falls as 1 / (rank + 5).
        rank = (5 * (1 + items / genres / 5) ** random.random(count) - 5).astype(np.int64)
        return np.asarray(who * items + (rank * genres + genre) % items)

    pairs = np.empty(0, np.int64)
    while (missing := ratings - len(pairs)) > 0:
        wanted = missing + missing // 2 + 16
        drawn = [draw_pairs(min(_CHUNK, wanted - start)) for start in range(0, wanted, _CHUNK)]
        pairs = np.sort(np.concatenate([pairs, *drawn]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    pairs = np.delete(pairs, random.choice(len(pairs), len(pairs) - ratings, replace=False))
    who, what = (pairs // items).astype(np.int32), (pairs % items).astype(np.int32)
    values = np.empty(ratings, np.float32)
    for start in range(0, ratings, _CHUNK):
        u, i = who[start : start + _CHUNK], what[start : start + _CHUNK]
        exact = generosity[u] + quality[i] + np.einsum("nk,nk->n", tastes[u], traits[i])
        values[start : start + _CHUNK] = np.clip(np.rint(random.normal(exact, 0.55)), 1, 5)
    data = Interactions.of(who, what, values, scale=Scale(1, 5), user_count=users, item_count=items)
    return Planted(data, item_genres)


def dated(planted: Planted, days: float = 200, end: int = 1_700_000_000_000, seed: int = 0) -> Planted:
    """Give the ratings times, up to `end`. Each of a person's visits goes through one genre in order."""
    data, random = planted.data, np.random.default_rng(seed)
    genres = int(planted.item_genres.max()) + 1
    _, visits = np.unique(
        data.users.astype(np.int64) * genres + planted.item_genres[data.items], return_inverse=True
    )
    starts = end - random.integers(HOUR, int(days * DAY), int(visits.max()) + 1)
    times = starts[visits] + data.items.astype(np.int64) * HOUR // data.item_count
    return replace(planted, data=replace(data, times=times))
