"""What a caller asks of a list, and what comes back."""

import sys
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from penchant.arrays import NO_KEYS, Keys, Mask
from penchant.times import now

RankBy: TypeAlias = Literal["relevance", "rating"]
# Work is counted in steps, each about as long as one prediction. An entry of a list takes this many.
STEPS_AN_ENTRY = 10


class OverBudget(Exception):
    """Work was given up, because it needs more steps than it was allowed."""


@dataclass(slots=True)
class Query:
    k: int
    # By item key, for every item that exists now.
    allowed: Mask
    offset: int = 0
    # By item key; negative for none. When given, a list holds only the best item of each group.
    groups: np.ndarray | None = None
    include_rated: bool = False
    rank_by: RankBy = "relevance"
    diversity: float = 0.0
    # Links between items that fewer people interacted with are left out.
    min_support: int = 0
    # By item key, or empty. Of equal scores, the lower of these numbers is first, and then the lower key.
    ties: Keys = field(default_factory=lambda: NO_KEYS)
    # The steps after which a search raises OverBudget.
    budget: int = sys.maxsize
    # The time of the question.
    at: int = field(default_factory=now)


class Ranked(NamedTuple):
    items: Keys
    scores: np.ndarray
    # The predicted ratings, clipped for display. A search gives them, which spares a second call into numba.
    ratings: np.ndarray | None = None
    # Whether the person's own items are the reason for any of these. Many lists have an array of that.
    is_personal: Any = False

    def take(self, chosen: slice | np.ndarray) -> "Ranked":
        ratings = None if self.ratings is None else self.ratings[chosen]
        return Ranked(self.items[chosen], self.scores[chosen], ratings, self.is_personal)


class Estimate(NamedTuple):
    rating: float
    low: float
    high: float


class Effects(NamedTuple):
    """Why an item got its score. The arrays have an entry for each item of the history."""

    rating_effects: np.ndarray  # on the predicted rating, in its units
    relevance_effects: np.ndarray  # on the item's pick score
    member_ratings: list[float]
    member_weights: list[float]  # they sum to 1
