"""A worker's catalogue, filled and asked without a database."""

import asyncio

import numpy as np

from penchant.items import Item
from penchant.recommender.catalogue.filters import Condition, Filter
from penchant.store.catalogue import ItemColumns, to_row


def item(key, **fields):
    return Item(key, str(key), None, [], None, False, {}, 0)._replace(**fields)


def update(catalogue, size, items):
    catalogue.update(size, ItemColumns.of([(*to_row(one), None) for one in items]))


def where(*conditions):
    return Filter(conditions=tuple(map(Condition.parse, conditions)))


def passing(catalogue, wanted):
    """Return the keys that a request would be allowed."""

    async def ask():
        await catalogue.prepare(wanted)
        return catalogue.allowed(wanted)

    return np.flatnonzero(asyncio.run(ask())).tolist()
