"""Predictions and lists on events that they have not seen, beside the baselines that they have to beat."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from penchant.arrays import Keys, Mask
from penchant.interactions import History, Interactions
from penchant.model.histories import UserHistories
from penchant.model.kernels.vectors import kernel
from penchant.model.model import Model
from penchant.model.query import Query
from penchant.model.ranker import Ranker, fixed_ranker
from penchant.model.scoring import Scorer
from penchant.model.signals import ALL_TIME, TRENDS
from penchant.model.trends import HALF_LIVES
from penchant.trainer.evaluation.metrics import (
    TOP,
    ListTask,
    interval_coverage,
    own_items_ndcg,
    picked_items,
    rating_metrics,
)
from penchant.trainer.evaluation.replay import Moments, Replay, Situation

Figures: TypeAlias = dict[str, dict[str, float]]
# From users and items to a row (rating, low, high) for each pair.
Predict: TypeAlias = Callable[[Keys, Keys], np.ndarray]
# From users and a mask of the allowed items to a row of TOP items for each user. A short list ends in -1.
Recommend: TypeAlias = Callable[[Keys, Mask], np.ndarray]

# The penalties of Koren's baseline (2010), which Surprise uses too.
_USER_PENALTY, _ITEM_PENALTY, _ROUNDS = 15, 10, 5
_TRENDING = [fixed_ranker({TRENDS + at: 1, ALL_TIME: 1e-6}) for at in range(len(HALF_LIVES))]


@dataclass(frozen=True, slots=True)
class Evaluation:
    """Keyed by "model", "mean", "biases", "popularity" and "trending", as far as each has such a result."""

    figures: Figures
    squared_errors: dict[str, np.ndarray]  # for each held-out rating
    gains: dict[str, np.ndarray]  # for each user whose list was judged
    held_out: Interactions  # the ratings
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
    """Measure on the held-out picks, and for at most `most_users` lists of the allowed items."""
    task, ratings = ListTask.of(train, held_out, most_users), held_out.ratings
    lists = {"model": recommend(task.users, allowed), "popularity": bestseller_lists(task, train, allowed)}
    estimates = predict(ratings.users, ratings.items)
    predicted = baseline_predictions(train.ratings, ratings) if len(ratings) and len(train.ratings) else {}
    return _evaluation(ratings, estimates, predicted, task.users, task, lists)


def baseline_predictions(train: Interactions, held_out: Interactions) -> dict[str, np.ndarray]:
    mean, users, items = _fit_biases(train)
    biased = np.clip(mean + users[held_out.users] + items[held_out.items], train.scale.low, train.scale.high)
    return {"mean": np.full(len(held_out), mean), "biases": biased}


def evaluate_model(model: Model, train: Interactions, held_out: Interactions, most_users: int) -> Evaluation:
    """Measure a model by itself, with lists of the items that have an event to learn from."""
    return evaluate(
        model.predict_many,
        lambda users, allowed: model.recommend_many(model.scorer(), users, Query(TOP, allowed)).items,
        picked_items(train),
        train,
        held_out,
        most_users,
    )


def evaluate_replay(
    replay: Replay,
    past: Interactions,
    estimates: np.ndarray,
    users: Keys,
    task: ListTask,
    lists: dict[str, np.ndarray],
) -> Evaluation:
    """Measure the `estimates` of a replay, and its `replayed_lists`, which were for these users.

    The bias baseline keeps up too: a user's bias is from all of their ratings before the moment.
    """
    (ratings, order), (rows, owners), predicted = replay.held_out(past), replay.ratings(), {}
    if len(ratings) and len(past.ratings):
        (mean, _, items), timeline, moments = (
            _fit_biases(past.ratings),
            replay.timeline,
            replay.moments.take(owners),
        )
        residuals = timeline.values - mean - items[timeline.items]
        sums, counts = (
            (totals := np.append(0, part.cumsum()))[moments.starts] - totals[moments.history_starts]
            for part in (np.nan_to_num(residuals), ~np.isnan(residuals))
        )
        biased = mean + items[timeline.items[rows]] + sums / (counts + _USER_PENALTY)
        predicted = {"mean": mean, "biases": biased[order]}
    return _evaluation(ratings, estimates[order], predicted, users, task, lists)


def replayed_lists(
    replay: Replay,
    model: Model,
    scorer: Scorer,
    questions: Moments,
    past: Interactions,
    rankers: dict[str, Ranker],
    watch: Callable[[Situation], None] = lambda _: None,
    with_baselines: bool = True,
) -> tuple[ListTask, dict[str, np.ndarray]]:
    """Return the lists of each ranker and of the two baselines. Trending has the best of the half-lives."""
    bestsellers, liked = _bestsellers(past), [np.empty(0, np.int64)]
    lists = {name: np.full((len(questions.users), TOP), -1) for name in (*rankers, "popularity")}
    trending = np.full((len(HALF_LIVES), len(questions.users), TOP), -1)

    def fill(row: np.ndarray, items: Keys) -> None:
        row[: len(items)] = items

    for n, situation in enumerate(replay.situations(model, scorer, questions)):
        watch(situation)
        now, profile, query, likes = situation
        liked.append(np.int64(n) << 32 | likes)
        for name, ranker in rankers.items():
            fill(lists[name][n], model.recommend(now._replace(ranker=ranker), profile, query).items)
        if not with_baselines:
            continue
        own = np.append(profile.history.items, profile.history.dismissed)
        fill(lists["popularity"][n], _first_others(bestsellers, query.allowed, own))
        for rows, ranker in zip(trending, _TRENDING, strict=True):
            plain = now._replace(ranker=ranker, graph=now.graph._replace(like_exponent=0.0))
            fill(
                rows[n], model.recommend(plain, profile._replace(history=History(dismissed=own)), query).items
            )
    task = ListTask(
        np.arange(len(questions.users), dtype=np.int32), np.concatenate(liked), picked_items(past)
    )
    return task, lists | {"trending": max(trending, key=lambda rows: task.gains(rows).sum())}


def _evaluation(
    ratings: Interactions,
    estimates: np.ndarray,
    baselines: dict[str, Any],
    users: Keys,
    task: ListTask,
    lists: dict[str, np.ndarray],
) -> Evaluation:
    """Without baselines, there are no ratings to predict or none to predict them from."""
    predicted = {"model": estimates[:, 0]} if baselines else {}
    for name, one in baselines.items():
        predicted[name] = np.broadcast_to(one, len(ratings)).clip(ratings.scale.low, ratings.scale.high)
    errors = {name: one - ratings.values for name, one in predicted.items()}
    figures: Figures = {
        name: rating_metrics(errors[name]) | {"own_items_ndcg": own_items_ndcg(one, ratings)}
        for name, one in predicted.items()
    }
    if predicted:
        figures["model"]["interval_coverage"] = interval_coverage(estimates, ratings)
    for name in sorted(lists):
        figures[name] = figures.get(name, {}) | task.metrics(lists[name])
    gains = {name: task.gains(found) for name, found in lists.items()}
    squares = {name: np.square(one) for name, one in errors.items()}
    return Evaluation(figures, squares, gains, ratings, estimates[:, 0], users, lists["model"])


def _fit_biases(train: Interactions) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the mean rating, and the users' and the items' biases."""
    mean = float(train.values.mean(dtype=np.float64))
    users, items = np.zeros(train.user_count), np.zeros(train.item_count)
    for _ in range(_ROUNDS):
        items = _biases(train.items, len(items), train.users, users, train.values, mean, _ITEM_PENALTY)
        users = _biases(train.users, len(users), train.items, items, train.values, mean, _USER_PENALTY)
    return mean, users, items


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
    """Return, for each user, the most often liked or seen items that they have not picked."""
    order, by_user = _bestsellers(train), UserHistories.of(train.undated())
    order = order[allowed[order]]
    return task.lists(lambda user: _first_others(order, allowed, by_user.picks.columns_of(user)))


def _bestsellers(train: Interactions) -> Keys:
    picks = train.picks
    likes = np.bincount(picks.items[~(picks.values < train.least_like)], minlength=train.item_count)
    order = np.argsort(-likes, kind="stable").astype(np.int32)
    return order[picked_items(train)[order]]


@kernel
def _first_others(order: Keys, allowed: Mask, own: Keys) -> Keys:
    found, count = np.empty(TOP, np.int32), 0
    for item in order:
        is_other = allowed[item]
        for one in own:
            is_other &= one != item
        if is_other:
            found[count], count = item, count + 1
            if count == TOP:
                break
    return found[:count]
