"""The list model: how likely a person is to meet an item, given the items that they have met.

meet(item) = base[item] + max(0, Σ strength(rating) weight[source -> item]), over the user's history.
Items are numbered here by place, the most popular first, which keeps a search's memory traffic local.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import Floats, Keys, Mask, Offsets
from penchant.model.vectors import inlined, kernel, peek

# A link, a count or a rating that rests on fewer people would show one person's shelf.
MIN_SUPPORT = 3


class ItemGraph(NamedTuple):
    order: Keys  # the item at each place
    places: Keys  # each item's place
    base: Floats  # by place, falling
    offsets: Offsets  # by the source's place
    targets: Keys  # places
    weights: Floats
    support: NDArray[np.uint8]  # how many people met both items, up to 255
    liked_from: float  # the rating above which an item counts as liked
    disliked: float  # the strength of a rating that is not a like; a like's is 1
    pickiness: float  # the power on the chance of liking
    # By place, or empty: the items that count as met by nobody. It is no part of a snapshot.
    muted: Mask = np.empty(0, np.bool_)


@inlined
def is_muted(links: ItemGraph, place: int) -> bool:
    return place < len(links.muted) and links.muted[place]


@inlined
def links_from(links: ItemGraph, item: int) -> tuple[int, int]:
    """Return the range of an item's links, which is empty for an unknown one."""
    if not 0 <= item < len(links.order) or is_muted(links, links.places[item]):
        return 0, 0
    return links.offsets[links.places[item]], links.offsets[links.places[item] + 1]


@inlined
def strength(links: ItemGraph, values: Floats, n: int) -> float:
    """Return the strength of a history's n-th item. Those past its ratings were only seen."""
    if n >= len(values):
        return (1 + links.disliked) / 2
    return 1.0 if values[n] > links.liked_from else links.disliked


@kernel
def pulls(links: ItemGraph, met: Keys, values: Floats, item: int, min_support: int) -> np.ndarray:
    """Return each met item's part in the chance of meeting `item`."""
    found = np.zeros(len(met))
    if 0 <= item < len(links.order) and not is_muted(links, links.places[item]):
        place = links.places[item]
        for n in range(len(met)):
            first, last = links_from(links, met[n])
            weight = np.float32(0)
            for link in range(first, last):
                counts = (peek(links.targets, link) == place) & (peek(links.support, link) >= min_support)
                weight += peek(links.weights, link) * np.float32(counts)
            found[n] = strength(links, values, n) * weight
    return found
