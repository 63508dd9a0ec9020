from collections.abc import Sequence
from typing import Annotated

from fastapi import Query

from penchant.items import Edit
from penchant.items import Item as StoredItem
from penchant.service.answers import items
from penchant.service.answers.pages import read_page
from penchant.service.dependencies import Fresh, Writer
from penchant.service.http.problems import Problem
from penchant.service.http.routing import Router, needs
from penchant.service.live.commits import Commits
from penchant.service.schemas.fields import Id
from penchant.service.schemas.requests import PageOptions, SearchOptions
from penchant.service.schemas.responses import (
    Deleted,
    FoundItems,
    Item,
    ItemDetails,
    ItemRating,
    ItemRatings,
    Receipt,
)
from penchant.service.schemas.writes import Batch, ItemFields, ItemName, NamedItemFields
from penchant.store import catalogue, erasure, ratings
from penchant.store.api_keys import Right
from penchant.times import moment

router = Router(tags=["items"])


@router.get("/items", **needs(Right.read))
async def search_items(options: Annotated[SearchOptions, Query()], reading: Fresh) -> FoundItems:
    """Items by the words of their titles or by id, hidden ones too, the most rated first."""
    return {"items": await items.search(reading, options), "stale": reading.stale}


@router.get("/items/{item}", **needs(Right.read))
async def get_item(item: Id, reading: Fresh) -> ItemDetails:
    """The item's entry in the catalogue."""
    if (key := reading.catalogue.keys.get(item)) is None:
        raise Problem(404, "item: there is no item with this id.")
    return items.details(reading, key)


@router.get("/items/{item}/ratings", **needs(Right.read))
async def list_item_ratings(
    item: Id, options: Annotated[PageOptions, Query()], reading: Fresh
) -> ItemRatings:
    """The item's ratings, newest first."""
    lines, cursor = await read_page(reading, ratings.item_ratings, reading.catalogue.keys.get(item), options)
    page: list[ItemRating] = [
        {"user": id, "rating": value, "rated_at": moment(at)} for _, id, value, at in lines
    ]
    return {"item": item, "ratings": page, "next_cursor": cursor}


@router.put("/items/{item}", **needs(Right.write))
async def put_item(item: Id, fields: ItemFields, writer: Writer) -> Item:
    """Create or replace the entry. Fields that are left out are cleared, except `hidden` and `added_at`."""
    return items.stored((await _edit(writer, [fields.edit(item, replace=True)]))[0])


@router.patch("/items/{item}", **needs(Right.write))
async def patch_item(item: Id, fields: ItemFields, writer: Writer) -> Item:
    """Create the entry or change the given fields. Attributes are merged, and null removes one."""
    return items.stored((await _edit(writer, [fields.edit(item, replace=False)]))[0])


@router.delete("/items/{item}", **needs(Right.write))
async def erase_item(item: Id, writer: Writer) -> Deleted:
    """Erase the item with its ratings. To keep those, hide it instead."""
    return {"deleted": await writer.alone(erasure.erase_items, [item])}


@router.put("/items", **needs(Right.write))
async def put_items(body: Batch[NamedItemFields], writer: Writer) -> Receipt:
    """Create or replace many entries, all or none."""
    await _edit(writer, [row.edit(row.item, replace=True) for row in body])
    return {"accepted": len(body), "ignored": 0}


@router.patch("/items", **needs(Right.write))
async def patch_items(body: Batch[NamedItemFields], writer: Writer) -> Receipt:
    """Create or change many entries, all or none."""
    await _edit(writer, [row.edit(row.item, replace=False) for row in body])
    return {"accepted": len(body), "ignored": 0}


@router.post("/items/delete", **needs(Right.write))
async def erase_items(body: Batch[ItemName], writer: Writer) -> Deleted:
    """Erase many items with their ratings, all or none."""
    return {"deleted": await writer.alone(erasure.erase_items, [row.item for row in body])}


async def _edit(writer: Commits, edits: Sequence[Edit]) -> list[StoredItem]:
    try:
        return await writer.alone(catalogue.edit, edits)
    except catalogue.TooManyAttributes as error:
        raise Problem.in_field("attributes", str(error)) from None
