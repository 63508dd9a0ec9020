"""Top-K search. It skips only items that provably cannot enter the list.

By relevance, score = pick score × P(like) ^ exponent. By rating, the score is the prediction.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys, Mask
from penchant.model.ensemble import (
    Ensemble,
    FactorTable,
    deviation,
    mixed_rating,
    prefetch_row,
    rating,
    row_of,
    shown_rating,
)
from penchant.model.histories import UserHistories
from penchant.model.item_graph import BLOCK, LEAST_PICK_SCORE, SHIFT, ItemGraph, link_scores, pick_score
from penchant.model.kernels.heap import offer, reset, settle
from penchant.model.kernels.vectors import LANES, absolute, inlined, kernel, load, peek, splat, total

# The slack in a bound, for single precision's errors.
_ROUNDING = 1e-4
# Where nothing is likely to be liked, the pick score still orders the list.
_LEAST_PROBABILITY = 1e-9
# Once the mask has ruled out this many more items than `_RARE` for each that it allowed, it is a sparse one.
_MISSES, _RARE = 4096, 32
# By rating, an item's row is prefetched this many ranks before it is needed.
_AHEAD = 12


class BlockBounds(NamedTuple):
    """The range of the factors in each block of ranks, which bounds the predictions there."""

    centres: Floats  # (blocks, members, width)
    radii: Floats
    trained: Mask  # whether all of the block's items have factors, which no shift raises


def block_bounds(items: FactorTable, graph: ItemGraph) -> BlockBounds:
    blocks = np.pad(graph.ranked_items, (0, -len(graph.ranked_items) % BLOCK), mode="edge").reshape(-1, BLOCK)
    lows = highs = items.factors[blocks[:, 0]]
    for keys in blocks.T[1:]:
        factors = items.factors[keys]
        lows, highs = np.minimum(lows, factors), np.maximum(highs, factors)
    trained = items.totals[blocks].min(axis=1) > 0
    # The last block may come to share its ranks with newer items.
    trained[-1] = False
    return BlockBounds((lows + highs) / 2, (highs - lows) / 2, trained)


@inlined
def _rating_bound(
    ensemble: Ensemble, bounds: BlockBounds, users: FactorTable, user: int, block: int
) -> float:
    if block >= len(bounds.trained) or not bounds.trained[block]:
        return np.inf
    _, members, width = users.factors.shape
    highest = -np.inf
    for member in range(members):
        own, at, bound = (user * members + member) * width, (block * members + member) * width, splat(0.0)
        for lane in range(0, width, LANES):
            factors = load(users.factors, own + lane)
            centres, radii = load(bounds.centres, at + lane), load(bounds.radii, at + lane)
            bound += factors * centres + absolute(factors) * radii
        highest = max(highest, total(bound))
    return ensemble.centre + ensemble.spread * (highest + _ROUNDING)


@inlined
def _score(
    ensemble: Ensemble,
    graph: ItemGraph,
    users: FactorTable,
    user: int,
    item: int,
    shifts: Floats,
    pick: float,
    by_rating: bool,
) -> float:
    """P(like) is Φ((prediction - threshold) / deviation), so by relevance the score is at most `pick`."""
    predicted = rating(ensemble, users, user, item, shifts)
    if by_rating:
        return predicted
    margin = predicted - graph.like_threshold
    probability = 0.5 * math.erfc(-margin / (math.sqrt(2) * deviation(ensemble, users, user, item)))
    return pick * max(probability, _LEAST_PROBABILITY) ** graph.like_exponent  # type: ignore[no-any-return]


@inlined
def _falls_short(ensemble: Ensemble, users: FactorTable, user: int, item: int, least: float) -> bool:
    """Whether a trained item is rated below `least` even without its ceiling, which most are."""
    row = row_of(ensemble.items, item)
    return ensemble.items.totals[row] > 0 and mixed_rating(ensemble, users, user, row) < least - _ROUNDING


@inlined
def _is_set(bits: np.ndarray, item: int) -> bool:
    return bits[item >> 3] >> (item & 7) & 1 == 1  # type: ignore[no-any-return]


@inlined
def _any_reaches(scores: Floats, first: int, least: float) -> bool:
    threshold, found = np.float32(least), False
    for rank in range(BLOCK):
        found |= peek(scores, first + rank) >= threshold
    return found


@kernel
def _blocks_with_any(graph: ItemGraph, allowed: Mask, blocks: int) -> Mask:
    """Return, for each block of ranks, whether it has an allowed item."""
    found, flags = np.zeros(blocks, np.bool_), allowed.view(np.uint8)
    for first in range(0, len(allowed), 4 * BLOCK):
        last, some = min(first + 4 * BLOCK, len(allowed)), np.uint8(0)
        for item in range(first, last):
            some = max(some, peek(flags, item))
        for item in range(first, last if some else first):
            if allowed[item]:
                found[(graph.ranks[item] if item < len(graph.ranked_items) else item) >> SHIFT] = True
    return found


@kernel
def best_items(
    ensemble: Ensemble,
    graph: ItemGraph,
    users: FactorTable,
    user: int,
    interacted: Keys,
    values: Floats,
    shifts: Floats,
    allowed: Mask,
    dismissed: Keys,
    include_interacted: bool,
    bounds: BlockBounds,
    by_rating: bool,
    min_support: int,
    low: float,
    high: float,
    ties: Keys,
    budget: int,
    size: int,
) -> tuple[Keys, np.ndarray, np.ndarray, bool]:
    """Return up to `size` allowed items, their scores, their ratings, and whether the budget sufficed.

    By relevance, an item's pick score bounds its score, so most are never predicted.
    By rating, the range of a block's factors bounds its items' scores.
    """
    excluded = np.zeros((len(allowed) >> 3) + 1, np.uint8)
    for keys in (dismissed, interacted[:0] if include_interacted else interacted):
        for item in keys:
            if 0 <= item < len(allowed):
                excluded[item >> 3] |= 1 << (item & 7)
    # A label is an item's key, under its number in `ties`.
    scores, labels = np.empty(size), np.empty(size, np.int64)
    reset(scores, labels)
    links = link_scores(graph, interacted[:0] if by_rating else interacted, values, min_support)
    known, end = len(graph.ranked_items), max(len(graph.ranked_items), len(allowed))
    has_allowed, misses, needs_links = np.ones((end >> SHIFT) + 1, np.bool_), 0, False
    for first in range(0, end, BLOCK):
        has_links = first < known and links.written[first >> SHIFT]
        if not has_allowed[first >> SHIFT] or (needs_links and not has_links):
            continue
        if by_rating:
            wanted = _rating_bound(ensemble, bounds, users, user, first >> SHIFT) >= scores[0]
        else:
            popularity = graph.popularity[first] if first < known else LEAST_PICK_SCORE
            shortfall = scores[0] * (1 - _ROUNDING) - popularity
            # The popularity only falls from here on, and the score to beat only rises.
            needs_links = shortfall > 0
            wanted = not needs_links or (has_links and _any_reaches(links.by_rank, first, shortfall))
        if not wanted:
            continue
        if budget < 0:
            break
        if misses > _MISSES:
            has_allowed, misses = _blocks_with_any(graph, allowed, len(has_allowed)), -end
        for rank in range(first, min(first + BLOCK, end)):
            if by_rating and rank + _AHEAD < known:
                prefetch_row(ensemble.items, peek(graph.ranked_items, rank + _AHEAD))
            item = peek(graph.ranked_items, rank) if rank < known else rank
            pick = pick_score(graph, links, rank)
            if not by_rating and pick < scores[0]:
                continue
            if item >= len(allowed) or not allowed[item]:
                misses += 1
                continue
            misses -= _RARE
            if _is_set(excluded, item):
                continue
            budget -= 1
            if by_rating and _falls_short(ensemble, users, user, item, scores[0]):
                continue
            score = _score(ensemble, graph, users, user, item, shifts, pick, by_rating)
            offer(scores, labels, score, (ties[item] << 32 if item < len(ties) else 0) | item)
    found = settle(scores, labels)
    items, ratings = np.empty(found, np.int32), np.empty(found)
    for n in range(found):
        items[n] = labels[n] & 0xFFFFFFFF
        ratings[n] = shown_rating(ensemble, users, user, items[n], shifts, low, high)
    return items, scores[:found], ratings, budget >= 0


@kernel
def best_for_each(
    ensemble: Ensemble,
    graph: ItemGraph,
    table: FactorTable,
    histories: UserHistories,
    users: Keys,
    shifts: Floats,
    allowed: Mask,
    bounds: BlockBounds,
    by_rating: bool,
    low: float,
    high: float,
    size: int,
) -> tuple[Keys, np.ndarray, np.ndarray]:
    """Return `best_items` for users as they were at training, as rows that are padded with the key -1."""
    items, scores = np.full((len(users), size), -1, np.int32), np.zeros((len(users), size))
    ratings = np.zeros_like(scores)
    rated, seen, dismissed = histories
    for n in range(len(users)):
        user = row_of(table, users[n])
        first, last = rated.offsets[user], rated.offsets[user + 1]
        interacted = np.concatenate(
            (rated.columns[first:last], seen.columns[seen.offsets[user] : seen.offsets[user + 1]])
        )
        its_dismissed = dismissed.columns[dismissed.offsets[user] : dismissed.offsets[user + 1]]
        arguments = ensemble, graph, table, user, interacted, rated.values[first:last], shifts
        found, its_scores, its_ratings, _ = best_items(
            *arguments,
            allowed,
            its_dismissed,
            False,
            bounds,
            by_rating,
            0,
            low,
            high,
            users[:0],
            sys.maxsize,
            size,
        )
        for at in range(len(found)):
            items[n, at], scores[n, at], ratings[n, at] = found[at], its_scores[at], its_ratings[at]
    return items, scores, ratings


@kernel
def scores_of(
    ensemble: Ensemble,
    graph: ItemGraph,
    users: FactorTable,
    user: int,
    interacted: Keys,
    values: Floats,
    shifts: Floats,
    items: Keys,
    by_rating: bool,
) -> np.ndarray:
    """Return the score that `best_items` gives to each of `items`."""
    scores = np.empty(len(items))
    links = link_scores(graph, interacted[:0] if by_rating else interacted, values, 0)
    for n, item in enumerate(items):
        pick = pick_score(graph, links, graph.ranks[item] if 0 <= item < len(graph.ranked_items) else -1)
        scores[n] = _score(ensemble, graph, users, user, item, shifts, pick, by_rating)
    return scores
