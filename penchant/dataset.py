"""What people rated and met, by key: the store's answer and the models' input."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from penchant import rating_range
from penchant.arrays import NO_FLOATS, NO_KEYS, Floats, Keys, Mask, Times
from penchant.scale import Scale


@dataclass(frozen=True, slots=True)
class Pairs:
    users: Keys = field(default_factory=NO_KEYS.copy)
    items: Keys = field(default_factory=NO_KEYS.copy)


@dataclass(frozen=True, slots=True)
class Dataset:
    """Every rating, ordered by user and then by item. Keys run from 0 to below the two counts."""

    users: Keys
    items: Keys
    values: Floats
    user_count: int
    item_count: int
    scale: Scale
    seen: Pairs = field(default_factory=Pairs)
    dismissed: Pairs = field(default_factory=Pairs)
    # Loaded on request: each rating's time in epoch milliseconds, and whether it was written
    # after a given data revision.
    rated_at: Times | None = None
    fresh: Mask | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def least_like(self) -> float:
        return rating_range.least_like(self.users, self.values)

    @property
    def used_scale(self) -> Scale:
        return rating_range.used_scale(self.users, self.values, self.scale)

    def find(self, users: Keys, items: Keys) -> np.ndarray:
        """Return the index of each pair's rating, or -1."""
        if not len(self):
            return np.full(len(users), -1)
        rated = self.users.astype(np.int64) * self.item_count + self.items
        wanted = users.astype(np.int64) * self.item_count + items
        at = np.searchsorted(rated, wanted).clip(max=len(rated) - 1)
        return np.where(rated[at] == wanted, at, -1)

    def take(self, chosen: Mask | np.ndarray) -> Self:
        """Keep the chosen ratings, and everything else as it is."""
        return replace(
            self,
            users=self.users[chosen],
            items=self.items[chosen],
            values=self.values[chosen],
            rated_at=None if self.rated_at is None else self.rated_at[chosen],
            fresh=None if self.fresh is None else self.fresh[chosen],
        )


# Not frozen, which would triple the cost of the one that each request makes.
@dataclass(slots=True)
class History:
    """One person's ratings, and the items that they met or dismissed without giving one."""

    items: Keys = field(default_factory=NO_KEYS.copy)
    values: Floats = field(default_factory=NO_FLOATS.copy)
    seen: Keys = field(default_factory=NO_KEYS.copy)
    dismissed: Keys = field(default_factory=NO_KEYS.copy)
