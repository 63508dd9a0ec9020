"""Whether the background trainer should activate a new version.

The judges are the established users: those with a few events in the active version. Each counts once,
however many they have.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Floats, Keys, Mask
from penchant.interactions import Interactions
from penchant.model.fold_in import fold_in
from penchant.model.model import Model
from penchant.model.query import Query
from penchant.trainer.evaluation.metrics import FEWEST_TO_COMPARE, TOP, ListTask, clearly_above, errors_of
from penchant.trainer.evaluation.validation import Evaluation

_ESTABLISHED_USER = 3
# "Clearly worse" is by this share, and by this many standard errors.
_SQUARED_ERROR_SHARE, _NDCG_SHARE, _DEVIATIONS = 0.06, 0.2, 3
# On the ratings that both held out, a sound version is as good as the one before, so the margin is less.
_SAME_RATINGS_SHARE = 0.03
# A version may well be worse once this share of what the active one learned has been deleted or changed.
_MOST_LOST = 0.05
# The gate gives way after this many refusals that count, if the data is new once more.
MOST_REFUSALS = 3
_NEW_SHARE = 0.01
# The ratings of so many accounts, the busiest, are not new data by themselves.
_FEW_ACCOUNTS = 5
_LIST_BASELINES = {"trending": "a trending list's", "popularity": "a bestseller list's"}
# The fields of HeldOutResults, by their names in snapshot format 1.
_STORED_NAMES = [f"held_out.{name}" for name in ("users", "items", "ratings", "listed_users", "lists")]


class HeldOutResults(NamedTuple):
    """What a version predicted and listed before it saw its held-out ratings. Its snapshot keeps them."""

    users: Keys
    items: Keys
    ratings: Floats
    listed_users: Keys
    lists: Keys

    @classmethod
    def of(cls, evaluation: Evaluation) -> Self:
        held_out, lists = evaluation.held_out, evaluation.lists.astype(np.int32)
        predicted = evaluation.predicted.astype(np.float32)
        return cls(held_out.users, held_out.items, predicted, evaluation.listed_users, lists)

    def pack(self) -> dict[str, np.ndarray]:
        return dict(zip(_STORED_NAMES, self, strict=True))

    @classmethod
    def unpack(cls, arrays: dict[str, np.ndarray]) -> Self | None:
        return (
            cls._make(np.asarray(arrays[name]) for name in _STORED_NAMES)
            if _STORED_NAMES[0] in arrays
            else None
        )


@dataclass(frozen=True, slots=True)
class RatingChanges:
    """How the ratings differ from those of the active version. Writing one again as it was is no change."""

    added: Mask
    changed: Mask

    @classmethod
    def of(cls, data: Interactions, active: Model) -> Self:
        added, changed = np.zeros(len(data), np.bool_), np.zeros(len(data), np.bool_)
        if data.fresh.any():
            fresh, picks = np.flatnonzero(data.fresh), active.histories.picks
            users = picks.row_numbers()
            rows = np.isin(users, data.users[fresh]) & ~np.isnan(picks.values)
            known = Interactions.of(users[rows], picks.columns[rows], picks.values[rows], scale=active.scale)
            at = known.find(data.users[fresh], data.items[fresh])
            added[fresh] = at < 0
            changed[fresh[at >= 0]] = known.values[at[at >= 0]] != data.values[fresh[at >= 0]]
        return cls(added, changed)

    def have_replaced(self, learned: int) -> bool:
        """Whether much is gone of the `learned` ratings that the active version was fitted to."""
        return int(np.count_nonzero(~(self.added | self.changed))) < (1 - _MOST_LOST) * learned


def is_established(active: Model, users: Keys) -> Mask:
    # The last row stands for every unknown user.
    return active.histories.picks.sizes.take(users, mode="clip") >= _ESTABLISHED_USER


def rejection_reason(
    checked: Model, evaluation: Evaluation, active: Model, results: HeldOutResults | None, fresh: Interactions
) -> str | None:
    """Say why `checked`, which is the new version before it saw the held-out ratings, should not serve.

    `fresh` holds held-out ratings that established users added after the active version was trained.
    """
    new, old = (
        _by_user(fresh.users, np.square(errors_of(model, fresh)))
        for model in (checked, _caught_up(active, checked))
    )
    if _worse(new, old):
        return _compare(f"its RMSE on {len(new):,} users' new ratings", new, "the active version's", old)
    if _worse(old, new):
        return None
    has_ratings = results and evaluation.squared_errors and active.predicts_ratings
    reason = _below_active(checked, evaluation, active, results) if results and has_ratings else None
    return reason or _below_baselines(evaluation, active)


def replay_rejection_reason(evaluation: Evaluation, active: Model) -> str | None:
    """Say why a version should not serve, if its lists foresaw the latest events worse than a baseline's."""
    users = evaluation.listed_users
    judged = _judges(active, users)
    gains = {name: _by_user(users[judged], one[judged]) for name, one in evaluation.gains.items()}
    reasons = (_lists_below(gains["model"], words, gains[name]) for name, words in _LIST_BASELINES.items())
    return next((f"in a replay, {reason}" for reason in reasons if reason), None)


def _below_active(
    checked: Model, evaluation: Evaluation, active: Model, results: HeldOutResults
) -> str | None:
    """Compare on the ratings that both versions held out, which needs no new rating from any judge."""
    at = evaluation.held_out.find(results.users, results.items)
    is_shared = (at >= 0) & is_established(active, results.users)
    shared = evaluation.held_out.take(at[is_shared])
    new = _by_user(shared.users, evaluation.squared_errors["model"][at[is_shared]])
    old = _by_user(shared.users, np.square(results.ratings[is_shared] - shared.values))
    if _worse(new, old, _SAME_RATINGS_SHARE):
        return _compare(f"its held-out RMSE for {len(new):,} users", new, "the active version's", old)

    liked = shared.take(shared.values > active.graph.like_threshold)
    users = np.intersect1d(np.intersect1d(results.listed_users, evaluation.listed_users), liked.users)
    counts = np.append(active.interaction_counts(), 0)
    known = counts.take(np.arange(shared.item_count), mode="clip") > 0
    lists = evaluation.lists[np.searchsorted(evaluation.listed_users, users)]
    # A newer item cannot be among these likes, and it is no fault to list it.
    has_newer = ~known[lists].all(axis=1)
    lists[has_newer] = checked.recommend_many(checked.scorer(), users[has_newer], Query(TOP, known)).items
    task = ListTask.for_users(users, liked, known)
    before = task.gains(results.lists[np.searchsorted(results.listed_users, users)])
    return _lists_below(task.gains(lists), "the active version's", before)


def _below_baselines(evaluation: Evaluation, active: Model) -> str | None:
    users = evaluation.held_out.users
    judged = _judges(active, users)
    squares = {name: _by_user(users[judged], one[judged]) for name, one in evaluation.squared_errors.items()}
    for name, words in (("biases", "that of user and item averages"), ("mean", "that of the mean rating")):
        if squares and _worse(squares["model"], squares[name]):
            return _compare("its held-out RMSE", squares["model"], words, squares[name])
    gains, judged = evaluation.gains, _judges(active, evaluation.listed_users)
    return _lists_below(gains["model"][judged], _LIST_BASELINES["popularity"], gains["popularity"][judged])


def _judges(active: Model, users: Keys) -> Mask:
    """Choose the established users or, while there are too few of them to tell, everybody."""
    chosen = is_established(active, users)
    return chosen if len(np.unique(users[chosen])) >= FEWEST_TO_COMPARE else np.ones_like(chosen)


def _by_user(users: Keys, figures: np.ndarray) -> np.ndarray:
    rows = np.unique(users, return_inverse=True)[1]
    return np.bincount(rows, figures) / np.bincount(rows)


def _caught_up(active: Model, checked: Model) -> Model:
    """Fold into the active version the ratings that the new one learned from, as the service does."""
    offsets, items, values, _ = checked.histories.picks
    users = fold_in(active.ensemble, active.prior, offsets[:-1], offsets[1:], items, values)
    return replace(active, users=users, scale=checked.scale)


def _worse(squares: np.ndarray, others: np.ndarray, share: float = _SQUARED_ERROR_SHARE) -> bool:
    return clearly_above(squares, others, share, _DEVIATIONS)


def _compare(what: str, squares: np.ndarray, other: str, others: np.ndarray) -> str:
    return f"{what} is {np.sqrt(squares.mean()):.4f}, clearly above {other}, {np.sqrt(others.mean()):.4f}"


def _lists_below(gains: np.ndarray, other: str, others: np.ndarray) -> str | None:
    if not clearly_above(others, gains, _NDCG_SHARE, _DEVIATIONS):
        return None
    return f"its lists' NDCG@10 is {gains.mean():.4f}, clearly below {other} {others.mean():.4f}"


def trickle(ratings: int) -> int:
    """Return the number of events below which the data is as good as the same."""
    return min(max(ratings // 20, 10), 100)


class Refusals(NamedTuple):
    """Those since the active version was trained. One counts only against new data.

    After several, the data has changed rather than the training failed.
    """

    counted: int = 0
    new_ratings: int = 0  # how many the last of them had that the active version lacks

    def after(self, raters: Keys, ratings: int) -> "Refusals":
        """Add a refusal of so many ratings. `raters` has the user of each that the active version lacks."""
        new_ratings = int(np.sort(np.bincount(raters))[:-_FEW_ACCOUNTS].sum())
        is_new = new_ratings - self.new_ratings >= max(_NEW_SHARE * ratings, trickle(ratings))
        return Refusals(self.counted + 1, new_ratings) if is_new else self
