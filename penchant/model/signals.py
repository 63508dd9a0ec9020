"""What one person's history says about every item: sums of the links from it, and likeness to it.

An item's signals fill one vector. The first lanes are the sums that are made here. The next ones are
the same for everybody (`popularity`), and the last two are only worked out for items that near the list.
"""

import math
from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys, Times
from penchant.model import item_graph as links
from penchant.model import popularity
from penchant.model.item_graph import (
    ItemGraph,
    has_links,
    links_from,
)
from penchant.model.kernels.vectors import (
    LANES,
    inlined,
    kernel,
    peek,
    poke,
    prefetch,
)
from penchant.model.likeness import DESCRIBED_EVENTS, TermWeights, add_likeness, is_unpicked, weigh_terms
from penchant.model.popularity import Popularity
from penchant.model.recency import FAR_DECAY, NEAR_DECAY, WINDOW, recency_weights
from penchant.model.sums import NEAR_RANKS, Sums, column_of, new_sums
from penchant.model.terms import Terms

(
    HISTORY,  # TOGETHER links from the whole history
    AVERSION,  # TOGETHER links from the dislikes that are not mild
    NOVELTY,  # likeness, where one of the two items has no events to go by
    LIKENESS,  # by the rarer terms
    RECENT,  # TOGETHER links from the last ten events or so
    NEXT,  # NEXT links from the last two or three
    NEAR,  # AROUND links from those
    FAR,  # AROUND links from the last ten or so
    SUMS,
) = range(9)
ALL_TIME, FIRST_PICKS, TRENDS = (
    SUMS + popularity.ALL_TIME,
    SUMS + popularity.FIRST_PICKS,
    SUMS + popularity.TRENDS,
)
AGE = SUMS + popularity.FIRST_TIME
FULL_LIKENESS, LIKE_ODDS = AGE + 1, AGE + 2
# The sums of links from the last events: each one's lane, its kind of link, and whether its decay is near.
RECENT_LINKS = (
    (RECENT, links.TOGETHER, 0),
    (NEXT, links.NEXT, 1),
    (NEAR, links.AROUND, 1),
    (FAR, links.AROUND, 0),
)
# Beside this many other events, a mild dislike counts half as much as a neutral rating.
_EVENTS_BESIDE_A_DISLIKE = 3


class Visit(NamedTuple):
    """The part of a `History` that is linked from, at the time of a question."""

    items: Keys
    values: Floats
    times: Times
    at: int
    min_support: int  # links that rest on fewer people are left out


@inlined
def strength_of(graph: ItemGraph, value: float) -> float:
    return links.strength(value, graph.like_threshold, graph.dislike_threshold, graph.neutral_strength)


@inlined
def history_length(graph: ItemGraph, values: Floats) -> int:
    """Return the number of events that are no dislikes."""
    length = 0
    for value in values:
        length += not value < graph.dislike_threshold
    return length


@inlined
def strength_in_history(graph: ItemGraph, value: float, length: int) -> float:
    """A mild dislike still shows where a person looks, but only counts beside enough other events."""
    if graph.aversion_threshold <= value < graph.dislike_threshold:
        return graph.neutral_strength * length / (length + _EVENTS_BESIDE_A_DISLIKE)
    return strength_of(graph, value)


@kernel
def recent_weights(graph: ItemGraph, visit: Visit, decay: float) -> Floats:
    """Return the `recency` weights of the last events. A dislike is no step, or it would move the rest."""
    places, times, first = np.empty(WINDOW + 1, np.int64), np.empty(WINDOW + 1, np.int64), WINDOW + 1
    for back in range(1, len(visit.times) + 1):
        if first and not visit.values[-back] < graph.dislike_threshold:
            first -= 1
            places[first], times[first] = back, visit.times[-back]
    found = recency_weights(times[first:], decay)
    weights = np.zeros(places[WINDOW + 1 - len(found)] if len(found) else 0, np.float32)
    for n, weight in enumerate(found):
        weights[-places[WINDOW + 1 - len(found) + n]] = weight
    return weights


@inlined
def time_away(graph: ItemGraph, visit: Visit) -> float:
    """Return the time since the last dated event that is no dislike."""
    for back in range(1, len(visit.times) + 1):
        if not visit.values[-back] < graph.dislike_threshold:
            return visit.at - visit.times[-back]  # type: ignore[no-any-return]
    return np.inf


@inlined
def weight_of(weights: Floats, count: int, n: int) -> float:
    """Return the n-th of a history's `count` weights, of which only the last are given."""
    return weights[n - count + len(weights)] if count - n <= len(weights) else 0.0


@inlined
def _add_links(
    sums: Sums, lane: int, graph: ItemGraph, kind: int, item: int, weight: float, support: int
) -> None:
    first, last = links_from(graph, item, kind)
    start, scale = lane * sums.table.shape[1], np.float32(weight)
    # Of a dislike's links only the positive ones count, so that no dislike makes up for another.
    farthest, least = np.int32(0), np.float32(0 if lane == AVERSION else -np.inf)
    for link in range(first, last if len(graph.ranks) > NEAR_RANKS else first):
        farthest = max(farthest, peek(graph.targets, link))
    if support or farthest >= NEAR_RANKS:
        for link in range(first, last):
            if peek(graph.support, link) >= support:
                at = start + column_of(sums, peek(graph.targets, link))
                poke(sums.table, at, peek(sums.table, at) + scale * max(peek(graph.weights, link), least))
        return
    for link in range(first, last):
        at = start + peek(graph.targets, link)
        poke(sums.table, at, peek(sums.table, at) + scale * max(peek(graph.weights, link), least))


@inlined
def _prefetch_links(graph: ItemGraph, item: int, kind: int) -> None:
    first, last = links_from(graph, item, kind)
    for link in range(first, last, LANES):
        prefetch(graph.targets, link)
        prefetch(graph.weights, link)


@kernel
def likeness_weights(graph: ItemGraph, visit: Visit, far: Floats) -> tuple[Floats, Floats]:
    """Return the last events' strengths, and how far their terms count. Those weights have the length 1."""
    count, squares, even = len(visit.items), 1e-12, 1 / math.sqrt(max(history_length(graph, visit.values), 1))
    strengths = np.empty(min(count, DESCRIBED_EVENTS), np.float32)
    weights = np.empty_like(strengths)
    for at in range(len(weights)):
        n = count - len(weights) + at
        strengths[at] = strength_of(graph, visit.values[n])
        # Of the older events, a neutral rating is not worth its time.
        strengths[at] *= count - n <= len(far) or not visit.values[n] <= graph.like_threshold
        weights[at] = strengths[at] * (weight_of(far, count, n) + even)
        squares += weights[at] ** 2
    for at in range(len(weights)):
        weights[at] /= math.sqrt(squares)
    return strengths, weights


@kernel
def add_up(graph: ItemGraph, counts: Popularity, terms: Terms, visit: Visit) -> tuple[Sums, TermWeights]:
    """The sums have a row for each lane up to the last that this history can fill."""
    items, values, count = visit.items, visit.values, len(visit.items)
    near, far = recent_weights(graph, visit, NEAR_DECAY), recent_weights(graph, visit, FAR_DECAY)
    described = visit if len(terms.spans) else Visit(items[:0], values[:0], visit.times, visit.at, 0)
    strengths, weights = likeness_weights(graph, described, far)
    own = weigh_terms(graph, terms, items[count - len(weights) :], strengths, weights)
    lanes = LIKENESS + 1 if len(own.taken) else int(count > 0)
    for value in values:
        lanes = max(lanes, AVERSION + 1 if value < graph.aversion_threshold else 0)
    if len(far):
        lanes = SUMS if has_links(graph, links.AROUND) else RECENT + 1
    sums, length = new_sums(lanes, counts.peaks.shape[1]), history_length(graph, values)
    for n in range(count):
        soon = min(n + 2, count - 1)
        _prefetch_links(graph, items[soon], links.TOGETHER)
        if lanes == SUMS and count - soon <= len(far):
            _prefetch_links(graph, items[soon], links.AROUND)
        if lanes == SUMS and count - soon <= len(near):
            _prefetch_links(graph, items[soon], links.NEXT)
        strength, is_averse = strength_of(graph, values[n]), values[n] < graph.aversion_threshold
        lane, weight = (
            (AVERSION, 1.0) if is_averse else (HISTORY, strength_in_history(graph, values[n], length))
        )
        _add_links(sums, lane, graph, links.TOGETHER, items[n], weight, visit.min_support)
        if count - n > len(far):
            continue
        for lane, kind, is_near in RECENT_LINKS:
            weight = strength * weight_of(near if is_near else far, count, n)
            if weight and lane < lanes:
                _add_links(sums, lane, graph, kind, items[n], weight, visit.min_support)
    if len(own.taken):
        unpicked_share = 0.0
        for n, weight in enumerate(weights):
            unpicked_share += weight**2 * is_unpicked(graph, counts, items[count - len(weights) + n])
        add_likeness(sums, LIKENESS, NOVELTY, graph, counts, terms, own, unpicked_share)
    return sums, own
