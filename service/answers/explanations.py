"""Which of a person's own items an answer rests on."""

import math
from typing import Any

import numpy as np

from penchant.model import query
from penchant.model.model import Profile
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.loaded_model import LoadedModel
from penchant.service.answers.predictions import predict_one
from penchant.service.live.lanes import compute
from penchant.service.live.reading import Reading
from penchant.service.schemas.responses import Explanation, ListedItem, Reason

_REASONS_IN_A_LIST = 3
# Explaining one item costs about as much as this many predictions, for each item that the person met.
_STEPS_AN_ITEM = 10
_STEPS_TO_SOLVE = 1_000


async def explain(reading: Reading, user: str, item: str, limit: int) -> Explanation:
    person = await reading.person(user)
    answer: Any = predict_one(reading, user, person, item) | {"score": 0.0, "because": [], "members": []}
    if edition := reading.edition:
        model, shifts = edition.model, edition.new_items.shifts
        profile, key = edition.profile(person), reading.catalogue.keys.get(item, -1)

        def add() -> None:
            found = model.explain(profile, key, shifts)
            weights = np.abs(_shares(found.rating_effects)) + np.abs(_shares(found.relevance_effects))
            members = zip(found.member_ratings, found.member_weights, strict=True)
            answer["score"] = model.score(profile, np.array([key], np.int32), "relevance", shifts).item()
            answer["because"] = _reasons(reading.catalogue, found, weights, limit)
            answer["members"] = [{"rating": rating, "weight": weight} for rating, weight in members]

        await reading.take_turn(min(limit, profile.event_count))
        await compute(2 * _steps(profile), add)
    return answer  # type: ignore[no-any-return]


async def add_reasons(
    reading: Reading, edition: LoadedModel, profile: Profile, items: list[ListedItem], min_support: int
) -> None:
    """Give each item of a list the few of the person's items that speak most for it."""
    catalogue = reading.catalogue

    def add() -> None:
        for item in items:
            key = catalogue.keys.get(item["item"], -1)
            found = edition.model.explain(profile, key, edition.new_items.shifts, min_support)
            weights = _shares(found.rating_effects) + _shares(found.relevance_effects)
            item["because"] = _reasons(catalogue, found, weights, _REASONS_IN_A_LIST)

    await compute(len(items) * _steps(profile), add)


def _steps(profile: Profile) -> int:
    return _STEPS_TO_SOLVE + _STEPS_AN_ITEM * profile.event_count


def _shares(effects: np.ndarray) -> np.ndarray:
    """Put the two kinds of effect, which have different units, on one footing."""
    return effects / (np.abs(effects).sum() or 1)  # type: ignore[no-any-return]


def _reasons(catalogue: Catalogue, found: query.Effects, weights: np.ndarray, limit: int) -> list[Reason]:
    reasons: list[Reason] = []
    visible = catalogue.visible
    counts = (weights > 0) & (found.items < len(visible)) & visible.take(found.items, mode="clip")
    order = np.argsort(-weights)
    for place in order[counts[order]][:limit].tolist():
        key, rating = found.items.item(place), found.values.item(place)
        if id := catalogue.ids[key]:
            reasons.append(
                {
                    "item": id,
                    "title": catalogue.titles[key],
                    # The model holds ratings in single precision, where 4.1 is 4.0999999.
                    "rating": None if math.isnan(rating) else float(f"{rating:.7g}"),
                    "rating_effect": found.rating_effects.item(place),
                    "relevance_effect": found.relevance_effects.item(place),
                }
            )
    return reasons
