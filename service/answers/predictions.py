"""Predicted ratings for pairs of a user and an item."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from penchant.model.model import Profile
from penchant.model.query import source_of
from penchant.recommender.loaded_model import LoadedModel
from penchant.service.live.reading import ENTRIES_A_TURN, Reading
from penchant.service.schemas.requests import Pair
from penchant.service.schemas.responses import PairPrediction, Prediction, Predictions


def predict_one(reading: Reading, user: str, person: Profile | int, item: str) -> Prediction:
    answer: Any
    if edition := reading.edition:
        key = reading.catalogue.keys.get(item, -1)
        estimate = edition.model.predict(person, key, edition.new_items.shifts)
        answer = _described(edition, user, item, person, key, estimate)
    else:
        answer = _without_model(reading, user, item)
    answer["model_version"], answer["stale"] = reading.version, reading.stale
    return answer  # type: ignore[no-any-return]


async def predict_pairs(reading: Reading, pairs: Sequence[Pair]) -> Predictions:
    predictions: list[PairPrediction] = []
    for start in range(0, len(pairs), ENTRIES_A_TURN):
        await reading.take_turn(len(pairs))
        some = pairs[start : start + ENTRIES_A_TURN]
        if reading.edition:
            predictions += await _predict_some(reading, reading.edition, some)
        else:
            predictions += [_without_model(reading, pair.user, pair.item) for pair in some]
    return {"predictions": predictions, "model_version": reading.version, "stale": reading.stale}


async def _predict_some(
    reading: Reading, edition: LoadedModel, pairs: Sequence[Pair]
) -> list[PairPrediction]:
    users = [reading.users.key(pair.user) for pair in pairs]
    people = await reading.people(edition, users)
    items = np.array([reading.catalogue.keys.get(pair.item, -1) for pair in pairs], np.int32)
    model, shifts = edition.model, edition.new_items.shifts
    estimates = model.predict_many(
        np.array([-1 if key is None else key for key in users], np.int32), items, shifts
    )
    folded_in = defaultdict(list)
    for place, user in enumerate(users):
        if isinstance(people[user], Profile):
            folded_in[user].append(place)
    for user, places in folded_in.items():
        estimates[places] = model.predict_many(edition.profile(people[user]), items[places], shifts)
    return [
        _described(edition, pair.user, pair.item, people[user], item, estimate)
        for pair, user, item, estimate in zip(pairs, users, items.tolist(), estimates.tolist(), strict=True)
    ]


def _described(
    edition: LoadedModel, user: str, item: str, person: Profile | int, key: int, estimate: Sequence[float]
) -> PairPrediction:
    rating, low, high = estimate
    source = source_of(edition.knows_user(person), edition.rating_count(key) > 0)
    return {"user": user, "item": item, "rating": rating, "interval": [low, high], "source": source}


def _without_model(reading: Reading, user: str, item: str) -> PairPrediction:
    scale = reading.scale
    interval = [scale.low, scale.high]
    return {"user": user, "item": item, "rating": scale.at(0.5), "interval": interval, "source": "no_model"}
