"""Links between items: how much likelier a person is to pick one item, given that they picked another.

Items are numbered here by popularity rank, from the most popular, which keeps a search's memory reads close.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import Floats, Keys, Mask, Offsets
from penchant.model.ensemble import FactorTable, similarity
from penchant.model.kernels.vectors import inlined, kernel
from penchant.scale import Scale

# A link, a count or a rating that rests on fewer people would show one person's history.
MIN_SUPPORT = 3
# The popularity of an item without events.
LEAST_POPULARITY = 1e-12
# Ranks come in blocks, which a search takes or skips whole.
SHIFT = 6
BLOCK = 1 << SHIFT
# The kinds of link. An item leads to what the same people picked at any time, to what they picked right
# after it, and to what they picked around that time. A graph of undated events has only the first kind.
TOGETHER, NEXT, AROUND = range(3)
# The links of this many of an item's nearest neighbours add to the scores of the others.
_SECOND_HOP = 20


class ItemGraph(NamedTuple):
    ranked_items: Keys  # the item of each rank
    ranks: Keys  # by item
    popularity: Floats  # by rank, falling
    offsets: Offsets  # by kind, and then by the source's rank
    targets: Keys  # ranks
    weights: Floats
    support: NDArray[np.uint8]  # how many people's events are behind each link, up to 255
    like_threshold: float  # the rating above which an item counts as liked
    dislike_threshold: float  # the rating below which it counts as disliked
    aversion_threshold: float  # and below which the dislike is no mild one
    neutral_strength: float  # the strength of a rating that is no like and no dislike; a like's is 1
    like_exponent: float  # the power on the probability of a like
    # By rank, or empty: the items that count as having no interactions. It is no part of a snapshot.
    muted: Mask = np.empty(0, np.bool_)


def dislike_threshold(scale: Scale, like_threshold: float) -> float:
    """A dislike is a rating below the middle of the scale, unless people's likes lie down there."""
    return float(np.float32(min(scale.at(0.5), like_threshold)))


def aversion_threshold(scale: Scale, like_threshold: float) -> float:
    """A dislike is mild unless it lies in the bottom quarter of the scale, whose end is included."""
    return min(scale.at(0.25 + 1e-5), dislike_threshold(scale, like_threshold))


@inlined
def rank_of(graph: ItemGraph, item: int) -> int:
    """An item that is newer than the model has its key for a rank."""
    return graph.ranks[item] if 0 <= item < len(graph.ranks) else item


@inlined
def item_at(graph: ItemGraph, rank: int) -> int:
    return graph.ranked_items[rank] if rank < len(graph.ranked_items) else rank


@inlined
def is_muted(graph: ItemGraph, rank: int) -> bool:
    return rank < len(graph.muted) and graph.muted[rank]


@inlined
def has_links(graph: ItemGraph, kind: int) -> bool:
    return len(graph.offsets) > (kind + 1) * len(graph.ranks)


@inlined
def links_from(graph: ItemGraph, item: int, kind: int) -> tuple[int, int]:
    """Return the range of an item's links, which is empty for an unknown one."""
    if not 0 <= item < len(graph.ranks) or is_muted(graph, graph.ranks[item]):
        return 0, 0
    row = kind * len(graph.ranks) + graph.ranks[item]
    return graph.offsets[row], graph.offsets[row + 1]


@inlined
def strength(value: float, like_threshold: float, dislike_threshold: float, neutral_strength: float) -> float:
    """Return how far an event counts for the item. One without a rating lies between a like and a neutral."""
    if math.isnan(value):
        return (1 + neutral_strength) / 2
    return 1.0 if value > like_threshold else 0.0 if value < dislike_threshold else neutral_strength


@inlined
def public_weight(graph: ItemGraph, link: int) -> float:
    """Return a link's weight if it is positive and anybody may see it, or else 0."""
    counts = graph.support[link] >= MIN_SUPPORT and not is_muted(graph, graph.targets[link])
    return max(graph.weights[link], 0.0) if counts else 0.0


@kernel
def neighbours(graph: ItemGraph, items: FactorTable, counts: Keys, item: int) -> tuple[Keys, np.ndarray]:
    """Return the items that enough people interacted with as well as `item`, and how similar each is.

    near = weight ((1 + cosine of factors) / 2)² / count^0.3, since bestsellers are linked to everything.
    score = near √(Σ over the nearest neighbours of their near × the share of their weights that goes here).
    """
    first, last = links_from(graph, item, TOGETHER)
    ranks, near, count = np.empty(last - first, np.int32), np.empty(last - first), 0
    # By rank. It is not cleared, so an entry counts only if `ranks` points back to it.
    positions = np.empty(len(graph.ranked_items), np.int32)
    for link in range(first, last):
        if public_weight(graph, link) > 0:
            other = graph.ranked_items[graph.targets[link]]
            closeness = ((1.001 + similarity(items, item, other)) / 2) ** 2
            ranks[count], positions[graph.targets[link]] = graph.targets[link], count
            near[count] = public_weight(graph, link) * closeness / max(counts[other], 1) ** 0.3
            count += 1
    ranks, near = ranks[:count], near[:count]
    second_hop = 1e-3 * near
    for neighbour in np.argsort(-near)[:_SECOND_HOP]:
        first, last = links_from(graph, graph.ranked_items[ranks[neighbour]], TOGETHER)
        total = 1e-12
        for link in range(first, last):
            total += public_weight(graph, link)
        for link in range(first, last):
            at = positions[graph.targets[link]]
            if 0 <= at < count and ranks[at] == graph.targets[link]:
                second_hop[at] += near[neighbour] * public_weight(graph, link) / total
    return graph.ranked_items[ranks], near * np.sqrt(second_hop)
