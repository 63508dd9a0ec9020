"""A catalogue, filled and asked without a database."""

import numpy as np

from penchant.items import Item, ItemColumns
from penchant.recommender.catalogue.filters import Condition, Filter
from penchant.recommender.steps import finish


def item(key, **fields):
    return Item.blank(key, str(key), 0)._replace(**fields)


def update(catalogue, size, items):
    catalogue.update(size, ItemColumns.of_items(items))


def where(*conditions):
    return Filter(conditions=tuple(map(Condition.parse, conditions)))


def passing(catalogue, wanted):
    """Return the keys that a request would be allowed."""
    return np.flatnonzero(finish(catalogue.passing(wanted))).tolist()
