"""What a Recommender returns. The larger results are held in columns, and give rows when asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np

from penchant.ids import text_of

PredictionSource: TypeAlias = Literal[
    "personal", "item_average", "user_average", "global_average", "no_model"
]
ListSource: TypeAlias = Literal["personal", "co_rating", "content", "recent", "latest", "popular", "no_model"]
# What has the largest part in a score: the links from the person's items, likeness to them, or other people.
Reason: TypeAlias = Literal["history", "content", "trend", "popular"]


class Prediction(NamedTuple):
    user: str
    item: str
    rating: float
    interval: tuple[float, float]  # holds the true rating four times in five
    source: PredictionSource


class Cause(NamedTuple):
    """One of the person's own items, and how far it moves an answer."""

    item: str
    title: str | None
    rating: float | None  # None if it was only seen
    rating_effect: float
    relevance_effect: float


class Vote(NamedTuple):
    """One ensemble member's prediction, and its share of the whole."""

    rating: float
    weight: float


class Explanation(NamedTuple):
    user: str
    item: str
    rating: float
    interval: tuple[float, float]
    source: PredictionSource
    score: float
    because: list[Cause]
    reason: Reason | None
    members: list[Vote]


class Recommendation(NamedTuple):
    item: str
    title: str | None
    score: float
    rating: float | None  # None from a model that was trained without ratings
    source: ListSource
    because: Sequence[Cause] = ()
    reason: Reason | None = None


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Predictions(Sequence[Prediction]):
    """A prediction for each pair, in the order asked."""

    users: list[str]
    items: list[str]
    ratings: np.ndarray
    intervals: np.ndarray  # (pairs, 2)
    sources: list[PredictionSource]

    def columns(self) -> dict[str, Any]:
        """Return what `pandas.DataFrame`, `polars.DataFrame` and `pyarrow.table` take."""
        low, high = self.intervals.T
        pairs = {"user": self.users, "item": self.items}
        return pairs | {"rating": self.ratings, "low": low, "high": high, "source": self.sources}

    def __len__(self) -> int:
        return len(self.users)

    @overload
    def __getitem__(self, at: int) -> Prediction: ...
    @overload
    def __getitem__(self, at: slice) -> list[Prediction]: ...
    def __getitem__(self, at: int | slice) -> Prediction | list[Prediction]:
        if isinstance(at, slice):
            return [self[one] for one in range(len(self))[at]]
        low, high = self.intervals[at].tolist()
        return Prediction(
            self.users[at], self.items[at], self.ratings.item(at), (low, high), self.sources[at]
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Predictions) and list(self) == list(other)

    def __repr__(self) -> str:
        return _rows_of(self)


@dataclass(slots=True, repr=False)
class ItemList(Sequence[Recommendation]):
    """Items, the best first."""

    items: list[str]
    titles: list[str | None]
    scores: list[float]
    ratings: list[float | None]
    source: ListSource  # of the first item
    sources: list[ListSource] | None = None  # of each item, in a list that may mix them
    causes: list[list[Cause]] | None = None  # these two with `explain`
    reasons: list[Reason] | None = None

    def columns(self) -> dict[str, Any]:
        """Return what `pandas.DataFrame`, `polars.DataFrame` and `pyarrow.table` take."""
        ranks = list(range(1, len(self) + 1))
        named = {"rank": ranks, "item": self.items, "title": self.titles}
        return named | {"score": self.scores, "rating": self.ratings}

    def __len__(self) -> int:
        return len(self.items)

    @overload
    def __getitem__(self, at: int) -> Recommendation: ...
    @overload
    def __getitem__(self, at: slice) -> list[Recommendation]: ...
    def __getitem__(self, at: int | slice) -> Recommendation | list[Recommendation]:
        if isinstance(at, slice):
            return [self[one] for one in range(len(self))[at]]
        source = self.sources[at] if self.sources else self.source
        why = (self.causes[at], self.reasons[at]) if self.causes and self.reasons else ()
        return Recommendation(
            self.items[at], self.titles[at], self.scores[at], self.ratings[at], source, *why
        )

    def __repr__(self) -> str:
        return _rows_of(self)


class ItemLists(dict[str, ItemList]):
    """A list for each user, in the order asked."""

    def columns(self) -> dict[str, Any]:
        """Return all lists end to end, as `pandas.DataFrame`, `polars.DataFrame` and `pyarrow.table` take."""
        parts = [{"user": [user] * len(found)} | found.columns() for user, found in self.items()]
        names = "user", "rank", "item", "title", "score", "rating"
        return {name: list(chain.from_iterable(part[name] for part in parts)) for name in names}

    def __missing__(self, user: object) -> ItemList:
        if isinstance(user, str):
            raise KeyError(user)
        return self[text_of(user)]

    def __repr__(self) -> str:
        return f"<lists for {len(self):,} users>"


def _rows_of(rows: Sequence[object], most: int = 20) -> str:
    more = [f"... {len(rows) - most:,} more"] if len(rows) > most else []
    return "[" + ",\n ".join([*map(repr, rows[:most]), *more]) + "]"
