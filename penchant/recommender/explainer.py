"""Why an item got its score, and which of a person's own items an answer rests on."""

import math
from typing import get_args

import numpy as np

from penchant.model.model import Model, Profile
from penchant.model.query import Effects, Query
from penchant.model.scoring import BY_POPULAR, BY_TREND, Scorer
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.results import Cause, Explanation, ItemList, Prediction, Reason, Vote

_REASONS: tuple[Reason, ...] = get_args(Reason)
_CAUSES_IN_A_LIST = 3
# A list names no cause that has less than this share of the first one's effect.
_LEAST_SHARE = 0.2
# Explaining one item costs about as much as this many predictions, for each item of the person's.
_STEPS_AN_ITEM = 10
_STEPS_TO_SOLVE = 1_000


class Explainer:
    """Of one question. Its methods only read, so they may run on any thread."""

    def __init__(
        self, catalogue: Catalogue, model: Model, scorer: Scorer, profile: Profile, query: Query
    ) -> None:
        self._catalogue, self._model, self._question = catalogue, model, (scorer, profile)
        self._history, self._query = profile.history, query

    def explain(self, prediction: Prediction, limit: int) -> Explanation:
        [score], [reason], [effects] = self._work_out([prediction.item])
        weights = np.abs(_shares(effects.rating_effects)) + np.abs(_shares(effects.relevance_effects))
        votes = (
            map(Vote, effects.member_ratings, effects.member_weights) if self._model.predicts_ratings else ()
        )
        return Explanation(
            *prediction, score, self._causes(effects, weights, limit), _REASONS[reason], list(votes)
        )

    def annotate(self, found: ItemList) -> ItemList:
        """Give each item its reason and, if that is personal, the person's items that speak most for it."""
        by_rating, found.causes, found.reasons = self._query.rank_by == "rating", [], []
        is_dislike = self._history.values < self._model.graph.dislike_threshold
        for _, reason, effects in zip(*self._work_out(found.items), strict=True):
            weights = np.where(
                is_dislike, 0, effects.rating_effects if by_rating else effects.relevance_effects
            )
            reason = reason if reason >= BY_TREND or (weights > 0).any() else BY_POPULAR
            weights *= (reason < BY_TREND) & (weights >= _LEAST_SHARE * weights.max(initial=0))
            found.causes.append(self._causes(effects, weights, _CAUSES_IN_A_LIST))
            found.reasons.append(_REASONS[reason])
        return found

    def _work_out(self, items: list[str]) -> tuple[list[float], list[int], list[Effects]]:
        keys = np.array([self._catalogue.keys.get(item, -1) for item in items], np.int32)
        scores, reasons = self._model.score(*self._question, keys, self._query)
        return scores.tolist(), reasons.tolist(), self._model.explain(*self._question, keys, self._query)

    def _causes(self, effects: Effects, weights: np.ndarray, limit: int) -> list[Cause]:
        catalogue, items, causes = self._catalogue, self._history.items, []
        visible = catalogue.visible
        counts = (weights > 0) & (items < len(visible)) & visible.take(items, mode="clip")
        order = np.argsort(-weights, kind="stable")
        for at in order[counts[order]][:limit].tolist():
            key, value = items.item(at), self._history.values.item(at)
            # The model holds ratings in single precision, where 4.1 is 4.0999999.
            rating = None if math.isnan(value) else float(f"{value:.7g}")
            moves = effects.rating_effects.item(at), effects.relevance_effects.item(at)
            if id := catalogue.ids[key]:
                causes.append(Cause(id, catalogue.titles[key], rating, *moves))
        return causes


def steps_to_explain(profile: Profile) -> int:
    """Estimate the work of explaining one item, in predictions."""
    return _STEPS_TO_SOLVE + _STEPS_AN_ITEM * profile.event_count


def _shares(effects: np.ndarray) -> np.ndarray:
    """Put the two kinds of effect, which have different units, on one footing."""
    return effects / (np.abs(effects).sum() or 1)  # type: ignore[no-any-return]
