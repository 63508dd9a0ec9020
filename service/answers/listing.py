"""What all lists share: the step from a request's options to a search, and from keys to an answer."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from penchant.arrays import Keys
from penchant.model.model import Profile
from penchant.model.query import Query, Ranked
from service.catalogue.catalogue import Catalogue
from service.catalogue.filters import NO_FILTER
from service.live.reading import Reading
from service.schemas.answers import ItemList, ListedItem, ListSource
from service.schemas.questions import ListOptions

Result = TypeVar("Result")
# A search with more steps than this may take a millisecond, and is worth the move to a thread.
_STEPS_ON_THE_LOOP = 20_000


async def query_for(catalogue: Catalogue, options: ListOptions) -> Query:
    if options.filter != NO_FILTER:
        await catalogue.prepare(options.filter)
    allowed = catalogue.allowed(options.filter)
    if options.exclude:
        allowed = allowed.copy()
        allowed[keys_of(catalogue, options.exclude)] = False
    groups = catalogue.groups if options.one_per_group else None
    return Query(options.k, allowed, options.offset, groups=groups, diversity=options.diversity)


def keys_of(catalogue: Catalogue, items: Iterable[str]) -> Keys:
    """Return the keys of those items that are known."""
    return np.array([catalogue.keys[item] for item in items if item in catalogue.keys], np.int32)


def steps_of(query: Query) -> int:
    """Estimate a search's work, in predictions."""
    return (query.offset + query.k) * (100 if query.diversity else 10)


async def compute(steps: int, work: Callable[..., Result], *arguments: Any) -> Result:
    return work(*arguments) if steps <= _STEPS_ON_THE_LOOP else await asyncio.to_thread(work, *arguments)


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
