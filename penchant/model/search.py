"""Top-K search. It skips only items that provably cannot enter the list."""

import math
import sys

import numpy as np

from penchant.arrays import Floats, Keys, Mask
from penchant.model.blocks import BLOCK, ROUNDING, SHIFT, BlockBounds, rating_bound
from penchant.model.ensemble import (
    Ensemble,
    FactorTable,
    ask_for_row,
    deviation,
    mixed_rating,
    rating,
    row_of,
    shown_rating,
)
from penchant.model.heap import offer, reset, settle
from penchant.model.histories import UserHistories
from penchant.model.item_graph import ItemGraph, is_muted, links_from, strength
from penchant.model.vectors import LANES, clear, inlined, kernel, peek, poke, prefetch

# The chance of meeting an item that is newer than the model.
UNMET = 1e-12
# Where nothing stands a chance of being liked, the chance of meeting still orders the list.
_LEAST_CHANCE = 1e-9
# Most links lead into these first blocks, which are cleared without asking.
_NEAR_BLOCKS = 128
# Once the mask has refused this many more places than `_RARE` for each that it let pass, it is a sparse one.
_REFUSALS, _RARE = 4096, 32
# By rating, an item's row is asked for this many places before it is needed.
_AHEAD = 12


@inlined
def _liking(
    ensemble: Ensemble, links: ItemGraph, users: FactorTable, user: int, item: int, shifts: Floats
) -> float:
    """Return Φ((prediction - threshold) / deviation) ** pickiness, which is at most 1."""
    margin = rating(ensemble, users, user, item, shifts) - links.liked_from
    chance = 0.5 * math.erfc(-margin / (math.sqrt(2) * deviation(ensemble, users, user, item)))
    return max(chance, _LEAST_CHANCE) ** links.pickiness  # type: ignore[no-any-return]


@inlined
def _falls_short(ensemble: Ensemble, users: FactorTable, user: int, item: int, least: float) -> bool:
    """Whether a trained item is rated below `least` even without its ceiling, which most are."""
    row = row_of(ensemble.items, item)
    return ensemble.items.totals[row] > 0 and mixed_rating(ensemble, users, user, row) < least - ROUNDING


@inlined
def _meeting(links: ItemGraph, pull: Floats, place: int, linked: bool) -> float:
    if is_muted(links, place):
        return UNMET
    return peek(links.base, place) + (max(peek(pull, place), 0.0) if linked else 0.0)  # type: ignore[no-any-return]


@inlined
def _is_barred(barred: np.ndarray, item: int) -> bool:
    return barred[item >> 3] >> (item & 7) & 1 == 1  # type: ignore[no-any-return]


@inlined
def _any_reaches(pull: Floats, first: int, least: float) -> bool:
    threshold, found = np.float32(least), False
    for place in range(BLOCK):
        found |= peek(pull, first + place) >= threshold
    return found


@kernel
def _blocks_with_any(links: ItemGraph, allowed: Mask, blocks: int) -> Mask:
    """Return, for each block of places, whether it has an allowed item."""
    found, flags = np.zeros(blocks, np.bool_), allowed.view(np.uint8)
    for first in range(0, len(allowed), 4 * BLOCK):
        last, some = min(first + 4 * BLOCK, len(allowed)), np.uint8(0)
        for item in range(first, last):
            some = max(some, peek(flags, item))
        for item in range(first, last if some else first):
            if allowed[item]:
                found[(links.places[item] if item < len(links.order) else item) >> SHIFT] = True
    return found


@inlined
def _ask_for_links(links: ItemGraph, met: Keys, n: int) -> None:
    """Start to load the links of an item that comes soon after the n-th."""
    first, last = links_from(links, met[min(n + 2, len(met) - 1)])
    for link in range(first, last, LANES):
        prefetch(links.targets, link)
        prefetch(links.weights, link)


@kernel
def _spread(links: ItemGraph, met: Keys, values: Floats, min_support: int) -> tuple[Floats, Mask]:
    """Return the history's pull on each place, and the blocks for which it has been written."""
    blocks = (len(links.order) >> SHIFT) + 1
    pull, touched = np.empty(blocks << SHIFT, np.float32), np.zeros(blocks, np.bool_)
    near = min(blocks, _NEAR_BLOCKS) if len(met) else 0
    clear(pull, 0, near << SHIFT)
    for block in range(near):
        touched[block] = True
    for n in range(len(met)):
        _ask_for_links(links, met, n)
        first, last = links_from(links, met[n])
        scale, farthest = np.float32(strength(links, values, n)), np.int32(0)
        for link in range(first, last if near < blocks else first):
            farthest = max(farthest, peek(links.targets, link))
        if farthest >> SHIFT >= near:
            for link in range(first, last):
                block = peek(links.targets, link) >> SHIFT
                if not touched[block]:
                    touched[block] = True
                    clear(pull, block << SHIFT, BLOCK)
        for link in range(first, last):
            if not min_support or peek(links.support, link) >= min_support:
                place = peek(links.targets, link)
                poke(pull, place, peek(pull, place) + scale * peek(links.weights, link))
    return pull, touched


@kernel
def best_items(
    ensemble: Ensemble,
    links: ItemGraph,
    users: FactorTable,
    user: int,
    met: Keys,
    values: Floats,
    shifts: Floats,
    allowed: Mask,
    dismissed: Keys,
    include_met: bool,
    boxes: BlockBounds,
    by_rating: bool,
    min_support: int,
    low: float,
    high: float,
    ties: Keys,
    budget: int,
    size: int,
) -> tuple[Keys, np.ndarray, np.ndarray, bool]:
    """Return up to `size` allowed items, their scores, their ratings, and whether the budget sufficed.

    By relevance, an item's chance of being met bounds its score, so most are never predicted.
    By rating, a block's box bounds its items' scores.
    """
    barred = np.zeros((len(allowed) >> 3) + 1, np.uint8)
    for excluded in (dismissed, met[:0] if include_met else met):
        for item in excluded:
            if 0 <= item < len(allowed):
                barred[item >> 3] |= 1 << (item & 7)
    # A label is an item's key, under its number in `ties`.
    scores, labels = np.empty(size), np.empty(size, np.int64)
    reset(scores, labels)
    pull, touched = _spread(links, met[:0] if by_rating else met, values, min_support)
    known, end = len(links.order), max(len(links.order), len(allowed))
    stocked, doubt, needs_links = np.ones((end >> SHIFT) + 1, np.bool_), 0, False
    for first in range(0, end, BLOCK):
        linked = first < known and touched[first >> SHIFT]
        if not stocked[first >> SHIFT] or (needs_links and not linked):
            continue
        if by_rating:
            wanted = rating_bound(ensemble, boxes, users, user, first >> SHIFT) >= scores[0]
        else:
            lack = scores[0] * (1 - ROUNDING) - (links.base[first] if first < known else UNMET)
            # The base only falls from here on, and the score to beat only rises.
            needs_links = lack > 0
            wanted = not needs_links or (linked and _any_reaches(pull, first, lack))
        if not wanted:
            continue
        if budget < 0:
            break
        if doubt > _REFUSALS:
            stocked, doubt = _blocks_with_any(links, allowed, len(stocked)), -end
        for place in range(first, min(first + BLOCK, end)):
            item, meet = place, UNMET
            if by_rating and place + _AHEAD < known:
                ask_for_row(ensemble.items, peek(links.order, place + _AHEAD))
            if place < known:
                item, meet = peek(links.order, place), _meeting(links, pull, place, linked)
            if not by_rating and meet < scores[0]:
                continue
            if item >= len(allowed) or not allowed[item]:
                doubt += 1
                continue
            doubt -= _RARE
            if _is_barred(barred, item):
                continue
            budget -= 1
            if not by_rating:
                score = meet * _liking(ensemble, links, users, user, item, shifts)
            elif _falls_short(ensemble, users, user, item, scores[0]):
                continue
            else:
                score = rating(ensemble, users, user, item, shifts)
            offer(scores, labels, score, (ties[item] << 32 if item < len(ties) else 0) | item)
    found = settle(scores, labels)
    items, ratings = np.empty(found, np.int32), np.empty(found)
    for n in range(found):
        items[n] = labels[n] & 0xFFFFFFFF
        ratings[n] = shown_rating(ensemble, users, user, items[n], shifts, low, high)
    return items, scores[:found], ratings, budget >= 0


@kernel
def best_for_each(
    ensemble: Ensemble,
    links: ItemGraph,
    side: FactorTable,
    shelves: UserHistories,
    users: Keys,
    shifts: Floats,
    allowed: Mask,
    boxes: BlockBounds,
    by_rating: bool,
    low: float,
    high: float,
    size: int,
) -> tuple[Keys, np.ndarray, np.ndarray]:
    """Return `best_items` for users as they were at training, as rows that are padded with the key -1."""
    items, scores = np.full((len(users), size), -1, np.int32), np.zeros((len(users), size))
    ratings = np.zeros_like(scores)
    rated, values, seen, dismissed = shelves
    for n in range(len(users)):
        user = row_of(side, users[n])
        first, last = rated.offsets[user], rated.offsets[user + 1]
        met = np.concatenate(
            (rated.items[first:last], seen.items[seen.offsets[user] : seen.offsets[user + 1]])
        )
        refused = dismissed.items[dismissed.offsets[user] : dismissed.offsets[user + 1]]
        asked = ensemble, links, side, user, met, values[first:last], shifts
        found, its_scores, its_ratings, _ = best_items(
            *asked, allowed, refused, False, boxes, by_rating, 0, low, high, users[:0], sys.maxsize, size
        )
        for rank in range(len(found)):
            items[n, rank], scores[n, rank], ratings[n, rank] = (
                found[rank],
                its_scores[rank],
                its_ratings[rank],
            )
    return items, scores, ratings


@kernel
def scores_of(
    ensemble: Ensemble,
    links: ItemGraph,
    users: FactorTable,
    user: int,
    met: Keys,
    values: Floats,
    shifts: Floats,
    items: Keys,
    by_rating: bool,
) -> np.ndarray:
    """Return the score that `best_items` gives to each of `items`."""
    scores = np.empty(len(items))
    pull, touched = _spread(links, met[:0] if by_rating else met, values, 0)
    for n, item in enumerate(items):
        if by_rating:
            scores[n] = rating(ensemble, users, user, item, shifts)
            continue
        meet = UNMET
        if 0 <= item < len(links.order):
            place = links.places[item]
            meet = _meeting(links, pull, place, touched[place >> SHIFT])
        scores[n] = meet * _liking(ensemble, links, users, user, item, shifts)
    return scores
