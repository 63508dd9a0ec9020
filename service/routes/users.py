from typing import Annotated

from fastapi import Query

from penchant.service.dependencies import Fresh, Writer
from penchant.service.http.routing import Router, needs
from penchant.service.routes.pages import read_page
from penchant.service.schemas.fields import Id
from penchant.service.schemas.requests import PageOptions
from penchant.service.schemas.responses import Deleted, SeenItem, SeenItems, UserRating, UserRatings
from penchant.service.schemas.writes import Batch, UserName
from penchant.store import erasure, ratings
from penchant.store.api_keys import Right
from penchant.times import moment

router = Router(tags=["users"])


@router.get("/users/{user}/ratings", **needs(Right.read))
async def list_user_ratings(
    user: Id, options: Annotated[PageOptions, Query()], reading: Fresh
) -> UserRatings:
    """The user's ratings, newest first. An unknown user has none."""
    lines, cursor = await read_page(
        reading, ratings.user_ratings, reading.recommender.users.key(user), options
    )
    title = reading.recommender.catalogue.title
    page: list[UserRating] = [
        {"item": id, "title": title(key), "rating": value, "rated_at": moment(at)}
        for key, id, value, at in lines
    ]
    return {"user": user, "ratings": page, "next_cursor": cursor}


@router.get("/users/{user}/seen", **needs(Right.read))
async def list_user_seen(user: Id, options: Annotated[PageOptions, Query()], reading: Fresh) -> SeenItems:
    """What the user saw or dismissed, newest first."""
    lines, cursor = await read_page(reading, ratings.user_seen, reading.recommender.users.key(user), options)
    title = reading.recommender.catalogue.title
    page: list[SeenItem] = [
        {"item": id, "title": title(key), "dismissed": bool(value), "seen_at": moment(at)}
        for key, id, value, at in lines
    ]
    return {"user": user, "seen": page, "next_cursor": cursor}


@router.delete("/users/{user}", **needs(Right.write))
async def erase_user(user: Id, writer: Writer) -> Deleted:
    """Erase the user's id, ratings and seen events. It holds at once, and after a rollback."""
    return {"deleted": await writer.alone(erasure.erase_users, [user])}


@router.post("/users/delete", **needs(Right.write))
async def erase_users(body: Batch[UserName], writer: Writer) -> Deleted:
    """Erase many users with their ratings and seen events, all or none."""
    return {"deleted": await writer.alone(erasure.erase_users, [row.user for row in body])}
