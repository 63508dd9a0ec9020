"""An item's neighbours: what the same people met, and what its other neighbours lead to as well."""

import numpy as np

from penchant.arrays import Keys
from penchant.model.ensemble import FactorTable, likeness
from penchant.model.item_graph import MIN_SUPPORT, ItemGraph, is_muted, links_from
from penchant.model.vectors import inlined, kernel

# This many of an item's best neighbours vouch for the others.
_VOUCHERS = 20


@inlined
def _weight(links: ItemGraph, link: int) -> float:
    counts = links.support[link] >= MIN_SUPPORT and not is_muted(links, links.targets[link])
    return max(links.weights[link], 0.0) if counts else 0.0


@kernel
def neighbours(links: ItemGraph, items: FactorTable, item: int) -> tuple[Keys, np.ndarray]:
    """Return the items that enough people met together with `item`, and how alike each is.

    near = weight ((1 + likeness of factors) / 2)² / count^0.3, since bestsellers are linked to everything.
    score = near √(Σ over the vouchers of their near × the share of their weights that goes to this item).
    """
    first, last = links_from(links, item)
    places, near, count = np.empty(last - first, np.int32), np.empty(last - first), 0
    # By place. It is not cleared, so an entry counts only if `places` points back to it.
    positions = np.empty(len(links.order), np.int32)
    for link in range(first, last):
        if _weight(links, link) > 0:
            other = links.order[links.targets[link]]
            closeness = ((1.001 + likeness(items, item, other)) / 2) ** 2
            places[count], positions[links.targets[link]] = links.targets[link], count
            near[count] = _weight(links, link) * closeness / max(items.totals[other], 1) ** 0.3
            count += 1
    places, near = places[:count], near[:count]
    vouched = 1e-3 * near
    for voucher in np.argsort(-near)[:_VOUCHERS]:
        first, last = links_from(links, links.order[places[voucher]])
        total = 1e-12
        for link in range(first, last):
            total += _weight(links, link)
        for link in range(first, last):
            at = positions[links.targets[link]]
            if 0 <= at < count and places[at] == links.targets[link]:
                vouched[at] += near[voucher] * _weight(links, link) / total
    return links.order[places], near * np.sqrt(vouched)
