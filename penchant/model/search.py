"""Top-K search. It skips only items that provably cannot enter the list."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys, Mask
from penchant.model.ensemble import (
    Ensemble,
    FactorTable,
    mixed_rating,
    prefetch_row,
    rating,
    row_of,
    shown_rating,
)
from penchant.model.histories import UserHistories
from penchant.model.item_graph import BLOCK, LEAST_POPULARITY, SHIFT, ItemGraph, item_at, rank_of
from penchant.model.kernels.heap import offer, reset, settle
from penchant.model.kernels.vectors import (
    LANES,
    absolute,
    inlined,
    kernel,
    larger,
    largest,
    load,
    peek,
    splat,
    store,
    total,
)
from penchant.model.ranker import WEIGHTS, Question, read_signals
from penchant.model.scoring import BY_HISTORY, BY_POPULAR, BY_TREND, Scorer, ask, relevance, score_items
from penchant.model.signals import AGE, ALL_TIME, SUMS, Visit

# The slack in a bound, for single precision's errors.
_ROUNDING = 1e-4
# Once the mask has ruled out this many more items than `_RARE` for each that it allowed, it is a sparse one.
_MISSES, _RARE = 4096, 32
# By rating, an item's row is prefetched this many ranks before it is needed.
_AHEAD = 12
# The ranker's network takes as long as this many predictions.
_STEPS_TO_CORRECT = 2


class Limits(NamedTuple):
    """What `Query` says of a search."""

    allowed: Mask
    include_picked: bool
    by_rating: bool
    ties: Keys
    budget: int
    size: int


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
def _falls_short(ensemble: Ensemble, users: FactorTable, user: int, item: int, least: float) -> bool:
    """Whether a trained item is rated below `least` even without its ceiling, which most are."""
    row = row_of(ensemble.items, item)
    return ensemble.items.totals[row] > 0 and mixed_rating(ensemble, users, user, row) < least - _ROUNDING


@inlined
def _is_set(bits: np.ndarray, item: int) -> bool:
    return bits[item >> 3] >> (item & 7) & 1 == 1  # type: ignore[no-any-return]


@kernel
def _shared_bounds(scorer: Scorer, question: Question, blocks: int) -> Floats:
    """Return, for each block, a bound on the part of a pick score that is the same for everybody."""
    peaks = scorer.popularity.peaks
    bounds = np.full(blocks, question.vectors[WEIGHTS + ALL_TIME] * np.float32(LEAST_POPULARITY))
    for row in range(len(peaks)):
        weight = question.vectors[WEIGHTS + SUMS + row]
        if weight:
            for block in range(min(blocks, peaks.shape[1])):
                bounds[block] += weight * peaks[row, block]
    return bounds


@inlined
def _bound_each(scorer: Scorer, question: Question, block: int, shared: float, bounds: Floats) -> float:
    """Write a bound on the score of each of a block's items, and return the highest."""
    sums, table, zero = question.sums, scorer.popularity.table, splat(0.0)
    slot = sums.slots[block] if block < len(sums.slots) - 1 else -1
    first, second, third, fourth = zero, zero, zero, zero
    if block << SHIFT >= table.shape[1]:
        first = second = third = fourth = splat(shared)
    for lane in range(AGE if block << SHIFT < table.shape[1] else 0):
        weight = peek(question.vectors, WEIGHTS + lane)
        if weight and (lane >= SUMS or slot >= 0):
            rows, row, column = (sums.table, lane, slot) if lane < SUMS else (table, lane - SUMS, block)
            at, factor = row * rows.shape[1] + (column << SHIFT), splat(weight)
            first += factor * larger(load(rows, at), zero)
            second += factor * larger(load(rows, at + LANES), zero)
            third += factor * larger(load(rows, at + 2 * LANES), zero)
            fourth += factor * larger(load(rows, at + 3 * LANES), zero)
    store(bounds, 0, first)
    store(bounds, LANES, second)
    store(bounds, 2 * LANES, third)
    store(bounds, 3 * LANES, fourth)
    return largest(larger(larger(first, second), larger(third, fourth)))  # type: ignore[no-any-return]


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
                found[rank_of(graph, item) >> SHIFT] = True
    return found


@kernel
def excluded_bits(size: int, some: Keys, others: Keys) -> np.ndarray:
    excluded = np.zeros((size >> 3) + 1, np.uint8)
    for keys in (some, others):
        for item in keys:
            if 0 <= item < size:
                excluded[item >> 3] |= 1 << (item & 7)
    return excluded


@kernel
def search(
    scorer: Scorer,
    bounds: BlockBounds,
    question: Question,
    users: FactorTable,
    user: int,
    excluded: np.ndarray,
    limits: Limits,
) -> tuple[Keys, np.ndarray, bool]:
    """Return up to `size` allowed items, their scores, and whether the budget sufficed.

    By relevance, an item's pick score bounds its score, so most are never predicted. With the user -1, it
    is the score. By rating, the range of a block's factors bounds its items' scores.
    """
    ensemble, graph, (allowed, _, by_rating, ties, budget, size) = scorer.ensemble, scorer.graph, limits
    # A label is an item's key, under its number in `ties`.
    scores, labels = np.empty(size), np.empty(size, np.int64)
    reset(scores, labels)
    known, end, slots = len(graph.ranks), max(len(graph.ranks), len(allowed)), question.sums.slots
    has_allowed, misses = np.ones((end >> SHIFT) + 1, np.bool_), 0
    shared, of_each = _shared_bounds(scorer, question, len(has_allowed)), np.zeros(BLOCK, np.float32)
    steps = 1 + _STEPS_TO_CORRECT * (question.is_corrected and not by_rating)
    for block in range((end + BLOCK - 1) >> SHIFT):
        least = scores[0] * (1 - _ROUNDING)
        if by_rating:
            wanted = has_allowed[block] and _rating_bound(ensemble, bounds, users, user, block) >= scores[0]
        else:
            has_sums = block < len(slots) - 1 and peek(slots, block) >= 0
            wanted = (has_sums or peek(shared, block) >= least) and has_allowed[block]
            wanted = wanted and _bound_each(scorer, question, block, shared[block], of_each) >= least
        if not wanted:
            continue
        if budget < 0:
            break
        if misses > _MISSES:
            has_allowed, misses = _blocks_with_any(graph, allowed, len(has_allowed)), -end
        for rank in range(block << SHIFT, min((block + 1) << SHIFT, end)):
            if by_rating and rank + _AHEAD < known:
                prefetch_row(ensemble.items, peek(graph.ranked_items, rank + _AHEAD))
            if not by_rating and peek(of_each, rank & (BLOCK - 1)) < scores[0] * (1 - _ROUNDING):
                continue
            item = item_at(graph, rank)
            if item >= len(allowed) or not allowed[item]:
                misses += 1
                continue
            misses -= _RARE
            if _is_set(excluded, item):
                continue
            budget -= steps
            if not by_rating:
                score = read_signals(question, graph, scorer.popularity, rank)
                if user >= 0:
                    score, _ = relevance(scorer, question, users, user, item, score, scores[0])
            elif _falls_short(ensemble, users, user, item, scores[0]):
                continue
            else:
                score = rating(ensemble, users, user, item, scorer.shifts)
            offer(scores, labels, score, (ties[item] << 32 if item < len(ties) else 0) | item)
    items = np.empty(settle(scores, labels), np.int32)
    for n in range(len(items)):
        items[n] = labels[n] & 0xFFFFFFFF
    return items, scores[: len(items)], budget >= 0


@kernel
def best_items(
    scorer: Scorer,
    bounds: BlockBounds,
    users: FactorTable,
    user: int,
    visit: Visit,
    dismissed: Keys,
    limits: Limits,
    low: float,
    high: float,
) -> tuple[Keys, np.ndarray, np.ndarray, bool, bool]:
    """Return items, scores and ratings, whether any of them is personal, and whether the budget sufficed."""
    picked = visit.items[:0] if limits.include_picked else visit.items
    if limits.by_rating:
        visit = Visit(visit.items[:0], visit.values[:0], visit.times[:0], visit.at, 0)
    question, excluded = ask(scorer, visit), excluded_bits(len(limits.allowed), picked, dismissed)
    items, scores, is_complete = search(scorer, bounds, question, users, user, excluded, limits)
    ratings, is_personal = np.empty(len(items)), limits.by_rating and users.totals[user] > 0
    for n in range(len(items)):
        ratings[n] = shown_rating(scorer.ensemble, users, user, items[n], scorer.shifts, low, high)
        if len(visit.items) and not is_personal:
            is_personal = score_items(scorer, question, users, user, items[n : n + 1])[1][0] < BY_TREND
    return items, scores, ratings, is_personal, is_complete


@kernel
def best_for_each(
    scorer: Scorer,
    bounds: BlockBounds,
    table: FactorTable,
    histories: UserHistories,
    users: Keys,
    at: int,
    limits: Limits,
    low: float,
    high: float,
) -> tuple[Keys, np.ndarray, np.ndarray, Mask]:
    """Return `best_items` for users as they were at training, as rows that are padded with the key -1."""
    items, scores = np.full((len(users), limits.size), -1, np.int32), np.zeros((len(users), limits.size))
    ratings, are_personal = np.zeros_like(scores), np.zeros(len(users), np.bool_)
    picks, time_offsets, times, dismissed = histories
    for n in range(len(users)):
        user = row_of(table, users[n])
        first, last = picks.offsets[user], picks.offsets[user + 1]
        its_times = times[time_offsets[user] : time_offsets[user + 1]]
        visit = Visit(picks.columns[first:last], picks.values[first:last], its_times, at, 0)
        its_dismissed = dismissed.columns[dismissed.offsets[user] : dismissed.offsets[user + 1]]
        found, its_scores, its_ratings, are_personal[n], _ = best_items(
            scorer, bounds, table, user, visit, its_dismissed, limits, low, high
        )
        for place in range(len(found)):
            items[n, place], scores[n, place], ratings[n, place] = (
                found[place],
                its_scores[place],
                its_ratings[place],
            )
    return items, scores, ratings, are_personal


@kernel
def scores_of(
    scorer: Scorer, users: FactorTable, user: int, visit: Visit, items: Keys, by_rating: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the score that `best_items` gives to each of `items`, and the reason for it."""
    if not by_rating:
        return score_items(scorer, ask(scorer, visit), users, user, items)[:2]
    scores = np.empty(len(items))
    for n, item in enumerate(items):
        scores[n] = rating(scorer.ensemble, users, user, item, scorer.shifts)
    return scores, np.full(len(items), BY_HISTORY if users.totals[user] else BY_POPULAR, np.int8)
