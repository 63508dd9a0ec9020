"""The list model: how likely a person is to meet an item, given the items that they have met.

meet(item) = base[item] + max(0, Σ strength(rating) weight[source -> item]), over the user's history.
Items are numbered here by place, the most popular first, which keeps a search's memory traffic local.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import Floats, Keys, Offsets
from penchant.model.ensemble import Side
from penchant.model.vectors import dot, inlined, kernel

# A neighbour that rests on fewer people would show one person's shelf.
MIN_SUPPORT = 3


class Links(NamedTuple):
    order: Keys  # the item at each place
    places: Keys  # each item's place
    base: Floats  # by place, falling
    offsets: Offsets  # by the source's key
    targets: Keys  # places, rising within a source
    weights: Floats
    support: NDArray[np.uint8]  # how many people met both items, up to 255
    liked_from: float  # the rating above which an item counts as liked
    disliked: float  # the strength of a rating that is not a like; a like's is 1
    pickiness: float  # the power on the chance of liking


@inlined
def strength(links: Links, values: Floats, n: int) -> float:
    """Return the strength of a history's n-th item. Those past its ratings were only seen."""
    if n >= len(values):
        return (1 + links.disliked) / 2
    return 1.0 if values[n] > links.liked_from else links.disliked


@inlined
def link_weight(links: Links, source: int, place: int) -> float:
    if not 0 <= source < len(links.order):
        return 0.0
    low, high = links.offsets[source], links.offsets[source + 1]
    while low < high:
        middle = (low + high) // 2
        if links.targets[middle] == place:
            return links.weights[middle]  # type: ignore[no-any-return]
        low, high = (middle + 1, high) if links.targets[middle] < place else (low, middle)
    return 0.0


@kernel
def pulls(links: Links, met: Keys, values: Floats, item: int) -> np.ndarray:
    """Return each met item's part in the chance of meeting `item`."""
    found = np.zeros(len(met))
    if 0 <= item < len(links.order):
        for n in range(len(met)):
            found[n] = strength(links, values, n) * link_weight(links, met[n], links.places[item])
    return found


@inlined
def likeness(items: Side, first: int, second: int) -> float:
    """Return the cosine between two rows' factors, measured from the blank row's."""
    rows, members, width = items.factors.shape
    size, factors = members * width, items.factors
    a, b, blank = first * size, second * size, (rows - 1) * size
    common = dot(factors, blank, factors, blank, size)
    with_a, with_b = dot(factors, a, factors, blank, size), dot(factors, b, factors, blank, size)
    product = dot(factors, a, factors, b, size) - with_a - with_b + common
    square_a = dot(factors, a, factors, a, size) - 2 * with_a + common
    square_b = dot(factors, b, factors, b, size) - 2 * with_b + common
    return min(max(product / np.sqrt(max(square_a * square_b, 1e-12)), -1.0), 1.0)  # type: ignore[no-any-return]


@kernel
def neighbours(links: Links, items: Side, item: int) -> tuple[Keys, np.ndarray]:
    """Return the items that enough people met together with `item`, and how alike each is."""
    first, last = links.offsets[item], links.offsets[item + 1]
    found, scores, count = np.empty(last - first, np.int32), np.empty(last - first), 0
    for link in range(first, last):
        if links.support[link] >= MIN_SUPPORT and links.weights[link] > 0:
            other = links.order[links.targets[link]]
            found[count] = other
            scores[count] = links.weights[link] * ((1.001 + likeness(items, item, other)) / 2) ** 2
            count += 1
    return found[:count], scores[:count]
