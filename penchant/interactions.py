"""What users did with items, by key: the store's output, the trainer's input and a model's histories."""

from bisect import bisect_left
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from penchant import rating_range
from penchant.arrays import NO_FLOATS, NO_KEYS, NO_TIMES, Floats, Keys, Mask, Times
from penchant.scale import Scale
from penchant.times import UNDATED


class Kind(IntEnum):
    RATING = 0
    SEEN = 1
    DISMISSAL = 2


_COLUMNS = ("users", "items", "values", "kinds", "times", "fresh")
_OPTIONAL_COLUMNS = _COLUMNS[3:]


@dataclass(frozen=True, slots=True)
class Interactions:
    """Events in order of kind, user and item, at most one of each kind for a pair. `of` builds them.

    Keys run from 0 to below the two counts. The last three columns take no memory where they are constant.
    """

    users: Keys
    items: Keys
    values: Floats  # NaN without a rating
    kinds: NDArray[np.uint8]
    times: Times  # milliseconds since 1970, or UNDATED
    fresh: Mask  # whether the event was stored after the active model was trained
    user_count: int
    item_count: int
    scale: Scale

    @classmethod
    def of(
        cls,
        users: ArrayLike,
        items: ArrayLike,
        values: ArrayLike,
        kinds: ArrayLike = Kind.RATING,
        times: ArrayLike = UNDATED,
        fresh: ArrayLike = False,
        *,
        scale: Scale,
        user_count: int | None = None,
        item_count: int | None = None,
    ) -> Self:
        """Take distinct events in any order. A single kind, time or `fresh` stands for all rows."""
        # numba would compile its kernels again for arrays that are strided or read-only.
        users, items = np.require(users, np.int32, ["C", "W"]), np.require(items, np.int32, ["C", "W"])
        data = cls(
            users,
            items,
            np.require(values, np.float32, ["C", "W"]),
            np.broadcast_to(np.asarray(kinds, np.uint8), users.shape),
            np.broadcast_to(np.asarray(times, np.int64), users.shape),
            np.broadcast_to(np.asarray(fresh, np.bool_), users.shape),
            int(users.max(initial=-1)) + 1 if user_count is None else user_count,
            int(items.max(initial=-1)) + 1 if item_count is None else item_count,
            scale,
        )
        return data if data._is_sorted() else data.take(np.lexsort((data._pairs(), data.kinds)))

    def __len__(self) -> int:
        return len(self.users)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle would write a constant column out in full, for each worker of a cluster.
        parts = {one.name: getattr(self, one.name) for one in fields(self)}
        parts |= {name: parts[name][:1] for name in _OPTIONAL_COLUMNS if _is_constant(parts[name])}
        return _unpickle, (parts,)

    def of_kind(self, first: Kind, last: Kind | None = None) -> Self:
        """Return a view of the events of one kind, or of the kinds from `first` to `last`."""
        start = bisect_left(self.kinds, int(first))
        end = bisect_left(self.kinds, (first if last is None else last) + 1)
        return self if end - start == len(self) else self.take(slice(start, end))

    @property
    def ratings(self) -> Self:
        """The first rows, so a rating has the same index here and there."""
        return self.of_kind(Kind.RATING)

    @property
    def seen(self) -> Self:
        return self.of_kind(Kind.SEEN)

    @property
    def dismissals(self) -> Self:
        return self.of_kind(Kind.DISMISSAL)

    @property
    def picks(self) -> Self:
        """The ratings and the seen events, which are the first rows too."""
        return self.of_kind(Kind.RATING, Kind.SEEN)

    @property
    def is_dated(self) -> bool:
        """Whether any event has a time."""
        times = self.times[:1] if _is_constant(self.times) else self.times
        return bool(times.max(initial=UNDATED) > UNDATED)

    @property
    def least_like(self) -> float:
        ratings = self.ratings
        return rating_range.least_like(ratings.users, ratings.values) if len(ratings) else self.scale.at(0.75)

    @property
    def used_scale(self) -> Scale:
        ratings = self.ratings
        return rating_range.used_scale(ratings.users, ratings.values, self.scale)

    def take(self, chosen: slice | np.ndarray) -> Self:
        """Keep the rows of a slice, a mask or indices. They have to come out in order."""
        users = self.users[chosen]

        def part(name: str) -> Any:
            column = getattr(self, name)
            is_constant = name in _OPTIONAL_COLUMNS and _is_constant(column)
            return np.broadcast_to(column[:1], users.shape) if is_constant else column[chosen]

        return replace(self, users=users, **{name: part(name) for name in _COLUMNS[1:]})

    def without(self, dropped: Mask, kind: Kind = Kind.RATING) -> Self:
        """Drop the marked ones among the events from one kind's first on, and keep all others."""
        kept, first = np.ones(len(self), np.bool_), bisect_left(self.kinds, int(kind))
        kept[first : first + len(dropped)] = ~dropped
        return self.take(kept)

    def undated(self) -> Self:
        return replace(self, times=np.broadcast_to(np.int64(UNDATED), len(self)))

    def without_rated_seen(self, keep_earlier: bool = False) -> Self:
        """Drop seen events of rated pairs. They would count twice, and give away a held-out rating's pair.

        One that is earlier than its rating did count for a time, so a replay keeps it.
        """
        seen = self.seen
        ratings = self.find(seen.users, seen.items)
        dropped = ratings >= 0
        if keep_earlier:
            dropped &= seen.times >= self.times[ratings]
        return self.without(dropped, Kind.SEEN) if dropped.any() else self

    def find(self, users: Keys, items: Keys) -> np.ndarray:
        """Return the index of each pair's rating, or -1."""
        if not len(users) or not len(ratings := self.ratings):
            return np.full(len(users), -1)
        rated, wanted = ratings._pairs(), users.astype(np.int64) << 32 | items
        at = np.searchsorted(rated, wanted).clip(max=len(rated) - 1)
        return np.where(rated[at] == wanted, at, -1)

    def _pairs(self) -> NDArray[np.int64]:
        return self.users.astype(np.int64) << 32 | self.items

    def _is_sorted(self) -> bool:
        rises = self.items[1:] >= self.items[:-1]
        for column in (self.users, self.kinds):
            if not _is_constant(column):
                rises &= column[1:] == column[:-1]
                rises |= column[1:] > column[:-1]
        return bool(rises.all())


def _is_constant(column: np.ndarray) -> bool:
    return column.strides == (0,)


def _unpickle(parts: dict[str, Any]) -> Interactions:
    return Interactions.of(**parts)


# Not frozen, which would triple the cost of the one that each request makes.
@dataclass(slots=True)
class History:
    """What one user rated or saw, from the oldest on, and what they dismissed. `of` builds it.

    Undated events count as the oldest. Within one instant, ratings come first, and each kind is by item.
    """

    items: Keys = field(default_factory=NO_KEYS.copy)
    values: Floats = field(default_factory=NO_FLOATS.copy)  # NaN where only seen
    times: Times = field(default_factory=NO_TIMES.copy)  # of the last items: those that are dated
    dismissed: Keys = field(default_factory=NO_KEYS.copy)

    @classmethod
    def of(
        cls, items: ArrayLike, values: ArrayLike, times: ArrayLike = UNDATED, dismissed: Keys = NO_KEYS
    ) -> Self:
        """Take events in any order. Of an item that was both rated and seen, the rating counts."""
        items = np.asarray(items, np.int32)
        values, times = np.full(len(items), values, np.float32), np.full(len(items), times, np.int64)
        is_seen = np.isnan(values)
        order = np.lexsort((items, is_seen, times))
        if is_seen.any():
            order = order[~(is_seen & np.isin(items, items[~is_seen]))[order]]
        times = times[order]
        return cls(items[order], values[order], times[times > UNDATED], dismissed)

    @property
    def all_times(self) -> Times:
        return np.concatenate((np.full(len(self.items) - len(self.times), UNDATED), self.times))
