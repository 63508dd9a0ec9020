"""The catalogue's entries, as the routes show them."""

import numpy as np

from penchant import items
from penchant.arrays import Keys
from penchant.recommender.loaded_model import LoadedModel
from penchant.service.live.lanes import compute
from penchant.service.live.reading import Reading
from penchant.service.schemas.requests import SearchOptions
from penchant.service.schemas.responses import Item, ItemDetails
from penchant.times import moment

_ITEMS_A_TURN = 100


def stored(item: items.Item) -> Item:
    return {
        "item": item.id,
        "title": item.title,
        "categories": item.categories,
        "group": item.group,
        "hidden": item.hidden,
        "attributes": item.attributes,
        "added_at": moment(item.added_at),
    }


def details(reading: Reading, key: int) -> ItemDetails:
    count, rating = 0, None
    if edition := reading.edition:
        count = edition.rating_count(key)
        rating = edition.model.predict(-1, key, edition.new_items.shifts).rating
    return {**stored(reading.catalogue.item(key)), "rating_count": count, "rating": rating}


def _most_rated(edition: LoadedModel, keys: Keys, size: int) -> Keys:
    """Return the `size` most rated of the rising keys, in order."""
    ranks = keys - (edition.popularity(keys).astype(np.int64) << 32)
    return np.sort(np.partition(ranks, size)[:size] if size < len(ranks) else ranks).astype(np.int32)


async def search(reading: Reading, options: SearchOptions) -> list[ItemDetails]:
    catalogue, text = reading.catalogue, options.q.strip()
    keys = await catalogue.by_word.search(text) if text else np.flatnonzero(catalogue.exists).astype(np.int32)
    if edition := reading.edition:
        keys = await compute(len(keys) // 4, _most_rated, edition, keys, options.offset + options.limit)
        # Some may have been deleted meanwhile.
        keys = keys[catalogue.exists[keys]]
    if (named := catalogue.keys.get(options.q)) is not None:
        keys = np.concatenate(([named], keys[keys != named]))
    page, found = keys[options.offset : options.offset + options.limit], []
    for start in range(0, len(page), _ITEMS_A_TURN):
        await reading.take_turn(len(page))
        some = page[start : start + _ITEMS_A_TURN]
        # Some may have been deleted meanwhile.
        found += [details(reading, key) for key in some[catalogue.exists[some]].tolist()]
    return found
