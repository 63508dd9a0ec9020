"""Predicted ratings."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from penchant.arrays import Keys
from penchant.model.model import Profile
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.loaded_model import LoadedModel, Person
from penchant.recommender.results import (
    Prediction,
    Predictions,
    PredictionSource,
)
from penchant.scale import Scale

# By whether the user is known, and then by whether the item is.
_SOURCES: tuple[tuple[PredictionSource, ...], ...] = (
    ("global_average", "item_average"),
    ("user_average", "personal"),
)


class Predictor:
    """Its methods only read, so they may run on any thread."""

    def __init__(self, catalogue: Catalogue, scale: Scale, loaded: LoadedModel | None) -> None:
        self._catalogue, self._scale, self._loaded = catalogue, scale, loaded
        self.has_model = loaded is not None and loaded.model.predicts_ratings

    def predict(self, user: str, person: Person, item: str) -> Prediction:
        if (loaded := self._loaded) is None or not self.has_model:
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
        if (loaded := self._loaded) is None or not self.has_model:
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
