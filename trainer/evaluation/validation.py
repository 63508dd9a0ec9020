"""A model beside the baselines on ratings that it has not seen."""

from dataclasses import dataclass

import numpy as np

from penchant.arrays import Keys
from penchant.interactions import Interactions
from penchant.model.model import Model
from penchant.trainer.evaluation.baselines import baseline_predictions, bestseller_lists
from penchant.trainer.evaluation.metrics import ListTask, interval_coverage, own_items_ndcg, rating_metrics

Figures = dict[str, dict[str, float]]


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


def evaluate(model: Model, train: Interactions, held_out: Interactions, most_users: int) -> Evaluation:
    train = train.ratings
    predicted = {"model": model.predict_many(held_out.users, held_out.items)[:, 0]}
    predicted |= baseline_predictions(train, held_out)
    errors = {name: one - held_out.values for name, one in predicted.items()}
    figures: Figures = {
        name: rating_metrics(errors[name]) | {"own_items_ndcg": own_items_ndcg(one, held_out)}
        for name, one in predicted.items()
    }
    figures["model"]["interval_coverage"] = interval_coverage(model, held_out)
    task = ListTask.of(train, held_out, most_users)
    lists = {"model": task.lists_of(model), "popularity": bestseller_lists(task, train, model.shelves)}
    for name, found in lists.items():
        figures[name] = figures.get(name, {}) | task.metrics(found)
    gains = {name: task.gains(found) for name, found in lists.items()}
    squares = {name: np.square(one) for name, one in errors.items()}
    return Evaluation(figures, squares, gains, held_out, predicted["model"], task.users, lists["model"])
