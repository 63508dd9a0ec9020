"""Predictions and lists on ratings that they have not seen, beside the baselines that they have to beat."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from penchant.arrays import Keys, Mask
from penchant.interactions import Interactions
from penchant.model.kernels.sparse import SparseRows, offsets_of
from penchant.model.kernels.vectors import kernel
from penchant.model.model import Model
from penchant.trainer.evaluation.metrics import (
    TOP,
    ListTask,
    interval_coverage,
    own_items_ndcg,
    rated_items,
    rating_metrics,
)

Figures: TypeAlias = dict[str, dict[str, float]]
# From users and items to a row (rating, low, high) for each pair.
Predict: TypeAlias = Callable[[Keys, Keys], np.ndarray]
# From users and a mask of the allowed items to a row of TOP items for each user. A short list ends in -1.
Recommend: TypeAlias = Callable[[Keys, Mask], np.ndarray]

# The penalties of Koren's baseline (2010), which Surprise uses too.
_USER_PENALTY, _ITEM_PENALTY, _ROUNDS = 15, 10, 5


@dataclass(frozen=True, slots=True)
class Evaluation:
    """Keyed by "model", "mean", "biases" and "popularity", as far as each has such a result."""

    figures: Figures
    squared_errors: dict[str, np.ndarray]  # for each held-out rating
    gains: dict[str, np.ndarray]  # for each user whose list was judged
    held_out: Interactions
    predicted: np.ndarray  # by the model, as are the lists
    listed_users: Keys
    lists: np.ndarray


def evaluate(
    predict: Predict,
    recommend: Recommend,
    allowed: Mask,
    train: Interactions,
    held_out: Interactions,
    most_users: int,
) -> Evaluation:
    """Measure on the held-out ratings, and for at most `most_users` lists of the allowed items."""
    ratings, estimates = train.ratings, predict(held_out.users, held_out.items)
    predicted = {"model": estimates[:, 0]} | baseline_predictions(ratings, held_out)
    errors = {name: one - held_out.values for name, one in predicted.items()}
    figures: Figures = {
        name: rating_metrics(errors[name]) | {"own_items_ndcg": own_items_ndcg(one, held_out)}
        for name, one in predicted.items()
    }
    figures["model"]["interval_coverage"] = interval_coverage(estimates, held_out)
    task = ListTask.of(ratings, held_out, most_users)
    lists = {"model": recommend(task.users, allowed), "popularity": bestseller_lists(task, ratings, allowed)}
    for name, found in lists.items():
        figures[name] = figures.get(name, {}) | task.metrics(found)
    gains = {name: task.gains(found) for name, found in lists.items()}
    squares = {name: np.square(one) for name, one in errors.items()}
    return Evaluation(figures, squares, gains, held_out, predicted["model"], task.users, lists["model"])


def evaluate_model(model: Model, train: Interactions, held_out: Interactions, most_users: int) -> Evaluation:
    """Measure a model by itself, with lists of the items that have a rating to learn from."""
    return evaluate(
        model.predict_many,
        lambda users, allowed: model.recommend_many(users, TOP, allowed).items,
        rated_items(train),
        train,
        held_out,
        most_users,
    )


def baseline_predictions(train: Interactions, held_out: Interactions) -> dict[str, np.ndarray]:
    mean = float(train.values.mean(dtype=np.float64))
    users, items = np.zeros(train.user_count), np.zeros(train.item_count)
    for _ in range(_ROUNDS):
        items = _biases(train.items, len(items), train.users, users, train.values, mean, _ITEM_PENALTY)
        users = _biases(train.users, len(users), train.items, items, train.values, mean, _USER_PENALTY)
    biased = np.clip(mean + users[held_out.users] + items[held_out.items], train.scale.low, train.scale.high)
    return {"mean": np.full(len(held_out), mean), "biases": biased}


@kernel
def _biases(
    rows: Keys,
    count: int,
    others: Keys,
    other_biases: np.ndarray,
    values: np.ndarray,
    mean: float,
    penalty: int,
) -> np.ndarray:
    sums, sizes = np.zeros(count), np.zeros(count)
    for n in range(len(rows)):
        sums[rows[n]] += values[n] - mean - other_biases[others[n]]
        sizes[rows[n]] += 1
    for row in range(count):
        sums[row] /= sizes[row] + penalty
    return sums


def bestseller_lists(task: ListTask, train: Interactions, allowed: Mask) -> np.ndarray:
    """Return, for each user, the most often liked items that they have not rated."""
    likes = np.bincount(train.items[train.values >= train.least_like], minlength=train.item_count)
    order = np.argsort(-likes, kind="stable").astype(np.int32)
    order, rated = order[(task.rated & allowed)[order]], np.zeros(train.item_count, np.bool_)
    by_user = SparseRows(offsets_of(train.users, train.user_count), train.items)

    def recommend(user: int) -> Keys:
        own = by_user.columns_of(user)
        first = order[: TOP + len(own)]
        rated[own] = True
        found = first[~rated[first]][:TOP]
        rated[own] = False
        return found

    return task.lists(recommend)
