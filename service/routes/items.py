from collections.abc import Sequence
from typing import Annotated

import numpy as np
from fastapi import Query

from penchant.items import Edit
from penchant.items import Item as StoredItem
from penchant.recommender.recommender import Recommender
from penchant.service.dependencies import Fresh, Writer
from penchant.service.http.problems import Problem
from penchant.service.http.routing import Router, needs
from penchant.service.live.commits import Commits
from penchant.service.live.scheduling import compute
from penchant.service.routes.pages import read_page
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
_ITEMS_A_TURN = 100


@router.get("/items", **needs(Right.read))
async def search_items(options: Annotated[SearchOptions, Query()], reading: Fresh) -> FoundItems:
    """Items by the words of their titles or by id, hidden ones too, the most rated first."""
    recommender, scheduler, text = reading.recommender, reading.scheduler, options.q.strip()
    catalogue, end = recommender.catalogue, options.offset + options.limit
    if text:
        keys = await scheduler.finish(catalogue.by_word.search(text))
    else:
        keys = np.flatnonzero(catalogue.exists).astype(np.int32)
    if recommender.loaded:
        keys = await compute(len(keys) // 4, recommender.loaded.most_rated, keys, end)
        # After any wait, some may have been deleted.
        keys = keys[catalogue.exists[keys]]
    if (named := catalogue.keys.get(options.q)) is not None:
        keys = np.concatenate(([named], keys[keys != named]))
    page, found = keys[options.offset : end], []
    for start in range(0, len(page), _ITEMS_A_TURN):
        await scheduler.take_turn(len(page))
        some = page[start : start + _ITEMS_A_TURN]
        found += [_details(recommender, key) for key in some[catalogue.exists[some]].tolist()]
    return {"items": found, "stale": reading.stale}


@router.get("/items/{item}", **needs(Right.read))
async def get_item(item: Id, reading: Fresh) -> ItemDetails:
    """The item's entry in the catalogue."""
    if (key := reading.recommender.catalogue.keys.get(item)) is None:
        raise Problem(404, "item: there is no item with this id.")
    return _details(reading.recommender, key)


@router.get("/items/{item}/ratings", **needs(Right.read))
async def list_item_ratings(
    item: Id, options: Annotated[PageOptions, Query()], reading: Fresh
) -> ItemRatings:
    """The item's ratings, newest first."""
    lines, cursor = await read_page(
        reading, ratings.item_ratings, reading.recommender.catalogue.keys.get(item), options
    )
    page: list[ItemRating] = [
        {"user": id, "rating": value, "rated_at": moment(at)} for _, id, value, at in lines
    ]
    return {"item": item, "ratings": page, "next_cursor": cursor}


@router.put("/items/{item}", **needs(Right.write))
async def put_item(item: Id, fields: ItemFields, writer: Writer) -> Item:
    """Create or replace the entry. Fields that are left out are cleared, except `hidden` and `added_at`."""
    return _entry((await _edit(writer, [fields.edit(item, replace=True)]))[0])


@router.patch("/items/{item}", **needs(Right.write))
async def patch_item(item: Id, fields: ItemFields, writer: Writer) -> Item:
    """Create the entry or change the given fields. Attributes are merged, and null removes one."""
    return _entry((await _edit(writer, [fields.edit(item, replace=False)]))[0])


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


def _entry(item: StoredItem) -> Item:
    return {
        "item": item.id,
        "title": item.title,
        "categories": item.categories,
        "group": item.group,
        "hidden": item.hidden,
        "attributes": item.attributes,
        "added_at": moment(item.added_at),
    }


def _details(recommender: Recommender, key: int) -> ItemDetails:
    item, count, rating = recommender.catalogue.item(key), 0, None
    if recommender.loaded and recommender.predictor.has_model:
        count, rating = (
            recommender.loaded.rating_count(key),
            recommender.predictor.predict("", -1, item.id).rating,
        )
    return {**_entry(item), "rating_count": count, "rating": rating}
