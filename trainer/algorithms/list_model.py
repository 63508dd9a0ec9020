"""Fitting the list model: the item graph, and the trends as they are at training."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys, Mask, Times
from penchant.interactions import Interactions
from penchant.model import trends
from penchant.model.histories import UserHistories
from penchant.model.item_graph import (
    LEAST_POPULARITY,
    MIN_SUPPORT,
    ItemGraph,
    aversion_threshold,
    dislike_threshold,
    strength,
)
from penchant.model.kernels.vectors import kernel
from penchant.model.trends import DEFAULT_HALF_LIFE, HALF_LIVES, NO_TRENDS, Trends
from penchant.scale import Scale
from penchant.times import DAY, UNDATED
from penchant.trainer.algorithms.links import RankedPicks, fit_sequences, fit_together
from penchant.trainer.hyperparameters import Hyperparameters

# The shortest half-life is the time in which this share of all events happens of late, or this many.
_HALF_LIFE_SHARE, _HALF_LIFE_EVENTS = 0.001, 50
# Each of a person's events counts this much less as a first pick than the one before.
_FIRST_PICK_DECAY = 0.6
_LEAST_USED_SHARE = 0.1


class ListModel(NamedTuple):
    graph: ItemGraph
    trends: Trends


def like_threshold(data: Interactions) -> float:
    """Return the rating that lies midway between the likes and the others."""
    if not len(values := data.ratings.values):
        return data.scale.at(5 / 8)
    least = data.least_like
    liked = values >= least
    if liked.all():
        return least - data.used_scale.span / 8
    return (_edge(values[liked]) - _edge(-values[~liked])) / 2


def _meant_scale(data: Interactions) -> Scale:
    """A scale of which people use next to nothing does not say what they mean by a rating."""
    used = data.used_scale if len(data.ratings) else data.scale
    return used if used.span < _LEAST_USED_SHARE * data.scale.span else data.scale


def _edge(values: Floats) -> float:
    """Return the lowest value, but for a handful."""
    some = values[:: len(values) // 200_000 + 1]
    strays = min(len(some) // 200, 20)
    return float(np.partition(some, strays)[strays])


def fit_list_model(data: Interactions, params: Hyperparameters, with_order: bool = True) -> ListModel:
    """Without `with_order`, there are only TOGETHER links, and no trends."""
    ratings, picks, liked_above = data.ratings, data.picks, like_threshold(data)
    scale = _meant_scale(data)
    disliked_below, averse_below = (
        dislike_threshold(scale, liked_above),
        aversion_threshold(scale, liked_above),
    )
    neutral = float(params.disliked)
    counts, raters = (np.bincount(one.items, minlength=data.item_count) for one in (picks, ratings))
    # Anybody may see the links and trends of an item with enough events, so they hide a few raters' likes.
    has_few_raters = (raters > 0) & (raters < MIN_SUPPORT) & (counts >= MIN_SUPPORT)
    values = picks.values
    if has_few_raters.any():
        values = np.where(has_few_raters[picks.items], np.float32(np.nan), values)
    ranked_items = np.argsort(-counts, kind="stable").astype(np.int32)
    ranks = np.argsort(ranked_items).astype(np.int32)
    events = RankedPicks(
        picks,
        ranks[picks.items],
        _strengths(values, liked_above, averse_below, neutral),
        counts[ranked_items],
    )
    kinds, with_order = [fit_together(events, params)], with_order and picks.is_dated
    if with_order:
        # Among a person's last events, a mild dislike has no strength either.
        kinds += fit_sequences(
            events._replace(strengths=_strengths(values, liked_above, disliked_below, neutral)), params
        )
    sizes, targets, weights, support = map(np.concatenate, zip(*kinds, strict=True))
    shares = events.counts / np.count_nonzero(np.bincount(picks.users))
    graph = ItemGraph(
        ranked_items,
        ranks,
        np.maximum(params.popularity * shares, LEAST_POPULARITY).astype(np.float32),
        np.append(0, sizes.cumsum()),
        targets,
        weights,
        support,
        liked_above,
        disliked_below,
        averse_below,
        neutral,
        like_exponent=float(params.pickiness) if len(ratings) else 0.0,
    )
    if not with_order:
        return ListModel(graph, NO_TRENDS)
    counted = np.isnan(picks.values) | ((picks.values > liked_above) & ~has_few_raters[picks.items])
    # One person is no trend.
    return ListModel(graph, _fit_trends(events, counted & (counts > 1)[picks.items]))


@kernel
def _strengths(values: Floats, liked_above: float, disliked_below: float, neutral: float) -> Floats:
    found = np.empty_like(values)
    for n, value in enumerate(values):
        found[n] = strength(value, liked_above, disliked_below, neutral)
    return found


def _fit_trends(events: RankedPicks, counted: Mask) -> Trends:
    picks, ranks = events.picks, events.ranks
    # A copy, since numba would compile its kernels again for times that are read-only.
    times, rows = np.array(picks.times), np.arange(picks.item_count)
    histories, half_life = UserHistories.of(picks), _half_life(times[times > UNDATED])
    fresh = trends.are_fresh(histories, picks.users, times)
    summaries = trends.summarise(ranks, len(rows), picks.users, times, counted, fresh, half_life)
    clock = max(trends.clock_of(summaries, rows), 0.0)
    first_times = np.minimum((summaries[:, trends.FIRST_TIME] - clock) / half_life, trends.NO_TIME)
    weights = counted * np.exp2(np.minimum(times - clock, 0) / (HALF_LIVES[-1] * half_life))
    weights *= _earliness(histories, picks.users, times)
    first_picks = _first_picks(ranks[weights > 0], times[weights > 0], weights[weights > 0], len(rows))
    counts = trends.counts_at(summaries, rows, clock, half_life)
    return Trends(*(one.astype(np.float32) for one in (counts, first_picks, first_times)), clock, half_life)  # type: ignore[call-arg,arg-type]


def _first_picks(ranks: Keys, times: Times, weights: np.ndarray, count: int) -> np.ndarray:
    """They are all by fresh accounts. So a handful on one day count as one, and a handful in all as none."""
    _, days, sizes = np.unique(times // DAY * count + ranks, return_inverse=True, return_counts=True)
    shares = np.maximum(sizes - trends.HANDFUL + 1, 1) / sizes
    people = np.maximum(np.bincount(ranks, minlength=count), trends.HANDFUL)
    return np.bincount(ranks, weights * shares[days], count) * (1 - trends.HANDFUL / people)


def _half_life(times: Times) -> float:
    """The very last events are left out, since a long pause may lie before them."""
    start, end = np.quantile(times, [0.78, 0.98])
    if end - start < DAY:
        return DEFAULT_HALF_LIFE
    return float((end - start) / 0.2 * max(_HALF_LIFE_SHARE, _HALF_LIFE_EVENTS / len(times)))


@kernel
def _earliness(histories: UserHistories, users: np.ndarray, times: Times) -> np.ndarray:
    """Return a decay to the power of the number of each one's earlier events."""
    found, offsets, dated = np.zeros(len(users)), histories.picks.offsets, histories.time_offsets
    for n, user in enumerate(users):
        earlier = offsets[user + 1] - offsets[user] - (dated[user + 1] - dated[user])
        for time in histories.times[dated[user] : min(dated[user] + 10, dated[user + 1])]:
            earlier += time < times[n]
        found[n] = _FIRST_PICK_DECAY**earlier if earlier < 10 else 0
    return found
