"""Predicted ratings, and which of a person's own items an answer rests on."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from penchant.arrays import Keys
from penchant.model.model import Profile
from penchant.model.query import Effects
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.loaded_model import LoadedModel, Person
from penchant.recommender.results import (
    Explanation,
    Prediction,
    Predictions,
    PredictionSource,
    Reason,
    Vote,
)
from penchant.scale import Scale

# By whether the user is known, and then by whether the item is.
_SOURCES: tuple[tuple[PredictionSource, ...], ...] = (
    ("global_average", "item_average"),
    ("user_average", "personal"),
)
_REASONS_IN_A_LIST = 3
# Explaining one item costs about as much as this many predictions, for each item of the person's.
_STEPS_AN_ITEM = 10
_STEPS_TO_SOLVE = 1_000


class Predictor:
    """Its methods only read, so they may run on any thread."""

    def __init__(self, catalogue: Catalogue, scale: Scale, loaded: LoadedModel | None) -> None:
        self._catalogue, self._scale, self._loaded = catalogue, scale, loaded

    def predict(self, user: str, person: Person, item: str) -> Prediction:
        if (loaded := self._loaded) is None:
            return Prediction(
                user, item, self._scale.at(0.5), (self._scale.low, self._scale.high), "no_model"
            )
        key = self._catalogue.keys.get(item, -1)
        rating, low, high = loaded.model.predict(person, key, loaded.new_items.shifts)
        source = _SOURCES[loaded.knows_user(person)][loaded.rating_count(key) > 0]
        return Prediction(user, item, rating, (low, high), source)

    def predict_many(self, users: list[str], people: Sequence[Person], items: list[str]) -> Predictions:
        """The three have an entry for each pair."""
        sources: list[PredictionSource]
        if (loaded := self._loaded) is None:
            _, _, rating, interval, source = self.predict("", -1, "")
            estimates, sources = np.tile([rating, *interval], (len(items), 1)), [source] * len(items)
        else:
            key_of = self._catalogue.keys.get
            keys = np.array([key_of(item, -1) for item in items], np.int32)
            estimates, knows_user = _estimates(loaded, people, keys)
            knows_item = loaded.rating_counts(keys) > 0
            sources = np.array(_SOURCES, object)[knows_user.view(np.int8), knows_item.view(np.int8)].tolist()
        return Predictions(users, items, estimates[:, 0], estimates[:, 1:], sources)

    def estimate(self, users: Profile | Keys, items: Keys) -> np.ndarray:
        """Return a row (rating, low, high) for each item, for one profile or for each item's own user."""
        assert self._loaded
        return self._loaded.model.predict_many(users, items, self._loaded.new_items.shifts)

    def explain(self, user: str, person: Person, item: str, limit: int) -> Explanation:
        prediction = self.predict(user, person, item)
        if (loaded := self._loaded) is None:
            return Explanation(*prediction, 0.0, [], [])
        model, shifts = loaded.model, loaded.new_items.shifts
        profile, key = loaded.profile(person), self._catalogue.keys.get(item, -1)
        effects = model.explain(profile, key, shifts)
        weights = np.abs(_shares(effects.rating_effects)) + np.abs(_shares(effects.relevance_effects))
        return Explanation(
            *prediction,
            model.score(profile, np.array([key], np.int32), "relevance", shifts).item(),
            self._reasons(effects, weights, limit),
            list(map(Vote, effects.member_ratings, effects.member_weights)),
        )

    def reasons_for(self, profile: Profile, item: str, min_support: int) -> list[Reason]:
        """Return the few of the person's items that speak most for an item of their list."""
        assert self._loaded
        key = self._catalogue.keys.get(item, -1)
        effects = self._loaded.model.explain(profile, key, self._loaded.new_items.shifts, min_support)
        weights = _shares(effects.rating_effects) + _shares(effects.relevance_effects)
        return self._reasons(effects, weights, _REASONS_IN_A_LIST)

    def _reasons(self, effects: Effects, weights: np.ndarray, limit: int) -> list[Reason]:
        catalogue, items, reasons = self._catalogue, effects.items, []
        visible = catalogue.visible
        counts = (weights > 0) & (items < len(visible)) & visible.take(items, mode="clip")
        order = np.argsort(-weights)
        for at in order[counts[order]][:limit].tolist():
            key, value = items.item(at), effects.values.item(at)
            # The model holds ratings in single precision, where 4.1 is 4.0999999.
            rating = None if math.isnan(value) else float(f"{value:.7g}")
            moves = effects.rating_effects.item(at), effects.relevance_effects.item(at)
            if id := catalogue.ids[key]:
                reasons.append(Reason(id, catalogue.titles[key], rating, *moves))
        return reasons


def steps_to_explain(profile: Profile) -> int:
    """Estimate the work of explaining one item, in predictions."""
    return _STEPS_TO_SOLVE + _STEPS_AN_ITEM * profile.event_count


def _estimates(loaded: LoadedModel, people: Sequence[Person], items: Keys) -> tuple[np.ndarray, np.ndarray]:
    """Return a row (rating, low, high) for each pair, and whether its user is known."""
    model, shifts = loaded.model, loaded.new_items.shifts
    users = np.array([-1 if isinstance(one, Profile) else one for one in people], np.int32)
    estimates, knows_user = model.predict_many(users, items, shifts), loaded.knows_users(users)
    by_person = defaultdict(list)
    for at in np.flatnonzero(users < 0).tolist():
        by_person[id(people[at])].append(at)
    for pairs in by_person.values():
        if isinstance(profile := people[pairs[0]], Profile):
            estimates[pairs] = model.predict_many(profile, items[pairs], shifts)
            knows_user[pairs] = profile.has_factors
    return estimates, knows_user


def _shares(effects: np.ndarray) -> np.ndarray:
    """Put the two kinds of effect, which have different units, on one footing."""
    return effects / (np.abs(effects).sum() or 1)  # type: ignore[no-any-return]
