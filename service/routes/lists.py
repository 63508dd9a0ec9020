from typing import Annotated

from fastapi import Query

from penchant.service.answers import personal, public
from penchant.service.dependencies import Fresh, Scoring
from penchant.service.http.routing import Router, needs
from penchant.service.schemas.fields import Id
from penchant.service.schemas.requests import (
    Candidates,
    ListOptions,
    PersonalOptions,
    PopularOptions,
    Visitor,
)
from penchant.service.schemas.responses import ItemList, SimilarList, UserList
from penchant.store.api_keys import Right

router = Router(tags=["lists"])


@router.get("/recommend/{user}", **needs(Right.read))
async def recommend(user: Id, options: Annotated[PersonalOptions, Query()], reading: Scoring) -> UserList:
    """What to show the user next. An unknown user gets popular items."""
    return {"user": user, **await personal.for_user(reading, user, options)}


@router.post("/recommend", **needs(Right.public))
async def recommend_to_visitor(visitor: Visitor, reading: Scoring) -> ItemList:
    """A list for a visitor's ratings or a cart's items. Nothing is stored."""
    return await personal.for_visitor(reading, visitor)


@router.post("/rank", **needs(Right.read))
async def rank(candidates: Candidates, reading: Scoring) -> UserList:
    """Your own candidates, in the user's order. Unknown items come last."""
    return {"user": candidates.user, **await personal.among_candidates(reading, candidates)}


@router.get("/similar/{item}", **needs(Right.public))
async def list_similar(item: Id, options: Annotated[ListOptions, Query()], reading: Scoring) -> SimilarList:
    """Items that the same people chose, then those with like titles and categories, then popular ones."""
    return {"item": item, **await public.similar(reading, item, options)}


@router.get("/popular", **needs(Right.public))
async def list_popular(options: Annotated[PopularOptions, Query()], reading: Scoring) -> ItemList:
    """Items that many people met and liked, or with `days`, those most met lately."""
    return await public.popular(reading, options)


@router.get("/latest", **needs(Right.public))
async def list_latest(options: Annotated[ListOptions, Query()], reading: Fresh) -> ItemList:
    """The items that were added last."""
    return await public.latest(reading, options)
