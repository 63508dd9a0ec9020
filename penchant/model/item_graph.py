"""The list model: how likely a user is to pick an item, given the items that they rated or saw.

    link score(item) = Σ strength(rating) weight[source -> item], over the user's history
    pick score(item) = popularity[item] + max(0, link score(item))

Items are numbered here by popularity rank, from the most popular, which keeps a search's memory reads close.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import Floats, Keys, Mask, Offsets
from penchant.model.ensemble import FactorTable, similarity
from penchant.model.kernels.vectors import LANES, clear, inlined, kernel, peek, poke, prefetch

# A link, a count or a rating that rests on fewer people would show one person's history.
MIN_SUPPORT = 3
# The pick score of an item that is newer than the model.
LEAST_PICK_SCORE = 1e-12
# Ranks come in blocks, which a search takes or skips whole.
SHIFT = 6
BLOCK = 1 << SHIFT
# Most links lead into these first blocks, which are cleared without asking.
_NEAR_BLOCKS = 128
# The links of this many of an item's nearest neighbours add to the scores of the others.
_SECOND_HOP = 20


class ItemGraph(NamedTuple):
    ranked_items: Keys  # the item of each rank
    ranks: Keys  # by item
    popularity: Floats  # by rank, falling
    offsets: Offsets  # by the source's rank
    targets: Keys  # ranks
    weights: Floats
    support: NDArray[np.uint8]  # how many people interacted with both items, up to 255
    like_threshold: float  # the rating above which an item counts as liked
    dislike_strength: float  # the strength of a rating that is not a like; a like's is 1
    like_exponent: float  # the power on the probability of a like
    # By rank, or empty: the items that count as having no interactions. It is no part of a snapshot.
    muted: Mask = np.empty(0, np.bool_)


class LinkScores(NamedTuple):
    """One user's link scores. Only the blocks that their links lead into are written. The rest are 0."""

    by_rank: Floats
    written: Mask  # by block


@inlined
def is_muted(graph: ItemGraph, rank: int) -> bool:
    return rank < len(graph.muted) and graph.muted[rank]


@inlined
def links_from(graph: ItemGraph, item: int) -> tuple[int, int]:
    """Return the range of an item's links, which is empty for an unknown one."""
    if not 0 <= item < len(graph.ranked_items) or is_muted(graph, graph.ranks[item]):
        return 0, 0
    return graph.offsets[graph.ranks[item]], graph.offsets[graph.ranks[item] + 1]


@inlined
def seen_strength(dislike_strength: float) -> float:
    """An item that was only seen lies midway between a like and a rating that is none."""
    return (1 + dislike_strength) / 2


@inlined
def strength(graph: ItemGraph, values: Floats, n: int) -> float:
    """Return the strength of a history's n-th item. Those past its ratings were only seen."""
    if n >= len(values):
        return seen_strength(graph.dislike_strength)
    return 1.0 if values[n] > graph.like_threshold else graph.dislike_strength


@inlined
def _prefetch_links(graph: ItemGraph, interacted: Keys, n: int) -> None:
    """Start to load the links of an item that comes soon after the n-th."""
    first, last = links_from(graph, interacted[min(n + 2, len(interacted) - 1)])
    for link in range(first, last, LANES):
        prefetch(graph.targets, link)
        prefetch(graph.weights, link)


@kernel
def link_scores(graph: ItemGraph, interacted: Keys, values: Floats, min_support: int) -> LinkScores:
    """Sum the links from a history's items. `values` are the ratings of the first ones."""
    blocks = (len(graph.ranked_items) >> SHIFT) + 1
    scores, written = np.empty(blocks << SHIFT, np.float32), np.zeros(blocks, np.bool_)
    near = min(blocks, _NEAR_BLOCKS) if len(interacted) else 0
    clear(scores, 0, near << SHIFT)
    for block in range(near):
        written[block] = True
    for n in range(len(interacted)):
        _prefetch_links(graph, interacted, n)
        first, last = links_from(graph, interacted[n])
        scale, farthest = np.float32(strength(graph, values, n)), np.int32(0)
        for link in range(first, last if near < blocks else first):
            farthest = max(farthest, peek(graph.targets, link))
        if farthest >> SHIFT >= near:
            for link in range(first, last):
                block = peek(graph.targets, link) >> SHIFT
                if not written[block]:
                    written[block] = True
                    clear(scores, block << SHIFT, BLOCK)
        for link in range(first, last):
            if not min_support or peek(graph.support, link) >= min_support:
                rank = peek(graph.targets, link)
                poke(scores, rank, peek(scores, rank) + scale * peek(graph.weights, link))
    return LinkScores(scores, written)


@inlined
def pick_score(graph: ItemGraph, scores: LinkScores, rank: int) -> float:
    """Return how likely the user is to pick the item of a rank. The measure is relative, and may exceed 1."""
    if not 0 <= rank < len(graph.ranked_items) or is_muted(graph, rank):
        return LEAST_PICK_SCORE
    link_score = max(peek(scores.by_rank, rank), 0.0) if scores.written[rank >> SHIFT] else 0.0
    return peek(graph.popularity, rank) + link_score  # type: ignore[no-any-return]


@kernel
def link_contributions(
    graph: ItemGraph, interacted: Keys, values: Floats, item: int, min_support: int
) -> np.ndarray:
    """Return the part of each of a history's items in the link score of `item`."""
    found = np.zeros(len(interacted))
    if 0 <= item < len(graph.ranked_items) and not is_muted(graph, graph.ranks[item]):
        rank = graph.ranks[item]
        for n in range(len(interacted)):
            first, last = links_from(graph, interacted[n])
            weight = np.float32(0)
            for link in range(first, last):
                counts = (peek(graph.targets, link) == rank) & (peek(graph.support, link) >= min_support)
                weight += peek(graph.weights, link) * np.float32(counts)
            found[n] = strength(graph, values, n) * weight
    return found


@inlined
def _weight(graph: ItemGraph, link: int) -> float:
    counts = graph.support[link] >= MIN_SUPPORT and not is_muted(graph, graph.targets[link])
    return max(graph.weights[link], 0.0) if counts else 0.0


@kernel
def neighbours(graph: ItemGraph, items: FactorTable, item: int) -> tuple[Keys, np.ndarray]:
    """Return the items that enough people interacted with as well as `item`, and how similar each is.

    near = weight ((1 + cosine of factors) / 2)² / count^0.3, since bestsellers are linked to everything.
    score = near √(Σ over the nearest neighbours of their near × the share of their weights that goes here).
    """
    first, last = links_from(graph, item)
    ranks, near, count = np.empty(last - first, np.int32), np.empty(last - first), 0
    # By rank. It is not cleared, so an entry counts only if `ranks` points back to it.
    positions = np.empty(len(graph.ranked_items), np.int32)
    for link in range(first, last):
        if _weight(graph, link) > 0:
            other = graph.ranked_items[graph.targets[link]]
            closeness = ((1.001 + similarity(items, item, other)) / 2) ** 2
            ranks[count], positions[graph.targets[link]] = graph.targets[link], count
            near[count] = _weight(graph, link) * closeness / max(items.totals[other], 1) ** 0.3
            count += 1
    ranks, near = ranks[:count], near[:count]
    second_hop = 1e-3 * near
    for neighbour in np.argsort(-near)[:_SECOND_HOP]:
        first, last = links_from(graph, graph.ranked_items[ranks[neighbour]])
        total = 1e-12
        for link in range(first, last):
            total += _weight(graph, link)
        for link in range(first, last):
            at = positions[graph.targets[link]]
            if 0 <= at < count and ranks[at] == graph.targets[link]:
                second_hop[at] += near[neighbour] * _weight(graph, link) / total
    return graph.ranked_items[ranks], near * np.sqrt(second_hop)
