"""What all lists share: the step from a request's options to a search, and from keys to an answer."""

from collections.abc import Iterable

import numpy as np

from penchant.arrays import NO_KEYS, Keys
from penchant.model.model import Profile
from penchant.model.query import STEPS_AN_ENTRY, Query, Ranked
from penchant.recommender.catalogue.filters import NO_FILTER
from penchant.service.live.reading import ENTRIES_A_TURN, Reading
from penchant.service.schemas.requests import ListOptions
from penchant.service.schemas.responses import ItemList, ListedItem, ListSource

# Diversity compares each entry of a list with many of the others.
_STEPS_A_DIVERSE_ENTRY = 100


async def query_for(reading: Reading, options: ListOptions, entries: int | None = None) -> Query:
    """`entries` is how many items the request and its answer hold, if that is not `k`."""
    catalogue, public = reading.catalogue, reading.public
    if (entries := (options.k if entries is None else entries) + len(options.exclude)) >= ENTRIES_A_TURN:
        await reading.take_turn(entries)
    if options.filter != NO_FILTER:
        await catalogue.prepare(options.filter)
    allowed = catalogue.allowed(options.filter)
    if public:
        allowed = allowed & public.exists
    if options.exclude:
        allowed = allowed.copy()
        allowed[keys_of(reading, options.exclude)] = False
    groups, ties = catalogue.groups if options.one_per_group else None, public.ties if public else NO_KEYS
    return Query(options.k, allowed, options.offset, groups, diversity=options.diversity, ties=ties)


def keys_of(reading: Reading, items: Iterable[str]) -> Keys:
    """Return the keys of those items that are known."""
    return np.array([key for key in map(reading.item_key, items) if key is not None], np.int32)


def steps_of(query: Query, entries: int | None = None) -> int:
    """Estimate the least work for a list, which by default goes to the end of the page."""
    entries = query.offset + query.k if entries is None else entries
    return entries * (_STEPS_A_DIVERSE_ENTRY if query.diversity else STEPS_AN_ENTRY)


def described(reading: Reading, ranked: Ranked, profile: Profile | None = None) -> list[ListedItem]:
    """Name the items, each with the rating that the person, or else a stranger, would give it."""
    if ranked.ratings is not None:
        ratings = ranked.ratings.tolist()
    elif edition := reading.edition:
        estimates = edition.model.predict_many(
            profile or edition.stranger, ranked.items, edition.new_items.shifts
        )
        ratings = estimates[:, 0].tolist()
    else:
        ratings = [reading.scale.at(0.5)] * len(ranked.items)
    ids, titles = (
        reading.catalogue.ids.take(ranked.items).tolist(),
        reading.catalogue.titles.take(ranked.items).tolist(),
    )
    return [
        {"item": id, "title": title, "score": score, "rating": rating}
        for id, title, score, rating in zip(ids, titles, ranked.scores.tolist(), ratings, strict=True)
        # It may have been deleted during a search on a thread.
        if id
    ]


def answer(reading: Reading, items: list[ListedItem], source: ListSource) -> ItemList:
    return {"items": items, "source": source, "model_version": reading.version, "stale": reading.stale}
