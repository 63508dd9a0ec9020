"""Lists that involve no user: popular, latest and similar items."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from penchant.arrays import NO_KEYS, Keys, Mask
from penchant.model.paging import fill_page
from penchant.model.query import OverBudget, Query, Ranked
from penchant.recommender.catalogue.likeness import Likeness
from penchant.recommender.loaded_model import LoadedModel
from penchant.service.answers.listing import answer, described, query_for, steps_of
from penchant.service.live.lanes import search
from penchant.service.live.reading import Reading
from penchant.service.schemas.requests import ListOptions, PopularOptions
from penchant.service.schemas.responses import ItemList, ListSource

# Returns up to so many of the best items within a mask, with scores that are not negative.
Tier: TypeAlias = Callable[[int, Mask], Ranked]
# Looking up this many items in a mask takes as long as a prediction.
_LOOKUPS_A_STEP = 8


async def popular(reading: Reading, options: PopularOptions) -> ItemList:
    trend = await reading.trend(options.days) if options.days else None
    query, public = await query_for(reading, options), reading.public

    def recent(size: int, allowed: Mask) -> Ranked:
        assert trend
        # The count may be older than a deletion.
        return _best_of(trend, query, size, allowed & public.is_met[: len(allowed)] if public else allowed)

    return await _from_tiers(reading, query, {"recent": recent} if trend else {})


async def latest(reading: Reading, options: ListOptions) -> ItemList:
    catalogue = reading.public or reading.catalogue
    order = await catalogue.by_time.newest_first()
    query, added_at = await query_for(reading, options), catalogue.added_at

    def find(size: int) -> Ranked:
        items = order[_first_allowed(order, size, query.allowed, query.budget)]
        return Ranked(items, added_at[items] / 1000)

    return answer(reading, described(reading, await _page(reading, find, query)), "latest")


async def similar(reading: Reading, item: str, options: ListOptions) -> ItemList:
    catalogue, edition = reading.catalogue, reading.edition
    key = reading.item_key(item)
    if is_described := key is not None and bool(catalogue.titles[key] or catalogue.categories(key)):
        await catalogue.by_word.build()
        await catalogue.by_category.build()
    query, steps = await query_for(reading, options), 0
    tiers: dict[ListSource, Tier] = {}
    if key is not None:
        query.allowed = query.allowed.copy()
        query.allowed[key] = False
        if edition:
            tiers["co_rating"] = partial(_best_of, edition.model.similar(key), query)
        if is_described:
            size = int(np.count_nonzero(reading.public.exists)) if reading.public else None
            likeness = Likeness(catalogue, key, size, query.ties)
            tiers["content"] = partial(_most_alike, likeness, edition, query.ties)
            steps = likeness.steps
    return await _from_tiers(reading, query, tiers, steps)


async def _from_tiers(
    reading: Reading, query: Query, tiers: dict[ListSource, Tier], steps: int = 0
) -> ItemList:
    """Fill a list from each tier in turn, and last from the popular items.

    A score's whole part counts the tiers below its own, so that scores fall all along the list.
    """
    if reading.edition:
        tiers["popular"] = partial(_most_popular, reading.edition, query)

    def find(size: int) -> Ranked:
        allowed, items, scores = query.allowed, NO_KEYS, np.empty(0)
        for level, tier in zip(reversed(range(len(tiers))), tiers.values(), strict=True):
            found = tier(size - len(items), allowed)
            items = np.concatenate((items, found.items))
            scores = np.concatenate((scores, level + found.scores / (1 + found.scores)))
            if len(items) == size:
                break
            if len(found.items):
                allowed = allowed.copy()
                allowed[found.items] = False
        return Ranked(items, scores)

    listed, sources = described(reading, await _page(reading, find, query, steps)), list(reversed(tiers))
    for one in listed:
        one["source"] = sources[int(one["score"])]
    if_empty: ListSource = "popular" if reading.edition else "no_model"
    return answer(reading, listed, listed[0]["source"] if listed else if_empty)


async def _page(reading: Reading, find: Callable[[int], Ranked], query: Query, steps: int = 0) -> Ranked:
    factors = reading.edition and reading.edition.model.ensemble.items
    return await search(steps + steps_of(query), query, fill_page, find, query, factors)


def _most_popular(edition: LoadedModel, query: Query, size: int, allowed: Mask) -> Ranked:
    plain = Query(size, allowed, ties=query.ties, budget=query.budget)
    return edition.model.recommend(edition.stranger, plain, edition.new_items.shifts)


def _most_alike(
    likeness: Likeness, edition: LoadedModel | None, ties: Keys, size: int, allowed: Mask
) -> Ranked:
    items, scores = likeness.within(allowed)
    among_equals = [ties[items]] if len(ties) else []
    if edition:
        among_equals.append(-edition.popularity(items))
    order = np.lexsort((*among_equals, -scores))[:size]
    return Ranked(items[order], scores[order])


def _best_of(ranked: Ranked, query: Query, size: int, allowed: Mask) -> Ranked:
    return ranked.take(_first_allowed(ranked.items, size, allowed, query.budget))


def _first_allowed(order: Keys, size: int, allowed: Mask, budget: int) -> np.ndarray:
    """Return the places of the first allowed items, looking no further into a long order than needed."""
    reach = 4 * size
    while True:
        head = order[:reach]
        if len(head) > _LOOKUPS_A_STEP * budget:
            raise OverBudget
        passes = allowed.take(head, mode="clip") & (head < len(allowed)) if len(allowed) else allowed
        places = passes.nonzero()[0]
        if len(places) >= size or reach >= len(order):
            return places[:size]
        reach *= 8
