from typing import Annotated, Any

from fastapi import Query

from penchant.recommender.explainer import steps_to_explain
from penchant.service.dependencies import Scoring
from penchant.service.http.routing import Router, needs
from penchant.service.live.scheduling import ENTRIES_A_TURN, compute
from penchant.service.schemas.fields import Id
from penchant.service.schemas.requests import ExplainOptions, Pairs, Timed
from penchant.service.schemas.responses import Explanation, PairPrediction, Prediction, Predictions
from penchant.store.api_keys import Right

router = Router(tags=["predictions"])


@router.get("/predict/{user}/{item}", **needs(Right.read))
async def predict(user: Id, item: Id, asked: Annotated[Timed, Query()], reading: Scoring) -> Prediction:
    """The rating that the user would give the item. For unknown ids, `source` names the fallback."""
    _, _, rating, interval, source = reading.recommender.predictor.predict(
        user, await reading.person(user), item
    )
    return {
        "user": user,
        "item": item,
        "rating": rating,
        "interval": interval,
        "source": source,
        "model_version": reading.version,
        "stale": reading.stale,
    }


@router.post("/predict", **needs(Right.read))
async def predict_pairs(body: Pairs, reading: Scoring) -> Predictions:
    """Many predictions from one version of the model, in the order of the pairs."""
    recommender, predictions = reading.recommender, list[PairPrediction]()
    for start in range(0, len(body.pairs), ENTRIES_A_TURN):
        await reading.scheduler.take_turn(len(body.pairs))
        pairs = body.pairs[start : start + ENTRIES_A_TURN]
        users, items = [pair.user for pair in pairs], [pair.item for pair in pairs]
        keys = list(map(recommender.users.key, users))
        people = await reading.people(keys)
        found = recommender.predictor.predict_many(users, [people[key] for key in keys], items)
        rows = zip(users, items, found.ratings.tolist(), found.intervals.tolist(), found.sources, strict=True)
        predictions += [
            {"user": user, "item": item, "rating": rating, "interval": interval, "source": source}
            for user, item, rating, interval, source in rows
        ]
    return {"predictions": predictions, "model_version": reading.version, "stale": reading.stale}


@router.get("/explain/{user}/{item}", **needs(Right.read))
async def explain(
    user: Id, item: Id, options: Annotated[ExplainOptions, Query()], reading: Scoring
) -> Explanation:
    """The user's own items that move this answer most, and each member's prediction and weight."""
    recommender, person, steps = reading.recommender, await reading.person(user), 0
    if recommender.loaded:
        profile = recommender.loaded.profile(person)
        await reading.scheduler.take_turn(min(options.limit, profile.event_count))
        steps = 2 * steps_to_explain(profile)
    plan = recommender.lists.explanation(user, person, item, options.limit, options.at)
    found = await compute(steps, await reading.scheduler.start(plan))
    answer: Any = found._asdict() | {"model_version": reading.version, "stale": reading.stale}
    answer["because"] = [cause._asdict() for cause in found.because]
    answer["members"] = [vote._asdict() for vote in found.members]
    return answer  # type: ignore[no-any-return]
