"""Every trained user's history, so that a request needs no database."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys, Offsets
from penchant.interactions import History, Interactions


class Rows(NamedTuple):
    """The items of user `u` are `items[offsets[u] : offsets[u + 1]]`."""

    offsets: Offsets
    items: Keys

    def of(self, user: int) -> Keys:
        return (
            self.items[self.offsets.item(user) : self.offsets.item(user + 1)]
            if len(self.items)
            else self.items
        )


class UserHistories(NamedTuple):
    rated: Rows
    values: Floats
    seen: Rows
    dismissed: Rows

    def history(self, user: int) -> History:
        first, last = self.rated.offsets[user : user + 2].tolist()
        rated = self.rated.items[first:last]
        return History(rated, self.values[first:last], self.seen.of(user), self.dismissed.of(user))


def offsets_of(keys: Keys, count: int) -> Offsets:
    """Return where each key's run starts once `keys` is sorted, and then the end."""
    return np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=count))])


def shelve(data: Interactions) -> UserHistories:
    """Index the data by user, with an empty last row for the user of whom nothing is known."""

    def rows(events: Interactions) -> Rows:
        return Rows(offsets_of(events.users, data.user_count + 1), events.items)

    ratings = data.ratings
    return UserHistories(rows(ratings), ratings.values, rows(data.seen), rows(data.dismissals))
