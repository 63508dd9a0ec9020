"""Whether the background trainer should activate a new version."""

from dataclasses import replace

import numpy as np

from penchant.dataset import Dataset
from penchant.model.fold_in import fold_in
from penchant.model.model import Model
from trainer.evaluation import Evaluation
from trainer.metrics import clearly_above, errors_of

# After this many refusals in a row, the data has changed rather than the training failed.
MOST_REFUSALS = 3
# "Clearly worse" is by this share, and by this many standard errors.
_SQUARED_ERROR_SHARE, _NDCG_SHARE, _DEVIATIONS = 0.06, 0.2, 3


def objection(
    checked: Model, evaluation: Evaluation | None, active: Model, fresh: Dataset, refusals: int
) -> str | None:
    """Say why `checked`, which is the new version before it saw the held-out ratings, should not serve.

    `fresh` holds held-out ratings that were written after the active version was trained.
    """
    if refusals >= MOST_REFUSALS:
        return None
    # A pair that was only rated or dated anew is one that the active version has learned.
    pairs = zip(fresh.users.tolist(), fresh.items.tolist(), strict=True)
    fresh = fresh.take(
        np.array([item not in active.profile(user).history.items for user, item in pairs], np.bool_)
    )
    new, old = np.square(errors_of(checked, fresh)), np.square(errors_of(_caught_up(active, checked), fresh))
    if _worse(new, old):
        return _compare(f"its RMSE on {len(fresh):,} new ratings", new, "the active version's", old)
    if evaluation is None or _worse(old, new):
        return None
    squares, gains = evaluation.squared_errors, evaluation.gains
    for name, words in (("biases", "that of user and item averages"), ("mean", "that of the mean rating")):
        if _worse(squares["model"], squares[name]):
            return _compare("its held-out RMSE", squares["model"], words, squares[name])
    if clearly_above(gains["popularity"], gains["model"], _NDCG_SHARE, _DEVIATIONS):
        ours, theirs = gains["model"].mean(), gains["popularity"].mean()
        return f"its lists' NDCG@10 is {ours:.4f}, clearly below a bestseller list's {theirs:.4f}"
    return None


def _caught_up(active: Model, checked: Model) -> Model:
    """Fold into the active version the ratings that the new one learned from, as the service does."""
    shelves = checked.shelves
    users = fold_in(active.ensemble, active.prior, shelves.rated.offsets, shelves.rated.items, shelves.values)
    return replace(active, users=users, scale=checked.scale)


def _worse(squares: np.ndarray, others: np.ndarray) -> bool:
    return clearly_above(squares, others, _SQUARED_ERROR_SHARE, _DEVIATIONS)


def _compare(what: str, squares: np.ndarray, other: str, others: np.ndarray) -> str:
    return f"{what} is {np.sqrt(squares.mean()):.4f}, clearly above {other}, {np.sqrt(others.mean()):.4f}"
