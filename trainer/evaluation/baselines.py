"""What a model has to beat: the mean, user and item biases, and the bestseller list."""

import numpy as np

from penchant.arrays import Keys
from penchant.interactions import Interactions
from penchant.model.histories import UserHistories
from penchant.model.vectors import kernel
from penchant.trainer.evaluation.metrics import TOP, ListTask

# The penalties of Koren's baseline (2010), which Surprise uses too.
_USER_PENALTY, _ITEM_PENALTY, _ROUNDS = 15, 10, 5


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


def bestseller_lists(task: ListTask, train: Interactions, shelves: UserHistories) -> np.ndarray:
    """Return, for each user, the most often liked items that they have not rated."""
    likes = np.bincount(train.items[train.values >= train.least_like], minlength=train.item_count)
    order = np.argsort(-likes, kind="stable").astype(np.int32)
    order, rated = order[task.rated[order]], np.zeros(train.item_count, np.bool_)

    def recommend(user: int) -> Keys:
        own = shelves.rated.of(user)
        first = order[: TOP + len(own)]
        rated[own] = True
        found = first[~rated[first]][:TOP]
        rated[own] = False
        return found  # type: ignore[no-any-return]

    return task.lists(recommend)
