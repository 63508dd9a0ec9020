from typing import Annotated, Any

from fastapi import Query

from penchant.recommender.lists import ListOptions, Plan
from penchant.service.dependencies import Fresh, Scoring
from penchant.service.http.problems import Problem
from penchant.service.http.routing import Router, needs
from penchant.service.live.reading import Reading
from penchant.service.schemas.fields import Id
from penchant.service.schemas.requests import (
    Candidates,
    ListRequest,
    PersonalRequest,
    PopularRequest,
    Visitor,
)
from penchant.service.schemas.responses import ItemList, SimilarList, UserList
from penchant.store.api_keys import Right

router = Router(tags=["lists"])


@router.get("/recommend/{user}", **needs(Right.read))
async def recommend(user: Id, asked: Annotated[PersonalRequest, Query()], reading: Scoring) -> UserList:
    """What to show the user next. An unknown user gets what is popular and trending."""
    plan = reading.recommender.lists.for_user(await reading.person(user), asked.options)
    return {"user": user, **await _respond(reading, plan, asked.options, asked.k)}


@router.post("/recommend", **needs(Right.public))
async def recommend_to_visitor(visitor: Visitor, reading: Scoring) -> ItemList:
    """A list for a visitor's ratings or a cart's items. Nothing is stored."""
    ratings, scale = [(one.item, one.rating) for one in visitor.ratings], reading.recommender.scale
    for position, (_, rating) in enumerate(ratings):
        if rating not in scale:
            raise Problem.off_scale(f"ratings[{position}].rating", scale)
    plan = reading.recommender.lists.for_visitor(ratings, visitor.items, visitor.options)
    return await _respond(reading, plan, visitor.options, visitor.k + len(ratings) + len(visitor.items))


@router.post("/rank", **needs(Right.read))
async def rank(candidates: Candidates, reading: Scoring) -> UserList:
    """Your own candidates, in the user's order. Unknown items come last."""
    person, items = await reading.person(candidates.user), candidates.items
    plan = reading.recommender.lists.among(person, items, reading.is_unknown, candidates.options)
    return {"user": candidates.user, **await _respond(reading, plan, candidates.options, len(items))}


@router.get("/similar/{item}", **needs(Right.public))
async def list_similar(item: Id, asked: Annotated[ListRequest, Query()], reading: Scoring) -> SimilarList:
    """Items that the same people chose, then those with like titles and categories, then popular ones."""
    lists = reading.recommender.lists
    # Within the plan, this would keep other requests from making their filters' masks.
    await reading.scheduler.start(lists.index_for_similar(item))
    plan = lists.similar(item, asked.options)
    return {"item": item, **await _respond(reading, plan, asked.options, asked.k)}


@router.get("/popular", **needs(Right.public))
async def list_popular(asked: Annotated[PopularRequest, Query()], reading: Scoring) -> ItemList:
    """Items that many people chose and liked, or with `days`, those most picked lately."""
    most_picked = await reading.most_picked(asked.days) if asked.days else None
    return await _respond(
        reading, reading.recommender.lists.popular(most_picked, asked.options), asked.options, asked.k
    )


@router.get("/latest", **needs(Right.public))
async def list_latest(asked: Annotated[ListRequest, Query()], reading: Fresh) -> ItemList:
    """The items that were added last."""
    lists = reading.recommender.lists
    plan = lists.latest(await reading.scheduler.newest_first(lists.by_time), asked.options)
    return await _respond(reading, plan, asked.options, asked.k)


async def _respond(reading: Reading, plan: Plan, options: ListOptions, entries: int) -> ItemList:
    """`entries` is how many items the request and its answer hold, apart from those that it excludes."""
    catalogue = reading.recommender.catalogue
    found = await reading.scheduler.make(plan, catalogue, options.filter, entries + len(options.exclude))
    items: list[Any] = [
        {"item": item, "title": title, "score": score, "rating": rating}
        for item, title, score, rating in zip(
            found.items, found.titles, found.scores, found.ratings, strict=True
        )
    ]
    if found.sources:
        for item, source in zip(items, found.sources, strict=True):
            item["source"] = source
    if found.causes and found.reasons:
        for item, causes, reason in zip(items, found.causes, found.reasons, strict=True):
            item["because"], item["reason"] = [cause._asdict() for cause in causes], reason
    return {"items": items, "source": found.source, "model_version": reading.version, "stale": reading.stale}
