"""Top-K search. It skips only items that provably cannot enter the list."""

import math
from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys, Mask
from penchant.model.ensemble import Ensemble, Side, deviation, rating
from penchant.model.heap import offer, reset, settle
from penchant.model.links import Links, links_from, strength
from penchant.model.vectors import LANES, absolute, clear, inlined, kernel, load, peek, splat, total

# Places are handled in blocks of 2 ** _SHIFT, so that a search touches only what a history links to.
_SHIFT = 6
_BLOCK = 1 << _SHIFT
# The chance of meeting an item that is newer than the model.
UNMET = 1e-12
_ROUNDING = 1e-4


class Boxes(NamedTuple):
    """The range of the factors in each block of places, which bounds the predictions there."""

    middles: Floats  # (blocks, members, width)
    reaches: Floats
    trained: Mask  # whether all of the block's items have factors, and so no shift


def boxes_of(items: Side, links: Links) -> Boxes:
    blocks = np.pad(links.order, (0, -len(links.order) % _BLOCK), mode="edge").reshape(-1, _BLOCK)
    lows = highs = items.factors[blocks[:, 0]]
    for keys in blocks.T[1:]:
        factors = items.factors[keys]
        lows, highs = np.minimum(lows, factors), np.maximum(highs, factors)
    trained = items.totals[blocks].min(axis=1) > 0
    # The last block may come to share its places with newer items.
    trained[-1] = False
    return Boxes((lows + highs) / 2, (highs - lows) / 2, trained)


@inlined
def _rating_bound(ensemble: Ensemble, boxes: Boxes, users: Side, user: int, block: int) -> float:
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
    return ensemble.centre + ensemble.spread * (highest + _ROUNDING)


@inlined
def _liking(ensemble: Ensemble, links: Links, users: Side, user: int, item: int, shifts: Floats) -> float:
    """Return Φ((prediction - threshold) / deviation) ** pickiness, which is at most 1."""
    margin = rating(ensemble, users, user, item, shifts) - links.liked_from
    chance = 0.5 * math.erfc(-margin / (math.sqrt(2) * deviation(ensemble, users, user, item)))
    return chance**links.pickiness  # type: ignore[no-any-return]


@inlined
def _is_barred(barred: np.ndarray, item: int) -> bool:
    return barred[item >> 3] >> (item & 7) & 1 == 1  # type: ignore[no-any-return]


@kernel
def _spread(links: Links, met: Keys, values: Floats, min_support: int) -> tuple[Floats, Mask]:
    """Return the history's pull on each place, and the blocks for which it has been written."""
    blocks = (len(links.order) >> _SHIFT) + 1
    pull, touched = np.empty(blocks << _SHIFT, np.float32), np.zeros(blocks, np.bool_)
    for n in range(len(met)):
        first, last = links_from(links, met[n])
        scale = np.float32(strength(links, values, n))
        for link in range(first, last):
            if min_support and peek(links.support, link) < min_support:
                continue
            place = np.uint32(peek(links.targets, link))
            if not touched[place >> _SHIFT]:
                touched[place >> _SHIFT] = True
                clear(pull, int(place) >> _SHIFT << _SHIFT, _BLOCK)
            pull[place] += scale * peek(links.weights, link)
    return pull, touched


@kernel
def best_items(
    ensemble: Ensemble,
    links: Links,
    users: Side,
    user: int,
    met: Keys,
    values: Floats,
    shifts: Floats,
    allowed: Mask,
    excluded: Keys,
    boxes: Boxes,
    by_rating: bool,
    min_support: int,
    size: int,
) -> tuple[Keys, np.ndarray]:
    """Return up to `size` allowed items and their scores: best first, and on a tie the lower key.

    By relevance, an item's chance of being met bounds its score, so most are never predicted.
    By rating, a block's box bounds its items' scores.
    """
    barred = np.zeros((len(allowed) >> 3) + 1, np.uint8)
    for item in excluded:
        if 0 <= item < len(allowed):
            barred[item >> 3] |= 1 << (item & 7)
    scores, items = np.empty(size), np.empty(size, np.int32)
    reset(scores, items)
    pull, touched = _spread(links, met[:0] if by_rating else met, values, min_support)
    known, end = len(links.order), max(len(links.order), len(allowed))
    for first in range(0, end, _BLOCK):
        linked = first < known and touched[first >> _SHIFT]
        if by_rating:
            bound = _rating_bound(ensemble, boxes, users, user, first >> _SHIFT)
        else:
            bound = np.inf if linked else links.base[first] if first < known else UNMET
        if bound < scores[0]:
            continue
        for place in range(first, min(first + _BLOCK, end)):
            item, meet = place, UNMET
            if place < known:
                item, meet = peek(links.order, place), peek(links.base, place)
                if linked:
                    meet += max(peek(pull, place), 0.0)
            if not by_rating and meet < scores[0]:
                continue
            if item >= len(allowed) or not allowed[item] or _is_barred(barred, item):
                continue
            if by_rating:
                score = rating(ensemble, users, user, item, shifts)
            else:
                score = meet * _liking(ensemble, links, users, user, item, shifts)
            offer(scores, items, score, item)
    found = settle(scores, items)
    return items[:found], scores[:found]


@kernel
def scores_of(
    ensemble: Ensemble,
    links: Links,
    users: Side,
    user: int,
    met: Keys,
    values: Floats,
    shifts: Floats,
    items: Keys,
    by_rating: bool,
    min_support: int,
) -> np.ndarray:
    """Return the score that `best_items` gives to each of `items`."""
    scores = np.empty(len(items))
    pull, touched = _spread(links, met[:0] if by_rating else met, values, min_support)
    for n, item in enumerate(items):
        if by_rating:
            scores[n] = rating(ensemble, users, user, item, shifts)
            continue
        meet = UNMET
        if 0 <= item < len(links.order):
            place = links.places[item]
            meet = links.base[place]
            if touched[place >> _SHIFT]:
                meet += max(pull[place], 0.0)
        scores[n] = meet * _liking(ensemble, links, users, user, item, shifts)
    return scores
