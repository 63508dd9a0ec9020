"""How good predictions and lists are on held-out ratings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Keys, Mask
from penchant.interactions import Interactions
from penchant.model.kernels.sparse import offsets_of
from penchant.model.model import Model
from penchant.model.query import Query
from penchant.trainer.evaluation.splits import hashed_part

TOP = 10
FEWEST_TO_COMPARE = 20
_DISCOUNTS = 1 / np.log2(np.arange(TOP) + 2)


def errors_of(model: Model, held_out: Interactions) -> np.ndarray:
    return model.predict_many(held_out.users, held_out.items)[:, 0] - held_out.values  # type: ignore[no-any-return]


def rating_metrics(errors: np.ndarray) -> dict[str, float]:
    return {"rmse": float(np.sqrt(np.mean(np.square(errors)))), "mae": float(np.mean(np.abs(errors)))}


def interval_coverage(estimates: np.ndarray, held_out: Interactions) -> float:
    """Return the share of the ratings that lie within their rows (rating, low, high)."""
    _, low, high = estimates.T
    return float(np.mean((low <= held_out.values) & (held_out.values <= high)))


def own_items_ndcg(predicted: np.ndarray, held_out: Interactions) -> float:
    """Return the DWBMF paper's NDCG@10: each user's own held-out items in predicted order, with gain 2^r - 1.

    Ratings are mapped to 1..5 first, which is the paper's scale.
    """
    gains = 2 ** (1 + 4 * (held_out.values.astype(np.float64) - held_out.scale.low) / held_out.scale.span) - 1
    ranks = np.arange(len(held_out)) - offsets_of(held_out.users, held_out.user_count)[held_out.users]
    discounts = np.where(ranks < TOP, 1 / np.log2(ranks + 2), 0)
    found, ideal = (
        np.bincount(held_out.users, gains[np.lexsort((-key, held_out.users))] * discounts)
        for key in (predicted, gains)
    )
    return float(np.mean(found[ideal > 0] / ideal[ideal > 0]))


def picked_items(train: Interactions) -> Mask:
    return np.bincount(train.picks.items, minlength=train.item_count) > 0


@dataclass(frozen=True, slots=True)
class ListTask:
    """Find, among all items, those that a user went on to like or to see."""

    users: Keys
    liked: np.ndarray  # pairs, as the user's index in `users` << 32 | item
    picked: Mask  # by item: whether it has an event to learn from

    @classmethod
    def of(cls, train: Interactions, held_out: Interactions, most_users: int) -> Self:
        known = np.bincount(train.picks.users, minlength=train.user_count) > 0
        liked = held_out.take(~(held_out.values < train.least_like) & known[held_out.users])
        users = np.unique(liked.users)
        return cls.for_users(users[hashed_part(users, -1, most_users)], liked, picked_items(train))

    @classmethod
    def for_users(cls, users: Keys, liked: Interactions, picked: Mask) -> Self:
        liked = liked.take(np.isin(liked.users, users))
        return cls(users, np.searchsorted(users, liked.users) << 32 | liked.items, picked)

    def lists(self, recommend: Callable[[int], Keys]) -> np.ndarray:
        """Return each user's list as a row, padded with -1."""
        lists = np.full((len(self.users), TOP), -1)
        for row, user in zip(lists, self.users.tolist(), strict=True):
            items = recommend(user)
            row[: len(items)] = items
        return lists

    def lists_of(self, model: Model) -> np.ndarray:
        return model.recommend_many(model.scorer(), self.users, Query(TOP, self.picked)).items

    def gains(self, lists: np.ndarray) -> np.ndarray:
        """Return each user's NDCG@10."""
        return self._hits(lists) @ _DISCOUNTS / np.cumsum(_DISCOUNTS)[np.minimum(self._wanted, TOP) - 1]  # type: ignore[no-any-return]

    def metrics(self, lists: np.ndarray) -> dict[str, float]:
        if not len(self.users):
            return {}
        return {
            "ndcg": float(self.gains(lists).mean()),
            "recall": float(np.mean(self._hits(lists).sum(axis=1) / self._wanted)),
            "coverage": float(np.isin(np.flatnonzero(self.picked), lists).mean()),
        }

    @property
    def _wanted(self) -> np.ndarray:
        return np.bincount(self.liked >> 32, minlength=len(self.users))

    def _hits(self, lists: np.ndarray) -> np.ndarray:
        pairs = np.arange(len(lists))[:, None] << 32 | lists
        return np.isin(pairs, self.liked)


def clearly_above(first: np.ndarray, second: np.ndarray, share: float, deviations: float) -> bool:
    """Whether the mean of `first` exceeds that of the paired `second` by a share of it, and beyond chance."""
    if len(first) < FEWEST_TO_COMPARE:
        return False
    gap = first - second
    return bool(gap.mean() > max(share * abs(second.mean()), deviations * gap.std() / np.sqrt(len(gap))))
