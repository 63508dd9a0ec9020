"""The ratings as members see them: numbered densely, standardised, and counted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from penchant.arrays import Floats, Keys, Mask
from penchant.interactions import Interactions
from penchant.model.kernels.sparse import SparseRows, group
from penchant.model.kernels.vectors import kernel


@dataclass(frozen=True, slots=True)
class Sample:
    """Ratings in order of user. A row is a user or an item that has a rating in the data."""

    users: Keys
    items: Keys
    values: Floats  # (rating - centre) / spread
    counts: Keys  # how often each rating was drawn
    user_keys: Keys  # by row
    item_keys: Keys
    centre: float
    spread: float
    span: float  # of the scale in use

    @classmethod
    def of(cls, data: Interactions, held_out: Mask, standardised: bool) -> Self:
        """Standardise to mean 0 and deviation 1, or else map the scale in use to the papers' 1..5."""
        scale = data.used_scale
        spread = scale.span / 4
        centre = scale.low - spread
        if standardised:
            known = data.values[~held_out]
            centre = float(known.mean(dtype=np.float64))
            spread = max(float(known.std(dtype=np.float64)), scale.span / 20)
        users, user_keys = _number(data.users)
        items, item_keys = _number(data.items)
        values = (data.values - np.float32(centre)) / np.float32(spread)
        counts = np.ones(len(data), np.int32)
        return cls(users, items, values, counts, user_keys, item_keys, centre, spread, scale.span)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, chosen: Mask) -> Self:
        """Keep the chosen ratings, and all the rows."""
        parts = {name: getattr(self, name)[chosen] for name in ("users", "items", "values", "counts")}
        return replace(self, **parts)

    def grouped(self) -> tuple[SparseRows, SparseRows]:
        """Return the ratings by user and by item, weighted by their counts over the mean count."""
        weights = (self.counts / self.counts.mean()).astype(np.float32)
        return (
            group(self.users, len(self.user_keys), self.items, self.values, weights),
            group(self.items, len(self.item_keys), self.users, self.values, weights),
        )

    def row_counts(self) -> tuple[Floats, Floats]:
        """Return how many drawn ratings each user and each item has, over the mean count."""
        scale = 1 / self.counts.mean()
        users = _sums(self.users, self.counts, len(self.user_keys)) * scale
        items = _sums(self.items, self.counts, len(self.item_keys)) * scale
        return users.astype(np.float32), items.astype(np.float32)


@kernel
def _sums(rows: Keys, counts: Keys, size: int) -> np.ndarray:
    """`np.bincount`, without its two copies of the input in double width."""
    sums = np.zeros(size, np.int64)
    for n in range(len(rows)):
        sums[rows[n]] += counts[n]
    return sums


def _number(keys: Keys) -> tuple[Keys, Keys]:
    used = np.bincount(keys) > 0
    rows = keys if used.all() else (np.cumsum(used, dtype=np.int32) - np.int32(1))[keys]
    return rows, np.flatnonzero(used).astype(np.int32)
