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
    BLOCK,
    LEAST_POPULARITY,
    SHIFT,
    ItemGraph,
    has_links,
    links_from,
    rank_of,
)
from penchant.model.kernels.vectors import (
    LANES,
    clear,
    inlined,
    kernel,
    larger,
    largest,
    load,
    peek,
    poke,
    prefetch,
    splat,
)
from penchant.model.popularity import Popularity
from penchant.model.recency import FAR_DECAY, NEAR_DECAY, recency_weights
from penchant.model.terms import Terms, holders, mass, source_scale, target_scale, term_count, term_of

(
    HISTORY,  # TOGETHER links from the whole history
    AVERSION,  # TOGETHER links from the dislikes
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

# Most links lead into these first blocks, which are cleared without asking.
_NEAR_BLOCKS = 128
# Likeness is to this many of the last events.
_DESCRIBED_EVENTS = 256
# A term is followed to its items if it has this weight for each of them. An item without links needs more.
_WEIGHT_AN_ITEM, _WEIGHT_A_NOVEL_ITEM = 2e-3, 2e-5
# However many items without events are like a history, together they get at most this much novelty.
_MOST_NOVELTY = 3.0


class Visit(NamedTuple):
    """The part of a `History` that is linked from, at the time of a question."""

    items: Keys
    values: Floats
    times: Times
    at: int
    min_support: int  # links that rest on fewer people are left out


class Sums(NamedTuple):
    """Only the blocks of ranks that a sum leads into have a slot here. The others' sums are 0."""

    table: Floats  # (lanes in use, slots × BLOCK)
    slots: Keys  # by block, or -1. The last entry is how many are taken.
    # The person's terms, in a hash table, and the weight of each.
    terms: Keys
    term_weights: Floats


@inlined
def strength_of(graph: ItemGraph, value: float) -> float:
    return links.strength(value, graph.like_threshold, graph.dislike_threshold, graph.neutral_strength)


@inlined
def weight_of(weights: Floats, count: int, n: int) -> float:
    """Return the n-th of a history's `count` weights, of which only the last are given."""
    return weights[n - count + len(weights)] if count - n <= len(weights) else 0.0


@inlined
def sum_at(sums: Sums, lane: int, rank: int) -> float:
    block = rank >> SHIFT
    if lane >= len(sums.table) or block >= len(sums.slots) - 1 or peek(sums.slots, block) < 0:
        return 0.0
    at = lane * sums.table.shape[1] + (peek(sums.slots, block) << SHIFT) + (rank & (BLOCK - 1))
    return max(peek(sums.table, at), np.float32(0))  # type: ignore[return-value]


@inlined
def top_of(sums: Sums, lane: int) -> float:
    top, start = splat(0.0), lane * sums.table.shape[1]
    for at in range(0, sums.slots[-1] << SHIFT if lane < len(sums.table) else 0, LANES):
        top = larger(top, load(sums.table, start + at))
    return largest(top)  # type: ignore[no-any-return]


@inlined
def _place(sums: Sums, rank: int) -> int:
    """Return a rank's column, for which its block may have to take a slot."""
    block = rank >> SHIFT
    if peek(sums.slots, block) < 0:
        sums.slots[block] = sums.slots[-1]
        sums.slots[-1] += 1
        for lane in range(len(sums.table)):
            clear(sums.table, lane * sums.table.shape[1] + (sums.slots[block] << SHIFT), BLOCK)
    return (peek(sums.slots, block) << SHIFT) + (rank & (BLOCK - 1))  # type: ignore[no-any-return]


@inlined
def _add_links(
    sums: Sums, lane: int, graph: ItemGraph, kind: int, item: int, weight: float, support: int
) -> None:
    (first, last), start, scale = (
        links_from(graph, item, kind),
        lane * sums.table.shape[1],
        np.float32(weight),
    )
    farthest, least = np.int32(0), np.float32(0 if lane == AVERSION else -np.inf)
    for link in range(first, last if len(graph.ranks) > _NEAR_BLOCKS << SHIFT else first):
        farthest = max(farthest, peek(graph.targets, link))
    if support or lane == AVERSION or farthest >= _NEAR_BLOCKS << SHIFT:
        for link in range(first, last):
            if peek(graph.support, link) >= support:
                at = start + _place(sums, peek(graph.targets, link))
                poke(sums.table, at, peek(sums.table, at) + scale * max(peek(graph.weights, link), least))
        return
    for link in range(first, last):
        at = start + peek(graph.targets, link)
        poke(sums.table, at, peek(sums.table, at) + scale * peek(graph.weights, link))


@inlined
def _prefetch_links(graph: ItemGraph, item: int) -> None:
    first, last = links_from(graph, item, links.TOGETHER)
    for link in range(first, last, LANES):
        prefetch(graph.targets, link)
        prefetch(graph.weights, link)


@inlined
def _term_slot(table: Keys, term: int) -> int:
    """Return the term's slot in a hash table, or the free one where it belongs."""
    slot = (term * 0x9E3779B1 >> 16) & (len(table) - 1)
    while peek(table, slot) != term and peek(table, slot) >= 0:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inlined
def full_likeness(sums: Sums, terms: Terms, item: int) -> float:
    total = np.float32(0)
    for n in range(term_count(terms, item) if len(sums.terms) else 0):
        total += peek(sums.term_weights, _term_slot(sums.terms, term_of(terms, item, n)))
    return total * target_scale(terms, item)  # type: ignore[return-value]


@kernel
def likeness_weights(graph: ItemGraph, visit: Visit, far: Floats) -> Floats:
    """Return how far each of the last events' terms count. The weights have the length 1."""
    count = len(visit.items)
    weights, squares = np.empty(min(count, _DESCRIBED_EVENTS), np.float32), 1e-12
    for at in range(len(weights)):
        n = count - len(weights) + at
        weights[at] = strength_of(graph, visit.values[n]) * (weight_of(far, count, n) + 1 / math.sqrt(count))
        squares += weights[at] ** 2
    for at in range(len(weights)):
        weights[at] /= math.sqrt(squares)
    return weights


@kernel
def _add_likeness(
    sums: Sums, graph: ItemGraph, counts: Popularity, terms: Terms, items: Keys, weights: Floats
) -> None:
    novel_weights, taken, count = (
        np.zeros(len(sums.terms), np.float32),
        np.empty(len(sums.terms), np.int32),
        0,
    )
    for n, item in enumerate(items):
        first, last = links_from(graph, item, links.TOGETHER)
        scale = weights[n] * source_scale(terms, item)
        for m in range(term_count(terms, item) if scale else 0):
            term = term_of(terms, item, m)
            slot, weight = _term_slot(sums.terms, term), scale * mass(terms, term)
            if sums.terms[slot] < 0 and 2 * count < len(sums.terms):
                sums.terms[slot], taken[count], count = term, slot, count + 1
            if sums.terms[slot] >= 0:
                sums.term_weights[slot] += weight
                novel_weights[slot] += weight * (first == last)

    table, width, ranks = sums.table, sums.table.shape[1], (len(sums.slots) - 1) << SHIFT
    reached, found = np.empty(ranks, np.int32), 0
    for slot in taken[:count]:
        first, last = holders(terms, sums.terms[slot])
        weight = sums.term_weights[slot] * (sums.term_weights[slot] >= _WEIGHT_AN_ITEM * (last - first))
        novel_weight = novel_weights[slot] * (novel_weights[slot] >= _WEIGHT_A_NOVEL_ITEM * (last - first))
        for at in range(first, last if weight or novel_weight else first):
            rank = rank_of(graph, peek(terms.postings, at))
            if 0 <= rank < ranks:
                column = _place(sums, rank)
                if table[LIKENESS, column] == table[NOVELTY, column] == 0:
                    reached[found], found = rank, found + 1
                table[LIKENESS, column] += weight
                table[NOVELTY, column] += novel_weight

    # Squares let one close match count for more than many loose ones.
    of_new_items, top = 0.0, max(counts.tops[popularity.ALL_TIME], LEAST_POPULARITY)
    for rank in reached[:found]:
        column, scale = _place(sums, rank), target_scale(terms, links.item_at(graph, rank)) ** 2
        share = counts.table[popularity.ALL_TIME, rank] / top
        table[LIKENESS, column] *= scale * table[LIKENESS, column]
        table[NOVELTY, column] *= scale * table[NOVELTY, column] * np.sqrt(np.sqrt(share + np.float32(0.01)))
        if _has_no_events(counts, rank):
            of_new_items += table[LIKENESS, column]
    for rank in reached[:found]:
        if of_new_items and _has_no_events(counts, rank):
            at = NOVELTY * width + _place(sums, rank)
            novelty = sum_at(sums, LIKENESS, rank) * min(_MOST_NOVELTY / of_new_items, 1)
            poke(table, at, np.float32(max(peek(table, at), novelty)))


@inlined
def _has_no_events(counts: Popularity, rank: int) -> bool:
    """Whether the model was trained on none."""
    return counts.table[popularity.ALL_TIME, rank] <= np.float32(LEAST_POPULARITY)  # type: ignore[no-any-return]


@kernel
def add_up(graph: ItemGraph, counts: Popularity, terms: Terms, visit: Visit) -> Sums:
    items, values, count = visit.items, visit.values, len(visit.items)
    near, far = recency_weights(visit.times, NEAR_DECAY), recency_weights(visit.times, FAR_DECAY)
    term_total, lanes = 0, int(count > 0)
    for n in range(count):
        if values[n] < graph.dislike_threshold:
            lanes = AVERSION + 1
        elif count - n <= _DESCRIBED_EVENTS:
            term_total += term_count(terms, items[n])
    if len(far):
        lanes = SUMS if has_links(graph, links.AROUND) else RECENT + 1
    elif term_total:
        lanes = LIKENESS + 1
    blocks, size = counts.peaks.shape[1], 16 if term_total else 0
    while size < 2 * term_total:
        size *= 2
    sums = Sums(
        np.empty((lanes, blocks << SHIFT), np.float32),
        np.full(blocks + 1, -1, np.int32),
        np.full(size, -1, np.int32),
        np.zeros(size, np.float32),
    )
    sums.slots[-1] = 0
    for block in range(min(blocks, _NEAR_BLOCKS) if count else 0):
        _place(sums, block << SHIFT)

    for n in range(count):
        _prefetch_links(graph, items[min(n + 2, count - 1)])
        strength, is_dislike = strength_of(graph, values[n]), values[n] < graph.dislike_threshold
        lane, weight = (AVERSION, 1.0) if is_dislike else (HISTORY, strength)
        _add_links(sums, lane, graph, links.TOGETHER, items[n], weight, visit.min_support)
        for lane, kind, is_near in RECENT_LINKS:
            weight = strength * weight_of(near if is_near else far, count, n)
            if weight and lane < lanes:
                _add_links(sums, lane, graph, kind, items[n], weight, visit.min_support)
    if term_total:
        weights = likeness_weights(graph, visit, far)
        _add_likeness(sums, graph, counts, terms, items[count - len(weights) :], weights)
    return sums
