"""What a Recommender without a database keeps in its place: users' ids, and ratings since the fit."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.interactions import History
from penchant.items import Item
from penchant.model.model import Model
from penchant.recommender.new_items import RATINGS_A_NEW_ITEM


class Contents(NamedTuple):
    """All that such a Recommender is made from."""

    model: Model
    metrics: dict[str, dict[str, float]]
    pair_names: list[str]  # of the fitted frame's columns of users and of items
    user_ids: list[str]  # by key, as are the items
    items: list[Item]
    ratings: list[tuple[int, int, float]]  # since the fit: the user, the item and the value


class Journal:
    def __init__(self, user_ids: list[str]) -> None:
        self.user_ids = user_ids  # by key
        self.revision = 0
        self._by_user: defaultdict[int, dict[int, float]] = defaultdict(dict)
        # Each item's raters, in the order of their latest ratings.
        self._by_item: defaultdict[int, dict[int, float]] = defaultdict(dict)

    def __iter__(self) -> Iterator[tuple[int, int, float]]:
        """Yield the user, item and value of each rating, in an order that gives this journal again."""
        return ((user, item, value) for item, by in self._by_item.items() for user, value in by.items())

    def add(self, user: int, item: int, value: float) -> None:
        self._by_item[item].pop(user, None)
        self._by_user[user][item] = self._by_item[item][user] = value
        self.revision += 1

    def history(self, user: int, at_fit: History) -> History:
        rated = dict(zip(at_fit.items.tolist(), at_fit.values.tolist(), strict=True)) | self._by_user[user]
        items = sorted(rated)
        values = np.array([rated[item] for item in items], np.float32)
        return replace(at_fit, items=np.array(items, np.int32), values=values)

    def ratings_of(self, items: list[int]) -> tuple[Keys, Keys, Floats]:
        """Return the items, users and values of these items' earliest ratings."""
        rows = [
            (item, *one) for item in items for one in islice(self._by_item[item].items(), RATINGS_A_NEW_ITEM)
        ]
        keys, users, values = zip(*sorted(rows), strict=True)
        return np.array(keys, np.int32), np.array(users, np.int32), np.array(values, np.float32)
