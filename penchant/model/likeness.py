"""How like a person's items every other item is described.

The person's terms go into one small table with their weights. The rarer ones are followed to their items.
Where events say nothing of one of two items, their likeness is novelty, which no ranker may learn to ignore.
"""

import math
from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.model.item_graph import (
    LEAST_POPULARITY,
    SHIFT,
    TOGETHER,
    ItemGraph,
    item_at,
    links_from,
    rank_of,
)
from penchant.model.kernels.vectors import inlined, kernel, peek, poke
from penchant.model.popularity import ALL_TIME, FIRST_TIME, Popularity
from penchant.model.sums import Sums, column_of
from penchant.model.terms import (
    IS_NUMERAL,
    Terms,
    holders,
    is_hidden,
    mass,
    source_scale,
    target_scale,
    term_count,
    term_of,
)
from penchant.model.trends import NO_TIME

# Likeness is to this many of the last events.
DESCRIBED_EVENTS = 512
# A term's weights: the sum over the person's items, that over those without links, and the most from one.
_ALL, _UNLINKED, _CLOSEST = range(3)
# A term is followed to its items if the first or the second weight is this much for each of them.
_WEIGHT_AN_ITEM, _UNLINKED_WEIGHT_AN_ITEM = 2e-3, 2e-5
# A long history gives much weight to every category and a little to very many words. Following all of those
# would take most of its time.
_MOST_HOLDERS, _LEAST_WEIGHT = 256, 0.08
# A new item is found through any term of so few items, however old the event. It then has this share of its
# likeness to the closest ones, by the terms that at most the given share of all items have.
_FEW_HOLDERS, _CLOSEST_SHARE, _RARE_SHARE = 16, 0.8, 0.02
# However like a history new items are, each gets at most this much novelty, and all together this much.
_MOST_NOVELTY, _MOST_NOVELTY_IN_ALL = 0.5, 1.5
# The best match of items that nobody has picked yet gets this novelty, since there is nothing else to go by.
_ONLY_LEAD, _LEAST_MATCH = 10.0, 0.01


class TermWeights(NamedTuple):
    terms: Keys  # a hash table, with -1 in the free slots. Without any term, it has no slots.
    weights: Floats  # (slots, 3)
    taken: Keys  # slots


@inlined
def _slot(table: Keys, term: int) -> int:
    """Return the term's slot, or the free one where it belongs."""
    slot = (term * 0x9E3779B1 >> 16) & (len(table) - 1)
    # One test for both endings, since a processor cannot foresee which of the two it will be.
    while np.int64(peek(table, slot) - term) * np.int64(peek(table, slot) + 1) != 0:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inlined
def _likeness_by(weight: int, own: TermWeights, terms: Terms, item: int) -> float:
    total = np.float32(0)
    for n in range(term_count(terms, item) if len(own.terms) else 0):
        slot = _slot(own.terms, term_of(terms, item, n))
        total += peek(own.weights, 3 * slot + weight)
    return total * target_scale(terms, item)  # type: ignore[return-value]


@inlined
def full_likeness(own: TermWeights, terms: Terms, item: int) -> float:
    """Return the likeness by all terms, the common ones too."""
    return _likeness_by(_ALL, own, terms, item)


@inlined
def is_new(counts: Popularity, rank: int) -> bool:
    """Whether the model was trained on no event of the item."""
    return peek(counts.table, ALL_TIME * counts.table.shape[1] + rank) <= np.float32(LEAST_POPULARITY)  # type: ignore[no-any-return]


@kernel
def weigh_terms(
    graph: ItemGraph, terms: Terms, items: Keys, strengths: Floats, weights: Floats
) -> TermWeights:
    total, size, count = 0, 0, 0
    for n, item in enumerate(items):
        total += term_count(terms, item) if weights[n] else 0
    while size < 3 * total // 2 + 2 * (total > 0):
        size = max(2 * size, 16)
    table, found, taken = (
        np.full(size, -1, np.int32),
        np.zeros((size, 3), np.float32),
        np.empty(total + 1, np.int32),
    )
    for n, item in enumerate(items):
        first, last = links_from(graph, item, TOGETHER)
        scale, weight, strength = source_scale(terms, item), weights[n], strengths[n]
        unlinked = weight * np.float32(first == last)
        # An edit on another thread may have given the item more terms than there is room for.
        for m in range(min(term_count(terms, item), total - count) if weight else 0):
            term = term_of(terms, item, m)
            slot, share = _slot(table, term), scale * mass(terms, term)
            poke(taken, count, np.int32(slot))
            count += peek(table, slot) < 0
            poke(table, slot, term)
            at = 3 * slot
            poke(found, at + _ALL, peek(found, at + _ALL) + weight * share)
            poke(found, at + _UNLINKED, peek(found, at + _UNLINKED) + unlinked * share)
            poke(found, at + _CLOSEST, max(peek(found, at + _CLOSEST), strength * share))
    return TermWeights(table, found, taken[:count])


@kernel
def add_likeness(
    sums: Sums,
    likeness: int,
    novelty: int,
    graph: ItemGraph,
    counts: Popularity,
    terms: Terms,
    own: TermWeights,
    unpicked_share: float,
) -> None:
    """Fill two rows of the sums. They hold squares, so that one close match outweighs many loose ones."""
    table, ranks = sums.table, (len(sums.slots) - 1) << SHIFT
    reached, count = np.empty(ranks, np.int32), 0
    rare = max(_RARE_SHARE * math.exp(terms.log_size), _FEW_HOLDERS)
    for slot in own.taken:
        term = peek(own.terms, slot)
        first, last = holders(terms, term)
        size, is_numeral = last - first, terms.spans[term, IS_NUMERAL]
        if is_numeral or size > rare:
            own.weights[slot, _CLOSEST] = 0
        if is_numeral or size == 1:
            continue
        weight, unlinked = peek(own.weights, 3 * slot + _ALL), peek(own.weights, 3 * slot + _UNLINKED)
        weight *= size <= _MOST_HOLDERS and weight >= max(_WEIGHT_AN_ITEM * size, _LEAST_WEIGHT)
        unlinked *= unlinked >= _UNLINKED_WEIGHT_AN_ITEM * size
        is_followed = weight > 0 or unlinked > 0
        for at in range(first, last if is_followed or size <= _FEW_HOLDERS else first):
            item = peek(terms.postings, at)
            rank = peek(graph.ranks, item) if item < len(graph.ranks) else item
            if rank < ranks and (is_followed or is_new(counts, rank)) and not is_hidden(terms, item):
                column = column_of(sums, rank)
                if table[likeness, column] == 0:
                    reached[count], count = rank, count + 1
                table[likeness, column] += weight + np.float32(1e-9)
                table[novelty, column] += unlinked

    best, top = _LEAST_MATCH, max(counts.tops[ALL_TIME], np.float32(LEAST_POPULARITY))
    of_new, new_count, total = np.empty(count, np.float32), 0, 0.0
    for n in range(count):
        rank = reached[n]
        column, item = column_of(sums, rank), item_at(graph, rank)
        scale = target_scale(terms, item) ** 2
        table[likeness, column] *= scale * table[likeness, column]
        if table[novelty, column]:
            # Among items that are equally alike, the better known come first.
            renown = np.sqrt(np.sqrt(counts.table[ALL_TIME, rank] / top + np.float32(0.01)))
            table[novelty, column] *= scale * table[novelty, column] * renown
            best = max(best, 0 if is_new(counts, rank) else table[novelty, column])
        if is_new(counts, rank):
            closest = _CLOSEST_SHARE * _likeness_by(_CLOSEST, own, terms, item)
            of_new[new_count] = min(max(table[likeness, column], closest**2), _MOST_NOVELTY)
            total += of_new[new_count]
            reached[n], reached[new_count], new_count = reached[new_count], rank, new_count + 1
    for n in range(count if unpicked_share else 0):
        table[novelty, column_of(sums, reached[n])] *= max(_ONLY_LEAD * unpicked_share**2 / best, 1)
    for n in range(new_count):
        column = column_of(sums, reached[n])
        table[novelty, column] = max(table[novelty, column], of_new[n] * min(_MOST_NOVELTY_IN_ALL / total, 1))


@inlined
def is_unpicked(graph: ItemGraph, counts: Popularity, item: int) -> bool:
    """Whether the item has no event at all, so that it can only be a visitor's."""
    rank = rank_of(graph, item)
    return (
        0 <= rank < counts.table.shape[1]
        and is_new(counts, rank)
        and counts.table[FIRST_TIME, rank] >= NO_TIME
    )
