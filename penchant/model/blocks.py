"""Blocks of places, which a search takes or skips whole, and bounds on the predictions in each."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Mask
from penchant.model.ensemble import Ensemble, FactorTable
from penchant.model.item_graph import ItemGraph
from penchant.model.vectors import LANES, absolute, inlined, load, splat, total

SHIFT = 6
BLOCK = 1 << SHIFT
# The slack in a bound, for single precision's errors.
ROUNDING = 1e-4


class BlockBounds(NamedTuple):
    """The range of the factors in each block of places, which bounds the predictions there."""

    middles: Floats  # (blocks, members, width)
    reaches: Floats
    trained: Mask  # whether all of the block's items have factors, which no shift raises


def boxes_of(items: FactorTable, links: ItemGraph) -> BlockBounds:
    blocks = np.pad(links.order, (0, -len(links.order) % BLOCK), mode="edge").reshape(-1, BLOCK)
    lows = highs = items.factors[blocks[:, 0]]
    for keys in blocks.T[1:]:
        factors = items.factors[keys]
        lows, highs = np.minimum(lows, factors), np.maximum(highs, factors)
    trained = items.totals[blocks].min(axis=1) > 0
    # The last block may come to share its places with newer items.
    trained[-1] = False
    return BlockBounds((lows + highs) / 2, (highs - lows) / 2, trained)


@inlined
def rating_bound(ensemble: Ensemble, boxes: BlockBounds, users: FactorTable, user: int, block: int) -> float:
    if block >= len(boxes.trained) or not boxes.trained[block]:
        return np.inf
    _, members, width = users.factors.shape
    highest = -np.inf
    for member in range(members):
        own, at, bound = (user * members + member) * width, (block * members + member) * width, splat(0.0)
        for lane in range(0, width, LANES):
            factors = load(users.factors, own + lane)
            bound += factors * load(boxes.middles, at + lane) + absolute(factors) * load(
                boxes.reaches, at + lane
            )
        highest = max(highest, total(bound))
    return ensemble.centre + ensemble.spread * (highest + ROUNDING)
