"""Top-K search. It skips only items that provably cannot enter the list."""

import math

import numpy as np

from penchant.arrays import Floats, Keys, Mask
from penchant.model.ensemble import Ensemble, Side, deviation, rating, row_of
from penchant.model.links import Links, likeness, strength
from penchant.model.vectors import clear, inlined, kernel, peek

# Places are handled in blocks of 2 ** _SHIFT, so that a search touches only what a history links to.
_SHIFT = 6
_BLOCK = 1 << _SHIFT
# The chance of meeting an item that is newer than the model.
UNMET = 1e-12
# `diversify` chooses each next item among this many of the best that remain.
WINDOW = 50


@inlined
def _liking(ensemble: Ensemble, links: Links, users: Side, user: int, item: int, shifts: Floats) -> float:
    """Return Φ((prediction - threshold) / deviation) ** pickiness, which is at most 1."""
    margin = rating(ensemble, users, user, item, shifts) - links.liked_from
    chance = 0.5 * math.erfc(-margin / (math.sqrt(2) * deviation(ensemble, users, user, item)))
    return chance**links.pickiness  # type: ignore[no-any-return]


@inlined
def _worse(score: float, item: int, other_score: float, other_item: int) -> bool:
    return score < other_score or (score == other_score and item > other_item)


@inlined
def _sift(scores: np.ndarray, items: Keys, size: int, score: float, item: int) -> None:
    """Replace the root of a heap that has its worst entry there."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _worse(scores[child + 1], items[child + 1], scores[child], items[child]):
            child += 1
        if not _worse(scores[child], items[child], score, item):
            break
        scores[at], items[at], at = scores[child], items[child], child
    scores[at], items[at] = score, item


@inlined
def _is_barred(barred: np.ndarray, item: int) -> bool:
    return barred[item >> 3] >> (item & 7) & 1 == 1  # type: ignore[no-any-return]


@kernel
def _spread(links: Links, met: Keys, values: Floats) -> tuple[Floats, Mask]:
    """Return the history's pull on each place, and the blocks for which it has been written."""
    blocks = (len(links.order) >> _SHIFT) + 1
    pull, touched = np.empty(blocks << _SHIFT, np.float32), np.zeros(blocks, np.bool_)
    for n in range(len(met)):
        if 0 <= met[n] < len(links.order):
            scale = np.float32(strength(links, values, n))
            for link in range(links.offsets[met[n]], links.offsets[met[n] + 1]):
                place = np.uint32(peek(links.targets, link))
                if not touched[place >> _SHIFT]:
                    touched[place >> _SHIFT] = True
                    clear(pull, place >> _SHIFT << _SHIFT, _BLOCK)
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
    by_rating: bool,
    size: int,
) -> tuple[Keys, np.ndarray]:
    """Return up to `size` allowed items and their scores: best first, and on a tie the lower key.

    By relevance, an item's chance of being met bounds its score, so most are never predicted.
    """
    barred = np.zeros((len(allowed) >> 3) + 1, np.uint8)
    for item in excluded:
        if 0 <= item < len(allowed):
            barred[item >> 3] |= 1 << (item & 7)
    scores, items = np.full(size, -np.inf), np.full(size, -1, np.int32)
    pull, touched = _spread(links, met[:0] if by_rating else met, values)
    known, end = len(links.order), max(len(links.order), len(allowed))
    for first in range(0, end, _BLOCK):
        linked = first < known and touched[first >> _SHIFT]
        if not (by_rating or linked) and (links.base[first] if first < known else UNMET) < scores[0]:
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
            if _worse(scores[0], items[0], score, item):
                _sift(scores, items, size, score, item)
    found = size
    for last in range(size - 1, -1, -1):
        score, item = scores[0], items[0]
        _sift(scores, items, last, scores[last], items[last])
        scores[last], items[last] = score, item
        found -= item < 0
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
) -> np.ndarray:
    """Return the score that `best_items` gives to each of `items`."""
    scores = np.empty(len(items))
    pull, touched = _spread(links, met[:0] if by_rating else met, values)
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


@kernel
def diversify(side: Side, items: Keys, diversity: float, count: int) -> Keys:
    """Return the indices of `count` of the ranked `items`, trading rank for unlikeness.

    Each step takes the candidate with the least (1 - d) rank / WINDOW + d likeness, where likeness is
    to the nearest item already taken. A longer list therefore starts with the shorter one.
    """
    count = min(count, len(items))
    order = np.arange(len(items)).astype(np.int32)
    nearest, compared = np.zeros(len(items)), np.zeros(len(items), np.int32)
    for step in range(count):
        best, least = step, np.inf
        for at in range(step, min(step + WINDOW, len(items))):
            n = order[at]
            for taken in range(max(compared[n], step - WINDOW), step):
                alike = likeness(side, row_of(side, items[n]), row_of(side, items[order[taken]]))
                nearest[n] = max(nearest[n], alike)
            compared[n] = step
            cost = (1 - diversity) * (at - step) / WINDOW + diversity * nearest[n]
            if cost < least:
                best, least = at, cost
        for at in range(best, step, -1):
            order[at], order[at - 1] = order[at - 1], order[at]
    return order[:count]
